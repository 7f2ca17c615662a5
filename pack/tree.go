package pack

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// An Entry is one name in a tree.
type Entry struct {
	Name string
	Mode filemode.FileMode
	ID   ID
}

// EncodeTree sorts entries in place into git's order and returns their tree.
// It refuses what git fsck would: duplicates, and names such as "..".
func EncodeTree(entries []Entry) ([]byte, error) {
	slices.SortFunc(entries, compareEntries)
	if err := checkEntries(entries); err != nil {
		return nil, errs.New(errs.Invalid, "%w", err)
	}
	size := 0
	for _, e := range entries {
		if e.ID.IsZero() || e.Mode != canonicalMode(uint32(e.Mode)) {
			return nil, errs.New(errs.Invalid, "tree entry %q has no id or a mode that git does not store", e.Name)
		}
		size += len("100644 \x00") + len(e.Name) + idSize
	}
	tree := make([]byte, 0, size)
	for _, e := range entries {
		tree = append(strconv.AppendUint(tree, uint64(e.Mode), 8), ' ')
		tree = append(append(tree, e.Name...), 0)
		tree = append(tree, e.ID[:]...)
	}
	return tree, nil
}

// Tree returns a tree's entries in git's order. The zero id and the empty
// tree give nil.
func (s *Store) Tree(id ID) ([]Entry, error) {
	if id.IsZero() || string(id[:]) == emptyTree || string(id[:]) == emptyTreeKey {
		return nil, nil
	}
	content, err := s.readAs(plumbing.TreeObject, id)
	if err != nil {
		return nil, err
	}
	return decodeTree(id, content)
}

func decodeTree(id ID, content []byte) ([]Entry, error) {
	text := string(content) // one allocation backs every name
	entries := make([]Entry, 0, len(content)/32)
	err := scanTree(id, content, func(mode filemode.FileMode, name, end int) {
		entries = append(entries, Entry{Name: text[name:end], Mode: mode, ID: ID(content[end+1:])})
	})
	return entries, err
}

// scanTree visits each entry. Its name is content[name:end], and its id starts
// at end+1.
func scanTree(id ID, content []byte, visit func(mode filemode.FileMode, name, end int)) error {
	for start := 0; start < len(content); {
		at, mode := start, uint32(0)
		for ; at < len(content) && content[at]&^7 == '0'; at++ {
			mode = mode<<3 | uint32(content[at]&7)
		}
		end := at + bytes.IndexByte(content[at:], 0)
		if at == start || end <= at+1 || content[at] != ' ' || end+idSize >= len(content) {
			return corrupt("tree %s is malformed at byte %d", id, start)
		}
		visit(canonicalMode(mode), at+1, end)
		start = end + 1 + idSize
	}
	return nil
}

// canonicalMode reads a mode as git does; old trees hold such as 100664.
func canonicalMode(mode uint32) filemode.FileMode {
	switch kind := filemode.FileMode(mode & 0o170000); {
	case kind == filemode.Dir, kind == filemode.Symlink:
		return kind
	case kind != 0o100000:
		return filemode.Submodule
	case mode&0o100 != 0:
		return filemode.Executable
	default:
		return filemode.Regular
	}
}

// compareEntries is git's order, in which a folder's name ends with a slash.
func compareEntries(a, b Entry) int { return a.compare(&b) }

func (e *Entry) compare(other *Entry) int {
	n := min(len(e.Name), len(other.Name))
	if c := strings.Compare(e.Name[:n], other.Name[:n]); c != 0 {
		return c
	}
	return cmp.Compare(e.byteAt(n), other.byteAt(n))
}

func (e *Entry) byteAt(i int) byte {
	switch {
	case i < len(e.Name):
		return e.Name[i]
	case e.Mode == filemode.Dir:
		return '/'
	default:
		return 0
	}
}

// checkEntries applies git fsck's rules on names and their order.
func checkEntries(entries []Entry) error {
	for i, e := range entries {
		if gitRefuses(e.Name, e.Mode == filemode.Symlink) {
			return fmt.Errorf("git refuses the name %q", e.Name)
		}
		if i == 0 {
			continue
		}
		order := compareEntries(entries[i-1], e)
		if order > 0 {
			return fmt.Errorf("the name %q is out of order", e.Name)
		}
		twice := order == 0
		if !twice && e.Mode == filemode.Dir && strings.HasPrefix(entries[i-1].Name, e.Name) {
			// "a.c" sorts between the file "a" and the folder "a".
			_, twice = slices.BinarySearchFunc(entries[:i], Entry{Name: e.Name}, compareEntries)
		}
		if twice {
			return fmt.Errorf("the name %q occurs twice", e.Name)
		}
	}
	return nil
}

// gitRefuses is narrower than [fsguard.CheckName]: a history may hold names
// that Windows forbids, and a .sprawling. Changing the letter p unmakes every
// spelling of that, and none of git's own names.
func gitRefuses(name string, link bool) bool {
	if name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\x00") {
		return true
	}
	reserved := func(name string) bool { return errors.Is(fsguard.CheckName(name, link), errs.Reserved) }
	return reserved(name) && reserved(strings.NewReplacer("p", "x", "P", "x").Replace(name))
}
