package pack

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/klauspost/compress/zlib"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// A Tail is the last 12 bytes of a SHA-256 id, and "" for a SHA-1 one. The first
// 20 are the object's key: an [ID] that finds it in a store from [OpenSHA256], and
// that must never be written in a SHA-1 object.
type Tail string

const (
	tailSize     = sha256.Size - idSize
	emptyTreeKey = "\x6e\xf1\x9b\x41\x22\x5c\x53\x69\xf1\xc1\x04\xd4\x5d\x8d\x85\xef\xa9\xb0\x57\xb5"
)

// Text returns in hex the whole id that starts with id, or "" if that is zero.
func (t Tail) Text(id ID) string {
	if id.IsZero() {
		return ""
	}
	return id.String() + hex.EncodeToString([]byte(t))
}

// OpenSHA256 returns the store in a SHA-256 repository's objects folder. It reads
// single objects, by their keys, and writes only by [Store.WriteLoose].
func OpenSHA256(objects *fsguard.Store) *Store { return &Store{objects: objects, sha256: true} }

// SHA256 reports whether the store is from [OpenSHA256], or borrows from one.
func (s *Store) SHA256() bool { return s != nil && s.sha256 }

// tailIn returns the size of the tails of the objects in dir.
func (s *Store) tailIn(dir *fsguard.Store) int {
	if s.sha256 && (s.borrowed == nil || dir != s.objects) {
		return tailSize
	}
	return 0
}

// findLoose returns the name that the object has, or would have, in dir.
func (s *Store) findLoose(dir *fsguard.Store, id ID) (string, error) {
	name := looseName(id)
	if s.tailIn(dir) == 0 {
		return name, nil
	}
	files, err := dir.Names(name[:2])
	i := slices.IndexFunc(files, func(file string) bool { return len(file) == 2*sha256.Size-2 && strings.HasPrefix(file, name[3:]) })
	if i >= 0 {
		name = name[:3] + files[i]
	}
	return name, err
}

func newSHA256(t plumbing.ObjectType, size int64) hash.Hash {
	h := sha256.New()
	_, _ = fmt.Fprintf(h, "%s %d\x00", t, size)
	return h
}

// BlobKey returns the key of the blob that r holds.
func BlobKey(size int64, r io.Reader) (ID, error) {
	h := newSHA256(plumbing.BlobObject, size)
	_, err := io.Copy(h, r)
	return sum(h), err
}

// Rehash returns what [HashBlob] or [BlobKey] makes of a stored blob.
func (s *Store) Rehash(id ID, hash func(int64, io.Reader) (ID, error)) (ID, error) {
	blob, size, err := s.OpenBlob(id)
	if err != nil {
		return ID{}, err
	}
	defer blob.Close()
	return hash(size, blob)
}

// WriteLoose durably adds a blob to a store from [OpenSHA256].
func (s *Store) WriteLoose(size int64, r io.Reader) error {
	if !s.SHA256() || s.borrowed != nil {
		return errs.New(errs.Invalid, "only a SHA-256 repository takes loose objects").WithHint("use a batch")
	}
	var file bytes.Buffer
	z, h := zlib.NewWriter(&file), newSHA256(plumbing.BlobObject, size)
	_, _ = fmt.Fprintf(z, "blob %d\x00", size) // Close reports it
	n, err := io.Copy(io.MultiWriter(z, h), r)
	if err == nil && n != size {
		err = errChanged()
	}
	if err := cmp.Or(err, z.Close()); err != nil {
		return err
	}
	name := hex.EncodeToString(h.Sum(nil))
	return s.objects.WriteFile(name[:2]+"/"+name[2:], file.Bytes(), 0o444)
}

// Tails returns the tails of the keys in a tree. A SHA-1 tree has none.
func (s *Store) Tails(tree ID) (map[ID]Tail, error) {
	if !s.SHA256() || tree.IsZero() || string(tree[:]) == emptyTreeKey {
		return nil, s.checkOpen()
	}
	o, err := s.read(tree)
	if err != nil || !o.sha256 {
		return nil, err
	}
	tails := map[ID]Tail{}
	cutTails(o.content, func(entry, tail []byte) { tails[ID(entry[len(entry)-idSize:])] = Tail(tail) })
	return tails, nil
}

// cutTails visits each entry of a SHA-256 tree, and returns what is malformed.
func cutTails(tree []byte, visit func(entry, tail []byte)) (rest []byte) {
	for {
		end := bytes.IndexByte(tree, 0) + 1 + idSize
		if end == idSize || end+tailSize > len(tree) {
			return tree
		}
		visit(tree[:end], tree[end:end+tailSize])
		tree = tree[end+tailSize:]
	}
}

// withKeys returns a SHA-256 tree or commit with keys in place of the ids, which
// makes it read like a SHA-1 one.
func (o object) withKeys() ([]byte, error) {
	var out []byte
	if o.kind == plumbing.TreeObject {
		rest := cutTails(o.content, func(entry, _ []byte) { out = append(out, entry...) })
		if len(rest) > 0 {
			return nil, corrupt("a tree is malformed")
		}
		return out, nil
	}
	rest := o.content
	for bytes.HasPrefix(rest, []byte("tree ")) || bytes.HasPrefix(rest, []byte("parent ")) {
		var line []byte
		line, rest, _ = bytes.Cut(rest, []byte("\n"))
		out = append(append(out, line[:max(len(line)-2*tailSize, 0)]...), '\n')
	}
	return append(out, rest...), nil
}
