package stage

import (
	"errors"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// In a SHA-256 repository HEAD and the index name their objects by keys (see
// [pack.Tail]), and a capture is SHA-1 all the same. No key may enter its trees:
// whatever it takes from there is hashed again and copied.

// sha1Of returns the SHA-1 id of the blob with a key, or zero if a blobless clone
// lacks it.
func sha1Of(objects *pack.Store, key pack.ID) (pack.ID, error) {
	id, err := objects.Rehash(key, pack.HashBlob)
	if errors.Is(err, errs.NotFound) {
		return pack.ID{}, nil
	}
	return id, err
}

// copyBlob stores the blob with a key under its SHA-1 id.
func (r *Request) copyBlob(key, id pack.ID) error {
	has, err := r.Objects.Has(id)
	if has || err != nil {
		return err
	}
	blob, size, err := r.Objects.OpenBlob(key)
	if err != nil {
		return err
	}
	defer blob.Close()
	return r.Into.AddStream(id, size, blob)
}

// copyFile is sha1Of that stores the blob, unless the capture only looks.
func (r *Request) copyFile(key pack.ID) (pack.ID, error) {
	id, err := sha1Of(r.Objects, key)
	if err != nil || id.IsZero() || r.Into == nil {
		return id, err
	}
	return id, r.copyBlob(key, id)
}

// copyPrevious replaces a Previous of keys with as much of it as will be carried.
func (r *Request) copyPrevious() (err error) {
	keyed := r.Previous.Tree
	r.Previous = newSnapshot(r.Objects, pack.ID{})
	if r.Into != nil && len(r.Scope) > 0 {
		r.Previous.trees = pack.Trees{}
		r.Previous.Tree, err = r.copyTree(keyed)
	}
	return err
}

// copyTree leaves out submodules. It returns zero if nothing else is there.
func (r *Request) copyTree(key pack.ID) (pack.ID, error) {
	entries, err := r.Objects.Tree(key)
	var copied []pack.Entry
	for i := 0; i < len(entries) && err == nil; i++ {
		e := pack.Entry{Name: entries[i].Name, Mode: entries[i].Mode}
		if e.Mode == filemode.Dir {
			e.ID, err = r.copyTree(entries[i].ID)
		} else if e.Mode.IsFile() {
			e.ID, err = r.copyFile(entries[i].ID)
		}
		if !e.ID.IsZero() {
			copied = append(copied, e)
		}
	}
	if err != nil || len(copied) == 0 {
		return pack.ID{}, err
	}
	data, err := pack.EncodeTree(copied)
	if err != nil {
		return pack.ID{}, err
	}
	id := pack.Hash(plumbing.TreeObject, data)
	r.Previous.trees[id] = copied
	return id, r.Into.Add(plumbing.TreeObject, id, data)
}

// copySparse stores a file that a sparse checkout leaves off the disk, whose id
// tells whether edits went missing with it. A folder or a large file, which git
// has anyway, gets the zero id and is only noted.
func (w *walker) copySparse(e pack.Entry) (pack.ID, error) {
	size, _ := w.Objects.Size(e.ID) // reading it reports any damage
	if !e.Mode.IsFile() || size > w.Limits.FileSize {
		return pack.ID{}, nil
	}
	return w.copyFile(e.ID)
}

// key returns zero, which names nothing, unless the repository is SHA-256 and the
// content can be read.
func (w *walker) key(c *content) pack.ID {
	if !w.Objects.SHA256() {
		return pack.ID{}
	}
	key, err := pack.BlobKey(c.st.Size, c.reader())
	if err != nil {
		return pack.ID{}
	}
	return key
}

// committedByKey reports whether a SHA-256 HEAD has c by that name in the folder.
func (w *walker) committedByKey(at *visit, name string, c *content) bool {
	if !w.Objects.SHA256() {
		return false
	}
	committed := w.inHead(at, name)
	return !committed.IsZero() && committed == w.key(c)
}

// stagedID returns the SHA-1 id of a staged blob. Most were staged last time too.
func (w *walker) stagedID(indexed pack.ID) (pack.ID, error) {
	if !w.Objects.SHA256() {
		return indexed, nil
	}
	known, _ := w.lastStaged.get(func() ([]pack.Entry, error) { return w.Previous.Staged() })
	e, found := pack.FindEntry(known, indexed.String())
	if found {
		return e.ID, nil
	}
	return w.Objects.Rehash(indexed, pack.HashBlob)
}

// Staged returns the blobs that are kept for the saved index, each named by the
// id or key that the index has for it.
func (s *Snapshot) Staged() ([]pack.Entry, error) {
	if s.Manifest.Index.Staged == "" {
		return nil, nil
	}
	commit, err := s.objects.Commit(plumbing.NewHash(s.Manifest.Index.Staged))
	if err != nil {
		return nil, err
	}
	return s.objects.Tree(commit.Tree)
}

// Tail returns the rest of the id at a, in a commit of a SHA-256 repository.
func (s *Snapshot) Tail(a fsguard.Address) (pack.Tail, error) {
	e, err := s.entry(a)
	if err != nil || !s.keyed || e.Name == "" {
		return "", err
	}
	folder, _ := s.entry(a.Dir()) // just read
	tails, err := s.objects.Tails(folder.ID)
	return tails[e.ID], err
}

// matchKeys gives each delta from a snapshot of keys the SHA-1 id instead, where
// that shows the file to be the same or renamed, and drops those that are no change.
func (s *Snapshot) matchKeys(deltas []Delta) ([]Delta, error) {
	added := map[pack.ID]int{}
	for _, d := range deltas {
		if d.To.Stored() && d.Kind() == Added {
			added[d.To.ID]++
		}
	}
	delete(added, pack.Hash(plumbing.BlobObject, nil)) // never a rename
	kept := deltas[:0]
	for _, d := range deltas {
		maybeRenamed := len(added) > 0 && d.Kind() == Deleted
		if d.From.Stored() && (d.To.Stored() || maybeRenamed) {
			id, err := sha1Of(s.objects, d.From.ID)
			switch {
			case err != nil:
				return nil, err
			case maybeRenamed && added[id] > 0:
				d.From.ID = id
				added[id]--
			case id == d.To.ID && d.To.Kind == d.From.Kind:
				d.From.ID = id
			}
		}
		if differInGit(d.From, d.To) {
			kept = append(kept, d)
		}
	}
	return kept, nil
}
