package repo

import (
	"context"
	"errors"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/history"
)

// A Request asks for a checkpoint.
type Request = engine.Request

// WavePre makes a pinned checkpoint and leaves HEAD where it is. No change
// still gives a checkpoint.
func (r *Repo) WavePre(ctx context.Context, req Request) (*Checkpoint, error) {
	return engine.In(ctx, r.workspace().Update, func(tx *engine.Tx) (*Checkpoint, error) { return tx.Capture(ctx, req, engine.Purpose{}) })
}

// Gone is a file that a checkpoint holds and the workspace has lost.
type Gone struct {
	Path fsguard.Address `json:"path"`
	// Restoration is the way back, for restore.PutBack: "file:<address>@<id>".
	Restoration string `json:"restoration"`
}

// WavePost lists, in byte order, the files in a checkpoint's scope that no
// longer exist. It reads none of them, and a dangling link exists.
func (r *Repo) WavePost(ctx context.Context, id string) (gone []Gone, err error) {
	gone = []Gone{}
	err = r.workspace().Update(ctx, func(tx *engine.Tx) error {
		saved, err := tx.Load(id)
		if err != nil {
			return err
		}
		files, err := saved.Snapshot.Files(saved.Summary.Scope)
		if err != nil {
			return err
		}
		for _, path := range files {
			st, err := tx.Root.Lstat(path)
			err = errors.Join(err, ctx.Err())
			if err != nil && !errors.Is(err, errs.Alias) {
				return err
			}
			if st.Kind == fsguard.Missing || st.Kind == fsguard.Folder {
				gone = append(gone, Gone{path, "file:" + string(path) + "@" + saved.Summary.ID})
			}
		}
		_, err = tx.Log.Add(saved.Summary.Run, saved.Summary.Actor, history.WaveClosed{ID: saved.Summary.ID, Gone: len(gone)})
		return err
	})
	return gone, err
}
