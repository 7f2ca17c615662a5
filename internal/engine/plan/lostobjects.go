package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitstate"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

// A refill gives a repository back the objects that it lost in one step.
type refill struct {
	dir  *owner.GitDir
	from stage.RepositoryCopy // has no Copy if none serves
	// stored and private are those that only the store or the vault has. A copy lacks what
	// has been staged since git last changed otherwise.
	stored, private []pack.ID
}

// planRefills plans to give a repository the objects that the steps lost and it still lacks.
func (p *Plan) planRefills(ctx context.Context, folder fsguard.Address, steps []GitStep) error {
	if p.move.FilesOnly || p.Strict || len(steps) == 0 {
		return nil
	}
	live, err := GitState(cmp.Or(p.move.Resume, p.Live)) // half refilled, it may look whole
	if err != nil {
		return err
	}
	for _, step := range steps {
		before, beforeErr := GitState(step.Before)
		after, afterErr := GitState(step.After)
		if err := errors.Join(beforeErr, afterErr); err != nil {
			return err
		}
		lost := slices.DeleteFunc(gitstate.Lost(before[folder], after[folder]), func(id pack.ID) bool { return !live[folder].Lacks(id) })
		if len(lost) == 0 {
			continue
		}
		if err := p.planRefill(ctx, folder, step.Before, lost); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) planRefill(ctx context.Context, folder fsguard.Address, before *stage.Snapshot, lost []pack.ID) error {
	checkout, err := owner.Open(ctx, p.pathOf(folder))
	if err != nil {
		return err
	}
	copies, r := p.Folder.Copies(), refill{dir: checkout.GitDir}
	record, pool := copies.Pooled(ctx, before.Manifest.Repositories, checkout.Objects)
	obstacle := copies.Check(ctx, record)
	if unread(obstacle) {
		return obstacle
	}
	rest := slices.Clone(lost)
	if obstacle == nil {
		r.from, obstacle = record, errors.New("no sound copy is left")
		pooled := checkout.OpenObjectsIn(pool)
		defer pooled.Close()
		rest = slices.DeleteFunc(rest, func(id pack.ID) bool { return gitstate.Readable(pooled, id) })
	}
	if folder == "" && p.Store.Mirrored() != nil {
		rest = slices.DeleteFunc(rest, func(id pack.ID) bool {
			switch {
			case gitstate.Readable(p.Store.Objects, id):
				r.stored = append(r.stored, id)
			case slices.Contains(before.Manifest.Index.PrivateNames(), p.Store.Vault.Name(id)):
				r.private = append(r.private, id)
			default:
				return false
			}
			return true
		})
	}
	dotGit := folder.Join(".git")
	// The objects that are known to be lost may hide others, which only a copy brings back.
	if len(rest) > 0 || r.from.Copy == "" {
		what := fmt.Sprintf("git has lost objects, such as %s, and %v", history.Short(append(rest, lost...)[0].String()), obstacle)
		p.left = append(p.left, history.Left{Path: dotGit, Reason: stage.Nested, Lost: true, Detail: what})
	}
	if len(rest) == len(lost) {
		return nil
	}
	p.refills = append(p.refills, r)
	if !p.moves(folder, gitstate.Repository) {
		id := before.Manifest.Repository(folder).ID
		move := gitstate.Move{Repo: folder, Kind: gitstate.Repository, From: id, To: id}
		p.Git = append(p.Git, GitMove{move, string(dotGit) + " gets back the objects that it lost"})
	}
	return nil
}

func (p *Plan) refill(ctx context.Context, r refill) error {
	if r.from.Copy != "" {
		if err := p.Folder.Copies().Replenish(ctx, r.from, r.dir.Objects); err != nil {
			return err
		}
	}
	if len(r.stored)+len(r.private) == 0 {
		return nil
	}
	objects, blobs := pack.Set{}, map[pack.ID]pack.ID{}
	for _, id := range r.stored {
		objects[id] = plumbing.AnyObject
	}
	for _, id := range r.private {
		blobs[id] = p.Store.Vault.Name(id)
	}
	// git stumbles over a spoilt file even if a pack has its object.
	if err := r.dir.RemoveLoose(slices.Concat(r.stored, r.private)); err != nil {
		return err
	}
	return p.giveBlobs(p.Store.Owned, blobs, func() error {
		if len(objects) == 0 {
			return nil
		}
		return p.Store.Objects.CopyTo(ctx, p.Store.Owned, objects, nil)
	})
}
