package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/scan"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// request gives a capture all its inputs.
func (tx *Tx) request(ctx context.Context, req stage.Request) (_ stage.Request, err error) {
	previous, err := tx.Previous()
	if err != nil {
		return req, err
	}
	if req.Workspace, err = tx.Log.WorkspaceID(); err != nil {
		return req, err
	}
	req.Root, req.Objects, req.Previous = tx.Root, tx.Store.Known, previous.Snapshot
	req.Scanner, req.Cache, req.Missing = tx.Scanner, tx.Log.Cache(), tx.Owner.Gone()
	req.Limits = stage.Limits{FileSize: tx.Limits.FileSize, Paths: tx.Limits.Paths, Depth: tx.Limits.Depth, LeaveOutExcess: tx.leavesOutExcess}
	config := tx.Owner.Dir().Config
	req.Protect, req.Skip = config.All("sprawl.protect"), config.All("sprawl.skip")
	req.Repository, err = tx.Owner.Describe(ctx, tx.Head)
	if read := req.Repository.ReadIndex; read != nil {
		req.Repository.ReadIndex = func() (gitindex.File, error) {
			raw, err := read()
			return raw, cmp.Or(err, tx.follow(ctx))
		}
	}
	return req, err
}

// LeaveOutExcess has the transaction's captures leave out the new folders that take the
// workspace past its limits, so that a runaway step does not block its own undo. The
// strict policy still refuses them.
func (tx *Tx) LeaveOutExcess() { tx.leavesOutExcess = !tx.strict() }

// capture runs a request, with the watcher if there is one and it could help.
func (tx *Tx) capture(ctx context.Context, req stage.Request) (*stage.Result, error) {
	req, err := tx.request(ctx, req)
	if err != nil {
		return nil, err
	}
	if len(req.Scope) == 0 && req.Only == nil && !req.Missing {
		if watcher, done, err := tx.Watcher(); err == nil {
			defer done()
			req.Watcher = watcher
		}
	}
	result, err := stage.Capture(ctx, req)
	if errors.Is(err, errs.Corrupt) && req.Previous.Digest != "" {
		// Its digests proved it whole, but not that it makes sense.
		if _, senseless := req.Previous.Excluded(); senseless != nil && tx.startFromHead() == nil {
			req.Previous = tx.previous.Snapshot
			return stage.Capture(ctx, req)
		}
	}
	return result, err
}

// Look captures the scope as it is now without storing or refusing anything.
// The content of a file that changed is only on disk. See [Request] for named.
func (tx *Tx) Look(ctx context.Context, scope stage.Scope, named ...fsguard.Address) (*stage.Snapshot, error) {
	privacy, err := tx.privacyOf(Request{Named: named}, Purpose{Rescue: true}, nil)
	if err != nil {
		return nil, err
	}
	result, err := tx.capture(ctx, stage.Request{Scope: scope, Privacy: privacy, Complete: tx.lookAtGit(ctx), SkipTemporary: tx.strict()})
	if err != nil {
		return nil, err
	}
	result.Close()
	return result.Snapshot, nil
}

// Survey lists the scope's paths as [stage.Survey] does.
func (tx *Tx) Survey(ctx context.Context, scope stage.Scope, include stage.Include) ([]stage.Item, []scan.Finding, error) {
	req, err := tx.request(ctx, stage.Request{Scope: scope, Include: include, Strict: true, SkipTemporary: tx.strict()})
	if err := cmp.Or(scope.Direct(tx.Root), err); err != nil {
		return nil, nil, err
	}
	return stage.Survey(ctx, req)
}
