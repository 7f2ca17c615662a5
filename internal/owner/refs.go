package owner

import (
	"encoding/hex"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

const (
	branchPrefix   = "refs/heads/"
	symbolicPrefix = "ref:"
	maxSymbolic    = 5 // as in git
	hexSize        = 2 * len(plumbing.ZeroHash)
)

// A Ref names an object.
type Ref struct {
	Name   string
	ID     plumbing.Hash // zero if Target leads nowhere
	Target string        // of a symbolic ref
}

// A Head is where a worktree stands.
type Head struct {
	Branch string        // the full ref name; "" if detached
	Commit plumbing.Hash // zero if the branch is unborn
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

// Head reads HEAD. Only a branch that does not exist counts as unborn; any
// other failure is [errs.Corrupt].
func (d *GitDir) Head() (Head, error) {
	name, id, err := d.follow("HEAD")
	if err == nil && name == "HEAD" {
		if name = ""; id.IsZero() {
			err = errors.New("it is missing")
		}
	}
	if err != nil {
		return Head{}, errs.New(errs.Corrupt, "cannot read HEAD: %w", err).
			WithHint("`git fsck` shows the damage, and the last line of %q the latest commit", d.Git.Path("logs/HEAD"))
	}
	return Head{Branch: name, Commit: id}, nil
}

// Ref returns the object that the full name leads to, if there is one.
func (d *GitDir) Ref(name string) (plumbing.Hash, bool, error) {
	if err := checkRef(name); err != nil {
		return plumbing.ZeroHash, false, err
	}
	_, id, err := d.follow(name)
	return id, !id.IsZero(), err
}

// follow resolves symbolic refs. It returns the last name, and its value or
// zero.
func (d *GitDir) follow(name string) (string, plumbing.Hash, error) {
	for range maxSymbolic {
		ref, err := d.readRef(name)
		if err != nil || ref.Target == "" {
			return name, ref.ID, err
		}
		name = ref.Target
	}
	return "", plumbing.ZeroHash, damagedRef(name, "is part of a loop of symbolic refs")
}

// readRef returns the zero Ref for one that is absent. Packing writes
// packed-refs before it removes a loose ref, so reading in the opposite order
// misses nothing.
func (d *GitDir) readRef(name string) (Ref, error) {
	ref, found, err := readLoose(d.home(name), name)
	if found || err != nil || PerWorktree(name) {
		return ref, err
	}
	err = d.withPacked(func(p packedRefs) error {
		ref, err = p.find(name)
		return err
	})
	return ref, err
}

// PerWorktree reports whether each worktree has its own ref of this name.
func PerWorktree(name string) bool {
	return name == "HEAD" || strings.HasPrefix(name, "refs/bisect/") ||
		strings.HasPrefix(name, "refs/worktree/") || strings.HasPrefix(name, "refs/rewritten/")
}

// home returns the git folder that holds the ref and its log.
func (d *GitDir) home(name string) *fsguard.Store {
	if PerWorktree(name) {
		return d.Git
	}
	return d.Common
}

func readLoose(home *fsguard.Store, name string) (ref Ref, found bool, err error) {
	st, err := home.Info(name)
	if absent(err) || err == nil && (st.Kind == fsguard.Missing || st.Kind == fsguard.Folder) {
		return Ref{}, false, nil
	}
	if st.Kind == fsguard.Link { // as core.preferSymlinkRefs makes them
		target, _ := home.Readlink(name)
		if ref, ok := parseLoose(name, symbolicPrefix+filepath.ToSlash(target)); ok {
			return ref, true, nil
		}
	}
	data, err := home.ReadFile(name)
	if absent(err) || errors.Is(err, syscall.EISDIR) {
		return Ref{}, false, nil
	}
	if err != nil {
		return Ref{}, false, err
	}
	ref, ok := parseLoose(name, string(data))
	if !ok {
		return Ref{}, false, damagedRef(home.Path(name), "holds neither an object id nor the name of a ref")
	}
	return ref, true, nil
}

// parseLoose is strict, where go-git reads garbage as the zero id.
func parseLoose(name, text string) (Ref, bool) {
	if target, ok := strings.CutPrefix(text, symbolicPrefix); ok {
		target = strings.Trim(target, blanks)
		return Ref{Name: name, Target: target}, target != "HEAD" && checkRef(target) == nil
	}
	if end := strings.IndexAny(text, blanks); end >= 0 {
		text = text[:end]
	}
	id, ok := parseID([]byte(text))
	return Ref{Name: name, ID: id}, ok
}

func parseID(text []byte) (id plumbing.Hash, ok bool) {
	if len(text) != hexSize {
		return id, false
	}
	_, err := hex.Decode(id[:], text)
	return id, err == nil && !id.IsZero()
}

func damagedRef(what, how string) error {
	return errs.New(errs.Corrupt, "%q %s", what, how).WithHint("correct or remove it; `git fsck` shows the damage")
}

// Refs returns the refs under refs/ whose names start with prefix, sorted.
func (d *GitDir) Refs(prefix string) ([]Ref, error) {
	loose, err := d.looseRefs(prefix)
	if err != nil {
		return nil, err
	}
	byName := make(map[string]Ref)
	err = d.withPacked(func(p packedRefs) error {
		return p.each(prefix, func(r packedRef) bool {
			byName[r.Name] = r.Ref
			return true
		})
	})
	if err != nil {
		return nil, err
	}
	for _, ref := range loose {
		if ref.Target != "" {
			if _, ref.ID, err = d.follow(ref.Target); err != nil {
				return nil, err
			}
		}
		byName[ref.Name] = ref
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b Ref) int { return strings.Compare(a.Name, b.Name) }), nil
}

func (d *GitDir) looseRefs(prefix string) ([]Ref, error) {
	start := "refs"
	if dir := path.Dir(prefix); strings.HasPrefix(dir, "refs/") {
		start = dir
	}
	homes := []*fsguard.Store{d.Common}
	if d.linked {
		homes = append(homes, d.Git)
	}
	var refs []Ref
	for _, home := range homes {
		err := walkFiles(home, start, func(name string, _ fsguard.Stat) error {
			if !strings.HasPrefix(name, prefix) || checkRef(name) != nil || d.linked && d.home(name) != home {
				return nil
			}
			ref, found, err := readLoose(home, name)
			if found {
				refs = append(refs, ref)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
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

// Shallow returns the commits whose parents a shallow clone lacks.
func (d *GitDir) Shallow() ([]plumbing.Hash, error) {
	data, err := d.Common.ReadFile("shallow")
	if err != nil && !absent(err) {
		return nil, err
	}
	var ids []plumbing.Hash
	for line := range strings.FieldsSeq(string(data)) {
		id, ok := parseID([]byte(line))
		if !ok {
			return nil, damagedRef(d.Common.Path("shallow"), "has a line that is no object id")
		}
		ids = append(ids, id)
	}
	return ids, nil
}

// Partial reports whether the repository is a partial clone, which lacks objects
// by design.
func (d *GitDir) Partial() (bool, error) {
	packs, err := d.Objects.Names("pack")
	return slices.ContainsFunc(packs, func(name string) bool { return strings.HasSuffix(name, ".promisor") }), err
}
