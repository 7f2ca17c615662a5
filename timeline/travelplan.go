package timeline

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/internal/history"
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
		move, err = v.moveForSteps(origin)
	case Rewind:
		move, err = v.moveToCheckpoint(origin)
	case PutBack, TakeBack:
		p, err = v.planFiles(live, resume)
	case Apply:
		move, err = v.moveFromFork(origin)
	case Recover:
		p, err = v.planRecovery(live, resume)
	default:
		err = errs.New(errs.Invalid, "%q is not a kind of travel", v.Kind).WithHint("use undo, redo, revert, rewind, restore, take-back, apply or recover")
	}
	if err == nil && p == nil {
		v.target = move.Target
		move.Name, move.FilesOnly, move.Discard, move.Resume = string(v.Kind), v.FilesOnly, v.Discard, resume
		err = v.narrow(&move)
		if err == nil {
			p, err = v.planMove(live, move)
		}
	}
	if refused, ok := errors.AsType[*ConflictError](err); ok && errs.CodeOf(err) == errs.Conflict {
		v.result.Preview = refused.Preview
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if v.resumed == nil && !v.singleFiles() {
		err = v.blame(p.Conflicts, live)
	}
	if err == nil && v.resumed == nil && v.Kind == Rewind {
		nameDeletedRepositories(&p.Preview, v.target.Manifest, live.Manifest)
		err = v.markAuthors(p.Described, v.rewound, live)
		p.Changes = cutOwnFirst(p.Described, len(p.Changes))
	}
	if err != nil {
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
	if errors.Is(err, errs.NotFound) && v.singleFiles() {
		saved, err = v.tx.Borrow(v.ctx, id)
	}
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
	target, err := v.loadTarget(v.covering(v.Target))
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

// covering turns a step into the first of its checkpoints that covers the travel's
// paths, if one does. Any other id stays.
func (v *travelOp) covering(id string) string {
	d, err := v.findStep(id)
	if err != nil {
		return id
	}
	for _, before := range append([]string{d.Before}, d.Widened...) {
		c, err := history.FindCheckpoint(v.tx.Log.View, before)
		if err == nil && !slices.ContainsFunc(v.Paths, func(path Address) bool { return !c.Scope.Contains(path) }) {
			return before
		}
	}
	return id
}

// rewindTarget returns the checkpoint to rewind to.
func (v *travelOp) rewindTarget() (*engine.Saved, error) {
	id := v.Target
	if v.resumed != nil {
		id = v.resumed.Target
	} else if id == "" {
		asked, err := v.lastAsked()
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
	move.Target, v.rewound = target.Snapshot, target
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
	first, begun := map[Address]stage.Delta{}, map[Address]uint64{}
	note := func(d *stepRecord) error {
		e, err := v.effectOf(d, now)
		for _, delta := range e.deltas {
			if !scope.Touches(delta.Path) && (d.Begun < begun[delta.Path] || begun[delta.Path] == 0) {
				first[delta.Path], begun[delta.Path] = delta, d.Begun
			}
		}
		index = index || e.index
		return err
	}
	for _, d := range v.closing {
		if d.Run != target.Summary.Run {
			continue
		}
		if err := note(d); err != nil {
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
