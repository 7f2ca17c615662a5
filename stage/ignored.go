package stage

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sprawlctl/sprawl/fsguard"
)

// An ignored folder with more than this in it is [Bulky].
const (
	maxPrivateFiles = 5000
	maxPrivateBytes = 512 << 20
)

// privacy is the part of a visit that says what goes in the vault.
type privacy struct {
	// private is why all of the folder is in the vault, if it is.
	private Reason
	// bulk is that of the outermost private folder, unless it has no limit.
	bulk *bulk
	// rebuilt: whatever is ignored in it is output.
	rebuilt bool
	// mixed: it is, or lies in, an ignored [mixedFolder].
	mixed bool
	// crowded: it is no private folder, and has too many names for one.
	crowded bool
	crowds  lazy[map[string]bool] // see [visit.inCrowd]
	// restricted: some who can read the objects cannot enter it.
	restricted bool
}

// bulk is whether a private folder holds too much. It is measured only once the
// walk meets something new there.
type bulk struct {
	top      *visit
	measured lazy[bool]
	over     atomic.Bool
}

// lookAtOutsider handles what git has no claim on, for the reason why: it is
// private, or else left out.
func (w *walker) lookAtOutsider(at *visit, e *entry, st fsguard.Stat, why Reason) (slow func() error) {
	path, folder := at.addr.Join(e.name), st.Kind == fsguard.Folder
	protected := covers(w.protect, path, folder)
	wanted := protected || folder && w.leadsToProtected(path)
	switch {
	case e.why() == Ignored && e.stamp == outputStamp(st) && at.sameRules && !w.otherVault && !e.is(lingers):
	case st.Kind == fsguard.Special, st.Kind == fsguard.Junction, w.isRebuilt(at, e, folder, why) && (!wanted || w.Vault == nil):
		w.exclude(at, e, st, why)
		if !folder && !at.rebuilt && rebuiltIfBinary(e.name) {
			w.stampOutput(e, st)
		}
	case w.Vault == nil, e.is(secretName), !wanted && covers(w.skip, path, folder):
		w.leaveUnsaved(at, e, st, why)
	case refusedName(e.name, st), closedToOwner(st):
		w.exclude(at, e, st, Unreadable)
	case at.crowded && !wanted && at.inCrowd(e.name):
		w.exclude(at, e, st, Bulky)
	case e.why() == Bulky && e.unchanged(st) && at.sameRules && (!folder || w.timesMove(path, st)):
	case !folder && st.Size > maxPrivateFile && !protected:
		w.leaveUnsaved(at, e, st, Bulky)
	case !folder && e.private != 0 && e.unchanged(st):
		e.private = reasonIndex(why)
		e.linger(false)
	case !(folder && e.entered()) && w.tooBulky(at):
		e.clear() // the whole folder is about to be left out
	case !folder && w.namesOnly:
	case !w.Vault.Usable():
		w.leaveUnsaved(at, e, st, why)
	case folder:
		return func() error { return w.descend(at, e, st, why) }
	default:
		return func() error { return w.readAs(at, e, st, why) }
	}
	return nil
}

// outputStamp is the stamp of a file that is output for what it holds, and so has to be
// judged again when that changes. It has nothing that a note would show.
func outputStamp(st fsguard.Stat) stamp {
	return stamp{ctime: cmp.Or(st.Ctime, st.Mtime), inode: st.Inode}
}

func (w *walker) stampOutput(e *entry, st fsguard.Stat) {
	e.stamp = outputStamp(st)
	if !w.settled(st) {
		e.stamp = stamp{ctime: -1} // which no file has
	}
}

