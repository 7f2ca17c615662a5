package plan

import (
	"context"
	"errors"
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
	if from.Manifest.Git == to.Manifest.Git || !from.Manifest.HasGitState() || !to.Manifest.HasGitState() {
		return nil, nil
	}
	before, beforeErr := GitState(from)
	after, afterErr := GitState(to)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return nil, err
	}
	change := gitstate.Diff(before, after)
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
	change := p.move.Git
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
		if doubt := p.move.GitDoubt; doubt != "" && m.Leave > 0 {
			p.conflict("", CommitDrift, "%s, and %s", m, doubt)
		}
	}
	return p.planObjects()
}

// planObjects finds what the refs are to name, which git may have pruned.
func (p *Plan) planObjects() (err error) {
	tips := IDs(p.refs.Needs[""])
	if len(tips) == 0 || p.Dir.SHA256 {
		return nil
	}
	var keepers []pack.ID
	for _, s := range p.move.Sources {
		keepers = append(keepers, plumbing.NewHash(s.Manifest.Kept))
	}
	p.gift, err = p.Store.Gift(tips, keepers)
	if errors.Is(err, errs.NotFound) {
		p.conflict("", GitNotSaved, "%v", err)
		return nil
	}
	return err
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
