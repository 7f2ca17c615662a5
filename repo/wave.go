package repo

import (
	"context"
	"errors"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/record"
)

// WavePre makes a pinned checkpoint and leaves HEAD where it is. No change
// still gives a checkpoint.
func (r *Repo) WavePre(ctx context.Context, req Request) (c *Checkpoint, err error) {
	err = r.Update(ctx, func(tx *Tx) (err error) {
		c, err = tx.Capture(ctx, req, Purpose{})
		return err
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Gone is a file that a checkpoint holds and the workspace has lost.
type Gone struct {
	Path fsguard.Address `json:"path"`
	// Restoration is the way back: "file:<address>@<id>".
	Restoration string `json:"restoration"`
}

// WavePost lists, in byte order, the files in a checkpoint's scope that no
// longer exist. It reads none of them, and a dangling link exists.
func (r *Repo) WavePost(ctx context.Context, id string) (gone []Gone, err error) {
	gone = []Gone{}
	err = r.Update(ctx, func(tx *Tx) error {
		saved, err := tx.Load(id)
		if err != nil {
			return err
		}
		files, err := saved.Snapshot.Files(saved.Summary.Scope)
		if err != nil {
			return err
		}
		for _, path := range files {
			st, err := tx.s.Root.Lstat(path)
			if err = errors.Join(err, ctx.Err()); err != nil && !errors.Is(err, errs.Alias) {
				return err
			}
			if st.Kind == fsguard.Missing || st.Kind == fsguard.Folder {
				gone = append(gone, Gone{path, "file:" + string(path) + "@" + saved.Summary.ID})
			}
		}
		_, err = tx.s.Add(ledger.Entry{
			Run: saved.Summary.Run, Who: saved.Summary.Actor, Kind: record.KindWaveClosed,
			Data: map[string]any{"id": saved.Summary.ID, "gone": len(gone)},
		})
		return err
	})
	return gone, err
}