// isRebuilt reports whether an entry is in the table of output. Inside a private
// folder only a tool's own folders are, since a database has its logs there.
func (w *walker) isRebuilt(at *visit, e *entry, folder bool, why Reason) bool {
	switch {
	case why == OtherVCS:
		return false
	case at.rebuilt && at.private != "", folder && generatedName(e.name):
		return true
	case !e.is(matched), at.private != "" && at.ignored && !at.mixed:
		return false
	case at.rebuilt:
		return true
	case !folder && rebuiltIfBinary(e.name):
		return startsBinary(at.dir, e.name) && !w.staysSaved(at, e)
	case at.mixed:
		return rebuiltInMixed(e.name, folder)
	case folder:
		return rebuiltFolder(e.name)
	}
	return rebuiltFile(e.name)
}

// inCrowd reports whether a name is of a kind that fills a crowded folder. The rarest
// kinds are not, as many as a private folder could hold, so a .env among images is saved.
func (at *visit) inCrowd(name string) bool {
	crowds, _ := at.crowds.get(func() (map[string]bool, error) {
		names, _ := at.dir.Names() // the walk finds any error
		count := map[string]int{}
		for _, name := range names {
			count[extensionOf(name)]++
		}
		crowds, left := map[string]bool{}, maxPrivateFiles
		for _, kind := range slices.SortedFunc(maps.Keys(count), func(a, b string) int { return cmp.Or(count[a]-count[b], cmp.Compare(a, b)) }) {
			left -= count[kind]
			crowds[kind] = left < 0
		}
		return crowds, nil
	})
	return crowds[extensionOf(name)]
}

// isProgram reports whether an ignored file is a compiled program.
func (w *walker) isProgram(at *visit, e *entry, c *content, why Reason) bool {
	return why == Ignored && (at.private == "" || at.mixed) && e.perm&0o100 != 0 && !covers(w.protect, at.addr.Join(e.name), false) && rebuiltProgram(c.file)
}

// staysSaved reports whether a file that holds output is saved all the same, because
// the one before it, old, was. A travel overwrites only what is saved, so a script
// could otherwise not come back over the program that replaced it.
func (w *walker) staysSaved(at *visit, old *entry) bool {
	if old.private != 0 || w.Restored == nil {
		return old.private != 0
	}
	notes, err := w.Restored.notes()
	w.check(err)
	return notes.at(at.addr.Join(old.name)).Name != ""
}

// wants reports whether the user has asked for a folder, or for something in it.
func (w *walker) wants(folder fsguard.Address) bool {
	return w.Vault != nil && (covers(w.protect, folder, true) || w.leadsToProtected(folder))
}

func (w *walker) leadsToProtected(folder fsguard.Address) bool {
	return slices.ContainsFunc(w.Protect, func(pattern string) bool {
		rest, below := strings.CutPrefix(strings.TrimPrefix(pattern, "/"), string(folder)+"/")
		return below && rest != ""
	})
}

// leaveUnsaved leaves out what nothing would make again. Its time is noted, so
// that a step is seen to have changed it.
func (w *walker) leaveUnsaved(at *visit, e *entry, st fsguard.Stat, why Reason) {
	w.exclude(at, e, st, why)
	if why == OtherVCS {
		return
	}
	e.stamp, e.perm = stampOf(st), uint16(st.Perm)
	e.stamp.mtime = cmp.Or(st.Mtime, 1)
	e.set(trusted, why == Bulky && w.settled(st))
	e.set(volatile, e.is(volatile) || st.Kind == fsguard.Folder) // no watcher is in there
}

// staysLeftOut reports whether e is to be left out though its rule has gone.
func (w *walker) staysLeftOut(at *visit, e *entry, st fsguard.Stat) bool {
	folder := st.Kind == fsguard.Folder
	was := e.why() == Ignored || e.why() == Bulky
	return was && w.Hold && w.Vault != nil && at.private == "" && !e.is(matched) && folder == e.isFolder() && !w.tracked(at, e, folder)
}

