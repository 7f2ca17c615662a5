package timeline

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/record"
	"github.com/sprawlctl/sprawl/internal/workspace"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
)

// plan turns the request into a plan against live, and fills in the trip.
func (j *journey) plan(live *stage.Snapshot) (plan *restore.Plan, err error) {
	// A resumed travel saves nothing more, so it aims from where it began: what
	// has changed since is then a conflict and never a goal.
	origin, resume := live, (*stage.Snapshot)(nil)
	if j.resumed != nil {
		before, err := j.tx.Load(j.resumed.Before)
		if err != nil {
			return nil, err
		}
		origin, resume = before.Snapshot, before.Snapshot
	}
	var move restore.Move
	switch j.Kind {
	case Undo, Redo, Revert:
		move, err = j.aimAtStep(origin)
	case Rewind:
		move, err = j.aimAtCheckpoint(origin)
	case PutBack, TakeBack:
		plan, err = j.planFiles(live, resume)
	default:
		err = errs.New(errs.Invalid, "%q is not a kind of travel", j.Kind).WithHint("use undo, redo, revert, rewind, restore or take-back")
	}
	if err == nil && plan == nil {
		j.target = move.Target
		move.FilesOnly, move.Discard, move.Resume = j.FilesOnly, j.Discard, resume
		move.OpenClosed = true
		plan, err = restore.NewPlan(j.ctx, j.tx, live, move)
	}
	if refused, ok := errors.AsType[*ConflictError](err); ok && errs.CodeOf(err) == errs.Conflict {
		j.trip.Preview = refused.Preview
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if j.trip.Preview = plan.Preview; j.Reviewed != "" && j.Reviewed != plan.Digest && plan.ConflictCount == 0 {
		j.trip.ConflictCount = 1
		j.trip.Conflicts = []restore.Conflict{{Kind: restore.ExternalChange, Detail: "the workspace has changed since the preview"}}
	}
	return plan, nil
}

// loadTarget tells another worktree's checkpoint from an unknown one.
func (j *journey) loadTarget(id string) (*repo.Saved, error) {
	saved, err := j.tx.Load(id)
	if errors.Is(err, errs.NotFound) {
		pins, _ := j.s.Git.Refs(workspace.RunPins)
		for _, pin := range pins {
			if strings.HasPrefix(pin.ID.String(), strings.ToLower(id)) {
				return nil, restore.Refused(restore.Conflict{Kind: restore.RootDrift, Detail: "the checkpoint is another workspace's"}).Err()
			}
		}
	}
	if err == nil {
		j.trip.Target = saved.Summary.ID
	}
	return saved, err
}

func (j *journey) planFiles(live, resume *stage.Snapshot) (*restore.Plan, error) {
	target, err := j.loadTarget(j.Target)
	if err != nil {
		return nil, err
	}
	j.target = target.Snapshot
	files := restore.Files{Paths: j.Paths, Folders: true, Replace: j.Kind == TakeBack, Discard: j.Discard, Resume: resume}
	return files.Plan(j.ctx, j.tx, target.Snapshot, live)
}

// subject returns the step to undo, redo or revert.
func (j *journey) subject(live *stage.Snapshot) (*stepData, error) {
	if j.Target != "" && j.Kind != Redo || j.Kind == Revert {
		d, err := j.findStep(j.Target)
		if err == nil && d.Outcome == "" && d.Run != j.who.Run {
			return nil, busyRun(d)
		}
		// The present stands in for its end, and that has the later work in it.
		if err == nil && d.Outcome != "" && d.After == "" && j.Kind == Revert {
			return nil, errs.New(errs.Precondition, "what step %s did was never captured, so it cannot be told from later work", d.ID).
				WithHint("`sprawlctl rewind %s` returns to before it", repo.Short(d.Before))
		}
		return d, err
	}
	top, err := j.stacks(j.who.Run)
	if err != nil {
		return nil, err
	}
	// A preview closes nothing, so it has to foresee that the travel will.
	if j.open != nil && j.resumed == nil {
		if e, err := j.effectOf(j.open, live); err != nil {
			return nil, err
		} else if e.changed() > 0 && j.Kind == Undo {
			j.open.Reasons, j.open.Grade = append(j.open.Reasons, Unattended), repo.Partial
			return j.open, nil
		} else if e.changed() > 0 {
			top.Redo = ""
		}
	}
	entry := top.Undo
	if j.Kind == Redo {
		entry = top.Redo
	}
	if entry == "" {
		return nil, errs.New(errs.NotFound, "run %s has nothing to %s", j.who.Run, j.Kind).
			WithHint("`sprawlctl log` lists steps and other runs; `sprawlctl rewind` takes back edits made outside a step")
	}
	pusher, err := j.findStep(entry)
	if err != nil {
		return nil, err
	}
	return j.findStep(pusher.Stacks.Subject)
}

func (j *journey) aimAtStep(live *stage.Snapshot) (move restore.Move, err error) {
	d, err := j.subject(live)
	if err != nil {
		return move, err
	}
	if j.Kind == Redo && d.After == "" {
		return move, errs.New(errs.Precondition, "what step %s did was never captured, so it cannot be redone", d.ID).
			WithHint("`sprawlctl revert` the undo instead")
	}
	e, err := j.effectOf(d, live)
	if err != nil {
		return move, err
	}
	j.trip.Subject, j.trip.Target = &d.Step, d.Before
	move = restore.Move{Target: e.before, Goals: restore.Reverse(e.deltas)}
	expected := e.after
	if j.Kind == Redo {
		j.trip.Target, move.Target, expected = d.After, e.after, e.before
		for i, g := range move.Goals {
			move.Goals[i].Want, move.Goals[i].Expect = g.Expect, g.Want
		}
	}
	if err := j.recloseOpened(&move); err != nil {
		return move, err
	}
	if e.index {
		move.Index = &expected.Manifest.Index
	}
	return move, j.contest(d, move.Goals, live)
}

// recloseOpened aims a redo by the undo itself, if that opened closed paths. The
// step's own checkpoint could not see into them.
func (j *journey) recloseOpened(move *restore.Move) error {
	if j.Kind != Redo {
		return nil
	}
	undo, err := j.lookup(record.Stacks(j.who.Run))
	if err == nil {
		undo, err = j.findStep(undo.Stacks.Redo)
	}
	if err != nil || len(undo.Widened) == 0 {
		return err
	}
	e, err := j.effectOf(undo, nil)
	move.Goals = restore.Reverse(e.deltas)
	return err
}

// contest marks the paths that an overlapping step changed too. Checkpoints
// cannot tell which of the two did it.
func (j *journey) contest(d *stepData, goals []restore.Goal, live *stage.Snapshot) error {
	if d.Outcome == "" {
		if err := j.noteOverlaps(d); err != nil {
			return err
		}
	}
	for _, id := range d.Overlaps {
		other, err := j.findStep(id)
		if err != nil {
			return err
		}
		if rival, err := j.rivals(other, d); err != nil {
			return err
		} else if !rival {
			continue
		}
		paths, err := j.claimsOf(other, live)
		unknown := errors.Is(err, ErrPruned) // so it may have changed anything in its scope
		if err != nil && !unknown {
			return err
		}
		for i, g := range goals {
			if _, found := slices.BinarySearch(paths, g.Path); found || unknown && other.Scope.Touches(g.Path) {
				goals[i].Contested = "step " + other.ID + " of run " + other.Run + " overlapped this one and claims it too"
			}
		}
	}
	return nil
}

func (j *journey) aimAtCheckpoint(live *stage.Snapshot) (move restore.Move, err error) {
	id := j.Target
	if j.resumed != nil {
		id = j.resumed.Target
	} else if id == "" {
		asked, err := j.tx.LastAsked(j.who.Run)
		if err != nil {
			return move, err
		}
		if id = asked.ID; id == "" {
			return move, errs.New(errs.NotFound, "run %s has no checkpoint that a person or a prompt made", j.who.Run).
				WithHint("name one from `sprawlctl log`, or use `sprawlctl undo`")
		}
	}
	target, err := j.loadTarget(id)
	if err != nil {
		return move, err
	}
	expected := live // what the caller takes the workspace to be
	if j.resumed == nil && (!j.FromPresent || j.Expect != "") {
		cursor, err := j.tx.Load(cmp.Or(j.cursor.ID, target.Summary.ID))
		if err != nil {
			return move, err
		}
		expected = cursor.Snapshot
	}
	move.Target = target.Snapshot
	deltas, index, err := j.wayBack(target, live)
	if err != nil {
		return move, err
	}
	move.Goals = restore.Reverse(deltas)
	for i := range move.Goals {
		if move.Goals[i].Expect, err = expected.Node(move.Goals[i].Path); err != nil {
			return move, err
		}
	}
	if index {
		move.Index = &expected.Manifest.Index
	}
	return move, nil
}

// wayBack returns what has happened between target and now, as far as anything
// vouches for it: the target within its scope, and beyond that the first later
// step of its run to change a path.
func (j *journey) wayBack(target *repo.Saved, now *stage.Snapshot) (deltas []stage.Delta, index bool, err error) {
	scope := target.Snapshot.Manifest.Scope
	if deltas, err = restore.Within(target.Snapshot, now, scope); err != nil || len(scope) == 0 {
		return deltas, true, err
	}
	first := map[Address]stage.Delta{}
	note := func(d *stepData) error {
		e, err := j.effectOf(d, now)
		for _, delta := range e.deltas {
			if !scope.Touches(delta.Path) {
				first[delta.Path] = delta
			}
		}
		index = index || e.index
		return err
	}
	if j.open != nil && j.resumed == nil && j.open.Run == target.Summary.Run {
		if err := note(j.open); err != nil {
			return nil, false, err
		}
	}
	for d, err := range record.Series(j.s.Ledger, record.Steps(target.Summary.Run), 0, readStep) {
		if err == nil && d.Seq < target.Summary.Seq {
			break
		}
		if err == nil && d.Changed > 0 {
			err = note(d)
		}
		if err != nil {
			return nil, false, err
		}
	}
	for _, delta := range first {
		deltas = append(deltas, delta)
	}
	return deltas, index, nil
}
