package pack

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sort"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// Small and large packs are merged among themselves, so the small ones that
// every checkpoint adds never cause a large one to be copied. Together they
// stay well under the 50 packs that set off git gc --auto, until gigabytes of
// packs have grown too heavy to merge while a checkpoint waits.
const (
	maxSmall      = 12
	maxLarge      = 12
	largeWeight   = 4 << 20
	trivialWeight = 256 << 10
	mergeBudget   = 6 << 20   // the weight of one merge, unless two packs exceed it
	mergeCeiling  = 512 << 20 // which no two may exceed
)

// An ownPack is a pack of ours that may be merged.
type ownPack struct {
	name     string
	weight   int64 // what merging it costs, in bytes copied
	modified int64
	note
}

// Tidy removes what a crash left of ours, and merges some of our packs once
// there are too many. It loses no object. Mostly it only lists two folders; a
// merge handles a few megabytes until there are a dozen packs of that size,
// and from then on now and again two large ones, of 512 MiB at most.
//
// A damaged pack is reported once, as [errs.Corrupt], and then left alone.
func (s *Store) Tidy(ctx context.Context) error {
	if s.SHA256() {
		return nil // it has no pack of ours
	}
	if ctx == nil {
		return errNil("context")
	}
	ours, files, err := s.sweep()
	if err != nil || len(ours) <= min(maxSmall, maxLarge) {
		return err
	}
	packs, err := s.weigh(ours, files)
	if err != nil {
		return err
	}
	err = s.merge(ctx, chooseMerge(packs), mergeOptions{})
	if errors.Is(err, errs.Busy) {
		return nil // git is doing the job
	}
	return err
}

// Compact merges all our packs into one, tries every delta not yet tried,
// and drops the objects that keep rejects; a nil keep drops none. A commit
// that git's commit graph lists stays regardless, as git fsck would miss it,
// and so does any pack that git has taken over; [Store.Has] tells what is left.
//
// git touches a pack when it reuses an object from it. If that happens after
// Compact has begun, and so after the first call of keep, nothing is dropped
// and the error is [errs.Busy]. If it happened shortly before, that pack is left
// as it is, and keep should accept what [Store.Reused] reaches.
func (s *Store) Compact(ctx context.Context, keep func(ID) bool) error {
	if ctx == nil {
		return errNil("context")
	}
	packs, err := s.own()
	if err != nil {
		return err
	}
	if keep != nil {
		if err := s.disown(); err != nil {
			return err
		}
		packs = slices.DeleteFunc(packs, ownPack.inGrace)
	}
	return s.merge(ctx, packs, mergeOptions{keep: keep, thorough: true})
}

// disown gives up the packs that git has taken over. We cannot drop anything
// from them, so [Store.Usage] must not go on counting them whole.
func (s *Store) disown() error {
	ours, files, err := s.sweep()
	if err != nil || listed(files, midxName+".lock") {
		return err
	}
	free, err := s.mergeable(ours, files)
	if err != nil {
		return err
	}
	return remove(s.notes, slices.DeleteFunc(ours, func(name string) bool { return slices.Contains(free, name) })...)
}

// own sweeps, and returns the packs that may be merged.
func (s *Store) own() ([]ownPack, error) {
	ours, files, err := s.sweep()
	if err != nil {
		return nil, err
	}
	return s.weigh(ours, files)
}

func (s *Store) weigh(ours, files []string) ([]ownPack, error) {
	names, err := s.mergeable(ours, files)
	if err != nil {
		return nil, err
	}
	var packs []ownPack
	for _, name := range names {
		data, index, err := s.stat(name)
		if err != nil {
			return nil, err
		}
		if data.Kind != fsguard.Missing {
			// An object costs as much as some 200 bytes, and takes 28 in the index.
			packs = append(packs, ownPack{name: name, weight: data.Size + 8*index.Size, modified: data.Mtime, note: s.readNote(name, data, index)})
		}
	}
	return packs, nil
}

// chooseMerge picks packs of like weight, so that a byte is copied about once
// for each doubling of the pack that holds it. Small ones bring along all that
// are lighter still, and any that cost next to nothing, which makes room for
// several checkpoints before the next merge.
func chooseMerge(packs []ownPack) []ownPack {
	slices.SortFunc(packs, func(a, b ownPack) int { return cmp.Compare(a.weight, b.weight) })
	split := sort.Search(len(packs), func(i int) bool { return packs[i].weight >= largeWeight })
	small, large := packs[:split], packs[split:]
	if len(small) > maxSmall {
		n, total := max(firstAlike(small), 0)+2, int64(0)
		for _, p := range small[:n] {
			total += p.weight
		}
		for ; n < len(small) && total+small[n].weight <= mergeBudget; n++ {
			if small[n].weight > max(2*total, trivialWeight) {
				break
			}
			total += small[n].weight
		}
		return small[:n]
	}
	first := firstAlike(large)
	if len(large) <= maxLarge || first < 0 || large[first].weight+large[first+1].weight > mergeCeiling {
		return nil
	}
	return large[first:][:2]
}

// firstAlike returns where the first two of like weight are among sorted packs, or -1.
func firstAlike(packs []ownPack) int {
	for i := range len(packs) - 1 {
		if packs[i+1].weight < 2*packs[i].weight {
			return i
		}
	}
	return -1
}
