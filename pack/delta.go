package pack

import (
	"bytes"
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
	deltaBudget  = 4 << 20  // of content that even the smallest merge may compare
	deltaMemory  = 64 << 20 // of new deltas waiting to be written
)

// findDeltas turns objects that are stored whole into deltas on a newer
// version of the same path, or if thorough on a newer commit, and returns how many.
// The plan is newest first.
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
	search := deltaSearch{store: s, items: pl.items, heights: heights}
	err = parallel.Each(ctx, len(series), func(n int) error { return search.along(ctx, series[n]) })
	return int(search.found.Load()), err
}

type deltaSearch struct {
	store       *Store
	items       []item
	heights     []int
	found, held atomic.Int64 // new deltas, and their bytes
}

// A version is an item in a series. It is read only if it has to be compared.
type version struct {
	index, depth int
	content      []byte
}

// along tries each version of one path against the one before it.
func (d *deltaSearch) along(ctx context.Context, series []int) error {
	head := &version{index: series[0]}
	last := head
	for _, i := range series[1:] {
		if ctx.Err() != nil || d.held.Load() > deltaMemory {
			break
		}
		base := last
		if base.depth+d.heights[i] >= maxDepth {
			base = head
		}
		last = &version{index: i}
		if !d.items[i].tried && d.heights[i] < maxDepth {
			if err := d.try(base, last); err != nil {
				return err
			}
		}
		if last.depth == 0 {
			head = last
		}
	}
	return ctx.Err()
}

// try makes target a delta on base if that halves it.
func (d *deltaSearch) try(base, target *version) (err error) {
	if err := cmp.Or(d.read(base), d.read(target)); err != nil {
		return err
	}
	it := &d.items[target.index]
	var delta []byte
	if max(len(base.content), len(target.content)) <= maxDeltaSize && resembles(base.content, target.content) {
		d.store.compared.Add(int64(len(target.content)))
		delta = packfile.DiffDelta(base.content, target.content)
	}
	if delta == nil || len(delta) > len(target.content)/2 {
		it.tried = true
		return nil
	}
	it.body, err = d.store.deflate(delta)
	it.base, it.size, target.depth = base.index, int64(len(delta)), base.depth+1
	d.found.Add(1)
	d.held.Add(int64(len(it.body)))
	return err
}

func (d *deltaSearch) read(v *version) error {
	if v.content != nil {
		return nil
	}
	o, err := d.store.readItem(&d.items[v.index])
	v.content = o.content
	d.store.examined.Add(int64(len(o.content)))
	return err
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
// of the plan. Trees that nothing names are versions of the root, or else of a tree that only
// holds objects, and commits are a series too.
func (s *Store) seriesByPath(ctx context.Context, pl *plan, thorough bool) ([][]int, error) {
	mentions := make([]mention, len(pl.items))
	kinds, holders := make([]plumbing.ObjectType, len(pl.items)), map[int]bool{}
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
		switch {
		case err != nil, o.kind != plumbing.TreeObject:
		case mentions[i].name == 0 && holdsByID(o.content):
			holders[i] = true
		default:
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
		commit := kinds[i] == plumbing.CommitObject && thorough
		if it.base != noBase || !tree && !file && !commit {
			continue
		}
		path := uint64(0)
		if holders[i] {
			path = 1
		}
		for m := mentions[i]; m.name != 0; m = mentions[m.parent] {
			path = path*31 + m.name
		}
		path = path<<2 | uint64(kinds[i]) // a delta takes its type from its base, so types never mix
		n, ok := byPath[path]
		if !ok {
			n, byPath[path], series = len(series), len(series), append(series, nil)
		}
		series[n] = append(series[n], i)
	}
	return slices.DeleteFunc(series, func(versions []int) bool { return len(versions) < 2 }), nil
}

// holdsByID reports whether a tree starts with an object that is named by an id. Such a tree
// keeps objects alive, and tells nothing of their paths.
func holdsByID(tree []byte) bool {
	entry, _, _ := bytes.Cut(tree, []byte{0})
	_, name, _ := bytes.Cut(entry, []byte(" "))
	_, err := ParseID(string(name))
	return err == nil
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

// affordable keeps the series with the most to gain, and then what fits in a
// budget of as many bytes as the merge copies. The others get their turn in a
// later merge.
func (pl *plan) affordable(series [][]int) [][]int {
	size := func(versions []int) (total int64) {
		for n, i := range versions {
			target := n > 0 && !pl.items[i].tried
			base := n+1 < len(versions) && !pl.items[versions[n+1]].tried
			if target || base {
				total += pl.items[i].size
			}
		}
		return total
	}
	var copied int64
	for _, it := range pl.items {
		copied += int64(len(it.body))
	}
	slices.SortFunc(series, func(a, b []int) int { return cmp.Compare(size(b), size(a)) })
	chosen, left := series[:min(len(series), 1)], max(deltaBudget, copied)
	for _, versions := range series[len(chosen):] {
		if cost := size(versions); cost <= left {
			chosen, left = append(chosen, versions), left-cost
		}
	}
	return chosen
}
