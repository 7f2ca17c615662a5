package pack

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// Release mirrors from, and then removes the mirrored packs and loose objects
// that from no longer has: all of them if from is nil. It does nothing in a
// store that [Store.Mirror] has never filled.
//
// If that would take the last copy of any object, needed is called, once, and
// the objects that its result accepts first move to a pack of ours. Should one
// of them be damaged, nothing is removed.
func (s *Store) Release(ctx context.Context, from *Store, needed func() (func(ID) bool, error)) error {
	if ctx == nil || needed == nil {
		return errNil("context or function")
	}
	if s.checkWritable() != nil || from != nil && from.checkOpen() != nil {
		return errNotOpen()
	}
	marked, err := s.isMirror()
	if err != nil || !marked {
		return err
	}
	left, err := s.mirror(ctx, from)
	if err != nil || left.empty() {
		return err
	}
	files, err := s.packs.Names("")
	if err != nil {
		return err
	}
	last, promisor, err := s.lastCopies(&left, files)
	if err == nil && len(last) > 0 {
		err = s.rescue(ctx, last, promisor, needed)
	}
	if err != nil {
		return err
	}
	return s.removeLeftovers(left, files)
}

// lastCopies returns the objects that would go with the leftovers, and whether
// some are in a promisor pack. Only such a pack excuses what its objects name
// and the store lacks, so for those a copy elsewhere does not count. It takes
// off the list any pack that it cannot see into.
func (s *Store) lastCopies(left *leftovers, files []string) (last Set, promisor bool, err error) {
	v := new(view).retain()
	defer v.release()
	if err := v.addFolder(s.packs, 0, nil); err != nil {
		return nil, false, err
	}
	left.packs = slices.DeleteFunc(left.packs, func(name string) bool {
		return listed(files, name+".pack") && !slices.ContainsFunc(v.packs, func(p *packFile) bool { return p.name == name })
	})
	var going, staying, promising []*packFile
	for _, p := range v.packs {
		if slices.Contains(left.packs, p.name) {
			going = append(going, p)
		} else if p.open() == nil {
			staying = append(staying, p)
			if listed(files, p.name+".promisor") {
				promising = append(promising, p)
			}
		}
	}
	loose, err := s.Loose()
	looseStays := make(map[ID]bool, len(loose))
	for _, id := range loose {
		looseStays[id] = true
	}
	last = Set{}
	for _, id := range left.loose {
		looseStays[id] = false
		if !inAny(staying, id) {
			last[id] = plumbing.AnyObject
		}
	}
	for _, p := range going {
		promises := listed(files, p.name+".promisor")
		for i := range p.index.count() {
			id := p.index.id(i)
			if promises && !inAny(promising, id) || !inAny(staying, id) && !looseStays[id] {
				last[id], promisor = plumbing.AnyObject, promisor || promises
			}
		}
	}
	return last, promisor, err
}

func inAny(packs []*packFile, id ID) bool {
	return slices.ContainsFunc(packs, func(p *packFile) bool {
		_, ok := p.index.find(id)
		return ok
	})
}

// rescue puts those of objects that are needed in a pack of ours.
func (s *Store) rescue(ctx context.Context, objects Set, promisor bool, needed func() (func(ID) bool, error)) error {
	keep, err := needed()
	if err != nil {
		return err
	}
	if keep == nil {
		return errNil("function that tells what is needed")
	}
	drop, err := s.spareGraphed(slices.DeleteFunc(slices.Collect(maps.Keys(objects)), keep))
	if err != nil {
		return err
	}
	for _, id := range drop {
		delete(objects, id)
	}
	d := s.newDraft()
	err = s.copyInto(ctx, d, objects)
	if err == nil && promisor && len(objects) > 0 {
		err = touch(s.packs, d.kept+".promisor")
	}
	return cmp.Or(err, d.close())
}

func (s *Store) removeLeftovers(left leftovers, files []string) error {
	// A .promisor, or the pack of a Release that crashed, may not be durable yet.
	// Windows removes no file that is mapped.
	if err := cmp.Or(s.objects.MakeDirs(packDir), s.packs.SyncDir(""), s.Close()); err != nil {
		return err
	}
	var names []string
	for _, pack := range left.packs {
		// The index goes last, so that a later Release finds what a crash leaves.
		names = append(names, packDir+"/"+pack+".pack")
		for _, file := range files {
			if strings.HasPrefix(file, pack+".") && file != pack+".pack" && file != pack+".idx" {
				names = append(names, packDir+"/"+file)
			}
		}
		names = append(names, packDir+"/"+pack+".idx")
	}
	for _, id := range left.loose {
		names = append(names, looseName(id))
	}
	syncer, err := s.objects.NewSyncer()
	if err != nil {
		return err
	}
	defer syncer.Close()
	if err := remove(s.objects, names...); err != nil {
		return err
	}
	for i := range names {
		names[i] = path.Dir(names[i])
	}
	return syncer.Sync(slices.Compact(names)) // what is reported gone must stay gone
}
