package plan

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitstate"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/repocopy"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// A replacement makes a folder's whole .git as a checkpoint had it, or takes it away
// if that had none.
type replacement struct {
	stage.RepositoryCopy
	from *stage.Snapshot
	mend bool // the present .git stays, and is given what it lacks
}

func (r replacement) removes() bool { return r.ID == "" }

func whole(c *gitstate.RepoChange) bool { return c != nil && (c.Created || c.Deleted) }

// planRepositories divides what the move's steps did to git between the repositories
// that are put back or taken away whole, and the changes inside the others.
func (p *Plan) planRepositories(ctx context.Context) error {
	byFolder := map[fsguard.Address][]GitStep{}
	for _, step := range p.move.Git {
		for folder := range step.Change {
			byFolder[folder] = append(byFolder[folder], step)
		}
	}
	p.inside, p.replaced, p.apart = gitstate.Change{}, map[fsguard.Address]replacement{}, map[fsguard.Address]bool{}
	for _, folder := range slices.Sorted(maps.Keys(byFolder)) {
		steps := byFolder[folder]
		if p.unpacked(ctx, folder, steps) {
			for _, step := range slices.Backward(steps) {
				p.inside = p.inside.Then(gitstate.Change{folder: step.Change[folder]})
			}
			continue
		}
		want := steps[len(steps)-1].Before.Manifest.Repository(folder)
		now := p.Live.Manifest.Repository(folder)
		if now.ID != "" && now.ID == p.move.Target.Manifest.Repository(folder).ID {
			want = now // it went outside any step, and taking back its recovery would lead away from the target
		}
		wrecked, err := p.planMending(ctx, folder, steps)
		if err != nil {
			return err
		}
		if want.ID != steps[0].After.Manifest.Repository(folder).ID || wrecked {
			p.apart[folder] = true
			if folder == "" && p.Dir.Git.Root() != p.Dir.Common.Root() {
				continue // a linked worktree's .git comes and goes with its folder
			}
			if want.ID != now.ID || wrecked {
				err = p.planReplacement(ctx, folder, steps)
			}
			if err != nil {
				return err
			}
			continue
		}
		if want.ID != now.ID && !p.move.FilesOnly {
			p.conflict("", GitUnreadable, "%s has been deleted or replaced since", folder.Join(".git"))
		}
		if err := p.joinInside(folder, want.ID, steps); err != nil {
			return err
		}
		damaging := slices.DeleteFunc(steps, func(s GitStep) bool { return s.Change[folder].Damage == "" })
		if err := p.planRefills(ctx, folder, damaging); err != nil {
			return err
		}
	}
	return nil
}

// joinInside adds what the steps did inside one repository. It may have gone in between,
// and come back as of another time.
func (p *Plan) joinInside(folder fsguard.Address, id string, steps []GitStep) (err error) {
	var lastSeen *stage.Snapshot
	for _, step := range slices.Backward(steps) {
		was, is := step.Before.Manifest.Repository(folder).ID == id, step.After.Manifest.Repository(folder).ID == id
		change := step.Change
		if was {
			lastSeen = step.Before
		} else if is && lastSeen != nil {
			change, err = GitChange(lastSeen, step.After, nil)
		}
		if err != nil {
			return err
		}
		if c := change[folder]; is && c != nil && !whole(c) {
			p.inside = p.inside.Then(gitstate.Change{folder: c})
		}
	}
	return nil
}

