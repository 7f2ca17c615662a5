package restore

import (
	"context"

	"github.com/sprawlctl/sprawl/internal/gitdir"
	"github.com/sprawlctl/sprawl/internal/workspace"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

// Populate gives a new worktree the files and the index of a checkpoint made
// in another worktree of the same repository. It only fills in what is missing,
// so it can be repeated and overwrites nothing.
func Populate(ctx context.Context, tx *repo.Tx, source *stage.Snapshot) (Preview, error) {
	live, err := tx.Look(ctx, nil)
	if err != nil {
		return Preview{}, err
	}
	deltas, err := stage.Diff(live, source)
	if err != nil {
		return Preview{}, err
	}
	move := Move{Target: source, FilesOnly: true}
	for _, d := range deltas {
		if d.From.Kind == stage.Absent || d.From.Inside {
			move.Goals = append(move.Goals, Goal{Path: d.Path, Want: d.To})
		}
	}
	live.Manifest.Workspace = source.Manifest.Workspace // crossing over is the point
	plan, err := NewPlan(ctx, tx, live, move)
	if err != nil {
		return Preview{}, err
	}
	if st, err := plan.s.Git.IndexStat(); err != nil {
		return Preview{}, err
	} else if st.Size == 0 {
		if plan.index, err = firstIndex(tx, source); err != nil {
			return Preview{}, err
		}
	}
	return plan.Preview, plan.Apply(ctx)
}

// firstIndex is the checkpoint's index, without caches that describe another
// folder. If that was withheld, it is HEAD's.
func firstIndex(tx *repo.Tx, source *stage.Snapshot) (*gitdir.RawIndex, error) {
	s := workspace.SessionOf(tx)
	if source.Manifest.Index.Withheld == "" {
		raw, err := savedIndex(s, source)
		if err != nil || raw.Data == nil {
			return nil, err
		}
		*raw, err = raw.WithoutCaches()
		return raw, err
	}
	head, err := stage.OfCommit(tx, s.Head.Commit)
	if err != nil {
		return nil, err
	}
	files, err := workspace.Trees{}.Compare(s.Objects, pack.ID{}, head.Tree)
	if err != nil {
		return nil, err
	}
	var index gitdir.Index
	for _, f := range files {
		index.Entries = append(index.Entries, gitdir.IndexEntry{Path: string(f.Path), Mode: f.To.Mode, ID: f.To.ID})
	}
	raw, err := index.Encode()
	return &raw, err
}
