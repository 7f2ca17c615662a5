package plan

import (
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// indexFile reads a checkpoint's index from the store or, if it stages a secret, the vault.
func (in *Planner) indexFile(s *stage.Snapshot) (gitindex.File, error) {
	if saved := s.Manifest.Index; saved.Private != "" {
		return saved.PrivateFile(in.Store.Vault.Read)
	}
	return s.IndexFile()
}

// lostIndex says why a checkpoint's index cannot come back, or is nil.
func (in *Planner) lostIndex(s *stage.Snapshot) (*history.Left, error) {
	saved := s.Manifest.Index
	lost := &history.Left{Path: ".git/index", Reason: saved.Withheld, Lost: true}
	if saved.Unsaved() != "" {
		return lost, nil
	}
	for _, name := range saved.PrivateNames() {
		if err := in.Store.Vault.Check(name); unread(err) {
			return nil, err
		} else if err != nil {
			lost.Detail = WithHint(err)
			return lost, nil
		}
	}
	return nil, nil
}

// privateBlobs returns, by id, the vault's names for those of the staged blobs that it has.
func (in *Planner) privateBlobs(s *stage.Snapshot, index gitindex.File) (map[pack.ID]pack.ID, error) {
	inVault := map[pack.ID]bool{}
	for _, name := range s.Manifest.Index.PrivateNames() {
		inVault[name] = true
	}
	if len(inVault) == 0 {
		return nil, nil
	}
	ids, err := index.Objects()
	blobs := map[pack.ID]pack.ID{}
	for _, id := range ids {
		if name := in.Store.Vault.Name(id); inVault[name] {
			blobs[id] = name
		}
	}
	return blobs, err
}

// givePrivateBlobs writes back the staged blobs that git has pruned and only the vault has.
// git gc leaves them alone until publish has written the index.
func (in *Planner) givePrivateBlobs(to *pack.Store, s *stage.Snapshot, index gitindex.File, publish func() error) error {
	blobs, err := in.privateBlobs(s, index)
	if err != nil {
		return err
	}
	return in.giveBlobs(to, blobs, publish)
}

// giveBlobs takes the vault's name for each blob.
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
