package pack

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"io/fs"
	"iter"
	"os"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// Contents are the objects of one pack, by its index alone. SHA-256 ids are keys.
type Contents struct {
	mapping *fsguard.Mapping
	index   index
}

// OpenContents maps the index of the pack called name, without an extension, in dir.
func OpenContents(dir *fsguard.Store, name string) (*Contents, error) {
	mapping, err := dir.Map(name + ".idx")
	if err != nil {
		return nil, err
	}
	tail := 0
	if len(name[strings.LastIndexByte(name, '-')+1:]) == 2*sha256.Size {
		tail = tailSize
	}
	x, err := parseIndex(mapping.Bytes(), tail)
	if err != nil {
		return nil, cmp.Or(corrupt("%s: %v", dir.Path(name+".idx"), err), mapping.Close())
	}
	return &Contents{mapping, x}, nil
}

// Describes reports whether the pack called name in dir ends as the index says, which
// one that is missing, cut short or overwritten does not.
func (c *Contents) Describes(dir *fsguard.Store, name string) (bool, error) {
	file, err := dir.OpenHandle(name+".pack", os.O_RDONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer file.Close() //nolint:errcheck // only read
	st, err := file.Stat()
	end := make([]byte, idSize+c.index.tail)
	if err != nil || st.Size < int64(len(end)) {
		return false, err
	}
	_, err = file.ReadAt(end, st.Size-int64(len(end)))
	return bytes.HasPrefix(end, c.index.checksum[:]), err
}

// Has reports whether the pack holds an object.
func (c *Contents) Has(id ID) bool {
	_, found := c.index.find(id)
	return found
}

// All yields every object.
func (c *Contents) All() iter.Seq[ID] {
	return func(yield func(ID) bool) {
		for i := range c.index.count() {
			if !yield(c.index.id(i)) {
				return
			}
		}
	}
}

// Close unmaps the index.
func (c *Contents) Close() error { return c.mapping.Close() }
