package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/repocopy"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/internal/vault"
	"github.com/sprawlctl/sprawl/stage"
)

// A Vaulted is a content that a checkpoint has in the vault.
type Vaulted struct {
	Path fsguard.Address
	Name vault.Name
	// Setup marks git's config, hooks or rules. As with a repository copy, the checkpoint is whole without.
	Setup bool
}

// VaultNeeds says what a log's checkpoints need of the vault. Neighbours mostly agree,
// so it is quickest in their order.
type VaultNeeds struct {
	Log *store.Log

	last  stage.Manifest
	needs []Vaulted
}

// Of returns a list that the caller must not change.
func (n *VaultNeeds) Of(c *history.Checkpoint) ([]Vaulted, error) {
	m, err := n.Log.Manifest(c)
	if err != nil {
		return nil, err
	}
	m.Index, m.Chains, m.Scope = stage.Index{Private: m.Index.Private}, nil, nil // the rest has no bearing
	if reflect.DeepEqual(m, n.last) {
		return n.needs, nil
	}
	s, err := n.Log.Snapshot(c)
	if err != nil {
		return nil, err
	}
	needs, err := vaulted(s)
	if err == nil {
		n.last, n.needs = m, needs
	}
	return needs, err
}

// vaulted returns all that a snapshot has in the vault. Whatever it leaves out is freed.
func vaulted(s *stage.Snapshot) (needs []Vaulted, err error) {
	files, err := s.Private()
	for _, f := range files {
		needs = append(needs, Vaulted{Path: f.Path, Name: f.To.ID})
	}
	for _, name := range s.Manifest.Index.PrivateNames() {
		needs = append(needs, Vaulted{Path: ".git", Name: name})
	}
	state, stateErr := plan.GitState(s)
	for folder, repo := range state {
		for _, name := range repo.Private() {
			needs = append(needs, Vaulted{Path: folder.Join(".git"), Name: name})
		}
		for _, name := range repo.Setup() {
			needs = append(needs, Vaulted{Path: folder.Join(".git"), Name: name, Setup: true})
		}
	}
	return needs, cmp.Or(err, stateErr)
}

// sweepVault frees the private content that no checkpoint needs. What keeps it from
// that, short of a failing disk, stops no other upkeep.
func (r *reclaimer) sweepVault(ctx context.Context) error {
	private, err := r.Private(ctx, false)
	if private != nil {
		r.inVault = map[vault.Name]fsguard.Address{}
		err = r.eachInVault(ctx, func(v Vaulted) { r.inVault[v.Name] = min(cmp.Or(r.inVault[v.Name], v.Path), v.Path) })
	}
	if private != nil && err == nil {
		err = r.sweepCopies(ctx)
	}
	if private != nil && err == nil {
		err = r.Vault.Sweep(func(name vault.Name) bool { return r.inVault[name] != "" })
	}
	if err == nil || failedToLook(err) {
		return err
	}
	r.unswept = fmt.Errorf("the vault could not be swept: %w", err)
	r.deferred = cmp.Or(r.deferred, r.unswept.Error())
	return nil
}

// sweepCopies frees the pooled objects that no repository copy needs, and adds to
// inVault what the copies do.
func (r *reclaimer) sweepCopies(ctx context.Context) error {
	copies, records := copiesIn(r.Tx), slices.Collect(maps.Keys(r.copies))
	err := copies.Names(records, func(name vault.Name) { r.inVault[name] = cmp.Or(r.inVault[name], ".git") })
	if err == nil {
		_, err = copies.Release(ctx, records)
	}
	return err
}

// eachInVault visits what the checkpoints need, and the pins that no ledger knows. It
// leaves their repository copies in copies.
func (r *reclaimer) eachInVault(ctx context.Context, visit func(Vaulted)) error {
	r.copies = map[repocopy.Record]bool{}
	for _, b := range r.all {
		all, inVault := slices.Clone(b.checkpoints), VaultNeeds{Log: b.Log}
		for _, digest := range r.strays {
			all = append(all, &checkpoint{Checkpoint: &history.Checkpoint{Manifest: digest}})
		}
		for _, c := range all {
			needs, err := inVault.Of(c.Checkpoint)
			if c.ID == "" && (errors.Is(err, errs.NotFound) || errors.Is(err, errs.Invalid)) {
				err = nil // the stray is not this workspace's
			}
			err = cmp.Or(ctx.Err(), err)
			if err != nil {
				return err
			}
			for _, record := range inVault.last.Repositories {
				r.copies[record] = true
			}
			for _, need := range needs {
				visit(need)
			}
		}
	}
	return nil
}
