// Package lfs reads Git LFS pointers, and the content that they stand for from a
// local LFS store.
package lfs

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// A Pointer is the blob that git holds in place of a Git LFS file.
type Pointer struct {
	OID  string // SHA-256, in hex
	Size int64
}

const format = "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n"

// Text returns the pointer's blob.
func (p Pointer) Text() []byte { return fmt.Appendf(nil, format, p.OID, p.Size) }

// Matches reports whether r holds the content that p points to.
func (p Pointer) Matches(r io.Reader) bool {
	h := sha256.New()
	_, err := io.Copy(h, r)
	return err == nil && hex.EncodeToString(h.Sum(nil)) == p.OID
}

// Read reads the blob id, if it is a pointer in its canonical form.
func Read(objects *pack.Store, id pack.ID) (p Pointer, ok bool) {
	if size, err := objects.Size(id); err != nil || size > 200 {
		return p, false
	}
	_, text, err := objects.Read(id)
	if err != nil {
		return p, false
	}
	return parse(text)
}

func parse(text []byte) (p Pointer, ok bool) {
	_, err := fmt.Sscanf(string(text), format, &p.OID, &p.Size)
	digest, _ := hex.DecodeString(p.OID)
	return p, err == nil && p.Size >= 0 && len(p.OID) == 2*sha256.Size && len(digest) == sha256.Size && string(p.Text()) == string(text)
}

func (p Pointer) name() string { return p.OID[:2] + "/" + p.OID[2:4] + "/" + p.OID }

// In reports whether store, the folder lfs/objects, has p's content.
func (p Pointer) In(store *fsguard.Store) bool {
	st, err := store.Info(p.name())
	return err == nil && st.Kind == fsguard.File && st.Size == p.Size
}

// Open opens the content that the pointer blob id stands for, having checked it.
func Open(objects *pack.Store, store *fsguard.Store, id pack.ID) (io.ReadCloser, int64, error) {
	p, ok := Read(objects, id)
	if !ok || !p.In(store) {
		return nil, 0, errs.New(errs.NotFound, "the local LFS store no longer has object %s", p.OID).WithHint("run `git lfs fetch --all`")
	}
	f, err := store.OpenHandle(p.name(), os.O_RDONLY, 0)
	if err != nil {
		return nil, 0, err
	}
	if !p.Matches(io.NewSectionReader(f, 0, p.Size)) {
		_ = f.Close()
		return nil, 0, errs.New(errs.Corrupt, "LFS object %s is damaged", p.OID).WithHint("run `git lfs fsck`")
	}
	return f, p.Size, nil
}
