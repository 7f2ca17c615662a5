//go:build unix

package torture_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/sprawlctl/sprawl/timeline"
)

// mover is the member that moves the store.
const mover = "mover"

func moveAbout(ctx context.Context, tl *timeline.Timeline, rounds int, acks io.Writer) error {
	for range rounds {
		for _, to := range []timeline.StoreKind{timeline.InGit, timeline.InHome} {
			if _, err := tl.MoveStore(ctx, to); err != nil {
				return fmt.Errorf("move to %s: %w", to, err)
			}
			fmt.Fprintln(acks, "move")
		}
	}
	return nil
}

// saveAndRead makes a checkpoint, and finds it again unless the store is on the move.
// It opens no step, which would have every move refused.
func saveAndRead(ctx context.Context, tl *timeline.Timeline, run, text string, acks io.Writer) error {
	if err := os.WriteFile(filepath.Join(tl.Root(), run, "file"), []byte(text), 0o644); err != nil {
		return err
	}
	c, err := tl.As(timeline.Provenance{Run: run}).Checkpoint(ctx, timeline.CheckpointOptions{})
	if err != nil {
		return fmt.Errorf("checkpoint: %w", err)
	}
	fmt.Fprintf(acks, "checkpoint %s %s/file %s\n", c.ID, run, text)
	if _, err := tl.Repo().Show(ctx, c.ID); err != nil && !errors.Is(err, timeline.ErrBusy) {
		return fmt.Errorf("show: %w", err)
	}
	return nil
}

func TestACrowdWhoseStoreMovesLosesNothing(t *testing.T) {
	const movers, savers = 2, 3
	var moving atomic.Int64
	moving.Store(movers)
	gather(t, func(c *crowd, i int) error {
		if i >= movers+savers {
			return nil
		} else if i >= movers {
			return within(t.Context(), c.dir, func(tl *timeline.Timeline) (err error) {
				for n := 0; err == nil && n < scaled(10, 200) && (n == 0 || moving.Load() > 0); n++ {
					err = saveAndRead(t.Context(), tl, runOf(i), fmt.Sprint(n), &c.acks[i])
				}
				return err
			})
		}
		defer moving.Add(-1)
		choice := random(runOf(i))
		for life := range scaled(2, 20) {
			if err := c.processAs(mover, i, life, 2, 1+choice.IntN(400)); err != nil {
				return err
			}
		}
		return c.processAs(mover, i, 0, 1, 0)
	})
}
