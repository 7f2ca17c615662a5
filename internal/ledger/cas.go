package ledger

import (
	"bytes"
	"errors"
	"io/fs"
	"iter"
	"path"
	"strings"

	"github.com/zeebo/blake3"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// A Digest is the BLAKE3-256 of some bytes, in 64 lower-case hex digits.
type Digest string

// Sum returns the digest of data.
func Sum(data []byte) Digest { return Digest(hash(blake3.Sum256(data)).String()) }

// name returns the file that holds d. A digest may come from a bundle or a
// commit message, so it is checked before it becomes a path.
func (d Digest) name() (string, error) {
	if len(d) != 64 || strings.Trim(string(d), "0123456789abcdef") != "" {
		return "", errs.New(errs.Invalid, "%.80q is not a digest", string(d)).
			WithHint("a digest is 64 lower-case hex digits")
	}
	return string(d[:2] + "/" + d), nil
}

// A CAS stores bytes under their digest. It is safe for concurrent use.
type CAS struct {
	folder *fsguard.Store
}

// OpenCAS returns the store kept below state. It does no I/O.
func OpenCAS(state *fsguard.Store) *CAS { return &CAS{state.Sub("cas/b3")} }

// Put stores data durably.
func (c *CAS) Put(data []byte) (Digest, error) {
	d := Sum(data)
	name, err := d.name()
	if err != nil {
		return "", err
	}
	// A copy that has rotted must not pass for this one.
	if stored, err := c.folder.ReadFile(name); err == nil && bytes.Equal(stored, data) {
		return d, c.folder.SyncDir(path.Dir(name)) // its writer may have died before this
	}
	if err := c.folder.WriteFile(name, data, 0o666); err != nil {
		return "", err
	}
	return d, nil
}

// Get returns the bytes of d, having checked them.
func (c *CAS) Get(d Digest) ([]byte, error) {
	name, err := d.name()
	if err != nil {
		return nil, err
	}
	data, err := c.folder.ReadFile(name)
	const hint = "bring the file back from a bundle or a backup"
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errs.New(errs.NotFound, "%s is missing", c.folder.Path(name)).WithHint(hint)
	case err != nil:
		return nil, err
	case Sum(data) != d:
		return nil, errs.New(errs.Corrupt, "%s does not match its digest", c.folder.Path(name)).WithHint(hint)
	}
	return data, nil
}

// Has reports whether there is a file for d, without reading it.
func (c *CAS) Has(d Digest) (bool, error) {
	name, err := d.name()
	if err != nil {
		return false, err
	}
	st, err := c.folder.Info(name)
	return st.Kind == fsguard.File, err
}

// Size returns the length of d's file, or 0 if there is none.
func (c *CAS) Size(d Digest) (int64, error) {
	name, err := d.name()
	if err != nil {
		return 0, err
	}
	st, err := c.folder.Info(name)
	return st.Size, err
}

// Remove deletes d if it is there.
func (c *CAS) Remove(d Digest) error {
	name, err := d.name()
	if err != nil {
		return err
	}
	if err := c.folder.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// All yields every stored digest in ascending order.
func (c *CAS) All() iter.Seq2[Digest, error] {
	return func(yield func(Digest, error) bool) {
		folders, err := c.folder.Names("")
		if err != nil {
			yield("", err)
			return
		}
		for _, folder := range folders {
			if len(folder) != 2 {
				continue
			}
			files, err := c.folder.Names(folder)
			if err != nil {
				yield("", err)
				return
			}
			for _, file := range files {
				if name, _ := Digest(file).name(); name == folder+"/"+file && !yield(Digest(file), nil) {
					return
				}
			}
		}
	}
}