// planReplacement takes back steps, newest first, across which a .git came, went or was wrecked.
func (p *Plan) planReplacement(ctx context.Context, folder fsguard.Address, steps []GitStep) error {
	from, dotGit := steps[len(steps)-1].Before, folder.Join(".git")
	want, now := from.Manifest.Repository(folder), p.Live.Manifest.Repository(folder)
	if p.move.FilesOnly {
		return nil
	}
	copies := p.Folder.Copies()
	var missing, unsaved error
	if want.ID != "" {
		missing = copies.Check(ctx, want)
	}
	if now.ID != "" {
		unsaved = copies.Removable(ctx, folder)
		if !now.Whole() {
			unsaved = errs.New(errs.Precondition, "no copy of it can be kept (%s)", now.Reason)
		}
	}
	switch {
	case unread(missing):
		return missing
	case p.Strict && want.ID != "":
		p.conflict("", CommitDrift, "the strict policy does not put back %s", dotGit)
	case missing != nil && want.Copy == "" && folder != "": // see lostHistories
	case missing != nil:
		p.left = append(p.left, history.Left{Path: dotGit, Reason: stage.Nested, Lost: true, Detail: WithHint(missing)})
	case unsaved != nil && want.ID == "":
		p.left = append(p.left, history.Left{Path: dotGit, Reason: stage.Nested})
	case unsaved != nil:
		p.conflict("", GitNotSaved, "another %s stands there, and %v", dotGit, unsaved)
	default:
		// An earlier step may have changed nothing but the index.
		target := p.move.Target.Manifest
		if folder == "" && p.move.Index != nil && target.Repository("").ID == want.ID && target.Head == from.Manifest.Head {
			from = p.move.Target
		}
		p.replaced[folder] = replacement{RepositoryCopy: want, from: from}
		p.Git = append(p.Git, replacementMove(want, now))
		return p.checkNothingBetween(folder, steps)
	}
	return nil
}

// unread tells a copy that could not be read this time from one that is lost. A travel
// that went on without it would use up the undo.
func unread(err error) bool {
	code := errs.CodeOf(err)
	return code == errs.IO || code == errs.Interrupted
}

// checkNothingBetween refuses to take a repository back across work in it that is not
// the steps' own.
func (p *Plan) checkNothingBetween(folder fsguard.Address, steps []GitStep) error {
	later := p.Live
	for _, step := range steps {
		change, err := GitChange(step.After, later, nil)
		if err != nil {
			return err
		}
		c := change[folder]
		worked := whole(c) || c != nil && !c.MovesNothing()
		// One that has gone since takes nothing with it now.
		if worked && later.Manifest.Repository(folder).ID != "" && p.move.Resume == nil {
			p.conflict("", CommitDrift, "git has changed outside the steps: %s", gitstate.Change{folder: c})
			return nil
		}
		later = step.Before
	}
	return nil
}

func replacementMove(want, now stage.RepositoryCopy) GitMove {
	name := "the repository"
	if want.Folder != "" {
		name += " in " + string(want.Folder)
	}
	m := GitMove{Move: gitstate.Move{Repo: want.Folder, Kind: gitstate.Repository, From: now.ID, To: want.ID}}
	switch {
	case want.ID == "":
		m.Text = name + " is saved and removed"
	case now.ID == "":
		m.Text = name + " comes back"
	default:
		m.Text = name + " comes back, in place of the present one, which is saved"
	}
	if want.Reason != "" {
		m.Text += " (as it was last copied, since a later copy was " + string(want.Reason) + ")"
	}
	return m
}

// ReplacesRepository reports whether the plan puts back or takes away a whole .git,
// and with it the rules by which any file may be judged.
func (p *Plan) ReplacesRepository() bool { return len(p.replaced) > 0 }

