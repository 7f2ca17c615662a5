// Package repocopy keeps what it takes to rebuild each .git of a workspace.
//
// The files that git never changes in place (packs, loose objects, LFS objects) are
// hard-linked, or copied, into a pool for each repository in the store's private
// folder. All else goes in the vault, with a listing for each folder. A checkpoint
// holds one [Record] for each repository.
//
// A pool is durable before the listings that name its files, and those before a record
// is returned. A pooled file goes when no record needs it, or once other pooled packs
// have all its objects. The index of such a pack stays, to tell what to look for.
//
// Writers must take turns, as they do under a store's lock.
package repocopy

import (
	"context"
	"path/filepath"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/vault"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

const (
	dotGit      = ".git"
	poolsFolder = "pools" // in the private folder
)

// A Record is one .git as of a checkpoint.
type Record = stage.RepositoryCopy

// A Reason is why a .git was not copied.
type Reason = stage.Reason

// The reasons.
const (
	NoVault    Reason = "no_vault"
	HoldsStore Reason = "holds_store" // the copy would go with it
	OverBudget Reason = "over_budget"
	Failed     Reason = "failed"
	Unsaved    Reason = stage.Unsaved // only a reader has looked
)

// Copies are those of one workspace.
type Copies struct {
	Root  string
	Vault *vault.Vault   // nil if there is none
	Cache *fsguard.Store // the workspace's cache folder
	// Private gives the store's private folder, or nil if there is none and create is false.
	Private func(ctx context.Context, create bool) (*fsguard.Store, error)
	// Objects, unless nil, is closed before a .git is deleted. It may have mapped a pack
	// that the two share, and Windows removes no name of such a file.
	Objects *pack.Store
	// Mirror, unless nil, is a folder beside the pools that has the objects of Root's own .git.
	// What cannot be linked from git is linked from there, so that it is copied only once.
	Mirror *fsguard.Store
}

// pools returns nil if there is no private folder and create is false.
func (c Copies) pools(ctx context.Context, create bool) (*fsguard.Store, error) {
	private, err := c.Private(ctx, create)
	if private == nil || err != nil {
		return nil, err
	}
	return private.Sub(poolsFolder).In(ctx), nil
}

// Holding returns the one of the records in whose .git a folder lies, if any, and its path
// there. A submodule's git folder is in that of a repository above it.
func (c Copies) Holding(records []Record, folder *fsguard.Store) (_ Record, inside string) {
	for _, r := range records {
		inside, err := filepath.Rel(filepath.Join(c.Root, string(r.Folder), dotGit), folder.Root())
		if err == nil && filepath.IsLocal(inside) {
			return r, filepath.ToSlash(inside)
		}
	}
	return Record{}, ""
}

// Pooled returns the record that is [Copies.Holding] a folder of objects, and the folder of
// its pool that has those files. That is nil if there is none.
func (c Copies) Pooled(ctx context.Context, records []Record, objects *fsguard.Store) (Record, *fsguard.Store) {
	r, inside := c.Holding(records, objects)
	pools, _ := c.pools(ctx, false) // [Copies.Check] tells why not
	if pools == nil || !validID(r.ID) {
		return r, nil
	}
	return r, pools.Sub(r.ID).Sub(inside)
}

// holder returns the folder that holds a .git, having passed no link on the way.
func (c Copies) holder(ctx context.Context, folder fsguard.Address) (*fsguard.Store, error) {
	root, err := fsguard.OpenRoot(ctx, c.Root)
	if err != nil {
		return nil, err
	}
	defer root.Close() //nolint:errcheck // only read
	if folder != "" {
		_, err = fsguard.ParseAddress(string(folder))
	}
	if err != nil {
		return nil, err
	}
	dir, err := root.OpenDir(folder)
	if err != nil {
		return nil, err
	}
	return fsguard.OpenStore(ctx, c.Root).Sub(string(folder)), dir.Close()
}

func errDamaged(format string, args ...any) error {
	return errs.New(errs.Corrupt, "the copy of the repository is damaged: "+format, args...).
		WithHint("go to another checkpoint, or clone the repository again")
}
