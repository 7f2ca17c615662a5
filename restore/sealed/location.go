package sealed

import (
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/history"
)

// All that a change's evidence may hold.
const (
	intentFile   = "intent.json"
	receiptFile  = "receipt.json"
	backupFolder = "backup"
	backupFile   = backupFolder + "/before"
	workFolder   = "rollback-work"
	stageFile    = workFolder + "/restore-stage"  // the copy of the backup, until it is checked
	sourceFile   = workFolder + "/restore-source" // and from then on
	replacedFile = workFolder + "/replaced"       // the target's blocks that differ from it
	rollbackFile = workFolder + "/receipt.json"
)

// What a change needs that is no evidence lies in guard/, under its name and
// one of these.
const (
	lockSuffix  = ".lock"
	localSuffix = ".local" // tells evidence that was lost from evidence that was never here
	draftSuffix = ".draft" // a document on its way into the evidence
)

// A location is where a change's files lie.
type location struct {
	name     string
	evidence *fsguard.Store
	side     *fsguard.Store
}

func locate(tx *engine.Tx, name string) location {
	// A backup may be of a private file, so it stays private in a shared repository too.
	return location{name, tx.Log.Folder.Sub("sealed/" + name).Shared(0), tx.Log.Folder.Sub("guard")}
}

// local reports whether the change was made in this copy of the workspace. One
// that never ran counts as such: it has no evidence that could be missed.
func (p location) local(e history.Guard) (bool, error) {
	if !ran(e) {
		return true, nil
	}
	st, err := p.side.Info(p.name + localSuffix)
	if st.Kind == fsguard.Missing && err == nil {
		st, err = p.evidence.Info("")
	}
	return st.Kind != fsguard.Missing, err
}

// checkName admits only names that are one distinct folder on every system.
func checkName(name string) error {
	const longest = 64
	if name == "" || len(name) > longest || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "" ||
		name[0] == '.' || name[0] == '-' || strings.HasSuffix(name, ".") {
		return errs.New(errs.Invalid, "%q cannot name a guarded change", name).
			WithHint("use 1 to %d of a-z 0-9 . _ -, with no dot or dash first and no dot last", longest)
	}
	return fsguard.CheckName(name, false)
}
