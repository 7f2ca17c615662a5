package pack

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/sprawlctl/sprawl/fsguard"
)

// maxChain is past the longest delta chain that git writes, 4095. It stops a
// cycle of ref deltas.
const maxChain = 10000

// A packFile is a pack and its index. The pack is mapped when first needed,
// and both are unmapped when the last view that lists them goes.
type packFile struct {
	dir   *fsguard.Store
	name  string // without extension
	index index
	// locate finds the base of a ref delta.
	locate func(ID) (offset int64, ok bool)

	refs     atomic.Int32
	mu       sync.Mutex
	mappings []*fsguard.Mapping
	data     []byte // without the trailer; set by open
}

func openPack(dir *fsguard.Store, name string, tail int) (*packFile, error) {
	m, err := dir.Map(name + ".idx")
	if err != nil {
		return nil, err
	}
	p := &packFile{dir: dir, name: name, mappings: []*fsguard.Mapping{m}}
	p.index, err = parseIndex(m.Bytes(), tail)
	if err != nil {
		p.unmap()
		return nil, corrupt("%s: %w", dir.Path(name+".idx"), err)
	}
	p.locate = p.index.locate
	return p, nil
}

func (p *packFile) path() string { return p.dir.Path(p.name + ".pack") }

// open must succeed before p.data is used.
func (p *packFile) open() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.data != nil {
		return nil
	}
	m, err := p.dir.Map(p.name + ".pack")
	if err != nil {
		return err
	}
	data := m.Bytes()
	count, ok := parsePackHeader(data)
	end := len(data) - idSize - p.index.tail
	if !ok || count != int64(p.index.count()) || ID(data[end:]) != p.index.checksum {
		return errors.Join(corrupt("%s does not match its index", p.path()), m.Close())
	}
	p.mappings, p.data = append(p.mappings, m), data[:end]
	return nil
}

func (p *packFile) unmap() {
	for _, m := range p.mappings {
		_ = m.Close() // read-only, so nothing is lost
	}
}

// entryAt is parseEntry that passes over the tail of a ref delta's base.
func (p *packFile) entryAt(offset int64) (entryHeader, error) {
	h, err := parseEntry(p.data, offset)
	if h.kind == plumbing.REFDeltaObject {
		h.body = min(h.body+int64(p.index.tail), int64(len(p.data)))
	}
	return h, err
}

// unpack returns the object at offset, applying any deltas.
func (p *packFile) unpack(z *inflater, cache *baseCache, offset int64) (object, error) {
	type link struct {
		entryHeader
		offset int64
	}
	var chain []link
	o, found := cache.get(cacheKey{p, offset})
	for !found {
		h, err := p.entryAt(offset)
		if err != nil {
			return object{}, err
		}
		if !h.kind.IsDelta() {
			o = object{kind: h.kind, shared: len(chain) > 0}
			o.content, err = p.inflate(z, h)
			if err != nil {
				return object{}, err
			}
			if o.shared {
				cache.put(cacheKey{p, offset}, o)
			}
			break
		}
		chain = append(chain, link{h, offset})
		offset, err = p.baseOf(h, len(chain))
		if err != nil {
			return object{}, err
		}
		o, found = cache.get(cacheKey{p, offset})
	}
	for _, l := range slices.Backward(chain) {
		delta, err := p.inflate(z, l.entryHeader)
		if err != nil {
			return object{}, err
		}
		if err := checkInMemory(deltaResultSize(delta)); err != nil {
			return object{}, err
		}
		o.content, err = packfile.PatchDelta(o.content, delta)
		if err != nil {
			return object{}, err
		}
		cache.put(cacheKey{p, l.offset}, o)
	}
	return o, nil
}

// baseOf returns where the base of a delta lies, which is depth links down a chain.
func (p *packFile) baseOf(h entryHeader, depth int) (int64, error) {
	offset := h.base
	if h.kind == plumbing.REFDeltaObject {
		offset, _ = p.locate(h.baseID)
	}
	if offset == 0 || depth > maxChain {
		return 0, errors.New("a delta has no base")
	}
	return offset, nil
}

// kind returns the type of the object that h begins, without building it.
func (p *packFile) kind(h entryHeader) (plumbing.ObjectType, error) {
	for depth := 1; h.kind.IsDelta(); depth++ {
		offset, err := p.baseOf(h, depth)
		if err != nil {
			return 0, err
		}
		h, err = p.entryAt(offset)
		if err != nil {
			return 0, err
		}
	}
	return h.kind, nil
}

func (p *packFile) inflate(z *inflater, h entryHeader) ([]byte, error) {
	if err := z.startBytes(p.data[h.body:]); err != nil {
		return nil, err
	}
	return readSized(z, h.size)
}

// deltaSize returns the size of the object that the delta at h builds.
func (p *packFile) deltaSize(z *inflater, h entryHeader) (int64, error) {
	if err := z.startBytes(p.data[h.body:]); err != nil {
		return 0, err
	}
	start := make([]byte, min(h.size, 2*binary.MaxVarintLen64))
	if _, err := io.ReadFull(z, start); err != nil {
		return 0, err
	}
	size := deltaResultSize(start)
	return int64(size), checkInMemory(size)
}

// deltaResultSize reads the second of the two sizes that begin a delta.
func deltaResultSize(delta []byte) uint64 {
	_, n := binary.Uvarint(delta)
	size, _ := binary.Uvarint(delta[max(n, 0):])
	return size
}
