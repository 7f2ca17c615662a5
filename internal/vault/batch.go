package vault

import (
	"bytes"
	"crypto/rand"
	"io"
	"math"
	"strings"
	"sync"

	"github.com/sprawlctl/sprawl/fsguard"
)

// sealers is how many chunks a batch works on at once, which bounds its memory.
const sealers = 4

// A Batch adds content to the vault. Nothing of it can be read before [Batch.Flush].
// Put is safe for concurrent use, but must have returned before Flush or Close.
type Batch struct {
	vault *Vault
	slots chan struct{}

	mu      sync.Mutex
	objects objects
	syncer  *fsguard.Syncer // from the first Put to the next Flush
	drafts  drafts
	size    int64
}

// drafts are written objects, by the path that each is to have.
type drafts map[string]draft

type draft struct {
	path string
	size int64
}

func newDraftPath() string { return draftsFolder + "/" + rand.Text() }

// discard is harmless if it fails, since the next writer sweeps.
func (d drafts) discard(o objects) {
	for _, draft := range d {
		_ = o.dir.Remove(draft.path)
	}
	clear(d)
}

// NewBatch does no I/O.
func (v *Vault) NewBatch() *Batch {
	return &Batch{vault: v, slots: make(chan struct{}, sealers), drafts: drafts{}}
}

// Put adds the first size bytes of content, which it reads once. Whatever piece of it
// the vault has in a damaged state is written again. It keeps nothing if it fails:
// with [errs.Exhausted] if the new bytes exceed room, or [errs.Conflict] if content
// ends early.
func (b *Batch) Put(content io.ReaderAt, size, room int64) (Name, error) {
	if err := b.begin(); err != nil {
		return Name{}, err
	}
	p := &put{batch: b, room: room, seen: map[string]bool{}, drafts: drafts{}}
	defer p.drafts.discard(b.objects)
	name, err := p.file(io.NewSectionReader(content, 0, size))
	if err != nil {
		return Name{}, err
	}
	b.adopt(p.drafts)
	return name, nil
}

// PutBytes is [Batch.Put] with no limit.
func (b *Batch) PutBytes(data []byte) (Name, error) {
	return b.Put(bytes.NewReader(data), int64(len(data)), math.MaxInt64)
}

func (b *Batch) begin() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.syncer != nil {
		return nil
	}
	err := b.vault.Ready()
	if err == nil {
		b.objects, err = b.vault.objects()
	}
	if err == nil {
		b.syncer, err = b.objects.dir.NewSyncer()
	}
	return err
}

// adopt takes from a finished Put the drafts that the batch lacks. Only these may be
// relied on by other Puts, since one that fails takes its own with it.
func (b *Batch) adopt(from drafts) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for path, draft := range from {
		if _, twice := b.drafts[path]; !twice {
			b.drafts[path] = draft
			b.size += draft.size
			delete(from, path)
		}
	}
}

func (b *Batch) drafted(path string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, found := b.drafts[path]
	return found
}

// Size returns the bytes that the batch has added, flushed or not.
func (b *Batch) Size() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.size
}

// Flush makes durable all that was put. The batch can be used again.
func (b *Batch) Flush() error {
	defer b.Close()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.syncer == nil {
		return nil
	}
	if err := b.syncer.Sync(nil); err != nil {
		return err
	}
	chunks, err := b.land(chunksFolder)
	if err == nil && chunks > 0 {
		err = b.objects.dir.SyncDir(chunksFolder)
	}
	if err == nil {
		_, err = b.land(filesFolder)
	}
	if err != nil {
		return err
	}
	// Even if nothing is new: a writer that died may have named it and not synced.
	return b.objects.dir.SyncDir(filesFolder)
}

// land names the drafts that belong in a folder.
func (b *Batch) land(folder string) (n int, _ error) {
	for path, draft := range b.drafts {
		if !strings.HasPrefix(path, folder) {
			continue
		}
		if err := b.objects.dir.Rename(draft.path, path); err != nil {
			return n, err
		}
		delete(b.drafts, path)
		n++
	}
	return n, nil
}

// Close drops what was not flushed.
func (b *Batch) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.syncer != nil {
		b.syncer.Close()
		b.syncer = nil
	}
	for _, draft := range b.drafts {
		b.size -= draft.size
	}
	b.drafts.discard(b.objects)
}
