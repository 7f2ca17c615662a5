package pack

import (
	"cmp"
	"context"
	"hash/fnv"
	"slices"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/sprawlctl/sprawl/internal/parallel"
)

const (
	maxDepth     = 50       // of a chain of deltas, as in git
	maxDeltaSize = 32 << 20 // of an object worth comparing
	deltaBudget  = 4 << 20  // of content compared in a quick merge, beyond one path's
	deltaMemory  = 64 << 20 // of new deltas waiting to be written
)

// findDeltas turns objects that are stored whole into deltas on a newer
// version of the same path, and returns how many. The plan is newest first.
//
// So the newest version of a path stays whole, and is the quickest to read. It
// also means that the whole trees name the whole objects, and a later merge
// finds their paths without opening any delta.
func (s *Store) findDeltas(ctx context.Context, pl *plan, thorough bool) (int, error) {
	heights := pl.boundChains()
	series, err := s.seriesByPath(ctx, pl, thorough)
	if err != nil {
		return 0, err
	}
	if !thorough {
		series = pl.affordable(series)
	}
	var count, held atomic.Int64
	err = parallel.Each(ctx, len(series), func(n int) error {
		var head, last version
		for _, i := range series[n] {
			if err := ctx.Err(); err != nil || held.Load() > deltaMemory {
				return err
			}
			it := &pl.items[i]
			o, err := s.readItem(it)
			if err != nil {
				return err
			}
			base := last
			if base.depth+heights[i] >= maxDepth {
				base = head
			}
			last = version{index: i, content: o.content}
			var delta []byte
			if heights[i] < maxDepth {
				delta = diff(base.content, o.content)
			}
			if delta == nil {
				head = last
				continue
			}
			it.body, err = s.deflate(delta)
			if err != nil {
				return err
			}
			it.base, it.size, last.depth = base.index, int64(len(delta)), base.depth+1
			count.Add(1)
			held.Add(int64(len(it.body)))
		}
		return nil
	})
	return int(count.Load()), err
}

type version struct {
	index, depth int
	content      []byte
}

// diff returns a delta, or nil if it would save little.
func diff(base, target []byte) []byte {
	if len(base) == 0 || max(len(base), len(target)) > maxDeltaSize {
		return nil
	}
	if delta := packfile.DiffDelta(base, target); len(delta) <= len(target)/2 {
		return delta
	}
	return nil
}

// boundChains cuts the chains that joining packs has made too long, and
// returns the length of the longest chain that hangs from each item.
func (pl *plan) boundChains() []int {
	depths := make([]int, len(pl.items))
	for i := range pl.items {
		switch it := &pl.items[i]; {
		case it.base == noBase:
		case it.base > i || depths[it.base] == maxDepth:
			it.base, it.body = noBase, nil
		default:
			depths[i] = depths[it.base] + 1
		}
	}
	heights := make([]int, len(pl.items))
	for i, it := range slices.Backward(pl.items) {
		if it.base != noBase {
			heights[it.base] = max(heights[it.base], heights[i]+1)
		}
	}
	return heights
}

func (s *Store) readItem(it *item) (object, error) {
	c := source{store: s, id: it.id, pack: it.pack, offset: it.offset, z: s.inflaters.get()}
	defer s.inflaters.put(c.z)
	o, err := c.readAll()
	if err != nil {
		return object{}, s.giveUp(it.pack.name, c.explain(err))
	}
	return o, nil
}

// A mention is where a tree in the plan names an item.
type mention struct {
	parent int
	name   uint64 // a hash; 0 if no tree names the item
}

// seriesByPath groups the items that are no delta by their path, in the order
// of the plan. Trees that nothing names are versions of the root.
func (s *Store) seriesByPath(ctx context.Context, pl *plan, thorough bool) ([][]int, error) {
	mentions := make([]mention, len(pl.items))
	kinds := make([]plumbing.ObjectType, len(pl.items))
	for i := range pl.items {
		it := &pl.items[i]
		kinds[i] = it.kind
		if it.base != noBase {
			kinds[i] = kinds[it.base]
		}
		// A delta that has lost its base must be read to learn its type.
		if !kinds[i].IsDelta() && (kinds[i] != plumbing.TreeObject || it.base != noBase && !thorough) {
			continue
		}
		o, err := s.readItem(it)
		err = cmp.Or(err, ctx.Err())
		if err == nil && o.kind == plumbing.TreeObject {
			err = pl.noteMentions(mentions, i, o.content)
		}
		if err != nil {
			return nil, err
		}
		kinds[i] = o.kind
	}
	var series [][]int
	byPath := map[uint64]int{}
	for i, it := range pl.items {
		tree := kinds[i] == plumbing.TreeObject
		file := kinds[i] == plumbing.BlobObject && mentions[i].name != 0 && it.size <= maxDeltaSize
		if it.base != noBase || !tree && !file {
			continue
		}
		path := uint64(0)
		for m := mentions[i]; m.name != 0; m = mentions[m.parent] {
			path = path*31 + m.name
		}
		path <<= 1
		if file {
			path++ // a delta takes its type from its base, so types never mix
		}
		n, ok := byPath[path]
		if !ok {
			n, byPath[path], series = len(series), len(series), append(series, nil)
		}
		series[n] = append(series[n], i)
	}
	return slices.DeleteFunc(series, func(versions []int) bool { return len(versions) < 2 }), nil
}

func (pl *plan) noteMentions(mentions []mention, tree int, content []byte) error {
	return scanTree(pl.items[tree].id, content, func(_ filemode.FileMode, name, end int) {
		if i, ok := pl.indexOf[ID(content[end+1:])]; ok && mentions[i].name == 0 {
			h := fnv.New64a()
			h.Write(content[name:end])
			mentions[i] = mention{parent: tree, name: h.Sum64() | 1}
		}
	})
}

// affordable keeps the series with the most to gain, and then what fits in
// the budget. The others get their turn in a later merge.
func (pl *plan) affordable(series [][]int) [][]int {
	size := func(versions []int) (total int64) {
		for _, i := range versions {
			total += pl.items[i].size
		}
		return total
	}
	slices.SortFunc(series, func(a, b []int) int { return cmp.Compare(size(b), size(a)) })
	chosen, left := series[:min(len(series), 1)], int64(deltaBudget)
	for _, versions := range series[len(chosen):] {
		if cost := size(versions); cost <= left {
			chosen, left = append(chosen, versions), left-cost
		}
	}
	return chosen
}
