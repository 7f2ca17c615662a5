package stage

import (
	"slices"
	"sort"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// A record is all that a capture knows about one folder. The records of the
// last capture are the stat cache; a walk brings them up to date, and the tree
// and the manifest's notes are derived from them alone.
type record struct {
	recordHead
	entries []entry // by name
}

type recordHead struct {
	// rules and git are fingerprints of what the entries' verdicts rest on: the
	// ignore and attribute files down to here; the index, HEAD and settings.
	rules, git uint64
	// ruleStamps and ruleText are fingerprints of this folder's own rule files.
	// While the first holds, the second is known without reading them.
	ruleStamps, ruleText uint64
	nested               bool   // a repository of its own
	sparse               bool   // the index has skip-worktree entries below
	head                 string // of the nested repository
	operation            string // under way there
}

// anyGit stands for the fingerprint of git in a record where no verdict, here or below,
// rests on that. So a git add or a commit rewrites only the few records that asked.
const anyGit = 2

// restsOnGit reports whether another index or HEAD could change one of the verdicts.
func (r *record) restsOnGit() bool {
	for i := range r.entries {
		e := &r.entries[i]
		if e.is(asked|underLFS|sparse) || e.reason != 0 || e.private != 0 || e.isFolder() && !e.is(gitFree) {
			return true
		}
	}
	return false
}

// An entry is one name in a folder. The zero mode with no reason means that
// nothing stands there.
type entry struct {
	name   string
	stamp  stamp
	id     pack.ID // zero for a folder with nothing stored in it
	mode   filemode.FileMode
	perm   uint16
	flags  flags
	reason uint8 // left out: an index into reasons
	// private is likewise why it is in the vault, which then calls a file id.
	private uint8

	// Only for a folder that is entered:
	notes  uint64   // fingerprint of the notes on it and below; 0 if there are none
	paths  int64    // how many lie below
	offset int64    // of its record in the cache file
	fresh  *unsaved // its record, if that is not in the file
}

type stamp struct {
	size, mtime, ctime int64
	inode              uint64
}

func stampOf(st fsguard.Stat) stamp { return stamp{st.Size, st.Mtime, st.Ctime, st.Inode} }

type flags uint16

const (
	// trusted: an equal stamp proves the content, or a folder's names, unchanged.
	trusted   flags = 1 << iota
	underLFS        // the LFS filter applies
	asPointer       // and so the file is stored as its pointer
	sparse
	matched // by an ignore rule
	asked   // the index was consulted, and tracked is its answer
	tracked
	// volatile: it, or something below it, can change unseen by a watcher.
	volatile
	secretName // a token is in its name, which no commit or checkpoint has yet
	closed     // unreadable for its own mode, which perm has
	lingers    // private, or left out, only because it was; see [Privacy.Hold]
	hasPrivate // a folder with a private file below it
	inDatabase // SQLite writes it, and never through a mapping
	gitFree    // a folder whose record has [anyGit]
	standIn    // a plain file that git takes for a link, under core.symlinks=false
)

// nameVerdicts are the flags that outlast a change of content.
const nameVerdicts = matched | asked | tracked

func (e *entry) is(f flags) bool { return e.flags&f != 0 }

func (e *entry) set(f flags, on bool) {
	e.flags &^= f
	if on {
		e.flags |= f
	}
}

// setMode gives e its mode in the tree. st describes it on disk.
func (e *entry) setMode(mode filemode.FileMode, st fsguard.Stat) {
	e.mode = mode
	e.set(standIn, mode == filemode.Symlink && st.Kind == fsguard.File)
}

// isLink reports whether e is a link on disk.
func (e *entry) isLink() bool { return e.mode == filemode.Symlink && !e.is(standIn) }

// clear makes e say that nothing stands there.
func (e *entry) clear() { *e = entry{name: e.name} }

func (e *entry) exists() bool { return e.mode != filemode.Empty || e.reason != 0 }

// entered reports whether e is a folder with a record.
func (e *entry) entered() bool { return e.mode == filemode.Dir && e.reason == 0 && !e.is(sparse) }

// stored reports whether e is a file or link whose blob the tree holds.
func (e *entry) stored() bool {
	return e.mode.IsFile() && e.reason == 0 && e.private == 0 && !e.is(sparse)
}

func (e *entry) isFolder() bool { return e.mode == filemode.Dir }

// unwatched reports whether e is ignored, and no more than its name is noted.
func (e *entry) unwatched() bool {
	return (e.why() == Ignored || e.why() == Bulky) && e.stamp == stamp{} && !e.is(lingers)
}

// linger marks a verdict that the next capture must look at again.
func (e *entry) linger(on bool) {
	e.set(lingers, on)
	e.set(volatile, on || e.is(volatile))
}

// unchanged reports whether st proves e still true.
func (e *entry) unchanged(st fsguard.Stat) bool {
	return e.is(trusted) && e.stamp == stampOf(st) && uint32(e.perm) == st.Perm
}

const reasonCount = 15

func reasons() [reasonCount]Reason {
	return [...]Reason{"", Ignored, Generated, Large, Sensitive, Junction, Special, Unreadable, Worktree, Forgotten, Temporary, OverBudget, OtherVCS, Bulky, Restricted}
}

func reasonIndex(why Reason) uint8 {
	all := reasons()
	return uint8(slices.Index(all[:], why))
}

func (e *entry) why() Reason        { return reasons()[e.reason] }
func (e *entry) whyPrivate() Reason { return reasons()[e.private] }

// leaveOut keeps of e only what a note on it, or the next walk, needs.
func (e *entry) leaveOut(why Reason) {
	out := entry{name: e.name, mode: e.mode, flags: e.flags & (nameVerdicts | secretName), reason: reasonIndex(why)}
	if why == Large || why == Sensitive {
		out.stamp, out.perm = e.stamp, e.perm
		out.flags |= e.flags & (trusted | volatile)
	}
	if why == OverBudget {
		out.stamp = e.stamp // never trusted, so that each walk asks for room again
		out.flags |= volatile
	}
	// These verdicts can change, or a strict capture must repeat them, with no
	// event on the path.
	if why == Sensitive || why == Generated || why == Unreadable || why == Worktree || e.is(secretName) {
		out.flags |= volatile
	}
	*e = out
}

func byName(a, b entry) int { return strings.Compare(a.name, b.name) }

func (r *record) find(name string) (int, bool) {
	return sort.Find(len(r.entries), func(i int) int { return strings.Compare(name, r.entries[i].name) })
}

// include gives each name an entry, empty if it is new.
func (r *record) include(names []string) {
	var added []entry
	for _, name := range names {
		if _, found := r.find(name); !found {
			added = append(added, entry{name: name})
		}
	}
	if len(added) > 0 {
		r.entries = append(r.entries, added...)
		slices.SortFunc(r.entries, byName)
	}
}

// treeEntries returns what git's tree of the folder holds.
func (r *record) treeEntries() []pack.Entry {
	tree := make([]pack.Entry, 0, len(r.entries))
	for i := range r.entries {
		if e := &r.entries[i]; e.reason == 0 && !e.id.IsZero() && (e.private == 0 || e.isFolder()) {
			tree = append(tree, pack.Entry{Name: e.name, Mode: e.mode, ID: e.id})
		}
	}
	return tree
}
