package pack

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"io"
	"strconv"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
)

// An ID names a git object.
type ID = plumbing.Hash

const (
	idSize    = sha1.Size
	emptyTree = "\x4b\x82\x5d\xc6\x42\xcb\x6e\xb9\xa0\x60\xe5\x4b\xf8\xd6\x92\x88\xfb\xee\x49\x04"
)

// Hash returns the id of an object.
func Hash(t plumbing.ObjectType, content []byte) ID {
	h := newHash(t, int64(len(content)))
	h.Write(content)
	return sum(h)
}

// HashBlob returns the id of the blob that r holds. It fails with
// [errs.Conflict] unless r ends after exactly size bytes.
func HashBlob(size int64, r io.Reader) (ID, error) {
	if r == nil {
		return ID{}, errNil("reader")
	}
	h := newHash(plumbing.BlobObject, size)
	n, err := io.Copy(h, io.LimitReader(r, size+1))
	if err != nil {
		return ID{}, err
	}
	if n != size {
		return ID{}, errChanged()
	}
	return sum(h), nil
}

// ParseID reads an id written in full.
func ParseID(text string) (ID, error) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != idSize {
		return ID{}, errs.New(errs.Invalid, "%q is not an object id", text).WithHint("give all 40 hex digits")
	}
	return ID(raw), nil
}

// newHash uses crypto/sha1, which is several times faster than go-git's
// collision-detecting SHA-1.
func newHash(t plumbing.ObjectType, size int64) hash.Hash {
	header := append(make([]byte, 0, 32), t.String()...)
	header = strconv.AppendInt(append(header, ' '), size, 10)
	h := sha1.New()
	h.Write(append(header, 0))
	return h
}

func sum(h hash.Hash) ID { return ID(h.Sum(nil)) }

func compareIDs(a, b ID) int {
	if x, y := binary.BigEndian.Uint64(a[:]), binary.BigEndian.Uint64(b[:]); x != y { // which spares a call
		return cmp.Compare(x, y)
	}
	return bytes.Compare(a[:], b[:])
}

// A checkedReader passes content on, and ends with mismatch() in place of
// io.EOF unless that was the object expected.
type checkedReader struct {
	r        io.Reader
	id       ID
	left     int64
	hash     hash.Hash
	mismatch func() error
}

func newCheckedReader(r io.Reader, t plumbing.ObjectType, id ID, size int64, mismatch func() error) *checkedReader {
	return &checkedReader{r: r, id: id, left: size, hash: newHash(t, size), mismatch: mismatch}
}

func (c *checkedReader) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.hash.Write(p[:n])
	c.left -= int64(n)
	if c.left < 0 {
		return 0, c.mismatch()
	}
	if err == io.EOF && sum(c.hash) != c.id {
		return n, c.mismatch()
	}
	return n, err
}

func errChanged() error {
	return errs.New(errs.Conflict, "content changed while it was being read").WithHint("try again once it is no longer being written")
}

func corrupt(format string, args ...any) error {
	return errs.New(errs.Corrupt, format, args...).
		WithHint("run git fsck to list the damage, and fetch or copy the objects from another copy of the repository")
}
