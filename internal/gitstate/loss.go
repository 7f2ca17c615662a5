package gitstate

import (
	"context"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
)

// The cache has these three for each repository whose objects lie in the workspace. They
// outlive its key, since nothing else tells what was there.
const (
	objectsEntry   = "objects " // their folder
	inventoryEntry = "inventory "
	lostEntry      = "lost "
)

var lasting = [...]string{objectsEntry, inventoryEntry, lostEntry}

// packedSample is how many objects stand for all those that went with a pack.
const packedSample = 64

// Lost returns the objects that a repository needs and has lost since it was as before.
// Of those in a pack it has only some.
func Lost(before, after *Repo) []pack.ID {
	if before == nil || after == nil || before.Unknown {
		return nil
	}
	var ids []pack.ID
	for _, text := range after.lost {
		if id := keyOf(text); !before.Lacks(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// Lacks reports whether an object is among those that the repository was seen to lose.
func (r *Repo) Lacks(id pack.ID) (found bool) {
	if r != nil {
		_, found = slices.BinarySearch(r.lost, id.String())
	}
	return found
}

// Readable reports whether an object is there and sound. In doubt it is.
func Readable(objects *pack.Store, id pack.ID) bool {
	object, err := objects.Storer().EncodedObject(plumbing.AnyObject, id)
	var content io.ReadCloser
	if err == nil {
		content, err = object.Reader()
	}
	if err == nil {
		_, err = io.Copy(io.Discard, content)
		err = errors.Join(err, content.Close())
	}
	return !errors.Is(err, plumbing.ErrObjectNotFound) && !errors.Is(err, errs.NotFound) && !errors.Is(err, errs.Corrupt)
}

// watchObjects returns what a repository has lost, and has later captures look for more.
func (c *capture) watchObjects(ctx context.Context, folder fsguard.Address, dir *owner.GitDir, was *Repo) []string {
	at, err := filepath.Rel(c.Root, dir.Objects.Root())
	if err != nil || !filepath.IsLocal(at) || c.hasToken(filepath.ToSlash(at)) || dir.Git.Root() != dir.Common.Root() {
		c.forgetObjects(folder)
		return nil
	}
	if _, known := c.cache[lostEntry+string(folder)]; !known {
		c.cache[lostEntry+string(folder)] = strings.Join(was.lost, " ")
	}
	c.cache[objectsEntry+string(folder)] = filepath.ToSlash(at)
	c.checkObjects(ctx, folder)
	return slices.DeleteFunc(objectsIn(strings.Fields(c.cache[lostEntry+string(folder)])), func(id string) bool { return !validID(id) })
}

// objectEntries returns those of a cache that outlive its key.
func objectEntries(cache map[string]string, folders []fsguard.Address) map[string]string {
	kept := map[string]string{}
	for _, folder := range folders {
		for _, entry := range lasting {
			if value, found := cache[entry+string(folder)]; found {
				kept[entry+string(folder)] = value
			}
		}
	}
	return kept
}

func (c *capture) forgetObjects(folder fsguard.Address) {
	for _, entry := range lasting {
		delete(c.cache, entry+string(folder))
	}
}

// checkObjects brings the inventory and the list of lost objects up to date, once in a
// capture, and reports whether that list stays. After an error the next capture tries again.
func (c *capture) checkObjects(ctx context.Context, folder fsguard.Address) (same bool) {
	at, lost := c.cache[objectsEntry+string(folder)], c.cache[lostEntry+string(folder)]
	if at == "" || c.checked[folder] == at {
		return true
	}
	c.checked[folder] = at
	was, _ := splitFiles([]byte(c.cache[inventoryEntry+string(folder)]))
	// A git store merges its own packs, which is no reason to walk history.
	is, err := takeInventory(c.disk.Sub(at), was, folder != "" || !c.GitStore, c.Now)
	if err != nil || maps.Equal(is, was) {
		return true
	}
	s := search{known: strings.Fields(lost)}
	s.loose, s.packs = inventory(was).goneFrom(is)
	if len(s.known)+len(s.loose)+len(s.packs) > 0 {
		found, err := c.findLost(ctx, folder, s)
		if err != nil {
			return true
		}
		c.cache[lostEntry+string(folder)] = strings.Join(found, " ")
	}
	c.cache[inventoryEntry+string(folder)] = string(joinFiles(is))
	return c.cache[lostEntry+string(folder)] == lost
}

// A search is for objects that may be lost.
type search struct {
	known []string  // lost before
	loose []pack.ID // whose files have gone or changed
	packs []string  // likewise
}

// findLost walks history only if some object that was there can no longer be read. git gc
// moves most of those whose files it removes, and nothing needs the rest.
func (c *capture) findLost(ctx context.Context, folder fsguard.Address, s search) ([]string, error) {
	dir, err := open(ctx, c.Root, folder)
	if err != nil {
		return nil, err
	}
	objects := dir.OpenObjects()
	defer func() { _ = objects.Close() }()
	lost := slices.DeleteFunc(s.known, func(id string) bool { return Readable(objects, keyOf(id)) })
	loose, spoilt, err := vanishedLoose(objects, s.loose)
	if err != nil {
		return nil, err
	}
	packed, exact, err := c.vanishedPacked(dir, objects, s.packs)
	if err != nil || len(loose)+len(packed) == 0 && exact {
		return lost, err
	}
	partial, err := dir.Partial()
	if err != nil {
		return nil, err
	}
	missing, err := missingFrom(ctx, dir, objects, spoilt)
	room := packedSample
	for _, id := range missing {
		if loose[id] {
			lost = append(lost, id.String())
		} else if room > 0 && (packed[id] || !exact && !partial) {
			lost, room = append(lost, id.String()), room-1
		}
	}
	return objectsIn(lost), err
}

// vanishedLoose returns those of the objects that cannot be read. spoilt says that some
// still have a file with something in it.
func vanishedLoose(objects *pack.Store, ids []pack.ID) (vanished map[pack.ID]bool, spoilt bool, err error) {
	vanished, err = objects.Lacking(ids)
	if err != nil || len(ids) == 0 {
		return vanished, false, err
	}
	files, err := objects.Loose()
	changed := map[pack.ID]bool{}
	for _, id := range ids {
		changed[id] = !vanished[id]
	}
	for _, id := range files {
		if changed[id] && !Readable(objects, id) {
			vanished[id], spoilt = true, true
		}
	}
	return vanished, spoilt, err
}

// vanishedPacked returns the objects that went with some packs. exact is false if one has
// left no index to tell what it had.
func (c *capture) vanishedPacked(dir *owner.GitDir, objects *pack.Store, packs []string) (vanished map[pack.ID]bool, exact bool, _ error) {
	vanished, exact = map[pack.ID]bool{}, true
	for _, name := range packs {
		contents, err := pack.OpenContents(dir.Objects.Sub(packPrefix), name)
		if err != nil && c.Pooled != nil {
			if pool := c.Pooled(dir.Objects); pool != nil {
				contents, err = pack.OpenContents(pool.Sub(packPrefix), name)
			}
		}
		if err != nil {
			exact = false
			continue
		}
		lacking, err := objects.Lacking(slices.Collect(contents.All()))
		if err := errors.Join(err, contents.Close()); err != nil {
			return nil, false, err
		}
		maps.Copy(vanished, lacking)
	}
	return vanished, exact, nil
}

// missingFrom returns, sorted, the objects that git needs and cannot read. It reads blobs
// only if something is spoilt.
func missingFrom(ctx context.Context, dir *owner.GitDir, objects *pack.Store, spoilt bool) (missing []pack.ID, _ error) {
	tips, tipsErr := dir.Needed()
	cuts, cutsErr := dir.Shallow()
	if err := errors.Join(tipsErr, cutsErr); err != nil {
		return nil, err
	}
	walk := pack.Walk{Tips: tips, Shallow: cuts, Missing: func(id pack.ID, _ plumbing.ObjectType) { missing = append(missing, id) }}
	if spoilt {
		walk.Damaged = func(id pack.ID, _ error) { missing = append(missing, id) }
	}
	_, err := objects.Reachable(ctx, walk)
	if errors.Is(err, errs.Corrupt) && !spoilt {
		return missingFrom(ctx, dir, objects, true)
	}
	plumbing.HashesSort(missing)
	return missing, err
}
