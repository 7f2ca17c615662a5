package owner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// StashRef names the newest stash. Its log is the stack.
const StashRef = "refs/stash"

// Value returns r as text: its id in full, "ref:" and a target, or "" if it is absent.
func (r Ref) Value() string {
	if r.Target != "" {
		return symbolicPrefix + r.Target
	}
	return r.Tail.Text(r.ID)
}

// ParseValue undoes [Ref.Value], and returns a nameless ref.
func ParseValue(value string) (ref Ref, ok bool) {
	ref, ok = parseLoose("", value)
	return ref, value == "" || ok && ref.Value() == value
}

// Readable reports whether git would take name for HEAD or a ref under refs/.
func Readable(name string) bool { return checkRef(name) == nil }

// Values returns the value of HEAD and of each ref, by name. Symbolic refs are not
// followed.
func (d *GitDir) Values() (map[string]string, error) {
	refs, err := d.refs().list("refs/")
	if err != nil {
		return nil, err
	}
	head, err := d.refs().read("HEAD")
	if err == nil && head.Name == "" {
		err = damagedRef("HEAD", "is missing")
	}
	values := make(map[string]string, len(refs)+1)
	for _, ref := range append(refs, head) {
		values[ref.Name], err = ref.Value(), cmp.Or(err, d.checkHash(ref))
	}
	return values, err
}

// A LogEntry tells of a ref's move to ID, which is in full.
type LogEntry struct {
	ID string
	Reflog
}

// Logged is false for a stash whose entry in the log has expired or was never made.
func (e LogEntry) Logged() bool { return !e.When.IsZero() }

// Log returns a ref's log, oldest first, without the moves that deleted it.
func (d *GitDir) Log(name string) ([]LogEntry, error) {
	err := checkRef(name)
	if err != nil {
		return nil, err
	}
	return d.refs().log(name)
}

// Stash returns the stack, oldest first. Only the last may be not [LogEntry.Logged].
func (d *GitDir) Stash() ([]LogEntry, error) {
	top, err := d.refs().read(StashRef)
	if err != nil || top.ID.IsZero() {
		return nil, err
	}
	stack, err := d.refs().log(StashRef)
	if len(stack) == 0 || stack[len(stack)-1].ID != top.Value() {
		stack = append(stack, LogEntry{ID: top.Value()})
	}
	return stack, err
}

// Held returns the branches that other worktrees have checked out, or are rebasing or
// bisecting, each with that worktree's folder. stamps may be nil; the main worktree's
// reftable is left to [GitDir.PackedDigest].
func (d *GitDir) Held(stamps *Stamps) (map[string]string, error) {
	if stamps == nil {
		stamps = &Stamps{}
	}
	stamps.Add(d.Common, worktreesFolder)
	trees, err := d.Worktrees()
	if err != nil {
		return nil, err
	}
	bare, _ := d.Config.Bool("core.bare", false) // open has refused a bad value
	held := map[string]string{}
	for _, w := range trees {
		if w.Git.Root() == d.Git.Root() || w.ID == "" && bare {
			continue
		}
		// An operation that takes or frees a branch moves HEAD too.
		stamps.Add(w.Git, "HEAD")
		if w.ID != "" {
			stamps.Add(w.Git, tablesList)
		}
		for _, branch := range d.seenFrom(w.Git).Branches() {
			held[branch] = w.Root
		}
	}
	return held, nil
}

// Branches returns those that this worktree has checked out, or is rebasing or
// bisecting. Like git, it passes over what it cannot read.
func (d *GitDir) Branches() []string {
	head, _ := d.refs().read("HEAD")
	start, _ := readLine(d.Git, "BISECT_START")
	names := []string{head.Target}
	if _, detached := parseID([]byte(start)); !detached {
		names = append(names, branchPrefix+start)
	}
	for _, file := range [...]string{"rebase-merge/head-name", "rebase-apply/head-name", "rebase-merge/update-refs"} {
		text, _ := readLine(d.Git, file)
		names = append(names, strings.Fields(text)...)
	}
	return slices.DeleteFunc(names, func(name string) bool { return !validTarget(name) })
}

// OpenObjects opens the repository's objects for reading. The caller closes them.
func (d *GitDir) OpenObjects() *pack.Store { return d.openObjects(draftName()) }

// OpenObjectsIn reads a folder that has files of this repository's objects.
func (d *GitDir) OpenObjectsIn(folder *fsguard.Store) *pack.Store {
	other := *d
	other.Objects = folder
	return other.OpenObjects()
}

// RemoveLoose removes the loose files of SHA-1 objects, which need not have any.
func (d *GitDir) RemoveLoose(ids []pack.ID) error {
	for _, id := range ids {
		name := id.String()
		if err := removeFile(d.Objects, name[:2]+"/"+name[2:]); err != nil {
			return err
		}
	}
	return nil
}

// openObjects keeps any notes in a draft, so that a pack that it adds is git's.
func (d *GitDir) openObjects(draft string) *pack.Store {
	if d.SHA256 {
		return pack.OpenSHA256(d.Objects)
	}
	return pack.Open(d.Objects, d.Common.Sub(draft))
}

// parseValue is [ParseValue] for a ref that is about to be written here.
func (d *GitDir) parseValue(name, value string) (Ref, error) {
	ref, ok := ParseValue(value)
	ref.Name = name
	if !ok || d.checkHash(ref) != nil {
		return ref, errs.New(errs.Invalid, "%s cannot be set to %q in this repository", name, value).
			WithHint("the repository now has another hash; TravelOptions.FilesOnly leaves git as it is")
	}
	return ref, nil
}
