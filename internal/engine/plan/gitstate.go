package plan

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitstate"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

func (p *Plan) checkRoot() error {
	if p.Swapped {
		p.conflict("", RootDrift, "another folder has taken the workspace's place")
	} else if p.move.Target.Manifest.Workspace != p.Live.Manifest.Workspace {
		p.conflict("", RootDrift, "the checkpoint is another workspace's")
	}
	return nil
}

// checkGit compares HEAD, any operation under way, the nested repositories and
// the index.
func (p *Plan) checkGit(ctx context.Context) (err error) {
	then, now := p.move.Target.Manifest, p.Live.Manifest
	if p.move.single {
		return nil
	}
	known := len(p.general)
	if err := p.planRefs(ctx); err != nil || len(p.general) > known {
		return err
	}
	if p.apart[""] {
		return p.checkNested() // its HEAD and index come and go with it
	}
	if !p.moves("", gitstate.Operation) {
		p.checkOperation("", then.Operation, now.Operation)
	}
	if p.move.FilesOnly {
		return p.checkNested()
	}
	now.Branch, now.Head, err = p.headAfter()
	if err != nil {
		return err
	}
	if p.anyHead() {
		if then.Head != now.Head {
			p.move.Index = nil // it belongs to the commit that has been made since
		}
		then.Branch, then.Head = now.Branch, now.Head
	}
	if then.Head != now.Head && then.Repository("").ID != "" && now.Repository("").ID == "" {
		p.conflict("", GitUnreadable, ".git has been deleted since")
		return nil
	}
	// A plain folder is on no branch, and a new repository has none yet.
	unborn := then.Head == "" && now.Head == "" && (then.Branch == "" || now.Branch == "")
	if then.Branch != now.Branch && !unborn {
		name := func(ref string) string { return cmp.Or(strings.TrimPrefix(ref, "refs/heads/"), "no branch") }
		p.conflict("", BranchDrift, "the checkpoint was made on %s, and the workspace is on %s", name(then.Branch), name(now.Branch))
	}
	if then.Head != now.Head {
		name := func(id string) string { return cmp.Or(history.Short(id), "no commit") }
		p.conflict("", CommitDrift, "HEAD has moved from %s to %s", name(then.Head), name(now.Head))
	}
	if len(p.general) == 0 && p.move.Index != nil && then.Index.Entries != now.Index.Entries {
		if err := p.planIndex(); err != nil {
			return err
		}
	}
	return p.checkNested()
}

func (p *Plan) anyHead() bool { return p.move.AnyHead && !p.Strict }

// checkOperation refuses to cross the start, a stage or the end of a merge or
// its like. Git would go on from files and an index that it did not leave.
func (p *Plan) checkOperation(path fsguard.Address, then, now string) {
	was, _, _ := strings.Cut(then, " ")
	is, _, _ := strings.Cut(now, " ")
	switch {
	case then == now, now == "" && p.move.FilesOnly:
	case is == owner.Uncommitted:
		p.conflict(path, OperationDrift, "a squash or cherry-pick waits to be committed, and would be left half undone; `git reset --merge` takes it back")
	case now == "":
		p.conflict(path, OperationDrift, "the checkpoint was made during a git %s, which has ended", was)
	default:
		p.conflict(path, OperationDrift, "a git %s is under way, and would be left half undone; `git %[1]s --abort` takes it back", is)
	}
}

func (p *Plan) checkNested() error {
	now, err := p.Live.Nested()
	if len(now) == 0 || err != nil {
		return err
	}
	then, err := p.move.Target.Nested()
	for path := range p.writes {
		for above := path.Dir(); above != ""; above = above.Dir() {
			state, nested := now[above]
			if p.apart[above] || p.moves(above, gitstate.Head, gitstate.Branch, gitstate.Operation) {
				continue
			}
			if nested {
				p.checkOperation(path, then[above].Operation, state.Operation)
			}
			unrelated := p.anyHead() && p.move.Target.Manifest.HasGitState() && p.inside[above] == nil
			if state.Head != "" && state.Head != then[above].Head && !p.move.FilesOnly && !unrelated {
				p.conflict(path, CommitDrift, "the HEAD of the repository in %q has appeared or moved", above)
			}
		}
	}
	return err
}

