package stage

import (
	"sync"

	"github.com/sprawlctl/sprawl/pack"
)

// A Reader opens the snapshots of one store. Neighbouring checkpoints have most of their
// trees and notes in common, so its snapshots share what they have decoded.
type Reader struct {
	objects *pack.Store
	content Content
	trees   recent[pack.ID, pack.Entry]
	notes   recent[string, note] // by their pieces
}

// NewReader returns a reader for as long as the store loses nothing.
func NewReader(objects *pack.Store, content Content) *Reader {
	return &Reader{objects: objects, content: content}
}

// Load opens the snapshot of a stored tree and manifest.
func (r *Reader) Load(tree pack.ID, digest string) (s *Snapshot, err error) {
	s = newSnapshot(r.objects, tree)
	s.Digest, s.content, s.reader = digest, r.content, r
	s.Manifest, err = ReadManifest(r.content, digest)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// recent keeps lists, which nobody may change, and starts over when it has too much.
type recent[K comparable, T any] struct {
	mu    sync.Mutex
	lists map[K][]T
	items int
}

func (c *recent[K, T]) get(key K, read func() ([]T, error)) ([]T, error) {
	const mostItems = 1 << 17
	c.mu.Lock()
	list, known := c.lists[key]
	c.mu.Unlock()
	if known {
		return list, nil
	}
	list, err := read()
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lists == nil || c.items > mostItems {
		c.lists, c.items = map[K][]T{}, 0
	}
	c.lists[key], c.items = list, c.items+1+len(list)
	return list, nil
}
