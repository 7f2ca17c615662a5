package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/sprawlctl/sprawl/stage"
)

// planOpens plans a change of mode for each closed path among the goals, and
// returns the goals that lie neither at nor in one. What is closed has not been
// saved, so nothing more may be done to it yet.
func (p *Plan) planOpens() ([]Goal, error) {
	for _, g := range p.move.Goals {
		if p.move.single || !g.Expect.Closed || g.Want.Kind == stage.LeftOut || g.Contested != "" {
			continue
		}
		live, err := p.Live.Node(g.Path)
		if err != nil {
			return nil, err
		}
		if live != g.Expect {
			continue
		}
		closed, access := stage.Node{Kind: stage.File, Perm: live.Perm}, stage.Perm(0o400)
		if live.IsFolder {
			closed.Kind, access = stage.Folder, ownerWrites
		}
		p.opens = append(p.opens, stage.Delta{Path: g.Path, From: closed, To: stage.Node{Kind: closed.Kind, Perm: live.Perm | access}})
	}
	if len(p.opens) == 0 {
		return p.move.Goals, nil
	}
	slices.SortFunc(p.opens, stage.ByPath)
	opened := p.Opened()
	return slices.DeleteFunc(slices.Clone(p.move.Goals), func(g Goal) bool { return opened.Contains(g.Path) }), nil
}

// Opened returns the closed paths that the plan has to make readable. If there are
// any, the caller calls [Plan.Open], saves them, and applies [Plan.Inside] instead.
func (p *Plan) Opened() stage.Scope {
	paths := stage.Scope{}
	for _, d := range p.opens {
		paths = append(paths, d.Path)
	}
	return paths
}

// Open makes the closed paths readable, and writes nothing else.
func (p *Plan) Open() error { return p.chmodClosed(func(d stage.Delta) stage.Node { return d.To }) }

// Reclose takes back [Plan.Open].
func (p *Plan) Reclose() error {
	return p.chmodClosed(func(d stage.Delta) stage.Node { return d.From })
}

func (p *Plan) chmodClosed(side func(stage.Delta) stage.Node) error {
	batch := p.Root.NewBatch()
	defer batch.Abort()
	for _, d := range p.opens {
		st, err := p.Root.Lstat(d.Path)
		if err != nil {
			return err
		}
		if err := batch.Chmod(d.Path, uint32(side(d).Perm), st); err != nil {
			return err
		}
	}
	return batch.Commit()
}

// Inside returns the move with goals for what the opened paths turn out to hold.
// No checkpoint says what to expect there, so a file that was written after since,
// unless that is zero, is taken for someone else's work.
func (p *Plan) Inside(opened *stage.Snapshot, since time.Time) (Move, error) {
	move, scope := p.move, p.Opened()
	move.Goals = slices.DeleteFunc(slices.Clone(move.Goals), func(g Goal) bool { return scope.Contains(g.Path) })
	deltas, err := stage.Diff(move.Target, opened)
	for _, g := range Reverse(deltas) {
		stillClosed := g.Expect.Closed && slices.Contains(scope, g.Path)
		if stillClosed || !scope.Contains(g.Path) || !move.Target.Manifest.Scope.Touches(g.Path) {
			continue
		}
		st, _ := p.Root.Lstat(g.Path)
		if g.Expect.Stored() && !since.IsZero() && st.Mtime > since.Add(time.Millisecond).UnixNano() {
			g.Contested = "it has been changed since"
		}
		move.Goals = append(move.Goals, g)
	}
	return move, err
}

// After returns the plan's preview as the outcome of an earlier one, whose closed
// paths it has looked into.
func (p *Plan) After(earlier Preview) Preview {
	next := p.Preview
	next.Digest = earlier.Digest
	for _, c := range earlier.Changes {
		if !slices.ContainsFunc(p.Changes, func(other Change) bool { return other.Path == c.Path }) {
			next.Changes, next.ChangeCount = append(next.Changes, c), next.ChangeCount+1
		}
	}
	slices.SortFunc(next.Changes, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	return next
}
