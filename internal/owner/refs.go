package owner

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

const (
	branchPrefix   = "refs/heads/"
	symbolicPrefix = "ref:"
	maxSymbolic    = 5 // as in git
)

// A Ref names an object.
type Ref struct {
	Name   string
	ID     plumbing.Hash // zero if Target leads nowhere
	Target string        // of a symbolic ref
	Tail   pack.Tail
}

// A Head is where a worktree stands.
type Head struct {
	Branch string        // the full ref name; "" if detached
	Commit plumbing.Hash // zero if the branch is unborn
	Tail   pack.Tail
}

// A refStore is one of git's formats for refs and their logs. Its caller has
// checked the names, and follows symbolic refs.
type refStore interface {
	// read returns the zero Ref for one that is absent.
	read(name string) (Ref, error)
	// list returns the refs under refs/ that start with prefix, in any order.
	list(prefix string) ([]Ref, error)
	// log returns the entries of a ref's log, oldest first.
	log(name string) ([]LogEntry, error)
	// logged returns what the logs in this worktree's git folder name, and any
	// notes (see isNote) that are not files.
	logged() ([]plumbing.Hash, error)

	// update calls compare, and moves the ref before git can.
	update(ctx context.Context, old, next Ref, log *Reflog) error
	// begin takes the locks for t, and returns what writes its refs and logs.
	begin(ctx context.Context, t *Transaction) (commit func() error, err error)
	preparePin(ref Ref) (*Pin, error)
	setAll(ctx context.Context, refs []Ref) error
	remove(ctx context.Context, names []string) error
	pack(ctx context.Context, prefix string) error
	packDue(prefix string) (bool, error)
	// startWorktree gives a new git folder a HEAD on branch.
	startWorktree(git *fsguard.Store, branch string) error
}

func (d *GitDir) refs() refStore {
	if d.reftable {
		return tableRefs{d}
	}
	return fileRefs{d}
}

// ValidRef checks the full name of a ref that is about to be created.
func ValidRef(name string) error {
	if name != "HEAD" && !strings.HasPrefix(name, "refs/") || plumbing.ReferenceName(name).Validate() != nil {
		return errs.New(errs.Invalid, "%q is not a valid ref name", name).
			WithHint(`leave out spaces, "..", any of ~^:?*[\, a leading "-" or "." and a final "." or ".lock"`)
	}
	return nil
}

// checkRef checks the name of a ref that may exist. Unlike go-git, git's
// plumbing allows a branch that starts with "-" and a component that is "@".
func checkRef(name string) error {
	if ValidRef(strings.ReplaceAll(strings.ReplaceAll(name, "/-", "/x"), "/@", "/x@")) == nil {
		return nil
	}
	return ValidRef(name)
}

func validTarget(name string) bool { return name != "HEAD" && checkRef(name) == nil }

// Head reads HEAD. Only a branch that does not exist counts as unborn; any
// other failure is [errs.Corrupt].
func (d *GitDir) Head() (Head, error) {
	name, ref, err := d.follow("HEAD")
	switch {
	case err != nil:
	case name != "HEAD":
		return Head{Branch: name, Commit: ref.ID, Tail: ref.Tail}, nil
	case !ref.ID.IsZero():
		return Head{Commit: ref.ID, Tail: ref.Tail}, nil
	default:
		err = errors.New("it is missing")
	}
	hint := "`git fsck` shows the damage"
	if log, _ := d.Git.Info("logs/HEAD"); log.Kind == fsguard.File {
		hint += fmt.Sprintf(", and the last line of %q the latest commit", d.Git.Path("logs/HEAD"))
	}
	return Head{}, errs.New(errs.Corrupt, "cannot read HEAD: %w", err).WithHint("%s", hint)
}

// Ref returns the object that the full name leads to, if there is one.
func (d *GitDir) Ref(name string) (plumbing.Hash, bool, error) {
	if err := checkRef(name); err != nil {
		return plumbing.ZeroHash, false, err
	}
	_, ref, err := d.follow(name)
	return ref.ID, !ref.ID.IsZero(), err
}

