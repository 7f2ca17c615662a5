package pack

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/parallel"
)

// A Set holds objects with their types.
type Set map[ID]plumbing.ObjectType

// Has reports whether id is in the set.
func (s Set) Has(id ID) bool {
	_, ok := s[id]
	return ok
}

// A Walk says what history to visit.
type Walk struct {
	Tips    []ID // objects of any type
	Shallow []ID // commits whose parents are not followed
	// Missing, if set, is told of each object that is not there, and the walk
	// goes on without it. A partial clone lacks objects by design.
	Missing func(id ID, t plumbing.ObjectType)
	// Damaged, if set, has blobs read and checked too. It is told of each object
	// that is damaged, and the walk goes on without it.
	Damaged  func(id ID, cause error)
	Progress Progress
}

// Reachable returns every object that the tips reach, gitlinks aside. It reads
// all but the blobs, of which it checks only that they are there. A missing
// object is [errs.Corrupt]. It holds ids in memory, not content.
func (s *Store) Reachable(ctx context.Context, walk Walk) (Set, error) {
	if ctx == nil {
		return nil, errNil("context")
	}
	v, err := s.acquire(relisted)
	if err != nil {
		return nil, err
	}
	defer v.release()
	w := walker{Walk: walk, store: s, view: v, seen: Set{}, shallow: Set{}}
	for _, id := range walk.Shallow {
		w.shallow[id] = plumbing.CommitObject
	}
	for _, id := range walk.Tips {
		if !w.seen.Has(id) {
			w.seen[id] = plumbing.AnyObject
			w.history = append(w.history, edge{id: id, kind: plumbing.AnyObject})
		}
	}
	// Commits come first and trees follow in their order, so that versions
	// which are deltas of each other are read together.
	for len(w.history) > 0 && err == nil {
		err = w.step(ctx, &w.history)
	}
	slices.Reverse(w.content)
	for len(w.content) > 0 && err == nil {
		err = w.step(ctx, &w.content)
	}
	if err != nil {
		return nil, err
	}
	for _, id := range w.missing {
		delete(w.seen, id)
	}
	return w.seen, nil
}

// An edge is one object's mention of another.
type edge struct {
	id, from ID
	kind     plumbing.ObjectType
}

type walker struct {
	Walk
	store            *Store
	view             *view
	seen, shallow    Set
	history, content []edge // stacks still to visit
	missing          []ID
	done             int
}

// A visit is what reading one object revealed.
type visit struct {
	edge
	found  plumbing.ObjectType // InvalidObject if it is missing
	next   []edge
	damage error
}

// step visits the top of a stack on every core. Only between those rounds does
// seen change, so it needs no lock.
func (w *walker) step(ctx context.Context, stack *[]edge) error {
	const round = 256
	visits := make([]visit, min(len(*stack), round))
	for i := range visits {
		visits[i].edge = (*stack)[len(*stack)-1-i]
	}
	*stack = (*stack)[:len(*stack)-len(visits)]
	if err := parallel.Each(ctx, len(visits), func(i int) error {
		err := w.visit(&visits[i])
		if w.Damaged != nil && errors.Is(err, errs.Corrupt) {
			visits[i].damage, err = err, nil
		}
		return err
	}); err != nil {
		return err
	}
	for _, v := range visits {
		if err := w.settle(v); err != nil {
			return err
		}
		w.done++
		w.Progress.report(w.done, 0)
	}
	return nil
}

func (w *walker) visit(v *visit) error {
	if v.kind == plumbing.BlobObject && w.Damaged == nil {
		found, _, err := w.store.hasIn(w.view, v.id)
		if !found && err == nil {
			found, err = w.store.Has(v.id)
		}
		if found {
			v.found = v.kind
		}
		return err
	}
	o, large, err := w.store.open(v.id)
	switch {
	case errors.Is(err, errs.NotFound):
		return nil
	case err != nil:
		return err
	case large != nil:
		v.found = plumbing.BlobObject
		if w.Damaged != nil {
			_, err = io.Copy(io.Discard, large)
		}
		return errors.Join(err, large.Close())
	}
	v.found = o.kind
	return links(v.id, o, func(id ID, kind plumbing.ObjectType) {
		boundary := o.kind == plumbing.CommitObject && kind == o.kind && w.shallow.Has(v.id)
		if w.seen[id] != kind && !boundary {
			v.next = append(v.next, edge{id: id, from: v.id, kind: kind})
		}
	})
}

func (w *walker) settle(v visit) error {
	switch {
	case v.damage != nil:
		w.Damaged(v.id, v.damage)
		w.missing = append(w.missing, v.id)
		return nil
	case v.found == plumbing.InvalidObject && w.Missing != nil:
		w.Missing(v.id, v.kind)
		w.missing = append(w.missing, v.id)
		return nil
	case v.found == plumbing.InvalidObject && v.kind == plumbing.AnyObject:
		return corrupt("object %s is missing", v.id)
	case v.found == plumbing.InvalidObject:
		return corrupt("%s %s, which %s names, is missing", v.kind, v.id, v.from)
	case v.kind != plumbing.AnyObject && v.kind != v.found:
		return v.errType(v.found)
	}
	w.seen[v.id] = v.found
	for _, e := range v.next {
		if kind, ok := w.seen[e.id]; ok {
			if kind != e.kind && kind != plumbing.AnyObject {
				return e.errType(kind)
			}
			continue
		}
		w.seen[e.id] = e.kind
		if e.kind == plumbing.TreeObject || e.kind == plumbing.BlobObject {
			w.content = append(w.content, e)
		} else {
			w.history = append(w.history, e)
		}
	}
	return nil
}

func (e edge) errType(found plumbing.ObjectType) error {
	return corrupt("%s names the %s %s as a %s", e.from, found, e.id, e.kind)
}

// links passes on each object that o names, gitlinks aside.
func links(id ID, o object, link func(ID, plumbing.ObjectType)) error {
	switch o.kind {
	case plumbing.CommitObject:
		c, err := decodeCommit(id, o.content)
		if err != nil {
			return err
		}
		link(c.Tree, plumbing.TreeObject)
		for _, parent := range c.Parents {
			link(parent, plumbing.CommitObject)
		}
	case plumbing.TagObject:
		target, kind, err := decodeTag(id, o.content)
		if err != nil {
			return err
		}
		link(target, kind)
	case plumbing.TreeObject:
		return scanTree(id, o.content, func(mode filemode.FileMode, _, end int) {
			if target := ID(o.content[end+1:]); mode == filemode.Dir {
				link(target, plumbing.TreeObject)
			} else if mode != filemode.Submodule {
				link(target, plumbing.BlobObject)
			}
		})
	}
	return nil
}
