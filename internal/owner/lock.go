package owner

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
)

// Whatever we put into git's folders is first written whole in draftFolder.
// To take one of git's locks we hard-link a draft to the lock's name. So the
// lock holds its synced content from the start, and after a crash the draft
// proves whose it is: no file of git's can have the same inode.
//
// Without hard links a lock is a copy of the draft, renamed into place. Both
// are dated back, so no lock of git's can have the same time and content.
const (
	draftFolder = "sprawling/drafts" // in Common
	lockSuffix  = ".lock"
	modelSuffix = ".model"    // of a draft that locks are copies of
	lockWait    = time.Second // git's default for packed-refs
	raceRetries = 20          // against git removing a folder that we just made
)

// A draft is a synced file in draftFolder.
type draft struct {
	common   *fsguard.Store
	name     string
	content  []byte
	modified time.Time // zero is the present
}

func draftName() string { return draftFolder + "/" + rand.Text() }

func newDraft(common *fsguard.Store, content []byte, modified time.Time) (*draft, error) {
	f := &draft{common, draftName(), content, modified}
	err := f.writeAs(f.name)
	if absent(err) {
		err = common.MakeDirs(draftFolder)
		if err == nil {
			err = f.writeAs(f.name)
		}
	}
	return f, err
}

// writeAs creates name with f's content, or leaves nothing.
func (f *draft) writeAs(name string) error {
	file, err := f.common.OpenHandle(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if len(f.content) > 0 {
		_, err = file.Write(f.content)
	}
	if err == nil && !f.modified.IsZero() {
		err = file.SetModified(f.modified)
	}
	if err == nil && (len(f.content) > 0 || !f.modified.IsZero()) {
		err = file.Sync()
	}
	err = errors.Join(err, file.Close())
	if err != nil {
		_ = f.common.Remove(name)
	}
	return err
}

// placeAs is writeAs in one step.
func (f *draft) placeAs(name string) error {
	twin := draftName()
	err := f.writeAs(twin)
	if err != nil {
		return err
	}
	err = f.common.RenameNoReplace(twin, name)
	if err != nil {
		_ = f.common.Remove(twin)
	}
	return err
}

// discard removes the draft. SweepLocks makes up for a failure.
func (f *draft) discard() { _ = f.common.Remove(f.name) }

// inFolder runs place, which makes an entry in the folder of name, and makes
// that folder as needed: `git pack-refs` removes empty ones at any time.
func inFolder(s *fsguard.Store, name string, place func() error) (err error) {
	for range raceRetries {
		err = s.MakeDirs(path.Dir(name))
		if err == nil {
			err = place()
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}

// syncFolderOf makes a change to name durable. If the folder is gone, git has
// packed what was in it.
func syncFolderOf(s *fsguard.Store, name string) error {
	if err := s.SyncDir(path.Dir(name)); !absent(err) {
		return err
	}
	return nil
}

// A locker takes git's locks, one after another or several at once, with one
// draft. Paths are relative to Common.
type locker struct {
	*draft
	held  map[string]bool
	model *draft // once a lock has had to be a copy
}

// newLocker also makes the draft's name durable, or a power cut could keep a
// lock and lose the proof that it is ours.
func newLocker(common *fsguard.Store, content []byte, modified time.Time) (*locker, error) {
	f, err := newDraft(common, content, modified)
	if err != nil {
		return nil, err
	}
	if err := common.SyncDir(draftFolder); err != nil {
		f.discard()
		return nil, err
	}
	return &locker{draft: f, held: map[string]bool{}}, nil
}

// lock takes git's lock on target, or fails with [errs.Busy] after wait.
func (l *locker) lock(ctx context.Context, target string, wait time.Duration) error {
	name, deadline := target+lockSuffix, time.Now().Add(wait)
	for pause := time.Millisecond; ctx.Err() == nil; pause = min(2*pause, 32*time.Millisecond) {
		err := inFolder(l.common, name, func() error {
			err := l.common.Link(l.name, name)
			if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrPermission) {
				err = l.copyTo(name)
			}
			if errors.Is(err, syscall.EXDEV) {
				return l.writeAs(name) // such a lock works, but is never swept
			}
			return err
		})
		if err == nil {
			l.held[target] = true
		}
		if !errors.Is(err, fs.ErrExist) {
			return err
		}
		if !time.Now().Before(deadline) {
			return errLocked(l.common.Path(name))
		}
		time.Sleep(pause)
	}
	return ctx.Err()
}

// copyTo makes the lock name where there are no hard links.
func (l *locker) copyTo(name string) error {
	if l.model == nil {
		model := &draft{l.common, l.name + modelSuffix, l.content, l.modified}
		if model.modified.IsZero() {
			model.modified = time.Now().Add(-time.Minute)
		}
		err := model.placeAs(model.name) // whole, since one not yet dated back could match a lock of git's
		if err != nil {
			return err
		}
		l.model = model
		err = l.common.SyncDir(draftFolder)
		if err != nil {
			return err
		}
	}
	return l.model.placeAs(name)
}

// commit durably replaces target with the lock's content, which frees the lock.
func (l *locker) commit(target string) error {
	if err := l.common.Rename(target+lockSuffix, target); err != nil {
		return err
	}
	delete(l.held, target)
	return syncFolderOf(l.common, target)
}

func (l *locker) unlock(target string) error {
	err := l.common.Remove(target + lockSuffix)
	if err == nil || absent(err) {
		delete(l.held, target)
		return nil
	}
	return err
}

// close frees what is still held. The draft outlives a lock that will not go.
func (l *locker) close() {
	for target := range l.held {
		_ = l.unlock(target)
	}
	if len(l.held) > 0 {
		return
	}
	l.discard()
	if l.model != nil {
		l.model.discard()
	}
}

// SweepLocks removes what a crashed sprawl left behind: its drafts, and those
// of git's locks that are links to them, or copies.
func (d *GitDir) SweepLocks() error {
	drafts, err := d.Common.Names(draftFolder)
	if err != nil || len(drafts) == 0 {
		return err
	}
	ours := make(map[string]fsguard.Stat)
	for _, name := range drafts {
		st, err := d.Common.Info(draftFolder + "/" + name)
		if err != nil {
			return err
		}
		if st.Kind == fsguard.File && (st.Links > 1 && st.Inode != 0 || strings.HasSuffix(name, modelSuffix)) {
			ours[draftFolder+"/"+name] = st
		}
	}
	if len(ours) > 0 {
		err := d.walkLocks(func(name string, st fsguard.Stat) error {
			if !strings.HasSuffix(name, lockSuffix) {
				return nil
			}
			if proven, err := d.madeFrom(ours, name, st); err != nil || !proven {
				return err
			}
			if err := d.Common.Remove(name); err != nil {
				return err
			}
			return syncFolderOf(d.Common, name)
		})
		if err != nil {
			return err
		}
	}
	for _, name := range drafts {
		if err := d.Common.RemoveAll(draftFolder + "/" + name); err != nil {
			return err
		}
	}
	return nil
}

// madeFrom reports whether the lock name, which st describes, came from one of the drafts.
func (d *GitDir) madeFrom(drafts map[string]fsguard.Stat, name string, st fsguard.Stat) (bool, error) {
	for draft, was := range drafts {
		if was.Links > 1 && was.Device == st.Device && was.Inode == st.Inode {
			return true, nil
		}
		if !strings.HasSuffix(draft, modelSuffix) || was.Mtime != st.Mtime || was.Size != st.Size {
			continue
		}
		model, err := d.Common.ReadFile(draft)
		if err != nil {
			return false, err
		}
		lock, err := d.Common.ReadFile(name)
		if absent(err) {
			return false, nil
		} else if err != nil || bytes.Equal(lock, model) {
			return err == nil, err
		}
	}
	return false, nil
}

// walkLocks visits every place where we take a lock, for any worktree.
func (d *GitDir) walkLocks(visit func(name string, st fsguard.Stat) error) error {
	names, err := d.Common.Names("")
	if err != nil {
		return err
	}
	for _, name := range append(names, tablesList+lockSuffix) {
		st, err := d.Common.Info(name)
		if err == nil {
			err = visit(name, st)
		}
		if err != nil {
			return err
		}
	}
	if err := walkFiles(d.Common, "refs", visit); err != nil {
		return err
	}
	return walkFiles(d.Common, worktreesFolder, visit)
}
