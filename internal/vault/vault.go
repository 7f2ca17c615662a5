// Package vault keeps the content that must not, or should not, be in git objects:
// chunked, compressed and encrypted, under names that say nothing without the key.
//
// Each key has a folder of its own, so no key touches what another wrote. In it,
// every object is one immutable file, and there is no index. An object gets its name
// only once it is durable, and a list only once its chunks have theirs, so one that
// exists is whole unless the disk has failed.
//
// Writers must take turns, as they do under a store's lock. Readers need not.
package vault

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"sync"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// A key's folder holds these.
const (
	filesFolder  = "files"  // small files, and the lists of large ones
	chunksFolder = "chunks" // the pieces of large ones
	draftsFolder = "drafts" // objects that are not durable yet
	idFile       = "id"     // random, and written last
)

// A Name is a keyed hash of a content's git blob id.
type Name = pack.ID

// A Vault is safe for concurrent use.
type Vault struct {
	ctx    context.Context
	locate func(ctx context.Context, create bool) (*fsguard.Store, error)
	ready  func() error

	mu     sync.Mutex
	key    func() (*key, error)
	folder func() (*fsguard.Store, error) // of every key; nil if there is none
}

// New returns the vault in the folder that locate gives, which is nil if there is
// none and create is false. It does no I/O.
func New(locate func(ctx context.Context, create bool) (*fsguard.Store, error)) *Vault {
	return (&Vault{locate: locate}).In(context.Background())
}

// In returns the vault for one transaction, in which the key and the folder are each
// looked up when first needed.
func (v *Vault) In(ctx context.Context) *Vault {
	in := &Vault{ctx: ctx, locate: v.locate}
	in.ready = sync.OnceValue(in.prepare)
	in.key = sync.OnceValues(func() (*key, error) { return loadKey(ctx) })
	in.folder = sync.OnceValues(func() (*fsguard.Store, error) { return v.locate(ctx, false) })
	return in
}

// Ready makes the key and the folder if need be. It is for writers.
func (v *Vault) Ready() error { return v.ready() }

func (v *Vault) prepare() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	folder, err := v.locate(v.ctx, true)
	if err != nil {
		return err
	}
	k, err := v.key()
	if errors.Is(err, errNoKey) {
		k, err = makeKey(v.ctx)
	}
	if err != nil {
		return err
	}
	v.key = func() (*key, error) { return k, nil }
	v.folder = func() (*fsguard.Store, error) { return folder, nil }
	return objects{k, folder.Sub(k.id)}.prepare()
}

// objects are those of one key.
type objects struct {
	key *key
	dir *fsguard.Store
}

// prepare makes the folders, and sweeps the drafts of the dead.
func (o objects) prepare() error {
	for _, name := range []string{filesFolder, chunksFolder, draftsFolder} {
		if err := MakeFolder(o.dir.Sub(name)); err != nil {
			return err
		}
	}
	if err := o.sweepDrafts(); err != nil || o.has(idFile) {
		return err
	}
	return o.dir.WriteFile(idFile, []byte(rand.Text()), 0o600)
}

func (o objects) sweepDrafts() error {
	drafts := o.dir.Sub(draftsFolder)
	names, err := drafts.Names("")
	for _, name := range names {
		err = errors.Join(err, drafts.RemoveAll(name))
	}
	return err
}

func (o objects) has(path string) bool {
	st, _ := o.dir.Info(path)
	return st.Kind == fsguard.File
}

// MakeFolder durably makes a folder, and those above it, for the user alone. One that
// exists is left as it is.
func MakeFolder(dir *fsguard.Store) error {
	parent := dir.At("..")
	if _, err := dir.Stat(""); !errors.Is(err, fs.ErrNotExist) || parent.Root() == dir.Root() {
		return err
	}
	if err := MakeFolder(parent); err != nil {
		return err
	}
	if err := dir.MkdirAll("", 0o700); err != nil {
		return err
	}
	return parent.SyncDir("")
}

func (v *Vault) findKey() (*key, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.key()
}

func (v *Vault) findFolder() (*fsguard.Store, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.folder()
}

// objects returns those of the present key, or why there can be none.
func (v *Vault) objects() (objects, error) {
	folder, err := v.findFolder()
	if err != nil {
		return objects{}, err
	} else if folder == nil {
		return objects{}, absent()
	}
	k, err := v.findKey()
	if err != nil {
		return objects{}, err
	}
	return objects{k, folder.Sub(k.id)}, nil
}

// Name returns the name that a blob has, or would have. With no key, it is one that
// no vault has.
func (v *Vault) Name(blob pack.ID) Name {
	k, err := v.findKey()
	if err != nil {
		k = &key{}
	}
	return k.fileName(blob)
}

// Identity changes when the key is another, or the folder is made anew. It is "" if
// either is missing.
func (v *Vault) Identity() string {
	o, err := v.objects()
	if err != nil {
		return ""
	}
	id, err := o.dir.ReadFile(idFile)
	if err != nil {
		return ""
	}
	return o.key.id + "-" + string(id)
}

// Has reports whether the content was saved under the present key. It reads none of it.
func (v *Vault) Has(name Name) bool {
	o, err := v.objects()
	return err == nil && o.has(filePath(name))
}
