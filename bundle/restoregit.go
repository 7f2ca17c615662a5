package bundle

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// writeHistory fills the new repository and the store.
func (r *restorer) writeHistory(ctx context.Context) error {
	owners, pins := r.history.refs.split()
	if r.git != nil && len(pins) == 0 {
		if _, err := r.importHistory(ctx, r.into.Owned); err != nil {
			return err
		}
		return r.fillRepository(r.history.refs, r.history.shallow)
	}
	owned, err := r.partObjects(ctx)
	if err != nil {
		return err
	}
	if r.into.Kind == store.Git {
		return r.fillRepository(r.history.refs, r.history.shallow)
	}
	if err := r.into.Git.Fill(owner.Filling{Refs: pins, Shallow: r.history.shallow}); err != nil || r.git == nil {
		return err
	}
	return r.fillRepository(owners, slices.DeleteFunc(slices.Clone(r.history.shallow), func(id pack.ID) bool { return !owned.Has(id) }))
}

// partObjects gives the repository what the owner's refs reach, which it returns,
// and the store the rest, as a pack of its own: upkeep can free what is in no other,
// and a local clone would carry off whatever is in .git.
func (r *restorer) partObjects(ctx context.Context) (pack.Set, error) {
	scratch := r.staging.folder.Sub(scratchName)
	whole := pack.Open(scratch, scratch)
	defer whole.Close()
	parts, err := r.importHistory(ctx, whole)
	if err != nil {
		return nil, err
	}
	var copies errgroup.Group
	copies.Go(func() error { return whole.CopyTo(ctx, r.into.Objects, parts.Other, nil) })
	if r.git != nil {
		// The note that would make this pack ours goes with the scratch.
		repository := pack.Open(r.git.Objects, scratch)
		defer repository.Close()
		copies.Go(func() error { return whole.CopyTo(ctx, repository, parts.Main, nil) })
	}
	return parts.Main, copies.Wait()
}

func (r *restorer) fillRepository(refs refList, shallow []pack.ID) error {
	f := owner.Filling{Refs: refs, Shallow: shallow, Core: map[string]string{}}
	maps.Copy(f.Core, r.m.Config)
	// Executable bits mean something only if they do at both ends.
	if f.Core["core.filemode"] == "true" {
		delete(f.Core, "core.filemode")
	}
	if r.sparse() {
		f.Core["core.sparsecheckout"] = "true"
	}
	if ref := r.history.refs.byName()[owner.StashRef]; !ref.ID.IsZero() {
		stash, err := r.into.Owned.Commit(ref.ID)
		if err != nil {
			return blame(refsFile, err)
		}
		title, _, _ := strings.Cut(stash.Message, "\n")
		f.Stash = &owner.Reflog{Name: stage.Actor, Email: stage.Email, When: r.now().UTC(), Message: title}
	}
	return r.git.Fill(f)
}

// sparse reports whether a skip-worktree path is not among the files. Outside a
// sparse checkout it would count as deleted.
func (r *restorer) sparse() bool {
	absent := map[fsguard.Address]bool{}
	for _, path := range r.m.SkipWorktree {
		absent[cityFolder.Join(string(path))] = true
	}
	for _, f := range r.files {
		delete(absent, f.Path)
	}
	return len(absent) > 0
}

// writeIndex stages HEAD. An entry gets stat data only if its file holds that
// very blob. Without, git compares the content, as it must for a file that was
// edited or whose line endings were converted.
func (r *restorer) writeIndex() error {
	head, err := r.git.Head()
	if err != nil || head.Commit.IsZero() {
		return err
	}
	commit, err := r.into.Owned.Commit(head.Commit)
	if err != nil {
		return err
	}
	skipped := make(map[fsguard.Address]bool, len(r.m.SkipWorktree))
	for _, path := range r.m.SkipWorktree {
		skipped[path] = true
	}
	const absent = 10_000_000 // paths of HEAD that a sparse checkout may lack
	index, err := gitindex.FromTree(r.into.Owned, commit.Tree, len(r.written)+absent)
	if errors.Is(err, errs.Exhausted) {
		return damaged(packFile, "has an unusable tree at HEAD: %v", err)
	} else if err != nil {
		return err
	}
	for i := range index.Entries {
		e := &index.Entries[i]
		for path := fsguard.Address(e.Path); path != "" && len(skipped) > 0; path = path.Dir() {
			e.SkipWorktree = e.SkipWorktree || skipped[path]
		}
		if file := r.written[fsguard.Address(e.Path)]; file.id == e.ID {
			e.Stat = file.stat
		}
	}
	raw, err := index.Encode()
	if err != nil {
		return err
	}
	_, err = r.staging.create(".git/index", plainPerm, writing(raw.Data))
	return err
}

func linkID(target string) pack.ID { return pack.Hash(plumbing.BlobObject, []byte(target)) }

// recordArrival gives a home store the owner's objects, and tells the timeline that
// whatever was under way belongs to another place, and is not to be resumed here.
func (r *restorer) recordArrival(ctx context.Context) error {
	tx, err := r.into.Write(ctx)
	if err != nil {
		return err
	}
	defer tx.End()
	if err := tx.Mirror(ctx); err != nil {
		return err
	}
	log, err := tx.Log(ctx, "")
	if err != nil {
		return err
	}
	if _, err := log.Add(history.DefaultRun, history.DefaultActor, history.Arrived{}); err != nil {
		return err
	}
	return log.Sync()
}