// inherit sets what follows for the folder at from the one above. why is the
// reason for which it is private, if it is.
func (w *walker) inherit(at *visit, e *entry, st fsguard.Stat, why Reason) {
	above := at.parent
	at.private, at.bulk = why, above.bulk
	at.restricted = above.restricted || st.Kind == fsguard.Folder && Perm(st.Perm)<<2&w.Readers != w.Readers
	at.rebuilt = above.rebuilt
	at.mixed = above.mixed || above.private == "" && at.ignored && mixedFolder(e.name)
	switch {
	case why == "":
	case covers(w.protect, at.addr, true):
		at.bulk, at.rebuilt, at.mixed = nil, false, false
	case w.leadsToProtected(at.addr):
		at.rebuilt = w.isRebuilt(above, e, true, why)
	case at.bulk == nil:
		at.bulk = &bulk{top: at}
	}
}

// judgePrivacy completes the visit once its names and rule files are known, and
// adds to the fingerprint of its rules.
func (w *walker) judgePrivacy(at *visit, r *record) {
	if at.parent == nil {
		return
	}
	// As with `build/*`, or a .gitignore there that says `*`.
	allIgnored := func() bool { return at.ignored || w.matches(at, "\x01", false) }
	switch name := at.addr.Base(); {
	case r.nested:
		at.rebuilt, at.mixed = at.rebuilt && at.private != "", false
	case at.private == "" && rebuiltFolder(name):
		at.rebuilt = at.rebuilt || allIgnored()
	case at.private == "" && mixedFolder(name):
		at.mixed = at.mixed || allIgnored()
	}
	at.crowded = at.bulk == nil && len(r.entries) > maxPrivateFiles
	for i, on := range [...]bool{at.private != "", at.crowded, at.restricted, at.mixed} {
		if on {
			at.rules = fingerprint(at.rules, []byte{byte(i)})
		}
	}
}

func (w *walker) tooBulky(at *visit) bool {
	b := at.bulk
	if b == nil {
		return false
	}
	over, _ := b.measured.get(func() (bool, error) {
		left := &room{maxPrivateFiles, maxPrivateBytes, b.top.mixed}
		b.over.Store(b.top.dir != nil && !w.fits(b.top.dir, b.top.addr, left))
		return b.over.Load(), nil
	})
	return over
}

// A room is what a private folder may yet hold. Output in a mixed one takes none.
type room struct {
	files, bytes int64
	mixed        bool
}

// fits takes what the vault would get of a folder from left, and stops
// as soon as that runs out. Any error is left for the walk to find.
func (w *walker) fits(dir *fsguard.Dir, at fsguard.Address, left *room) bool {
	names, _ := dir.Names()
	has := func(name string) bool { return slices.Contains(names, name) }
	if generatedMark(dir, has) || has(".git") && w.isWorktree(at) {
		return true
	}
	for _, name := range names {
		st, _ := dir.Lstat(name)
		folder, path := st.Kind == fsguard.Folder, at.Join(name)
		switch {
		case fsguard.Skipped(name), folder && generatedName(name), covers(w.skip, path, folder), st.Size > maxPrivateFile:
		case left.mixed && rebuiltInMixed(name, folder):
		case folder:
			if !w.subfolderFits(dir, path, left) {
				return false
			}
		default:
			left.files, left.bytes = left.files-1, left.bytes-st.Size
		}
		if left.files < 0 || left.bytes < 0 {
			return false
		}
	}
	if len(names) == 0 {
		left.files-- // an empty folder takes a note too
	}
	return left.files >= 0
}

func (w *walker) subfolderFits(parent *fsguard.Dir, path fsguard.Address, left *room) bool {
	if int64(strings.Count(string(path), "/")) >= w.Limits.Depth {
		return false
	}
	dir, err := parent.OpenDir(path.Base())
	if err != nil {
		return true
	}
	defer dir.Close()
	return w.fits(dir, path, left)
}

func (w *walker) isWorktree(folder fsguard.Address) bool {
	if w.Repository.Nested == nil {
		return false
	}
	_, why := w.Repository.Nested(folder)
	return why == Worktree
}
