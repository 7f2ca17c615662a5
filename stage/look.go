package stage

import (
	"sync"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
)

// look brings one entry up to date. Slow work joins wg.
func (w *walker) look(at *place, e *entry, wg *sync.WaitGroup) {
	var st fsguard.Stat
	var err error
	if at.dir != nil {
		st, err = at.dir.Lstat(e.name)
	}
	if w.foldersOnly && st.Kind != fsguard.Folder {
		return
	}
	f := at.focus.child(e.name)
	reread := w.watched && f.isNamed() || w.cache.doubts(st)
	// The common case by far: a file that is as it was.
	if err == nil && e.unchanged(st) && e.stored() && at.sameRules && at.sameGit && !reread && !w.surveying {
		return
	}
	before := *e
	finish := func(work func() error) {
		w.spawn(wg, func() error {
			err := work()
			at.noteChange(e, before)
			return err
		})
	}
	onTheWay := !at.whole && !f.isNamed()
	switch {
	case err != nil:
		e.mode = filemode.Dir // for all we know
		e.leaveOut(Unreadable)
	case onTheWay && !w.watched && st.Kind != fsguard.Folder && st.Kind != fsguard.Junction:
		// The scope's path is gone with its folder; the rest of that folder is
		// outside the scope, and so is whatever stands here now.
		if e.entered() {
			finish(func() error { return w.descend(at, e, fsguard.Stat{}) })
			return
		}
		if e.mode == filemode.Dir && !e.is(sparse) {
			*e = entry{name: e.name}
		}
	case st.Kind == fsguard.Missing:
		if !e.is(sparse) || !at.sameGit {
			*e = entry{name: e.name}
		}
	default:
		if err := w.judgeName(at, e, st); err != nil {
			w.fail(err)
		}
		why := w.exclusion(at, e, st)
		switch {
		case why != "":
			w.exclude(at, e, st, why)
		case st.Kind == fsguard.Folder && e.slight(st):
			if err := w.descend(at, e, st); err != nil {
				w.fail(err)
			}
		case st.Kind == fsguard.Folder:
			finish(func() error { return w.descend(at, e, st) })
			return
		case reread || !w.stillTrue(at, e, st):
			finish(func() error { return w.readEntry(at, e, st) })
			return
		case e.stored() && st.Kind == fsguard.File:
			e.mode = w.modeOf(at, e, st)
		}
	}
	at.noteChange(e, before)
}

func (at *place) noteChange(e *entry, before entry) {
	if *e != before || e.fresh != nil {
		at.changed.Store(true)
	}
}

// stillTrue reports whether the verdict on a file's content stands unread.
func (w *walker) stillTrue(at *place, e *entry, st fsguard.Stat) bool {
	switch {
	case !e.unchanged(st) || w.survey.Audit:
		return false
	case e.stored() && e.is(underLFS):
		if w.surveying || w.filterOf(at, e.name) != lfsFilter {
			return false
		}
		return at.sameGit || w.samePointer(at, e)
	case e.stored():
		return at.sameRules || w.filterOf(at, e.name) == noFilter
	default:
		// A refusal needs the findings, which the cache does not hold.
		return at.sameRules && at.sameGit && (!w.Strict || e.why() != Sensitive)
	}
}

// slight reports whether e is a folder with the same few names as before, which
// is worth neither a goroutine nor a descriptor.
func (e *entry) slight(st fsguard.Stat) bool { return e.entered() && e.paths <= 48 && e.unchanged(st) }

// descend walks the folder e. With the zero stat, the folder is gone.
func (w *walker) descend(parent *place, e *entry, st fsguard.Stat) error {
	f := parent.focus.child(e.name)
	at := &place{
		parent: parent, addr: parent.addr.Join(e.name), depth: parent.depth + 1, repo: parent.repo,
		focus: f, whole: parent.whole || f.isNamed(), ignored: e.is(matched),
	}
	if st.Kind == fsguard.Missing {
		err := w.folder(at, e, st)
		if err == nil && e.paths == 0 {
			*e = entry{name: e.name}
		}
		return err
	}
	open := parent.dir.OpenDir
	if e.slight(st) {
		open = parent.dir.OpenDirLazily
	}
	dir, err := open(e.name)
	if err != nil {
		// If it has just gone, it is not unreadable.
		e.mode = filemode.Dir
		e.leaveOut(Unreadable)
		if st, err := parent.dir.Lstat(e.name); err == nil && st.Kind == fsguard.Missing {
			*e = entry{name: e.name}
		}
		return nil
	}
	defer dir.Close()
	at.dir = dir
	return w.folder(at, e, st)
}
