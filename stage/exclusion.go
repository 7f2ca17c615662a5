package stage

import (
	"cmp"
	"os"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
)

// exclusion is the table of what is left out for its name, kind or mode. The
// first row that fits gives the reason. What a folder's own names decide is in
// [walker.folderExclusion], and a file's content in [walker.admitIfClean].
func (w *walker) exclusion(at *visit, e *entry, st fsguard.Stat) Reason {
	folder := st.Kind == fsguard.Folder
	untracked := func() bool { return !w.tracked(at, e, folder) }
	switch {
	case (at.inOtherVCS || folder && otherVCSName(e.name)) && !e.is(secretName) && !w.Include.Generated && untracked():
		return OtherVCS
	case e.is(matched) && untracked():
		return Ignored
	case e.is(secretName):
		return Sensitive
	case st.Kind == fsguard.Junction:
		return Junction
	case st.Kind == fsguard.Special:
		return Special
	case folder && generatedName(e.name) && !w.Include.Generated && untracked():
		return Generated
	case w.SkipTemporary && fsguard.Temporary(e.name) && untracked():
		return Temporary
	case refusedName(e.name, st), closedToOwner(st):
		return Unreadable
	}
	return ""
}

// folderExclusion decides on a folder below the root by the names that it has.
func (w *walker) folderExclusion(at *visit, r *record, e *entry, has func(string) bool) Reason {
	r.nested, r.head, r.operation = false, "", ""
	switch {
	case generatedMark(at.dir, has) && !r.hadVenvMark() && !w.Include.Generated && !w.tracked(at.parent, e, true) && !w.wants(at.addr):
		return cmp.Or(at.private, Generated)
	case has(".git"):
		return w.enterNested(at, r)
	}
	return ""
}

// hadVenvMark reports whether the last capture entered the folder though it was a Python
// environment. It is then entered still, or the deletion of its last own file would take
// the folder out of the checkpoint, and with it all that a travel needs to know.
func (r *record) hadVenvMark() bool {
	i, found := r.find(venvMark)
	return found && r.entries[i].exists()
}

func otherVCSName(name string) bool {
	return name == ".jj" || name == ".hg" || name == ".sl" || name == ".svn"
}

// OtherVCSFolder returns the outermost folder of another version control system
// on the way to the folder a, itself included, or "".
func OtherVCSFolder(a fsguard.Address) (found fsguard.Address) {
	for ; a != ""; a = a.Dir() {
		if otherVCSName(a.Base()) {
			found = a
		}
	}
	return found
}

func refusedName(name string, st fsguard.Stat) bool {
	return !fsguard.Skipped(name) && fsguard.CheckName(name, st.Kind == fsguard.Link) != nil
}

// closedToOwner reports whether only its own mode keeps this user from reading
// a file or folder, so that a chmod would open it.
func closedToOwner(st fsguard.Stat) bool {
	needed := uint32(0o400)
	if st.Kind == fsguard.Folder {
		needed = 0o500
	}
	return st.Perm&needed != needed && st.Kind != fsguard.Link && st.UID != 0 && int(st.UID) == os.Geteuid()
}

// judgeName brings up to date the flags that the table reads.
func (w *walker) judgeName(at *visit, e *entry, st fsguard.Stat) error {
	folder := st.Kind == fsguard.Folder
	unjudged := !e.exists() || e.is(sparse) || e.why() == Unreadable || e.why() == Forgotten || folder != (e.mode == filemode.Dir)
	if unjudged || !at.sameGit {
		e.set(asked|tracked, false)
	}
	if unjudged || !at.sameRules {
		e.set(matched, at.ignored || w.matches(at, e.name, folder))
	}
	if e.stored() || e.entered() || w.maskedName(at, e.name) == e.name {
		return nil
	}
	held, err := w.held.hasName(at, e.name)
	e.set(secretName, !held)
	return err
}

// exclude leaves out e, which st describes.
func (w *walker) exclude(at *visit, e *entry, st fsguard.Stat, why Reason) {
	e.mode = filemode.Regular
	if st.Kind == fsguard.Folder || st.Kind == fsguard.Junction {
		e.mode = filemode.Dir
	}
	if why == Sensitive {
		e.stamp = stampOf(st)
		w.report(w.Scanner.Bytes(at.addr.Join(e.name), nil), "")
	}
	e.leaveOut(why)
	if why == Unreadable && closedToOwner(st) {
		e.perm = uint16(st.Perm)
		e.set(closed, true)
	}
}

// maskedName returns name without the token that it may hold.
func (w *walker) maskedName(at *visit, name string) string {
	if w.Scanner.MaskPath(fsguard.Address(name)) == fsguard.Address(name) {
		return name
	}
	return w.Scanner.MaskPath(at.addr.Join(name)).Base() // unless the path is allowed
}

// maskNames takes the tokens out of a record's names before anything is derived
// from it. No such entry can be found on disk again, so a walk lists its folder.
func (w *walker) maskNames(at *visit, r *record) {
	if !r.hasSecretName() {
		return
	}
	var masked []entry
	for _, e := range r.entries {
		if e.is(secretName) {
			e.name = w.maskedName(at, e.name)
			masked = append(masked, e)
		}
	}
	r.entries = append(slices.DeleteFunc(r.entries, func(e entry) bool { return e.is(secretName) }), masked...)
	slices.SortStableFunc(r.entries, byName)
	r.entries = slices.CompactFunc(r.entries, func(a, b entry) bool { return a.name == b.name })
}

func (r *record) hasSecretName() bool {
	for i := range r.entries {
		if r.entries[i].is(secretName) {
			return true
		}
	}
	return false
}
