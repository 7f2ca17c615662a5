package stage

import (
	"bytes"
	"math"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// Unsaved is why the index is neither in the store nor in the vault, if it is not.
func (x Index) Unsaved() Reason {
	if x.Private != "" {
		return ""
	}
	return x.Withheld
}

// PrivateNames returns what the vault has of a withheld index: its file, the shared file
// of a split one, and then the staged blobs that the checkpoint's tree lacks.
func (x Index) PrivateNames() (names []pack.ID) {
	for name := range strings.FieldsSeq(x.Private) {
		names = append(names, plumbing.NewHash(name))
	}
	return names
}

// PrivateFile returns a withheld index, given a way to read the vault.
func (x Index) PrivateFile(read func(name pack.ID) ([]byte, error)) (f gitindex.File, err error) {
	names := x.PrivateNames()
	f.SharedName = x.SharedName
	if len(names) > 0 {
		f.Data, err = read(names[0])
	}
	if err == nil && len(names) > 1 && f.SharedName != "" {
		f.Shared, err = read(names[1])
	}
	return f, err
}

// keepIndexPrivate puts an index that stages a secret in the vault, if that takes all of it.
func (w *walker) keepIndexPrivate(staged []stagedBlob, captured *Snapshot) error {
	if w.Vault == nil || w.Objects.SHA256() || !w.Vault.Usable() {
		return nil
	}
	var apart []pack.ID
	for _, b := range staged {
		e, err := captured.entry(b.path)
		if err != nil {
			return err
		} else if e.ID == b.id {
			continue
		}
		size, err := w.Objects.Size(b.id)
		if err != nil || size > w.Limits.FileSize || !w.mayKeep(b.path, size) {
			return err
		}
		apart = append(apart, b.id)
	}
	var names []string
	keep := func(data []byte) (err error) {
		var name pack.ID
		if w.Into == nil {
			name = w.Vault.Name(pack.Hash(plumbing.BlobObject, data))
		} else {
			name, err = w.Vault.Put(bytes.NewReader(data), int64(len(data)), math.MaxInt64)
		}
		names = append(names, name.String())
		return err
	}
	raw := w.index.raw
	err := keep(raw.Data)
	if err == nil && raw.SharedName != "" {
		err = keep(raw.Shared)
	}
	for i := 0; err == nil && i < len(apart); i++ {
		var data []byte
		_, data, err = w.Objects.Read(apart[i])
		if err == nil {
			err = keep(data)
		}
	}
	w.index.Private, w.index.SharedName = strings.Join(names, " "), raw.SharedName
	return err
}
