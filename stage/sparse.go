package stage

import (
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// keepSparse gives what a sparse checkout leaves off the disk its index entry,
// so that it is not taken for deleted.
func (w *walker) keepSparse(at *visit, r *record) error {
	if !at.repo.Sparse {
		return nil
	}
	// A listing drops the sparse entries, and a look may find a file gone.
	lost := at.focus.whole && !at.sameNames || slices.ContainsFunc(r.entries, func(e entry) bool { return !e.exists() })
	if at.sameGit && (!r.sparse || !lost) {
		return nil
	}
	trees := pack.Trees{}
	skipped, err := w.skippedIn(at.addr, trees)
	if err != nil {
		return err
	}
	r.sparse = len(skipped) > 0
	var missing []entry
	for _, s := range skipped {
		i, found := r.find(s.Name)
		if found && r.entries[i].exists() {
			continue
		}
		e := entry{name: s.Name, mode: s.Mode, id: s.ID, flags: sparse}
		if w.Objects.SHA256() {
			e.id, err = w.copySparse(s)
		}
		if err != nil {
			return err
		}
		if found {
			r.entries[i] = e
		} else {
			missing = append(missing, e)
		}
		at.changed.Store(true)
		if s.Mode == filemode.Dir && !e.id.IsZero() {
			if err := w.keepTrees(at, s, trees); err != nil {
				return err
			}
		}
	}
	r.entries = append(r.entries, missing...)
	slices.SortFunc(r.entries, byName)
	return nil
}

// skippedIn returns the folder's tree as its skip-worktree entries make it.
func (w *walker) skippedIn(folder fsguard.Address, trees pack.Trees) ([]pack.Entry, error) {
	index := w.top.index()
	// A sparse index has one entry for a whole folder.
	for above := folder; above != ""; above = above.Dir() {
		if e, _ := index.Find(string(above)); e.Mode == filemode.Dir {
			inside := fsguard.Address(strings.TrimPrefix(string(folder[len(above):]), "/"))
			return newSnapshot(w.Objects, e.ID).folder(inside)
		}
	}
	clean, err := w.inPlaceOfSecrets()
	if err != nil {
		return nil, err
	}
	id, err := index.SkippedTree(trees, string(folder), func(e gitindex.Entry) (gitindex.Entry, bool) {
		if committed, secret := clean[w.Scanner.MaskPath(fsguard.Address(e.Path))]; secret {
			e.Mode, e.ID = committed.Mode, committed.ID
		}
		return e, !e.ID.IsZero()
	})
	return trees[id], err
}

// inPlaceOfSecrets returns what HEAD has, if anything, at each path that stages
// a new secret. Such a blob must not enter a tree by way of the index.
func (w *walker) inPlaceOfSecrets() (map[fsguard.Address]pack.Entry, error) {
	return w.committed.get(func() (map[fsguard.Address]pack.Entry, error) {
		_, findings, err := w.stagedBlobs(w.Previous)
		committed := map[fsguard.Address]pack.Entry{}
		for i := 0; i < len(findings) && err == nil; i++ {
			committed[findings[i].Path], err = w.head.entry(findings[i].Path)
		}
		return committed, err
	})
}

func (w *walker) keepTrees(at *visit, folder pack.Entry, trees pack.Trees) error {
	var keep func(id pack.ID)
	keep = func(id pack.ID) {
		if entries, built := trees[id]; built {
			w.trees[id] = entries
			for _, e := range entries {
				keep(e.ID)
			}
		}
	}
	w.mu.Lock()
	keep(folder.ID)
	w.mu.Unlock()
	if w.Into == nil {
		return nil
	}
	bases, err := w.held.baseFolders(at)
	if err != nil {
		return err
	}
	return trees.Store(w.Into, folder.ID, pack.Subtree(bases[0], folder.Name))
}
