package plan

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitstate"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

// A GitMove is one thing that a restore does to HEAD, a ref, the stash, an operation
// under way or a whole repository.
type GitMove struct {
	gitstate.Move
	// Text says it in git's words.
	Text string `json:"text"`
}

// GitState returns the state of a snapshot's repositories.
func GitState(s *stage.Snapshot) (gitstate.State, error) {
	data, err := s.GitState()
	if err != nil {
		return nil, err
	}
	state, err := gitstate.Decode(data)
	if err != nil {
		return nil, errs.New(errs.Corrupt, "the git state of manifest %s: %w", s.Digest, err).WithHint("run `sprawlctl verify`")
	}
	return state, nil
}

// GitChange returns what happened between two snapshots to the repositories that lie
// in scope. A snapshot from before git state was recorded tells of none.
func GitChange(from, to *stage.Snapshot, scope stage.Scope) (gitstate.Change, error) {
	same := from.Manifest.Git == to.Manifest.Git && slices.Equal(from.Manifest.Repositories, to.Manifest.Repositories)
	if same || !from.Manifest.HasGitState() || !to.Manifest.HasGitState() {
		return nil, nil
	}
	before, beforeErr := GitState(from)
	after, afterErr := GitState(to)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return nil, err
	}
	change := gitstate.Diff(before, after)
	// Only the id tells a repository from another in its place.
	maps.DeleteFunc(change, func(_ fsguard.Address, c *gitstate.RepoChange) bool { return whole(c) })
	for _, r := range slices.Concat(from.Manifest.Repositories, to.Manifest.Repositories) {
		if was, is := from.Manifest.Repository(r.Folder), to.Manifest.Repository(r.Folder); was.ID != is.ID {
			change[r.Folder] = &gitstate.RepoChange{Created: is.ID != "", Deleted: was.ID != ""}
		}
	}
	for folder := range change {
		was, wasErr := from.Node(folder)
		is, isErr := to.Node(folder)
		if err := errors.Join(wasErr, isErr); err != nil {
			return nil, err
		}
		// One that was not entered has neither come nor gone.
		if !scope.Contains(folder) || was.Kind == stage.LeftOut || is.Kind == stage.LeftOut {
			delete(change, folder)
		}
	}
	return change, nil
}

// planRefs plans to take back what the move's steps did to git.
func (p *Plan) planRefs(ctx context.Context) error {
	change := p.inside
	switch {
	case len(change) == 0, p.move.FilesOnly:
		return nil
	case p.Strict:
		p.conflict("", CommitDrift, "the strict policy moves no ref, and git has changed: %s", change)
		return nil
	}
	live, err := GitState(p.Live)
	if err != nil {
		return err
	}
	planner := gitstate.Planner{Root: p.Folder.Path(), Vault: p.Vault, Kept: func(fsguard.Address) *pack.Store { return p.Store.Objects }}
	p.refs, err = planner.Reverse(ctx, change, live)
	if err != nil {
		return err
	}
	p.refs.OldLog = p.oldLogs(ctx)
	for _, c := range p.refs.Conflicts {
		kind := ConflictKind(c.Reason)
		if c.Reason == gitstate.Moved {
			kind = CommitDrift
		}
		p.conflict("", kind, "%s", c)
	}
	for _, c := range p.refs.Left {
		p.left = append(p.left, history.Left{Path: c.Repo.Join(".git"), Reason: stage.Reason(c.Reason), Lost: true, Detail: c.Detail})
	}
	for _, m := range p.refs.Moves {
		p.Git = append(p.Git, GitMove{m, m.String()})
		if doubt := p.move.GitContested; doubt != "" && m.Leave > 0 {
			p.conflict("", CommitDrift, "%s, and %s", m, doubt)
		}
	}
	return p.planObjects(ctx)
}

// planObjects finds what the refs are to name, which git may have pruned.
func (p *Plan) planObjects(ctx context.Context) (err error) {
	err = p.replenishAll(ctx, true)
	if tips := IDs(p.refs.Needs[""]); err == nil && len(tips) > 0 && !p.Dir.SHA256 {
		var keepers []pack.ID
		for _, step := range p.move.Git {
			keepers = append(keepers, plumbing.NewHash(step.Before.Manifest.Kept))
		}
		p.gift, err = p.Store.Gift(tips, keepers, p.refs.Optional)
	}
	if errors.Is(err, errs.NotFound) {
		p.conflict("", GitNotSaved, "%v", err)
		return nil
	}
	return err
}

// replenishAll is [Plan.replenish] of each repository whose objects the store lacks.
func (p *Plan) replenishAll(ctx context.Context, check bool) error {
	for folder, needs := range p.refs.Needs {
		if len(needs) > 0 && (folder != "" || p.Dir.SHA256) {
			if err := p.replenish(ctx, folder, check); err != nil {
				return err
			}
		}
	}
	return nil
}

// IDs parses the ids of objects, or gives the keys of SHA-256 ones.
func IDs(texts []string) []pack.ID {
	ids := make([]pack.ID, len(texts))
	for i, text := range texts {
		ids[i] = plumbing.NewHash(text)
	}
	return ids
}

// moves reports whether the plan does something of that kind in a repository.
func (p *Plan) moves(folder fsguard.Address, kinds ...gitstate.Kind) bool {
	return slices.ContainsFunc(p.Git, func(m GitMove) bool { return m.Repo == folder && slices.Contains(kinds, m.Kind) })
}

// headAfter returns the branch and the commit of the workspace's HEAD once the plan
// has been applied.
func (p *Plan) headAfter() (branch, commit string, err error) {
	branch, commit = p.Live.Manifest.Branch, p.Live.Manifest.Head
	to := map[string]string{}
	for _, m := range p.Git {
		if m.Repo == "" && m.Kind == gitstate.Head {
			branch, commit = "", m.To
		} else if m.Repo == "" && m.Kind == gitstate.Branch {
			to[m.Name] = m.To
		}
	}
	if name := strings.TrimPrefix(commit, "ref:"); strings.HasPrefix(name, "refs/") {
		branch = name
		commit, err = p.Dir.RefText(name)
	}
	if moved, found := to[branch]; found {
		commit = moved
	}
	return branch, commit, err
}

// installGit writes the index and the refs, as nearly at once as git allows: all
// their locks are held before either changes.
func (p *Plan) installGit(ctx context.Context) error {
	if p.refs == nil || len(p.refs.Moves) == 0 {
		return p.installIndex(ctx, func(swap func() error) error { return swap() })
	}
	if gift := p.gift; gift != nil {
		p.gift = nil
		return gift.Give(ctx, func() error { return p.installGit(ctx) })
	}
	if err := p.replenishAll(ctx, false); err != nil {
		return err
	}
	return p.installIndex(ctx, func(swap func() error) error {
		refs, err := p.refs.Prepare(ctx, p.Now, "sprawl: "+p.move.Name)
		if err != nil {
			return err
		}
		defer refs.Abort()
		if err := swap(); err != nil {
			return err
		}
		return refs.Commit()
	})
}
