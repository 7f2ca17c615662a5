package bundle

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// writeHistory fills the new repository.
func (r *restorer) writeHistory(ctx context.Context) error {
	if err := r.importHistory(ctx, r.into.Objects); err != nil {
		return err
	}
	f := owner.Filling{Refs: r.history.refs, Shallow: r.history.shallow, Core: map[string]string{}}
	maps.Copy(f.Core, r.m.Config)
	// Executable bits mean something only if they do at both ends.
	if f.Core["core.filemode"] == "true" {
		delete(f.Core, "core.filemode")
	}
	if r.sparse() {
		f.Core["core.sparsecheckout"] = "true"
	}
	if ref := r.history.refs.byName()[owner.StashRef]; !ref.ID.IsZero() {
		stash, err := r.into.Objects.Commit(ref.ID)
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
	commit, err := r.into.Objects.Commit(head.Commit)
	if err != nil {
		return err
	}
	skipped := make(map[fsguard.Address]bool, len(r.m.SkipWorktree))
	for _, path := range r.m.SkipWorktree {
		skipped[path] = true
	}
	const absent = 10_000_000 // paths of HEAD that a sparse checkout may lack
	index, err := gitindex.FromTree(r.into.Objects, commit.Tree, len(r.written)+absent)
	if errors.Is(err, errs.Exhausted) {
		return damaged(packFile, "is not to be believed at HEAD: %v", err)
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

// recordArrival tells the timeline that whatever was under way belongs to
// another place, and is not to be resumed here.
func (r *restorer) recordArrival(ctx context.Context) error {
	tx, err := r.into.Write(ctx)
	if err != nil {
		return err
	}
	defer tx.End()
	log, err := tx.Log(ctx, "")
	if err != nil {
		return err
	}
	if _, err := log.Add(history.DefaultRun, history.DefaultActor, history.Arrived{}); err != nil {
		return err
	}
	return log.Sync()
}
