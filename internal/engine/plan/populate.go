package plan

import (
	"context"
	"math"

	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// Populate gives a new worktree the files and the index of a checkpoint made
// in another worktree of the same repository. It only fills in what is missing,
// so it can be repeated and overwrites nothing.
func (in *Planner) Populate(ctx context.Context, source *stage.Snapshot) (Preview, error) {
	deltas, err := stage.Diff(in.Live, source)
	if err != nil {
		return Preview{}, err
	}
	move := Move{Target: source, Goals: make([]Goal, 0, len(deltas)), single: true}
	for _, d := range deltas {
		switch {
		case d.Path == "" && !source.Manifest.Missing:
			move.Goals = append(move.Goals, Goal{Want: d.To, Expect: d.From})
		case d.From.Kind == stage.Absent || d.From.Inside:
			move.Goals = append(move.Goals, Goal{Path: d.Path, Want: d.To})
		}
	}
	in.Live.Manifest.Workspace = source.Manifest.Workspace // crossing over is the point
	p, err := in.Plan(ctx, move)
	if err != nil {
		return Preview{}, err
	}
	st, err := in.Dir.IndexStat()
	if err == nil && st.Size == 0 {
		p.index, err = in.firstIndex(source)
	}
	if err != nil {
		return Preview{}, err
	}
	err = p.Apply(ctx) // which may change the preview
	return p.Preview, err
}

// firstIndex is the checkpoint's index, without caches that describe another
// folder. If that is lost, it is HEAD's.
func (in *Planner) firstIndex(source *stage.Snapshot) (*savedIndex, error) {
	index, lost, err := in.loadIndex(source)
	if err != nil {
		return nil, err
	}
	if lost == nil {
		raw, err := in.fitIndex(index, source, false)
		if err != nil || raw.Data == nil {
			return nil, err
		}
		raw.File, err = raw.WithoutCaches()
		return raw, err
	}
	index.File, err = indexOf(in.Store.Known, in.Head.Commit)
	return &index, err
}

// indexOf returns the index in which nothing is staged beyond a commit.
func indexOf(objects *pack.Store, commit pack.ID) (gitindex.File, error) {
	head, err := stage.OfCommit(objects, commit)
	if err != nil {
		return gitindex.File{}, err
	}
	index, err := gitindex.FromTree(objects, head.Tree, math.MaxInt)
	if err != nil {
		return gitindex.File{}, err
	}
	return index.Encode()
}
