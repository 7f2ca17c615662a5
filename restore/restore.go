// Package restore brings single files back from a checkpoint. Package timeline has
// the same as steps that can be undone, and all other travel.
//
// No restore destroys a byte that is not saved. One with any conflict writes
// nothing, and a path that the checkpoint left out is not touched. Neither HEAD nor
// the index moves, and a link on the way to a path or in its place is errs.Alias.
package restore

import (
	"context"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
)

// PutBack writes those of the files that are missing, with their permissions.
// Equal content is success. Different content is errs.Conflict, and a file that
// appears meanwhile is never overwritten.
//
// In place of an id and paths it takes the Restoration of a [repo.Gone].
func PutBack(ctx context.Context, r *repo.Repo, id string, paths ...fsguard.Address) (Preview, error) {
	if way, ok := strings.CutPrefix(id, "file:"); ok && strings.Contains(way, "@") {
		at := strings.LastIndexByte(way, '@')
		id, paths = way[at+1:], append(slices.Clip(paths), fsguard.Address(way[:at]))
	}
	return apply(ctx, r, id, plan.Files{Paths: paths})
}

// TakeBack makes the files as they were: it replaces each atomically, or
// removes it if the checkpoint vouches that it was absent. What stood there is
// saved first, in a checkpoint of the default run. A path that the checkpoint
// left out or did not cover is errs.Precondition, and so is a folder in its place.
func TakeBack(ctx context.Context, r *repo.Repo, id string, paths ...fsguard.Address) (Preview, error) {
	return apply(ctx, r, id, plan.Files{Paths: paths, Replace: true})
}

func apply(ctx context.Context, r *repo.Repo, id string, files plan.Files) (preview Preview, err error) {
	err = (*engine.Workspace)(r).Update(ctx, func(tx *engine.Tx) (err error) {
		preview, err = tx.RestoreFiles(ctx, id, files)
		return err
	})
	return preview, err
}

type (
	// A Preview says what a restore would do, or did.
	Preview = plan.Preview
	// A Change is one thing that a restore does.
	Change = plan.Change
	// A GitMove is one thing that a restore does to git.
	GitMove = plan.GitMove
	// Left is a path that a restore does not touch: one side of it was never
	// saved, or it is ignored and has changed since.
	Left = history.Left
	// A Conflict stops a restore.
	Conflict = plan.Conflict
	// A ConflictKind is a reason for which a restore writes nothing.
	ConflictKind = plan.ConflictKind
	// A ConflictError carries the preview of a restore that was refused.
	ConflictError = plan.ConflictError
)

// Unseen is the reason for leaving what is saved now, and is or lies in a folder that the
// target left out. No take-back from the target helps.
const Unseen = plan.Unseen

// The kinds of conflict. Only a path that the restore would write has one.
const (
	ExternalChange = plan.ExternalChange // someone else changed it
	Unrecoverable  = plan.Unrecoverable  // what stands there cannot be saved
	RedirectedPath = plan.RedirectedPath // a link is in the way
	InUse          = plan.InUse          // a program has it open for writing
	CaseCollision  = plan.CaseCollision  // this filesystem takes two names for one
	DirtyIndex     = plan.DirtyIndex     // something else was staged
	CommitDrift    = plan.CommitDrift    // HEAD or a ref is at another commit
	Published      = plan.Published      // a pushed commit would leave its branch
	CheckedOut     = plan.CheckedOut     // another worktree stands on the branch
	NameClash      = plan.NameClash      // as between the branches a and a/b
	GitNotSaved    = plan.GitNotSaved    // the vault lacks what git would get back
	GitUnreadable  = plan.GitUnreadable  // the repository is gone or damaged
	BranchDrift    = plan.BranchDrift    // another branch is checked out
	OperationDrift = plan.OperationDrift // a merge or its like has begun, gone on or ended
	RootDrift      = plan.RootDrift      // this is another workspace
)
