package timeline

import (
	"cmp"
	"errors"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
)

// plan turns the request into a plan against live, and fills in the result.
func (v *travelOp) plan(live *stage.Snapshot) (p *plan.Plan, err error) {
	// A resumed travel saves nothing more, so it plans from where it began: what
	// has changed since is then a conflict and never a goal.
	origin, resume := live, (*stage.Snapshot)(nil)
	if v.resumed != nil {
		before, err := v.tx.Load(v.resumed.Before)
		if err != nil {
			return nil, err
		}
		origin, resume = before.Snapshot, before.Snapshot
	}
	var move plan.Move
	switch v.Kind {
	case Undo, Redo, Revert:
		move, err = v.moveForStep(origin)
	case Rewind:
		move, err = v.moveToCheckpoint(origin)
	case PutBack, TakeBack:
		p, err = v.planFiles(live, resume)
	default:
		err = errs.New(errs.Invalid, "%q is not a kind of travel", v.Kind).WithHint("use undo, redo, revert, rewind, restore or take-back")
	}
	if err == nil && p == nil {
		v.target = move.Target
		move.Name, move.FilesOnly, move.Discard, move.Resume = string(v.Kind), v.FilesOnly, v.Discard, resume
		p, err = v.planMove(live, move)
	}
	if refused, ok := errors.AsType[*ConflictError](err); ok && errs.CodeOf(err) == errs.Conflict {
		v.result.Preview = refused.Preview
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	v.result.Preview = p.Preview
	if v.Reviewed != "" && v.Reviewed != p.Digest && p.ConflictCount == 0 {
		v.result.ConflictCount = 1
		v.result.Conflicts = []restore.Conflict{{Kind: restore.ExternalChange, Detail: "the workspace has changed since the preview"}}
	}
	return p, nil
}

func (v *travelOp) planMove(live *stage.Snapshot, move plan.Move) (*plan.Plan, error) {
	planner, err := v.tx.Planner(live)
	if err != nil {
		return nil, err
	}
	return planner.Plan(v.ctx, move)
}

// loadTarget tells another worktree's checkpoint from an unknown one.
func (v *travelOp) loadTarget(id string) (*engine.Saved, error) {
	saved, err := v.tx.Load(id)
	if errors.Is(err, errs.NotFound) {
		pins, _ := v.tx.Store.Git.Refs(history.RunPins)
		for _, pin := range pins {
			if strings.HasPrefix(pin.ID.String(), strings.ToLower(id)) {
				return nil, plan.Refused(restore.Conflict{Kind: restore.RootDrift, Detail: "the checkpoint is another workspace's"}).Err()
			}
		}
	}
	if err == nil {
		v.result.Target = saved.Summary.ID
	}
	return saved, err
}

func (v *travelOp) planFiles(live, resume *stage.Snapshot) (*plan.Plan, error) {
	target, err := v.loadTarget(v.Target)
	if err != nil {
		return nil, err
	}
	v.target = target.Snapshot
	files := plan.Files{Paths: v.Paths, Folders: true, Replace: v.Kind == TakeBack, Discard: v.Discard, Resume: resume}
	planner, err := v.tx.Planner(live)
	if err != nil {
		return nil, err
	}
	return planner.Files(v.ctx, target.Snapshot, files)
}

// subject returns the step to undo, redo or revert.
func (v *travelOp) subject(live *stage.Snapshot) (*stepRecord, error) {
	if v.Target != "" && v.Kind != Redo || v.Kind == Revert {
		d, err := v.findStep(v.Target)
		if err == nil && d.Outcome == "" && d.Run != v.who.Run {
			return nil, busyRun(d)
		}
		// The present stands in for its end, and that has the later work in it.
		if err == nil && d.Outcome != "" && d.After == "" && v.Kind == Revert {
			return nil, errs.New(errs.Precondition, "what step %s did was never captured, so it cannot be told from later work", d.ID).
				WithHint("`sprawlctl rewind %s` returns to before it", history.Short(d.Before))
		}
		return d, err
	}
	top, err := v.stacks(v.who.Run)
	if err != nil {
		return nil, err
	}
	// A preview closes nothing, so it has to foresee that the travel will.
	if v.open != nil && v.resumed == nil {
		if e, err := v.effectOf(v.open, live); err != nil {
			return nil, err
		} else if e.changed() > 0 && v.Kind == Undo {
			v.open.Reasons, v.open.Grade = append(v.open.Reasons, Unattended), repo.Partial
			return v.open, nil
		} else if e.changed() > 0 {
			top.Redo = ""
		}
	}
	entry := top.Undo
	if v.Kind == Redo {
		entry = top.Redo
	}
	if entry == "" {
		return nil, errs.New(errs.NotFound, "run %s has nothing to %s", v.who.Run, v.Kind).
			WithHint("`sprawlctl log` lists steps and other runs; `sprawlctl rewind` takes back edits made outside a step")
	}
	pusher, err := v.findStep(entry)
	if err != nil {
		return nil, err
	}
	v.closedAt = pusher.Ended
	return v.findStep(pusher.Stacks.Subject)
}

func (v *travelOp) moveForStep(live *stage.Snapshot) (move plan.Move, err error) {
	d, err := v.subject(live)
	if err != nil {
		return move, err
	}
	if v.Kind == Redo && d.After == "" {
		return move, errs.New(errs.Precondition, "what step %s did was never captured, so it cannot be redone", d.ID).
			WithHint("`sprawlctl revert` the undo instead")
	}
	e, err := v.effectOf(d, live)
	if err != nil {
		return move, err
	}
	v.result.Subject, v.result.Target, v.closedAt = &d.Step, d.Before, cmp.Or(v.closedAt, d.Ended)
	move = plan.Move{Target: e.before, Goals: plan.Reverse(e.deltas), Git: e.git}
	expected := e.after
	if v.Kind != Redo {
		v.result.Widened = d.Widened
	}
	if v.Kind == Redo {
		v.result.Target, move.Target, move.Redo, expected = d.After, e.after, true, e.before
		move.Git = e.git.Inverse()
		for i, g := range move.Goals {
			move.Goals[i].Want, move.Goals[i].Expect = g.Expect, g.Want
		}
	}
	if err := v.recloseOpened(&move); err != nil {
		return move, err
	}
	move.Sources = []*stage.Snapshot{move.Target}
	if e.index {
		move.Index = &expected.Manifest.Index
	}
	if err := v.contest(d, move.Goals, live); err != nil || v.Kind == Redo || len(e.git) == 0 {
		return move, err
	}
	move.GitDoubt, err = v.gitDoubt(d)
	return move, err
}

// rewindTarget returns the checkpoint to rewind to.
func (v *travelOp) rewindTarget() (*engine.Saved, error) {
	id := v.Target
	if v.resumed != nil {
		id = v.resumed.Target
	} else if id == "" {
		asked, err := v.tx.Latest(history.AskedKey(v.who.Run))
		if err != nil {
			return nil, err
		}
		id = asked.ID
		if id == "" {
			return nil, errs.New(errs.NotFound, "run %s has no checkpoint that a person or a prompt made", v.who.Run).
				WithHint("name one from `sprawlctl log`, or use `sprawlctl undo`")
		}
	}
	return v.loadTarget(id)
}

func (v *travelOp) moveToCheckpoint(live *stage.Snapshot) (move plan.Move, err error) {
	target, err := v.rewindTarget()
	if err != nil {
		return move, err
	}
	expected := live // what the caller takes the workspace to be
	if v.resumed == nil && (!v.FromPresent || v.Expect != "") {
		cursor, err := v.tx.Load(cmp.Or(v.cursor.ID, target.Summary.ID))
		if err != nil {
			return move, err
		}
		expected, v.closedAt = cursor.Snapshot, cursor.Summary.Time
	}
	move.Target = target.Snapshot
	deltas, index, err := v.changesSince(target, live)
	if err != nil {
		return move, err
	}
	move.Goals = plan.Reverse(deltas)
	for i := range move.Goals {
		if move.Goals[i].Expect, err = expected.Node(move.Goals[i].Path); err != nil {
			return move, err
		}
	}
	if index {
		move.Index = &expected.Manifest.Index
	}
	if err := v.rewindGit(&move, target, live); err != nil {
		return move, err
	}
	return move, v.limitToOwnIgnored(move.Goals, target, live)
}

// changesSince returns what has happened between target and now, as far as anything
// vouches for it: the target within its scope, and beyond that the first later
// step of its run to change a path.
func (v *travelOp) changesSince(target *engine.Saved, now *stage.Snapshot) (deltas []stage.Delta, index bool, err error) {
	scope := target.Snapshot.Manifest.Scope
	deltas, err = plan.Within(target.Snapshot, now, scope)
	if err != nil || len(scope) == 0 {
		return deltas, true, err
	}
	first := map[Address]stage.Delta{}
	note := func(d *stepRecord) error {
		e, err := v.effectOf(d, now)
		for _, delta := range e.deltas {
			if !scope.Touches(delta.Path) {
				first[delta.Path] = delta
			}
		}
		index = index || e.index
		return err
	}
	if v.open != nil && v.resumed == nil && v.open.Run == target.Summary.Run {
		if err := note(v.open); err != nil {
			return nil, false, err
		}
	}
	for d, err := range v.steps(history.StepsKey(target.Summary.Run), 0) {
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