// replaceRepositories applies the replacements that are due before the files are
// written, or those that are due after. A nested one needs its folder, and a folder
// cannot go while it has a .git.
func (p *Plan) replaceRepositories(ctx context.Context, filesWritten bool) (err error) {
	for _, folder := range slices.Sorted(maps.Keys(p.replaced)) {
		r := p.replaced[folder]
		switch late := folder != "" && !r.removes(); {
		case late != filesWritten, r.mend:
		case folder != "":
			err = p.replaceNested(ctx, r)
		default:
			p.Root, err = p.Folder.ChangeRepository(ctx, func() error { return p.replace(ctx, r) })
			if err == nil && !r.removes() && p.Store.Owned.SHA256() {
				err = p.Store.GiveIndex(ctx, gitindex.File{}, r.from, func() error { return nil })
			}
			if err == nil && !r.removes() {
				err = p.restoreFirstCommit(ctx, r.from.Manifest)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// replaceNested opens the folder meanwhile, if that is read-only.
func (p *Plan) replaceNested(ctx context.Context, r replacement) error {
	batch := p.Root.NewBatch()
	defer batch.Abort()
	perms, err := p.openFolders(batch, []edit{{Delta: stage.Delta{Path: r.Folder.Join(".git")}}})
	if err == nil {
		err = p.replace(ctx, r)
	}
	return errors.Join(err, p.closeFolders(batch, perms), batch.Commit())
}

// restoreFirstCommit gives a rebuilt repository its branch. The checkpoint that makes a
// first commit has to copy the .git before that commit exists.
func (p *Plan) restoreFirstCommit(ctx context.Context, m stage.Manifest) error {
	dir, commit := p.Store.Owner, plumbing.NewHash(m.Head)
	head, err := dir.Head()
	if err != nil || !head.Commit.IsZero() || commit.IsZero() || head.Branch != m.Branch || dir.SHA256 {
		return err
	}
	name, email := dir.Committer()
	log := &owner.Reflog{Name: cmp.Or(name, stage.Actor), Email: email, When: p.Now, Message: "commit (initial): recovered"}
	return p.Store.GiveCommit(ctx, commit, pack.ID{}, func() error { return dir.CreateRef(ctx, m.Branch, m.Head, log) })
}

func (p *Plan) replace(ctx context.Context, r replacement) (err error) {
	copies := p.Folder.Copies()
	if r.removes() {
		return copies.Remove(ctx, r.Folder)
	}
	var staged repocopy.Staged
	if r.Folder == "" {
		staged, err = p.stagedIn(r.from)
	} else {
		err = p.makeFolder(r.Folder)
	}
	if err != nil {
		return err
	}
	return copies.Rebuild(ctx, r.RepositoryCopy, staged)
}

// makeFolder is for a .git whose folder the plan was told to leave out.
func (p *Plan) makeFolder(folder fsguard.Address) error {
	batch := p.Root.NewBatch()
	defer batch.Abort()
	return errors.Join(batch.Mkdir(folder, 0o755), batch.Commit())
}

// stagedIn returns the index for a rebuilt repository: HEAD's, if none was saved.
func (p *Plan) stagedIn(from *stage.Snapshot) (staged repocopy.Staged, err error) {
	staged.Objects = p.Store.Objects
	index, lost, err := p.loadIndex(from)
	if err != nil {
		return staged, err
	}
	if lost == nil {
		staged.Index = index.File
		staged.Give = func(to *pack.Store) error {
			return p.giveBlobs(to, index.private, func() error { return nil })
		}
	} else if len(from.Manifest.Head) == len(pack.ID{})*2 {
		staged.Index, err = indexOf(p.Store.Objects, plumbing.NewHash(from.Manifest.Head))
	}
	return staged, err
}

// replenish gives a nested or SHA-256 repository, from its copies, the objects that
// its refs are to name and git has pruned. With check it only finds out whether it could.
func (p *Plan) replenish(ctx context.Context, folder fsguard.Address, check bool) error {
	checkout, err := owner.Open(ctx, p.pathOf(folder))
	if err != nil {
		return err
	}
	objects := checkout.OpenObjects()
	defer objects.Close()
	lacking := func(excused map[pack.ID]bool) bool {
		return slices.ContainsFunc(IDs(p.refs.Needs[folder]), func(id pack.ID) bool {
			has, _ := objects.Has(id)
			return !has && !excused[id]
		})
	}
	copies := p.Folder.Copies()
	var excused map[pack.ID]bool
	for _, step := range p.move.Git {
		if !lacking(nil) {
			return nil
		}
		// A submodule's objects are in the .git of a repository above it.
		for above, more := folder, true; more; above, more = above.Dir(), above != "" {
			record, _ := copies.Holding([]stage.RepositoryCopy{step.Before.Manifest.Repository(above)}, checkout.Objects)
			if record.Copy == "" {
				continue
			}
			if err := copies.Check(ctx, record); unread(err) {
				return err
			} else if err != nil {
				continue
			}
			if check {
				p.replenished = p.replenished || folder == ""
				return nil
			}
			if err := copies.Replenish(ctx, record, checkout.Objects); err != nil {
				return err
			}
			excused = p.refs.Optional
		}
	}
	if lacking(excused) {
		return errs.New(errs.NotFound, "%s has pruned what its refs named, and no copy has it", folder.Join(".git"))
	}
	return nil
}
