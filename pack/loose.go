package pack

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/klauspost/compress/zlib"

	"github.com/sprawlctl/sprawl/errs"
)

// WriteLoose durably adds a blob as `git add` does, so it is never one of ours.
func (s *Store) WriteLoose(size int64, r io.Reader) error {
	if s.borrowed != nil {
		return errs.New(errs.Invalid, "a store that borrows takes no loose objects").WithHint("write to the repository itself")
	}
	var file bytes.Buffer
	z, h := zlib.NewWriter(&file), newHash(plumbing.BlobObject, size)
	if s.sha256 {
		h = newSHA256(plumbing.BlobObject, size)
	}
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