func (p *Plan) planIndex() error {
	index, lost, err := p.loadIndex(p.move.Target)
	switch now := p.Live.Manifest.Index; {
	case p.Store.Owner == nil:
		p.conflict("", DirtyIndex, "the checkpoint has staged files, and the folder's repository is gone")
	case lost != nil:
		p.left = append(p.left, *lost)
	case now.Unsaved() != "":
		p.conflict("", DirtyIndex, "the index cannot be saved as it is now (%s)", now.Withheld)
	case now.Entries != p.move.Index.Entries:
		p.conflict("", DirtyIndex, "something else has been staged or unstaged since")
	case err != nil:
		return err
	default:
		p.index, err = p.fitIndex(index, p.move.Target, p.replenished)
		if err == nil && p.move.Target.Manifest.Version == 1 {
			p.checkUnmerged()
		}
		return err
	}
	return nil
}

// checkUnmerged stands in for the operation that version 1 of a manifest lacks.
func (p *Plan) checkUnmerged() {
	index, err := p.index.Decode()
	if err == nil && slices.ContainsFunc(slices.Collect(index.Flagged()), func(e gitindex.Entry) bool { return e.Stage != 0 }) {
		p.checkOperation("", "operation", "")
	}
}

// fitIndex returns target's index for this repository, byte for byte unless git's caches
// in it name an object that is gone. replenished says that a SHA-256 repository is to
// get back, from its copy, what it has pruned of the checkpoint's HEAD.
func (in *Planner) fitIndex(raw savedIndex, target *stage.Snapshot, replenished bool) (*savedIndex, error) {
	index, err := raw.Decode()
	if err != nil {
		return nil, err
	}
	if raw.Data != nil && raw.SHA256 != in.Dir.SHA256 {
		return nil, errNoIndex("the repository now has another hash")
	}
	partial, err := in.Dir.Partial()
	if err != nil {
		return nil, err
	}
	var copies []pack.Entry // of a SHA-256 repository's blobs
	if raw.SHA256 {
		copies, err = target.Staged()
	}
	if err != nil {
		return nil, err
	}
	ids, paths := make([]pack.ID, 0, index.Len()), make([]string, 0, index.Len())
	for e := range index.All() {
		// SwapIndex provides the empty blob, and a partial clone fetches on demand.
		if e.Mode == filemode.Submodule || e.IntentToAdd || e.SkipWorktree && partial {
			continue
		}
		if raw.SHA256 {
			copied, found := pack.FindEntry(copies, e.ID.String())
			if !found && replenished {
				continue
			}
			e.ID = cmp.Or(copied.ID, e.ID)
		}
		ids, paths = append(ids, e.ID), append(paths, e.Path)
	}
	lacking, err := in.Store.Known.Lacking(ids)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(ids, func(id pack.ID) bool { return lacking[id] && raw.private[id].IsZero() }); i >= 0 {
		return nil, errNoIndex("the staged content of " + paths[i] + " is gone")
	}
	lacking, err = in.Store.Owned.Lacking(raw.CachedTrees())
	if err != nil {
		return nil, err
	}
	if len(lacking) > 0 || bytes.Contains(raw.Data, []byte("REUC")) { // resolve-undo, whose blobs nothing pins
		raw.File, err = raw.WithoutCaches()
	}
	return &raw, err
}

// installIndex calls around with what swaps the index, once git has the objects.
func (p *Plan) installIndex(ctx context.Context, around func(swap func() error) error) error {
	if p.index == nil {
		return around(func() error { return nil })
	}
	swap := func() error {
		return p.Dir.SwapIndex(ctx, p.Store.Owned, p.Head, p.Live.Manifest.Index.Entries, p.index.File)
	}
	return p.giveBlobs(p.Store.Owned, p.index.private, func() error {
		return p.Store.GiveIndex(ctx, p.index.File, p.move.Target, func() error { return around(swap) })
	})
}
