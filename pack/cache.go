package pack

import (
	"container/list"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
)

const (
	cacheBudget   = 32 << 20
	cacheOverhead = 160 // what an entry costs beside its content
)

// An object is held whole in memory.
type object struct {
	sha256  bool
	kind    plumbing.ObjectType
	content []byte
	shared  bool // the cache has it too, so it must not be changed
}

type cacheKey struct {
	pack   *packFile
	offset int64
}

type cached struct {
	key cacheKey
	object
}

// A baseCache keeps the most recently used links of delta chains, without
// which reading each version in a chain would be quadratic.
type baseCache struct {
	mu     sync.Mutex
	byKey  map[cacheKey]*list.Element
	recent list.List
	size   int
}

func (c *baseCache) get(key cacheKey) (object, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.byKey[key]
	if !ok {
		return object{}, false
	}
	c.recent.MoveToFront(e)
	return e.Value.(*cached).object, true
}

// put keeps the newest object even if it alone is over the budget.
func (c *baseCache) put(key cacheKey, o object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byKey == nil {
		c.byKey = map[cacheKey]*list.Element{}
	}
	if c.byKey[key] != nil {
		return
	}
	c.byKey[key] = c.recent.PushFront(&cached{key, o})
	c.size += cap(o.content) + cacheOverhead
	for c.size > cacheBudget && c.recent.Len() > 1 {
		oldest := c.recent.Remove(c.recent.Back()).(*cached)
		delete(c.byKey, oldest.key)
		c.size -= cap(oldest.content) + cacheOverhead
	}
}
