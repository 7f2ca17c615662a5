package plan

import (
	"errors"

	"github.com/sprawlctl/sprawl/internal/gitstate"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// ChangedWorktrees names the worktrees that git added or removed between two snapshots. No
// travel takes either back: this workspace's checkpoints do not have their files.
func ChangedWorktrees(from, to *stage.Snapshot) (left []history.Left, _ error) {
	if from.Manifest.Git == to.Manifest.Git || !from.Manifest.HasGitState() || !to.Manifest.HasGitState() {
		return nil, nil
	}
	before, beforeErr := GitState(from)
	after, afterErr := GitState(to)
	const (
		added   = "a worktree that was added stays, with its branch; `git worktree remove` takes it away"
		removed = "a worktree was removed; if it has checkpoints, `sprawlctl recover` with its folder makes it again"
	)
	for _, path := range gitstate.AddedWorktrees(before, after) {
		left = append(left, history.Left{Path: path, Reason: stage.Worktree, Detail: added})
	}
	for _, path := range gitstate.AddedWorktrees(after, before) {
		left = append(left, history.Left{Path: path, Reason: stage.Worktree, Detail: removed})
	}
	return left, errors.Join(beforeErr, afterErr)
}
