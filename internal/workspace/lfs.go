package workspace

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

// An LFSPointer is the blob that git holds in place of a Git LFS file.
type LFSPointer struct {
	OID  string // SHA-256, in hex
	Size int64
}

const lfsFormat = "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n"

// Text returns the pointer's blob.
func (p LFSPointer) Text() []byte { return fmt.Appendf(nil, lfsFormat, p.OID, p.Size) }

// Matches reports whether r holds the content that p points to.
func (p LFSPointer) Matches(r io.Reader) bool {
	h := sha256.New()
	_, err := io.Copy(h, r)
	return err == nil && hex.EncodeToString(h.Sum(nil)) == p.OID
}

// LFSPointer reads the blob id, if it is a pointer in its canonical form.
func (s *Session) LFSPointer(id pack.ID) (p LFSPointer, ok bool) {
	if size, err := s.Objects.Size(id); err != nil || size > 200 {
		return p, false
	}
	_, text, err := s.Objects.Read(id)
	if err != nil {
		return p, false
	}
	return parseLFSPointer(text)
}

func parseLFSPointer(text []byte) (p LFSPointer, ok bool) {
	_, err := fmt.Sscanf(string(text), lfsFormat, &p.OID, &p.Size)
	digest, _ := hex.DecodeString(p.OID)
	return p, err == nil && p.Size >= 0 && len(p.OID) == 2*sha256.Size && len(digest) == sha256.Size && string(p.Text()) == string(text)
}

// LFSObjects returns the folder of the local LFS store that holds content.
func (s *Session) LFSObjects() *fsguard.Store {
	storage, set := s.Git.Config.Get("lfs.storage")
	if !set {
		storage = "lfs"
	}
	return s.Git.Common.At(storage).Sub("objects")
}

func (s *Session) lfsObject(p LFSPointer) (store *fsguard.Store, name string) {
	return s.LFSObjects(), p.OID[:2] + "/" + p.OID[2:4] + "/" + p.OID
}

// HasLFS reports whether the local LFS store has p's content.
func (s *Session) HasLFS(p LFSPointer) bool {
	store, name := s.lfsObject(p)
	st, err := store.Info(name)
	return err == nil && st.Kind == fsguard.File && st.Size == p.Size
}

// OpenLFS opens the content that the pointer blob id stands for, having
// checked it.
func (s *Session) OpenLFS(id pack.ID) (io.ReadCloser, int64, error) {
	p, ok := s.LFSPointer(id)
	if !ok || !s.HasLFS(p) {
		return nil, 0, errs.New(errs.NotFound, "the local LFS store no longer has object %s", p.OID).WithHint("run `git lfs fetch --all`")
	}
	store, name := s.lfsObject(p)
	f, err := store.OpenHandle(name, os.O_RDONLY, 0)
	if err != nil {
		return nil, 0, err
	}
	if !p.Matches(io.NewSectionReader(f, 0, p.Size)) {
		_ = f.Close()
		return nil, 0, errs.New(errs.Corrupt, "LFS object %s is damaged", p.OID).WithHint("run `git lfs fsck`")
	}
	return f, p.Size, nil
}
