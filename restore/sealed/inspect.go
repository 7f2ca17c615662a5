package sealed

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
)

// A part is a file or folder that sealed evidence must have.
type part struct {
	name     string
	kind     fsguard.Kind
	mode     uint32
	document any // what a JSON file holds
}

// catalogue lists the evidence of a change at rest, in the order of sealing.
func catalogue(e history.Guard) []part {
	parts := []part{
		{intentFile, fsguard.File, sealedFile, e.Intent},
		{receiptFile, fsguard.File, sealedFile, e.Receipt},
	}
	work := part{name: workFolder, kind: fsguard.Folder, mode: sealedFolder}
	switch e.State {
	case RolledBack:
		parts = append(parts, part{rollbackFile, fsguard.File, sealedFile, e.Rollback})
	case Completed:
	default:
		parts = append(parts, part{name: backupFile, kind: fsguard.File, mode: sealedFile})
		work.mode = openFolder
	}
	return append(parts, work,
		part{name: backupFolder, kind: fsguard.Folder, mode: sealedFolder},
		part{name: "", kind: fsguard.Folder, mode: sealedFolder})
}

// kindAllowed returns what may stand at a name in some stage, or Missing.
func kindAllowed(name string) fsguard.Kind {
	switch name {
	case "", backupFolder, workFolder:
		return fsguard.Folder
	case intentFile, receiptFile, backupFile, stageFile, sourceFile, replacedFile, rollbackFile:
		return fsguard.File
	}
	return fsguard.Missing
}

func (p location) drift(kind DriftKind, name, format string, args ...any) Drift {
	return Drift{kind, p.evidence.Path(name), fmt.Sprintf(format, args...)}
}

func (p location) missing(name string) Drift { return p.drift(DriftCatalogue, name, "is missing") }

// survey returns the entries that belong to the layout, and the drift of those
// that do not. It enters no link, so what it returns is safe to open by name.
func (p location) survey() (map[string]fsguard.Stat, []Drift, error) {
	found := map[string]fsguard.Stat{}
	var drift []Drift
	for queue := []string{""}; len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		st, err := p.evidence.Info(name)
		switch {
		case err != nil:
			return nil, nil, err
		case st.Kind == fsguard.Missing:
		case st.Kind == fsguard.Link || st.Kind == fsguard.Junction:
			drift = append(drift, p.drift(DriftLinks, name, "is a %s", st.Kind))
		case st.Kind != kindAllowed(name):
			drift = append(drift, p.drift(DriftCatalogue, name, "is a %s that does not belong there", st.Kind))
		case st.Kind == fsguard.File:
			found[name] = st
			if st.Links > 1 {
				drift = append(drift, p.drift(DriftLinks, name, "has %d hard links", st.Links))
			}
		default:
			found[name] = st
			names, err := p.evidence.Names(name)
			if err != nil {
				return nil, nil, err
			}
			for _, child := range names {
				queue = append(queue, path.Join(name, child))
			}
		}
	}
	return found, drift, nil
}

// checkLayout comes before any write to the evidence.
func (p location) checkLayout() error {
	_, drift, err := p.survey()
	if err != nil || len(drift) == 0 {
		return err
	}
	return errs.New(errs.Corrupt, "the evidence of %q was altered: %s", p.name, drift[0]).
		WithHint("remove what was added (chmod u+w its folder first), then try again; `sprawlctl guard verify %s` lists it all", p.name)
}

// damaged is the error for drift in the evidence, and nil if there is none.
func (p location) damaged(drift []Drift) error {
	if len(drift) == 0 {
		return nil
	}
	return errs.New(errs.Corrupt, "the evidence of %q is damaged: %s", p.name, drift[0]).
		WithHint("put it back as it was, or give up the rollback with `sprawlctl guard complete %s`", p.name)
}

// inspectParts compares what survey found with the catalogue, but for modes
// and the backup's content.
func (p location) inspectParts(e history.Guard, found map[string]fsguard.Stat) ([]Drift, error) {
	var drift []Drift
	for _, part := range catalogue(e) {
		st, there := found[part.name]
		if !there {
			drift = append(drift, p.missing(part.name))
		}
		if !there || part.document == nil {
			continue
		}
		want, err := render(part.document)
		if err != nil {
			return nil, err
		}
		var got []byte
		if st.Size == int64(len(want)) {
			if got, err = p.evidence.ReadFile(part.name); err != nil {
				return nil, err
			}
		}
		if !bytes.Equal(got, want) {
			drift = append(drift, p.drift(DriftContent, part.name, "differs from the ledger's record"))
		}
	}
	return drift, nil
}

// inspectSeal finds wrong modes, and files of another stage.
func (p location) inspectSeal(e history.Guard, found map[string]fsguard.Stat) []Drift {
	var drift []Drift
	parts := catalogue(e)
	for _, part := range parts {
		if st, there := found[part.name]; there && !hasMode(st, part.mode) {
			drift = append(drift, p.drift(DriftMode, part.name, "has mode %04o, not %04o", st.Perm, part.mode))
		}
	}
	for _, name := range append(temporaries(), backupFile, rollbackFile) {
		if _, there := found[name]; there && !slices.ContainsFunc(parts, func(p part) bool { return p.name == name }) {
			drift = append(drift, p.drift(DriftCatalogue, name, "does not belong to a change that is %s", e.State))
		}
	}
	return drift
}

// inspectBackup checks that the backup is the very file that was made.
func (p location) inspectBackup(ctx context.Context, e history.Guard) ([]Drift, error) {
	st, err := p.evidence.Info(backupFile)
	if err != nil || st.Kind != fsguard.File {
		return []Drift{p.missing(backupFile)}, err
	}
	var drift []Drift
	now, was := identityOf(st), e.Intent.Backup
	if now.Inode != was.Inode {
		drift = append(drift, p.drift(DriftIdentity, backupFile, "has inode %d, not %d", now.Inode, was.Inode))
	}
	if now.UID != was.UID || now.GID != was.GID {
		drift = append(drift, p.drift(DriftIdentity, backupFile, "belongs to %d:%d, not %d:%d", now.UID, now.GID, was.UID, was.GID))
	}
	if now.Mode != was.Mode {
		drift = append(drift, p.drift(DriftMode, backupFile, "has mode %04o, not %04o", now.Mode, was.Mode))
	}
	intact, err := p.backupIntact(ctx, e.Intent.Before)
	if !intact {
		drift = append(drift, p.backupAltered())
	}
	return drift, err
}

func (p location) backupAltered() Drift {
	return p.drift(DriftContent, backupFile, "is not what was backed up")
}
