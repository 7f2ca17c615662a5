package sealed

import (
	"cmp"
	"context"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
)

// Complete gives up the right to roll a change back, and frees its backup. The
// target is not touched. A change that never ran is [Abandoned] instead.
// Repeating the call is harmless.
func Complete(ctx context.Context, r *repo.Repo, name string) (Change, error) {
	return withGuard(ctx, r, name, false, func(g *guard) error {
		switch {
		case g.State == Completed && (g.Sealed || g.elsewhere):
			return nil
		case !ran(g.Guard):
			return g.abandon(ctx)
		case g.State == RolledBack:
			return errs.New(errs.Precondition, "the guarded change %q was rolled back", name).
				WithHint("a rollback frees the backup itself, so there is nothing to complete")
		case g.elsewhere:
			return g.advance(ctx, Completed, func(e *history.Guard) { e.Sealed = true })
		}
		if err := g.resume(ctx); err != nil {
			return err
		}
		if g.State == RollingBack {
			// A torn file is given up only when nothing can mend it.
			for _, name := range []string{backupFile, sourceFile} {
				sound, err := g.sound(ctx, name, g.Intent.Before)
				if sound || err != nil && !lacksKey(err) {
					return cmp.Or(err, torn(g.name, g.Intent.Target))
				}
			}
		}
		if g.State != Completed {
			if err := g.advance(ctx, Completed, nil); err != nil {
				return err
			}
		}
		return g.seal(ctx)
	})
}
