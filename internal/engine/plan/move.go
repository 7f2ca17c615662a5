// Package plan turns checkpoints back into files, by one three-way plan: a [Move]
// says for each path what is wanted and what is expected, a [Planner] compares both
// with the live workspace, and [Plan.Apply] writes what differs.
//
// No restore destroys a byte that is not saved. A plan with any conflict writes
// nothing; a path that the target left out is not touched; content that the
// live capture left out is overwritten only if the caller names it to discard.
// An ignored file never stands in the way: it is left alone, and listed.
// A ref moves only from where it is expected, and no write passes through a link.
//
// # The order of a travel
//
// Travels differ only in where the wanted and the expected state come from.
//
//  1. The present is captured in memory and the plan checked. A conflict ends it here.
//  2. The present is pinned, and the step's opening record synced.
//  3. Every file to be replaced is hashed again.
//  4. Git gets back any pruned objects. All ref locks are taken, the index is swapped,
//     and the refs move. A whole .git is built beside its place and renamed.
//  5. Each file is written to a sibling, synced, checked once more and renamed, and the
//     folders are synced. A new folder with nothing private is filled as a sibling, and
//     renamed whole. From 64 files on, Linux uses one syncfs for each round.
//  6. The paths are captured again, and one record closes the step and moves the stacks.
//     A file is not read for that if its stamp is the one that its rename gave it, a
//     tick or more after it was written.
//
// What is already at its target is done, so a travel that crashed is finished by
// planning it again, if every path holds its old or its new content.
package plan

import (
	"cmp"
	"errors"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitstate"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// A Move is a wish for the workspace.
type Move struct {
	// Target is the checkpoint moved toward. The workspace must be its own, and
	// HEAD must end up where it was then.
	Target *stage.Snapshot
	Goals  []Goal
	// Index, if set, asks for the target's index too. It is the one expected now.
	Index *stage.Index
	// Git is what steps did to git, newest first. GitContested, if set, is why that may be
	// partly someone else's, so that taking it back must take no commit off a branch.
	Git          []GitStep
	GitContested string
	// Merge lets a file that has changed since be merged by line, and AnyHead lets
	// HEAD be elsewhere than the target had it. The strict policy allows neither.
	Merge, AnyHead bool
	// Name is that of the travel, for reflogs.
	Name string
	// FilesOnly leaves git alone and does not mind where HEAD is. It still
	// does not reach into an operation that git has under way.
	FilesOnly bool
	// single marks a move of named files, which minds nothing of git's and opens
	// nothing that is closed.
	single bool
	mends  *fsguard.Address // see [Plan.mendUnseen]
	origin *Origin          // see [FromWorktree]
	// insist names the paths that are never passed over, though ignored or unavailable.
	insist []fsguard.Address
	// Redo marks a move that does a step again.
	Redo bool
	// Discard names files that may be overwritten or removed though not saved.
	Discard []fsguard.Address
	// Resume, if set, is the state in which an interrupted Apply of this move
	// began. The states that it may have left are then accepted.
	Resume *stage.Snapshot
}

// A GitStep is what happened to git between two checkpoints.
type GitStep struct {
	Before, After *stage.Snapshot
	Change        gitstate.Change
	Worktrees     []history.Left // see [ChangedWorktrees]
	// Carried is set if a bundle has since brought the workspace's repository here.
	Carried bool
}

// A Goal is a wish for one path.
type Goal struct {
	Path fsguard.Address
	Want stage.Node
	// Expect is what should stand there now, unless Want already does.
	Expect stage.Node
	// Swaps, if the path changed more than once, lead from Expect to Want in order.
	// Whatever else happened between two of them is to stay.
	Swaps []Swap
	// Contested, if set, is why the path may not be written at all. Rival is the
	// step that is the cause, if one is.
	Contested, Rival string
}

// A Swap is one change to a path.
type Swap struct{ Want, Expect stage.Node }

// Join makes one goal of all that have the same path, taking them in order.
func Join(goals []Goal) []Goal {
	joined, at := make([]Goal, 0, len(goals)), map[fsguard.Address]int{}
	for _, g := range goals {
		i, seen := at[g.Path]
		if !seen {
			at[g.Path], joined = len(joined), append(joined, g)
			continue
		}
		first := &joined[i]
		if first.Swaps == nil {
			first.Swaps = []Swap{{first.Want, first.Expect}}
		}
		first.Want, first.Swaps = g.Want, append(first.Swaps, Swap{g.Want, g.Expect})
		first.Contested, first.Rival = cmp.Or(first.Contested, g.Contested), cmp.Or(first.Rival, g.Rival)
	}
	return joined
}

// Reverse returns the goals that take back deltas.
func Reverse(deltas []stage.Delta) []Goal {
	goals := make([]Goal, len(deltas))
	for i, d := range deltas {
		goals[i] = Goal{Path: d.Path, Want: d.From, Expect: d.To}
	}
	return goals
}

// Within returns, in no order, the deltas between two snapshots that a capture
// of scope vouches for: those in it, and the folders on the way to it.
func Within(from, to *stage.Snapshot, scope stage.Scope) ([]stage.Delta, error) {
	deltas, err := stage.Diff(from, to)
	kept := deltas[:0]
	for _, d := range deltas {
		switch {
		case scope.Contains(d.Path):
		case !scope.Touches(d.Path), (d.From.Kind == stage.Folder) == (d.To.Kind == stage.Folder):
			continue
		case d.From.Stored():
			d.From = stage.Node{} // the capture did not read it, so it is an earlier checkpoint's
		}
		kept = append(kept, d)
	}
	if err != nil || from.Manifest.Notes == to.Manifest.Notes {
		return kept, err
	}
	gone, err := lostHistories(from, to, scope)
	return append(kept, gone...), err
}

// lostHistories returns a deletion for each nested repository whose .git has
// gone with no copy. No tree shows that, since a .git is skipped by name.
func lostHistories(from, to *stage.Snapshot, scope stage.Scope) (gone []stage.Delta, err error) {
	then, thenErr := from.Nested()
	now, nowErr := to.Nested()
	if err := errors.Join(thenErr, nowErr); err != nil {
		return nil, err
	}
	for folder := range then {
		if _, still := now[folder]; still || !scope.Contains(folder) || from.Manifest.Repository(folder).Copy != "" {
			continue
		}
		if n, err := to.Node(folder); err != nil {
			return nil, err
		} else if n.Kind != stage.LeftOut {
			gone = append(gone, stage.Delta{Path: folder.Join(".git"), From: stage.Node{Kind: stage.LeftOut, Reason: stage.Nested, IsFolder: true}})
		}
	}
	return gone, nil
}
