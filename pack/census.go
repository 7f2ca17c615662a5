package pack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
)

// A History is what a pack has to hold.
type History struct {
	Tips    []ID // objects of any type
	Others  []ID // more tips, whose own objects are told apart
	Shallow []ID // commits whose parents need not be there
}

// Parts are the objects of a [History].
type Parts struct {
	Main  Set // what the tips reach
	Other Set // what only the others do
}

// A census counts how often each id is named by the objects of a pack. Objects form no
// cycle, so the counts tell what a set of tips reaches, and only what it does not reach
// is read a second time. Its methods note and locate are safe for concurrent use.
type census [256]struct {
	mu      sync.Mutex
	index   map[ID]int32
	members []member
}

// A member is an object that the pack holds or names.
type member struct {
	id            ID
	kind, namedAs plumbing.ObjectType
	names         int64
	offset        int64 // 0 unless the pack holds it
}

// with calls use with id's member, which it adds if need be.
func (c *census) with(id ID, use func(*member)) {
	shard := &c[id[0]]
	shard.mu.Lock()
	defer shard.mu.Unlock()
	i, found := shard.index[id]
	if !found {
		if shard.index == nil {
			shard.index = map[ID]int32{}
		}
		i = int32(len(shard.members))
		shard.index[id], shard.members = i, append(shard.members, member{id: id})
	}
	use(&shard.members[i])
}

func (c *census) all(yield func(*member) bool) {
	for i := range c {
		for j := range c[i].members {
			if !yield(&c[i].members[j]) {
				return
			}
		}
	}
}

func (c *census) locate(id ID) (offset int64, ok bool) {
	c.with(id, func(m *member) { offset = m.offset })
	return offset, offset != 0
}

// note counts an object of the pack, and all that it names.
func (c *census) note(id ID, o object, offset int64) (err error) {
	c.with(id, func(m *member) {
		if m.offset != 0 {
			err = fmt.Errorf("object %s occurs twice", id)
		}
		m.kind, m.offset = o.kind, offset
	})
	malformed := links(id, o, func(target ID, kind plumbing.ObjectType) {
		c.with(target, func(m *member) {
			if m.names > 0 && m.namedAs != kind {
				err = fmt.Errorf("%s names the %s %s as a %s", id, m.namedAs, target, kind)
			}
			m.namedAs = kind
			m.names++
		})
	})
	return errors.Join(malformed, err)
}

// part checks that the pack holds the whole history, and returns its objects. It uses up
// the counts. read gives the object at an offset.
func (c *census) part(ctx context.Context, h History, read func(offset int64) (object, error)) (Parts, error) {
	r := releaser{census: c, read: read, shallow: Set{}}
	for _, id := range slices.Concat(h.Tips, h.Others) {
		c.with(id, func(m *member) { m.names++ })
	}
	for _, id := range h.Shallow {
		if err := r.cut(id); err != nil {
			return Parts{}, err
		}
	}
	for m := range c.all {
		if m.names == 0 && m.offset != 0 {
			r.unnamed = append(r.unnamed, *m)
		}
	}
	if _, err := r.release(ctx, nil); err != nil {
		return Parts{}, err
	}
	count := 0
	for m := range c.all {
		switch {
		case m.names == 0:
		case m.offset == 0:
			return Parts{}, fmt.Errorf("object %s is missing", m.id)
		case m.namedAs != plumbing.InvalidObject && m.namedAs != m.kind:
			return Parts{}, fmt.Errorf("the %s %s is named as a %s", m.kind, m.id, m.namedAs)
		default:
			count++
		}
	}
	other, err := r.release(ctx, h.Others)
	main := make(Set, count-len(other))
	for m := range c.all {
		if m.names > 0 {
			main[m.id] = m.kind
		}
	}
	return Parts{main, other}, err
}

// A releaser takes names back from a census.
type releaser struct {
	*census
	read    func(offset int64) (object, error)
	shallow Set      // commits that no longer name their parents
	unnamed []member // whose own names are still counted
}

// cut takes back the names that a commit gives its parents.
func (r *releaser) cut(id ID) error {
	offset, held := r.locate(id)
	if !held || r.shallow.Has(id) {
		return nil
	}
	o, err := r.read(offset)
	if err != nil || o.kind != plumbing.CommitObject {
		return err
	}
	r.shallow[id] = o.kind
	return links(id, o, func(parent ID, kind plumbing.ObjectType) {
		if kind == plumbing.CommitObject {
			r.with(parent, func(m *member) { m.names-- })
		}
	})
}

// release takes back one name of each id, and then those that the objects give which
// nothing names any more. It returns those objects.
func (r *releaser) release(ctx context.Context, ids []ID) (Set, error) {
	for _, id := range ids {
		r.unname(id)
	}
	released := Set{}
	for len(r.unnamed) > 0 {
		m := r.unnamed[len(r.unnamed)-1]
		r.unnamed, released[m.id] = r.unnamed[:len(r.unnamed)-1], m.kind
		if m.kind == plumbing.BlobObject {
			continue
		}
		o, err := r.read(m.offset)
		if err == nil {
			err = links(m.id, o, func(id ID, kind plumbing.ObjectType) {
				if kind != plumbing.CommitObject || !r.shallow.Has(m.id) {
					r.unname(id)
				}
			})
		}
		if err := errors.Join(err, ctx.Err()); err != nil {
			return nil, err
		}
	}
	return released, nil
}

func (r *releaser) unname(id ID) {
	r.with(id, func(m *member) {
		m.names--
		if m.names == 0 && m.offset != 0 {
			r.unnamed = append(r.unnamed, *m)
		}
	})
}
