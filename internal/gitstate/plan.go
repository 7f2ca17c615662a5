package gitstate

import (
	"context"
	"fmt"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
)

// A Reason is why something cannot move.
type Reason string

// The reasons.
const (
	Moved      Reason = "ref_moved"       // HEAD, a ref or an upstream has changed since
	CheckedOut Reason = "checked_out"     // a worktree stands on the branch
	Published  Reason = "published"       // a pushed commit would leave its branch
	NameClash  Reason = "name_clash"      // as between the refs a and a/b
	GoneOn     Reason = "operation_drift" // an operation has begun or gone on since
	Staged     Reason = "dirty_index"     // a nested index has changed since
	Unsaved    Reason = "not_saved"       // the vault lacks what would come back
	Unreadable Reason = "unreadable"      // the repository is gone, or cannot be read
)

// A Conflict is something that cannot move.
type Conflict struct {
	Repo   fsguard.Address `json:"repo,omitempty"`
	Reason Reason          `json:"reason"`
	Detail string          `json:"detail"`
}

func (c Conflict) String() string { return within(c.Repo, c.Detail) }

// A Planner plans travels in one workspace.
type Planner struct {
	Root  string
	Vault Vault // nil if there is none
	// Kept gives the store that has the commits which git has pruned from a repository,
	// so that they can be counted. It may be nil, or return nil.
	Kept func(folder fsguard.Address) *pack.Store
}

// A Plan takes a change back, unless it has conflicts.
type Plan struct {
	Moves     []Move
	Conflicts []Conflict
	// Left is what cannot come back, and does not hold up the rest.
	Left []Conflict
	// Needs has, for each repository, the objects that it must hold before Prepare, with
	// all that they reach.
	Needs map[fsguard.Address][]string
	// Optional are those of them that only an operation names. git gc keeps not all such,
	// so one that was never saved had gone by then.
	Optional map[pack.ID]bool
	// OldLog, which the caller may set, gives the reflog that a ref which is to move has
	// lost in a git folder, or "".
	OldLog func(git *fsguard.Store, ref string, move owner.Swap) string

	repos []*repoPlan
}

// A repoPlan is the share of one repository.
type repoPlan struct {
	*Plan
	vault   Vault
	folder  fsguard.Address
	dir     *owner.GitDir
	change  *RepoChange
	live    *Repo
	history *history // only while planning
	edit    owner.Edit
}

// Reverse plans to take a change back, from the live state. It writes nothing.
func (p Planner) Reverse(ctx context.Context, change Change, live State) (*Plan, error) {
	plan := &Plan{Needs: map[fsguard.Address][]string{}, Optional: map[pack.ID]bool{}}
	for _, folder := range keys(change, nil) {
		r := &repoPlan{Plan: plan, vault: p.Vault, folder: folder, change: change[folder], live: live[folder]}
		if r.change.Created || r.change.Deleted || r.change.MovesNothing() {
			continue
		}
		var err error
		r.dir, err = open(ctx, p.Root, folder)
		switch {
		case err != nil:
			r.conflict(Unreadable, "%v", err)
		case r.live == nil || r.live.Unknown:
			r.conflict(Unreadable, "the repository cannot be read; `git fsck` shows the damage")
		default:
			r.plan(p)
		}
	}
	return plan, ctx.Err()
}

func (r *repoPlan) plan(p Planner) {
	var kept *pack.Store
	if p.Kept != nil {
		kept = p.Kept(r.folder)
	}
	objects := r.dir.OpenObjects()
	defer func() { _ = objects.Close() }()
	r.history = newHistory(objects, kept)
	r.edit = owner.Edit{Refs: map[string]owner.Swap{}, Settings: map[string]owner.Swap{}}
	moves := len(r.Moves)
	r.planOperation()
	r.planRefs()
	r.planSettings()
	r.planSetup()
	r.planStash()
	r.planIndex()
	if len(r.Moves) > moves {
		r.Needs[r.folder], r.repos = objectsIn(r.Needs[r.folder]), append(r.repos, r)
	}
}

func (r *repoPlan) conflict(reason Reason, format string, args ...any) {
	r.Conflicts = append(r.Conflicts, Conflict{r.folder, reason, fmt.Sprintf(format, args...)})
}

func (r *repoPlan) move(m Move, needs ...string) {
	m.Repo = r.folder
	r.Moves, r.Needs[r.folder] = append(r.Moves, m), append(r.Needs[r.folder], needs...)
	for _, id := range needs {
		optional, seen := r.Optional[keyOf(id)]
		r.Optional[keyOf(id)] = m.Kind == Operation && (optional || !seen)
	}
}
