package sealed

import (
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/workspace"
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

// A place is where a change's files lie.
type place struct {
	name     string
	evidence *fsguard.Store
	side     *fsguard.Store
}

func placeOf(s *workspace.Session, name string) place {
	// A backup is never scanned, so it stays private in a shared repository too.
	return place{name, s.Git.State.Sub("sealed/" + name).Shared(0), s.Git.State.Sub("guard")}
}

// local reports whether the change was made in this copy of the workspace. One
// that never ran counts as such: it has no evidence that could be missed.
func (p place) local(e entry) (bool, error) {
	if !e.ran() {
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
