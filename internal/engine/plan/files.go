package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/sqlite"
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

// Files plans to bring back single files from target.
func (in *Planner) Files(ctx context.Context, target *stage.Snapshot, f Files) (*Plan, error) {
	root, live := in.Root, in.Live
	if len(f.Paths) == 0 {
		return nil, errs.New(errs.Invalid, "no path was given").WithHint("name the files, or use `sprawlctl rewind` for everything")
	}
	paths, err := stage.Scope(f.Paths).SpelledIn(root, target)
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		paths = stage.Scope{""}
	}
	move := Move{Target: target, single: true, Discard: f.Discard, Resume: f.Resume}
	from := cmp.Or(f.Resume, live)
	var folders stage.Scope
	for _, path := range paths {
		if path != "" {
			if _, err := root.Lstat(path); err != nil {
				return nil, err
			}
		}
		if slices.Contains(move.insist, path) {
			continue // it came with its database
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
		} else if err := in.addNamed(&move, f, stage.Delta{Path: path, From: now, To: want}); err != nil {
			return nil, err
		}
	}
	if len(folders) > 0 {
		deltas, err := Within(from, target, target.Manifest.Scope)
		if err != nil {
			return nil, err
		}
		for _, d := range deltas {
			if folders[0] == "" || folders.Contains(d.Path) {
				move.Goals = f.addGoal(move.Goals, live, d)
			}
		}
	}
	p, err := in.Plan(ctx, move)
	if err != nil {
		return nil, err
	}
	return p, refuseLinks(p)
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
		return Refused(Conflict{Path: path, Kind: Unrecoverable, Detail: "it cannot be saved before it is removed (" + string(now.Reason) + ")"}).Err()
	}
	return nil
}

// addNamed adds the goals for a path that was named outright, which stands for all
// the files of its database.
func (in *Planner) addNamed(move *Move, f Files, d stage.Delta) error {
	main, from := sqlite.Main(d.Path), cmp.Or(f.Resume, in.Live)
	var db database
	sidecars := false
	for _, path := range sqlite.Files(main) {
		want, wantErr := move.Target.Node(path)
		now, nowErr := from.Node(path)
		if wantErr != nil || nowErr != nil {
			return cmp.Or(wantErr, nowErr)
		}
		if !move.Target.Manifest.Scope.Contains(path) {
			want = stage.Node{}
		}
		sidecars = sidecars || path != main && (want.Kind == stage.File || now.Kind == stage.File)
		db = append(db, Goal{Path: path, Want: want, Expect: now})
	}
	if !sidecars || !in.isDatabase(db) {
		move.Goals, move.insist = f.addGoal(move.Goals, in.Live, d), append(move.insist, d.Path)
		return nil
	}
	// Without its main file, a sidecar is nobody's work and only does harm.
	overwrites := f.Replace || db[0].Expect.Kind == stage.Absent
	for _, g := range db {
		if !overwrites {
			g.Expect = stage.Node{}
		}
		move.Goals, move.insist = append(move.Goals, g), append(move.insist, g.Path)
	}
	return nil
}

// addGoal adds the goal, if any, for a path that is d.From now and was d.To.
func (f Files) addGoal(goals []Goal, live *stage.Snapshot, d stage.Delta) []Goal {
	switch {
	case f.Replace:
		return append(goals, Goal{Path: d.Path, Want: d.To, Expect: d.From})
	case d.To.Kind == stage.Absent, d.From.Kind == d.To.Kind && live.SameContent(d.From, d.To):
		return goals
	}
	return append(goals, Goal{Path: d.Path, Want: d.To})
}

func refuseLinks(p *Plan) error {
	for _, w := range p.Writes() {
		if c, found := p.conflicts[w.Path]; found && c.Kind == RedirectedPath {
			return Refused(c).refusal(errs.Alias)
		}
		if w.From.Kind == stage.Link {
			return Refused(Conflict{Path: w.Path, Kind: RedirectedPath, Detail: "a link stands there"}).refusal(errs.Alias)
		}
	}
	return nil
}

// Overwrites reports whether the plan takes away any file, as even a put-back does
// to a sidecar that has outlived its database.
func (p *Plan) Overwrites() bool {
	return slices.ContainsFunc(p.Writes(), func(w stage.Delta) bool { return w.From.Stored() })
}
