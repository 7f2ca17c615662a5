package repocopy

import (
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/internal/vault"
)

// The kinds of entry, each with what its Data is.
const (
	folderKind = 'd' // the vault name of its listing
	fileKind   = 'f' // the vault name of its content
	inlineKind = 'i' // its content
	linkKind   = 'l' // its target
	pooledKind = 'p' // nothing: the pool has it under the same path
)

// An entry is a line of a listing. The zero entry is something that is left out.
type entry struct {
	Kind  rune
	Perm  uint32
	Mtime int64 // of an index, where git gives it a meaning
	Name  string
	Data  string
}

const entryFormat = "%c %o %d %q %q"

func (e entry) inVault() bool { return e.Kind == folderKind || e.Kind == fileKind }

func (e entry) vaultName() vault.Name { return plumbing.NewHash(e.Data) }

func encode(entries []entry) (data []byte) {
	for _, e := range entries {
		data = fmt.Appendf(data, entryFormat+"\n", e.Kind, e.Perm, e.Mtime, e.Name, e.Data)
	}
	return data
}

// list reads a listing, none of whose names leads out of its folder.
func list(v *vault.Vault, of entry) (entries []entry, _ error) {
	data, err := v.Read(of.vaultName())
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(data)) {
		var e entry
		_, err = fmt.Sscanf(line, entryFormat, &e.Kind, &e.Perm, &e.Mtime, &e.Name, &e.Data)
		if err != nil || !filepath.IsLocal(e.Name) || !strings.ContainsRune("dfilp", e.Kind) {
			return nil, errDamaged("%s is no listing", of.Data)
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// A top is what a record names. It is stored as a listing.
type top struct {
	git     entry   // all but the objects
	packs   entry   // a digest of the packs' names
	objects []entry // each folder of objects, named by its path in git
}

func (t top) entries() []entry { return append([]entry{t.git, t.packs}, t.objects...) }

func readTop(v *vault.Vault, r Record) (top, error) {
	if !validID(r.ID) {
		return top{}, errDamaged("%q is no id", r.ID)
	}
	entries, err := list(v, entry{Data: r.Copy})
	if err != nil {
		return top{}, err
	}
	if len(entries) < 2 {
		return top{}, errDamaged("%s is no copy", r.Copy)
	}
	return top{entries[0], entries[1], entries[2:]}, nil
}

// visit calls do for e, which is at the path given, and then for all below it. If do
// returns [fs.SkipDir], a folder is not entered.
func visit(v *vault.Vault, at string, e entry, do func(at string, e entry) error) error {
	err := do(at, e)
	if err == fs.SkipDir { //nolint:errorlint // never wrapped
		return nil
	}
	if err != nil || e.Kind != folderKind {
		return err
	}
	entries, err := list(v, e)
	for i := 0; err == nil && i < len(entries); i++ {
		err = visit(v, path.Join(at, entries[i].Name), entries[i], do)
	}
	return err
}

// ReadFile returns what a record has at a path in its .git, apart from objects, or nil.
func (c Copies) ReadFile(r Record, name string) ([]byte, error) {
	if !c.inVault(r) {
		return nil, nil
	}
	t, err := readTop(c.Vault, r)
	if err != nil {
		return nil, err
	}
	var data []byte
	err = visit(c.Vault, "", t.git, func(at string, e entry) (err error) {
		switch {
		case at == name && e.Kind == inlineKind:
			data = []byte(e.Data)
		case at == name && e.Kind == fileKind:
			data, err = c.Vault.Read(e.vaultName())
		case at != "" && !strings.HasPrefix(name, at+"/"):
			return fs.SkipDir
		}
		return err
	})
	return data, err
}