// RefText is [GitDir.Ref] as text of either hash, or "".
func (d *GitDir) RefText(name string) (string, error) {
	if err := checkRef(name); err != nil {
		return "", err
	}
	_, ref, err := d.follow(name)
	return ref.Tail.Text(ref.ID), err
}

// follow resolves symbolic refs. It returns the last name, and its value or
// zero.
func (d *GitDir) follow(name string) (string, Ref, error) {
	for range maxSymbolic {
		ref, err := d.refs().read(name)
		if err != nil || ref.Target == "" {
			return name, ref, cmp.Or(err, d.checkHash(ref))
		}
		name = ref.Target
	}
	return "", Ref{}, damagedRef(name, "is part of a loop of symbolic refs")
}

// perWorktree reports whether each worktree has its own ref of this name.
func perWorktree(name string) bool {
	return !strings.HasPrefix(name, "refs/") || strings.HasPrefix(name, "refs/bisect/") ||
		strings.HasPrefix(name, "refs/worktree/") || strings.HasPrefix(name, "refs/rewritten/")
}

// home returns the git folder that holds the ref and its log.
func (d *GitDir) home(name string) *fsguard.Store {
	if perWorktree(name) {
		return d.Git
	}
	return d.Common
}

// homes returns the git folders that hold this worktree's refs.
func (d *GitDir) homes() []*fsguard.Store {
	if d.linked {
		return []*fsguard.Store{d.Common, d.Git}
	}
	return []*fsguard.Store{d.Common}
}

// belongsIn reports whether this worktree would keep the ref in that folder.
func (d *GitDir) belongsIn(home *fsguard.Store, name string) bool {
	return d.home(name).Root() == home.Root()
}

// parseID returns a nameless ref.
func parseID(text []byte) (ref Ref, ok bool) {
	var buffer [sha256.Size]byte
	raw, err := hex.AppendDecode(buffer[:0], text)
	ref = fromRaw(raw)
	return ref, err == nil && !ref.ID.IsZero()
}

// fromRaw returns a nameless ref, which is zero for bytes that are no id.
func fromRaw[T string | []byte](raw T) (ref Ref) {
	if len(raw) == sha1.Size || len(raw) == sha256.Size {
		ref.Tail = pack.Tail(raw[copy(ref.ID[:], raw):])
	}
	return ref
}

func (r Ref) raw() string { return string(r.ID[:]) + string(r.Tail) }

func (d *GitDir) checkHash(ref Ref) error {
	if !ref.ID.IsZero() && d.SHA256 != (ref.Tail != "") {
		return damagedRef(ref.Name, "holds an id of the wrong length")
	}
	return nil
}

func damagedRef(what, how string) error {
	return errs.New(errs.Corrupt, "%q %s", what, how).WithHint("correct or remove it; `git fsck` shows the damage")
}

// Refs returns the refs under refs/ whose names start with prefix, sorted.
func (d *GitDir) Refs(prefix string) ([]Ref, error) {
	refs, err := d.refs().list(prefix)
	for i := 0; i < len(refs) && err == nil; i++ {
		err = d.checkHash(refs[i])
		if refs[i].Target != "" {
			var last Ref
			_, last, err = d.follow(refs[i].Target)
			refs[i].ID, refs[i].Tail = last.ID, last.Tail
		}
	}
	if err != nil {
		return nil, err
	}
	slices.SortFunc(refs, func(a, b Ref) int { return strings.Compare(a.Name, b.Name) })
	return refs, nil
}

// walkFiles visits all but folders below dir. Git may remove any meanwhile.
func walkFiles(s *fsguard.Store, dir string, visit func(name string, st fsguard.Stat) error) error {
	names, err := s.Names(dir)
	if err != nil && !absent(err) {
		return err
	}
	for _, name := range names {
		name = path.Join(dir, name)
		st, err := s.Info(name)
		switch {
		case err != nil:
		case st.Kind == fsguard.Folder:
			err = walkFiles(s, name, visit)
		case st.Kind != fsguard.Missing:
			err = visit(name, st)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Partial reports whether the repository is a partial clone, which lacks objects
// by design.
func (d *GitDir) Partial() (bool, error) {
	packs, err := d.Objects.Names("pack")
	return slices.ContainsFunc(packs, func(name string) bool { return strings.HasSuffix(name, ".promisor") }), err
}
