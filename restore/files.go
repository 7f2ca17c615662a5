package restore

import (
	"cmp"
	"context"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/workspace"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

// Files names paths to bring back from a checkpoint. Neither HEAD nor the index
// is touched, and a link on the way to a path or in its place is errs.Alias.
type Files struct {
	Paths []fsguard.Address
	// Folders lets a folder among the paths stand for the files in it.
	Folders bool
	// Replace makes it a take-back; without it, it is a put-back.
	Replace bool
	Discard []fsguard.Address
	// Resume, if set, is the state in which an interrupted attempt began.
	Resume *stage.Snapshot
}

// PutBack writes those of the files that are missing, with their permissions.
// Equal content is success. Different content is errs.Conflict, and a file that
// appears meanwhile is never overwritten.
func PutBack(ctx context.Context, r *repo.Repo, id string, paths ...fsguard.Address) (Preview, error) {
	return Files{Paths: paths}.Apply(ctx, r, id, repo.Provenance{})
}

// TakeBack makes the files as they were: it replaces each atomically, or
// removes it if the checkpoint vouches that it was absent. What stood there is
// saved first, in a checkpoint of the default run. A path that the checkpoint
// left out or did not cover is errs.Precondition, and so is a folder in its place.
func TakeBack(ctx context.Context, r *repo.Repo, id string, paths ...fsguard.Address) (Preview, error) {
	return Files{Paths: paths, Replace: true}.Apply(ctx, r, id, repo.Provenance{})
}

// Apply is [PutBack] or [TakeBack] with every choice open.
func (f Files) Apply(ctx context.Context, r *repo.Repo, id string, who repo.Provenance) (preview Preview, err error) {
	err = r.Update(ctx, func(tx *repo.Tx) error {
		target, err := tx.Load(id)
		if err != nil {
			return err
		}
		present, err := tx.Draft(ctx, repo.Request{Provenance: who, Scope: f.Paths}, repo.Purpose{Auto: true, Rescue: true})
		if err != nil {
			return err
		}
		defer present.Close()
		plan, err := f.Plan(ctx, tx, target.Snapshot, present.Snapshot)
		if err != nil {
			return err
		}
		if preview = plan.Preview; plan.Err() != nil {
			return plan.Err()
		}
		if f.Replace {
			if _, err := present.Pin(); err != nil {
				return err
			}
			if err := workspace.SessionOf(tx).Sync(); err != nil {
				return err
			}
		}
		return plan.Apply(ctx)
	})
	return preview, err
}

// Plan plans the restore, given a live capture of the paths.
func (f Files) Plan(ctx context.Context, tx *repo.Tx, target, live *stage.Snapshot) (*Plan, error) {
	root := workspace.SessionOf(tx).Root
	if len(f.Paths) == 0 {
		return nil, errs.New(errs.Invalid, "no path was given").WithHint("name the files, or use `sprawlctl rewind` for everything")
	}
	paths, err := stage.Scope(f.Paths).Spelled(root)
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		paths = stage.Scope{""}
	}
	move := Move{Target: target, FilesOnly: true, Discard: f.Discard, Resume: f.Resume}
	from := cmp.Or(f.Resume, live)
	var folders stage.Scope
	for _, path := range paths {
		if path != "" {
			if _, err := root.Lstat(path); err != nil {
				return nil, err
			}
		}
		want, err := target.Node(path)
		if err != nil {
			return nil, err
		}
		now, err := from.Node(path)
		if err != nil {
			return nil, err
		}
		folder := want.Kind == stage.Folder || want.Kind == stage.Absent && now.Kind == stage.Folder && f.Replace
		if f.Folders && folder && (path == "" || target.Manifest.Scope.Touches(path)) {
			folders = append(folders, path)
		} else if err := f.check(path, want, now, target.Manifest.Scope); err != nil {
			return nil, err
		} else {
			move.Goals = f.aim(move.Goals, stage.Delta{Path: path, From: now, To: want})
		}
	}
	if len(folders) > 0 {
		deltas, err := Within(from, target, target.Manifest.Scope)
		if err != nil {
			return nil, err
		}
		for _, d := range deltas {
			if folders[0] == "" || folders.Contains(d.Path) {
				move.Goals = f.aim(move.Goals, d)
			}
		}
	}
	plan, err := NewPlan(ctx, tx, live, move)
	if err != nil {
		return nil, err
	}
	return plan, f.refuseLinks(plan)
}

// check holds a path that was named outright to what the checkpoint can give.
func (f Files) check(path fsguard.Address, want, now stage.Node, covered stage.Scope) error {
	const elsewhere = "`sprawlctl log` lists other checkpoints"
	switch {
	case !covered.Contains(path):
		return errs.New(errs.Precondition, "the checkpoint did not cover %q", path).WithHint(elsewhere)
	case want.Kind == stage.LeftOut:
		return errs.New(errs.Precondition, "the checkpoint left out %q (%s)", path, want.Reason).WithHint(elsewhere)
	case want.Kind == stage.Sparse, now.Kind == stage.Sparse:
		return errs.New(errs.Precondition, "%q is outside the sparse checkout", path).WithHint("`git sparse-checkout add` brings it in")
	case want.Kind == stage.Folder:
		return errs.New(errs.Precondition, "%q is a folder in the checkpoint", path).WithHint("name the files in it")
	case f.Replace && (now.Kind == stage.Folder || now.IsFolder):
		return errs.New(errs.Precondition, "a folder stands at %q", path).WithHint("move it away, or use `sprawlctl rewind`")
	case want.Kind == stage.Absent && !f.Replace:
		return errs.New(errs.NotFound, "the checkpoint has no file %q", path).WithHint(elsewhere)
	case want.Kind == stage.Absent && now.Kind == stage.LeftOut && !now.Inside && !slices.Contains(f.Discard, path):
		return Refused(Conflict{path, Unrecoverable, "it cannot be saved before it is removed (" + string(now.Reason) + ")"}).Err()
	}
	return nil
}

// aim adds the goal, if any, for a path that is d.From now and was d.To.
func (f Files) aim(goals []Goal, d stage.Delta) []Goal {
	switch {
	case f.Replace:
		return append(goals, Goal{Path: d.Path, Want: d.To, Expect: d.From})
	case d.To.Kind == stage.Absent, d.From.Kind == d.To.Kind && d.From.ID == d.To.ID:
		return goals
	}
	return append(goals, Goal{Path: d.Path, Want: d.To})
}

func (f Files) refuseLinks(p *Plan) error {
	for _, w := range p.sorted() {
		if c, found := p.conflicts[w.Path]; found && c.Kind == RedirectedPath {
			return Refused(c).refusal(errs.Alias)
		}
		if w.From.Kind == stage.Link {
			return Refused(Conflict{w.Path, RedirectedPath, "a link stands there"}).refusal(errs.Alias)
		}
	}
	return nil
}
