package sealed

import (
	"cmp"
	"context"
	"encoding/json"
	"runtime"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
)

// The modes of the evidence.
const (
	privateFile  = 0o600
	sealedFile   = 0o400
	openFolder   = 0o700
	sealedFolder = 0o500
)

// temporaries exist only while a rollback needs them.
func temporaries() []string { return []string{stageFile, sourceFile, replacedFile} }

// create makes the folders of a new change.
func (p location) create() error {
	if err := p.side.WriteFile(p.name+localSuffix, nil, 0o666); err != nil {
		return err
	}
	// All changes lie in this one, so it follows core.sharedRepository.
	if err := p.side.At(p.evidence.Path("..")).MakeDirs(""); err != nil {
		return err
	}
	for _, folder := range []string{"", backupFolder, workFolder} {
		if err := p.evidence.MakeDirs(folder); err != nil {
			return err
		}
		if err := p.setMode(folder, openFolder); err != nil {
			return err
		}
	}
	return nil
}

func render(document any) ([]byte, error) {
	data, err := json.MarshalIndent(document, "", "  ")
	return append(data, '\n'), err
}

// publish writes a document unless it is there. It is drafted outside the
// evidence, which so never holds a part of it, nor holds it writable.
func (p location) publish(name string, document any) error {
	if st, err := p.evidence.Info(name); err != nil || st.Kind != fsguard.Missing {
		return err
	}
	data, err := render(document)
	if err != nil {
		return err
	}
	drafts, draft := p.side.Shared(0), p.name+draftSuffix
	if err := drafts.RemoveAll(draft); err != nil {
		return err
	}
	if err := drafts.WriteFile(draft, data, sealedFile); err != nil {
		return err
	}
	state := p.side.At("..")
	if err := state.Rename("guard/"+draft, "sealed/"+p.name+"/"+name); err != nil {
		return err
	}
	return p.evidence.SyncDir(name + "/..")
}

// hasMode is true of any folder on Windows, which has only the read-only
// attribute of files.
func hasMode(st fsguard.Stat, mode uint32) bool {
	if runtime.GOOS == "windows" {
		return st.Kind == fsguard.Folder || (st.Perm^mode)&0o200 == 0
	}
	return st.Perm&0o777 == mode
}

// setMode does nothing to an entry that is missing.
func (p location) setMode(name string, mode uint32) error {
	st, err := p.evidence.Info(name)
	if err != nil || st.Kind == fsguard.Missing || hasMode(st, mode) {
		return err
	}
	return p.evidence.SetPerm(name, mode)
}

// seal takes the evidence to its form at rest, and records that it is there.
func (g *guard) seal(ctx context.Context) error {
	if g.State == RolledBack {
		if err := g.publish(rollbackFile, g.Rollback); err != nil {
			return err
		}
	}
	if err := g.clearWork(); err != nil {
		return err
	}
	if g.State != Applied {
		if err := g.freeBackup(); err != nil {
			return err
		}
	}
	for _, part := range catalogue(g.Guard) {
		if st, err := g.evidence.Info(part.name); err != nil {
			return err
		} else if st.Kind == fsguard.Missing {
			continue
		}
		err := g.setMode(part.name, part.mode)
		if err == nil && part.kind == fsguard.Folder {
			err = g.evidence.SyncDir(part.name)
		}
		if err != nil {
			return err
		}
	}
	return g.advance(ctx, g.State, func(e *history.Guard) { e.Sealed = true })
}

func (p location) clearWork() error {
	for _, name := range temporaries() {
		if err := p.evidence.RemoveAll(name); err != nil {
			return err
		}
	}
	return nil
}

// freeBackup opens the backup's folder, alone, for as long as it takes.
func (p location) freeBackup() error {
	if st, err := p.evidence.Info(backupFile); err != nil || st.Kind == fsguard.Missing {
		return err
	}
	if err := p.setMode(backupFolder, openFolder); err != nil {
		return err
	}
	return cmp.Or(p.evidence.Remove(backupFile), p.setMode(backupFolder, sealedFolder))
}
