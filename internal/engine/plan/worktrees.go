package plan

import (
	"errors"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitstate"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// AddedWorktrees is [gitstate.AddedWorktrees] between two snapshots.
func AddedWorktrees(from, to *stage.Snapshot) ([]fsguard.Address, error) {
	if from.Manifest.Git == to.Manifest.Git || !from.Manifest.HasGitState() || !to.Manifest.HasGitState() {
		return nil, nil
	}
	before, beforeErr := GitState(from)
	after, afterErr := GitState(to)
	return gitstate.AddedWorktrees(before, after), errors.Join(beforeErr, afterErr)
}

// leaveWorktrees names the worktrees that the steps added. No checkpoint has their files,
// so removing one could lose work.
func (p *Plan) leaveWorktrees() {
	const detail = "a worktree that was added stays, with its branch; `git worktree remove` takes it away"
	for _, step := range p.move.Git {
		for _, path := range step.Worktrees {
			p.left = append(p.left, history.Left{Path: path, Reason: stage.Worktree, Detail: detail})
		}
	}
}
