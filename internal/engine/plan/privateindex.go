package plan

import (
	"errors"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// A savedIndex is a checkpoint's index, as read from the store or, if it stages a secret,
// the vault.
type savedIndex struct {
	gitindex.File
	// private has, by id, the vault's names for the staged blobs that it keeps.
	private map[pack.ID]pack.ID
}

// loadIndex reads a checkpoint's index, or says why that cannot come back.
func (in *Planner) loadIndex(s *stage.Snapshot) (index savedIndex, lost *history.Left, err error) {
	saved := s.Manifest.Index
	lost = &history.Left{Path: ".git/index", Reason: saved.Withheld, Lost: true}
	switch {
	case saved.Unsaved() != "":
		return index, lost, nil
	case saved.Private == "":
		index.File, err = s.IndexFile()
		if errors.Is(err, errs.NotFound) {
			err = errNoIndex("its copy is gone")
		}
		return index, nil, err
	}
	index, err = in.loadPrivateIndex(saved)
	if err == nil || unread(err) {
		return index, nil, err
	}
	lost.Detail = WithHint(err)
	return savedIndex{}, lost, nil
}

// loadPrivateIndex also checks the staged blobs.
func (in *Planner) loadPrivateIndex(saved stage.Index) (index savedIndex, err error) {
	index.File, err = saved.PrivateFile(in.Store.Vault.Read)
	if err != nil {
		return index, err
	}
	inVault := map[pack.ID]bool{}
	for _, name := range saved.PrivateNames() {
		inVault[name] = true
	}
	ids, err := index.Objects()
	index.private = map[pack.ID]pack.ID{}
	for i := 0; err == nil && i < len(ids); i++ {
		if name := in.Store.Vault.Name(ids[i]); inVault[name] {
			index.private[ids[i]], err = name, in.Store.Vault.Check(name)
		}
	}
	return index, err
}

func errNoIndex(cause string) error {
	return errs.New(errs.Precondition, "the checkpoint's index is unavailable: %s", cause).WithHint("TravelOptions.FilesOnly leaves the index as it is")
}

// giveBlobs writes back those of the blobs, given with their names in the vault, that git has
// pruned. git gc leaves them alone until publish has written what names them.
func (in *Planner) giveBlobs(to *pack.Store, blobs map[pack.ID]pack.ID, publish func() error) error {
	if len(blobs) == 0 {
		return publish()
	}
	batch := to.NewBatch()
	defer batch.Close()
	for id, name := range blobs {
		if has, _ := to.Has(id); has { // in doubt, give it
			continue
		}
		data, err := in.Store.Vault.Read(name)
		if err == nil {
			err = batch.Add(plumbing.BlobObject, id, data)
		}
		if err != nil {
			return err
		}
	}
	if err := batch.Flush(); err != nil {
		return err
	}
	return publish()
}
