package repocopy

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// EachObject calls do with the id, or the key, of every git object in the pools.
func (c Copies) EachObject(ctx context.Context, do func(pack.ID)) error {
	pools, err := c.pools(ctx, false)
	if pools == nil || err != nil {
		return err
	}
	return eachFile(pools, "", func(at string) error { return cmp.Or(ctx.Err(), objectsIn(pools, at, do)) })
}

func objectsIn(dir *fsguard.Store, file string, do func(pack.ID)) error {
	name, packed := strings.CutSuffix(path.Base(file), ".pack")
	if !packed {
		if digits := path.Base(path.Dir(file)) + name; isHex(digits) {
			do(plumbing.NewHash(digits))
		}
		return nil
	}
	contents, err := pack.OpenContents(dir.Sub(path.Dir(file)), name)
	if err != nil {
		return err
	}
	for id := range contents.All() {
		do(id)
	}
	return contents.Close()
}

// Pruned returns a function that gives the objects which a record's copy has and the
// living repository at git no longer does. It gives none for another repository's
// record, or one that cannot be read.
func (c Copies) Pruned(git *fsguard.Store, objects *pack.Store) func(context.Context, Record) []pack.ID {
	living, _, _ := identify(git)
	inFile, inCopy := map[string][]pack.ID{}, map[string][]pack.ID{}
	return func(ctx context.Context, r Record) []pack.ID {
		ids, known := inCopy[r.Copy]
		if known || r.ID != living {
			return ids
		}
		s, err := c.open(ctx, r)
		if err != nil {
			return nil
		}
		for _, file := range s.files["objects"] {
			if inFile[file] == nil {
				inFile[file] = []pack.ID{}
				_ = objectsIn(s.pool.Sub("objects"), file, func(id pack.ID) { // [Copies.EachObject] tells of an error
					if has, err := objects.Has(id); !has && err == nil {
						inFile[file] = append(inFile[file], id)
					}
				})
			}
			ids = append(ids, inFile[file]...)
		}
		inCopy[r.Copy] = ids
		return ids
	}
}

// DropCache has the next capture read each .git afresh, and so notice a loose object
// that git has pruned.
func DropCache(cache *fsguard.Store) error {
	for _, file := range [...]string{signsFile, memosFile} {
		err := cache.Remove(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
