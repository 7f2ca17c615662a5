package stage

import (
	"cmp"
	"sync"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage/sqlite"
)

// sift marks the entries that need no look. That is the common case by far: a file that is
// as it was, under the same rules.
func (w *walker) sift(at *visit, entries []entry, same []bool) {
	if at.dir == nil || !at.sameVerdicts() {
		return
	}
	at.dir.LstatEach(len(entries), func(i int) string {
		if e := &entries[i]; e.stored() && e.is(trusted) && sqlite.Main(e.name) == e.name {
			return e.name
		}
		return ""
	}, func(i int, st fsguard.Stat) {
		e := &entries[i]
		same[i] = e.unchanged(st) && !w.suspect(at.focus.child(e.name), e, st)
	})
}

// look brings one entry up to date. Slow work joins wg.
func (w *walker) look(at *visit, e *entry, wg *sync.WaitGroup) {
	if sqlite.Main(e.name) != e.name && at.deferToSet(e.name) {
		return
	}
	st, err := at.lstat(e.name)
	in := at.focus.child(e.name)
	suspect := w.suspect(in, e, st)
	before := *e
	if suspect {
		e.set(trusted, false)
	}
	var slow func() error
	switch {
	case err != nil:
		e.mode = filemode.Dir // for all we know
		e.leaveOut(Unreadable)
	case in.confined && !in.whole && st.Kind != fsguard.Folder && st.Kind != fsguard.Junction:
		slow = w.lookPastGoneFolder(at, e)
	case st.Kind != fsguard.Missing:
		slow = w.lookAtPresent(at, e, st)
	case !e.is(sparse) || !at.sameGit:
		e.clear()
	}
	if slow == nil {
		at.noteChange(e, before)
		return
	}
	w.spawn(wg, func() error {
		defer at.noteChange(e, before)
		return slow()
	})
}

// suspect reports whether e is to be read whatever its stamp says.
func (w *walker) suspect(in focus, e *entry, st fsguard.Stat) bool {
	reported := in.reread && st.Kind != fsguard.Folder && !e.is(inDatabase)
	return reported || w.cache.suspects(st) || w.otherVault && e.private != 0
}

// lookPastGoneFolder handles a folder on the way to the scope that is one no
// more. The scope's paths have gone with it. The rest of it is outside the
// scope, and so is whatever stands there now.
func (w *walker) lookPastGoneFolder(at *visit, e *entry) (slow func() error) {
	if e.entered() {
		return func() error { return w.descend(at, e, fsguard.Stat{}, e.whyPrivate()) }
	}
	if e.mode == filemode.Dir && !e.is(sparse) {
		e.clear()
	}
	return nil
}

// lookAtPresent leaves out, enters or reads what st describes.
func (w *walker) lookAtPresent(at *visit, e *entry, st fsguard.Stat) (slow func() error) {
	w.check(w.judgeName(at, e, st))
	why := w.exclusion(at, e, st)
	if why == "" || why == Generated {
		why = cmp.Or(at.private, why)
	}
	switch {
	case why != OtherVCS && !e.is(secretName) && !w.Include.Generated && isWALIndex(at, e, st) && !w.tracked(at, e, false):
		w.exclude(at, e, st, Temporary)
	case (why == "" || why == Generated) && w.staysLeftOut(at, e, st):
		if e.stamp.mtime != 0 {
			w.leaveUnsaved(at, e, st, e.why())
		}
		e.linger(true)
	case why == Ignored, why == OtherVCS, why == Generated:
		return w.lookAtOutsider(at, e, st, why)
	case why != "":
		w.exclude(at, e, st, why)
	case st.Kind == fsguard.Folder && e.smallAndSame(st):
		w.check(w.descend(at, e, st, ""))
	case st.Kind == fsguard.Folder:
		return func() error { return w.descend(at, e, st, "") }
	case w.namesOnly:
	case !w.verdictStands(at, e, st):
		return func() error { return w.read(at, e, st) }
	case e.stored() && st.Kind == fsguard.File:
		e.setMode(w.modeOf(at, e, st), st)
	}
	return nil
}

func (at *visit) noteChange(e *entry, before entry) {
	if *e != before || e.fresh != nil {
		at.changed.Store(true)
	}
}

// verdictStands reports whether what was decided of a file's content holds unread.
func (w *walker) verdictStands(at *visit, e *entry, st fsguard.Stat) bool {
	switch {
	case !e.unchanged(st):
		return false
	case e.private != 0:
		return w.privateStands(at, e)
	case e.stored() && e.is(underLFS):
		return filterOf(at, e.name) == lfsFilter && (at.sameGit || w.samePointer(at, e))
	case e.stored():
		return at.sameRules || filterOf(at, e.name) == noFilter
	case w.Strict && e.why() == Sensitive:
		return false // a refusal needs the findings, which the cache does not hold
	case e.why() != Large && e.why() != Sensitive, w.mayKeep(at.addr.Join(e.name), st.Size):
		return false
	}
	return at.sameVerdicts()
}

// smallAndSame reports whether e is a folder with the same few names as before,
// which is worth neither a goroutine nor a descriptor.
func (e *entry) smallAndSame(st fsguard.Stat) bool {
	return e.entered() && e.paths <= 48 && e.unchanged(st)
}

// descend walks the folder e. With the zero stat, the folder is gone. why is
// the reason for which it is private, if it is.
func (w *walker) descend(parent *visit, e *entry, st fsguard.Stat, why Reason) (err error) {
	path := parent.addr.Join(e.name)
	if w.isExcess != nil && st.Kind == fsguard.Folder && w.isExcess(path) {
		w.leaveUnsaved(parent, e, st, Bulky)
		e.set(trusted, false) // the next capture may have room for it
		return nil
	}
	at := &visit{
		parent: parent, addr: path, depth: parent.depth + 1, repo: parent.repo,
		focus: parent.focus.child(e.name), ignored: e.is(matched), inOtherVCS: parent.inOtherVCS || otherVCSName(e.name),
	}
	w.inherit(at, e, st, why)
	if st.Kind == fsguard.Missing {
		err = w.folder(at, e, st)
		if err == nil && e.paths == 0 {
			e.clear()
		}
		return err
	}
	open := parent.dir.OpenDir
	if e.smallAndSame(st) {
		open = parent.dir.OpenDirLazily
	}
	if at.dir, err = open(e.name); err != nil {
		e.mode = filemode.Dir
		e.leaveOut(Unreadable)
		if st, err := parent.dir.Lstat(e.name); err == nil && st.Kind == fsguard.Missing {
			e.clear() // it has just gone
		}
		return nil
	}
	defer at.dir.Close()
	return w.folder(at, e, st)
}
