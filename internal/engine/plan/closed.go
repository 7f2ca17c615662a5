package plan

import (
	"slices"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
)

// planOpens plans a change of mode for each closed path among the goals, and
// returns the goals that lie neither at nor in one. What is closed has not been
// saved, so nothing more may be done to it yet.
func (p *Plan) planOpens() ([]Goal, error) {
	for _, g := range p.move.Goals {
		if !p.move.OpenClosed || !g.Expect.Closed || g.Want.Kind == stage.LeftOut || g.Contested != "" {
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
	slices.SortFunc(p.opens, byPath)
	opened := p.Opened()
	return slices.DeleteFunc(slices.Clone(p.move.Goals), func(g Goal) bool { return opened.Contains(g.Path) }), nil
}

// Opened returns the closed paths that the plan makes readable. The caller
// finishes the move by saving them and planning again.
func (p *Plan) Opened() stage.Scope {
	paths := stage.Scope{}
	for _, d := range p.opens {
		paths = append(paths, d.Path)
	}
	return paths
}

func (p *Plan) openClosed(batch *fsguard.Batch) error {
	for _, d := range p.opens {
		st, err := p.Root.Lstat(d.Path)
		if err != nil {
			return err
		}
		if err := batch.Chmod(d.Path, uint32(d.To.Perm), st); err != nil {
			return err
		}
	}
	return nil
}
