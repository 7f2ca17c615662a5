package sealed

import (
	"context"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
)

// A Request says what a change is about to do.
type Request struct {
	// Name is 1 to 64 of a-z 0-9 . _ -, and stands for one run of one change.
	Name string
	// Target is the file that will change. It must exist, and be no link.
	Target fsguard.Address
	// Command describes the change. It is recorded with its secrets masked, and
	// tells a repeated request from another that reuses the name.
	Command []string
}

// Apply backs the target up, calls change, writes a receipt and seals the
// evidence. If change fails, that is recorded and can be rolled back too; the
// error is [errs.Precondition] and wraps the one from change.
//
// Repeating a request finishes whatever was left undone and reports the same
// outcome. It calls change only if no earlier call can have done so: where
// nobody can know, the outcome is [Interrupted], which is an error too.
//
// The Change is returned beside an error whenever the name is on record.
func Apply(ctx context.Context, r *repo.Repo, req Request, change func(context.Context) error) (Change, error) {
	if _, err := fsguard.ParseAddress(string(req.Target)); err != nil {
		return Change{}, err
	}
	return withGuard(ctx, r, req.Name, true, func(g *guard) error {
		in := history.Intent{Name: g.name, Target: req.Target, Command: []string{}, Time: g.now()}
		for _, arg := range g.scanner.MaskArgs(req.Command) {
			in.Command = append(in.Command, asText(arg))
		}
		fresh, err := g.admit(ctx, in)
		if err != nil {
			return err
		}
		var cause error
		record := func() error { return g.resume(ctx) }
		if fresh {
			if err := g.prepare(ctx, in); err != nil {
				return err
			}
			cause = change(ctx)
			// What has happened is recorded even if the caller has given up.
			ctx = context.WithoutCancel(ctx)
			record = func() error { return g.takeReceipt(ctx, g.ending(cause)) }
		}
		if !g.elsewhere {
			if err := g.settle(ctx, record); err != nil {
				return err
			}
		}
		return g.verdict(cause)
	})
}

// asText returns s as it will come back from JSON.
func asText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// admit reports whether a request is new, or repeats the one on record.
func (g *guard) admit(ctx context.Context, in history.Intent) (fresh bool, err error) {
	taken := func(why string) error {
		return errs.New(errs.Conflict, "the guarded change %q %s", g.name, why).
			WithHint("a name stands for one run; choose a new one to run the command")
	}
	if !ran(g.Guard) {
		return true, nil
	}
	if g.elsewhere {
		// Only the file can say whether the change's effect came here too.
		now, _, err := measure(ctx, g.root, in.Target, false)
		if err != nil || in.Target != g.Intent.Target || now == g.Intent.Before || g.State == RolledBack {
			return true, err
		}
		if now != g.Receipt.After || g.Receipt.Outcome != Succeeded {
			return false, taken("was run in another copy of the workspace")
		}
	}
	switch {
	case in.Target != g.Intent.Target || !slices.Equal(in.Command, g.Intent.Command):
		return false, taken("was made with another file or command")
	case g.State == RolledBack:
		return false, taken("was rolled back")
	case g.State == RollingBack && !g.elsewhere:
		return false, torn(g.name, in.Target)
	}
	return false, nil
}

// verdict turns the outcome into Apply's error. cause is nil on a repeat.
func (g *guard) verdict(cause error) error {
	var err *errs.Error
	switch {
	case g.Receipt.Outcome == Succeeded:
		return nil
	case cause != nil:
		err = errs.New(errs.Precondition, "the guarded change %q failed: %w", g.name, masked{cause, g.Receipt.Failure})
	case g.Receipt.Outcome == Failed:
		err = errs.New(errs.Precondition, "the guarded change %q failed earlier, and was not run again: %s", g.name, g.Receipt.Failure)
	default:
		err = errs.New(errs.Precondition, "the guarded change %q was interrupted, and was not run again", g.name)
	}
	if g.State != Applied {
		return err.WithHint("choose a new name to run the command")
	}
	return err.WithHint("`sprawlctl guard rollback %[1]s` puts the file back, `sprawlctl guard complete %[1]s` keeps it; retry under a new name", g.name)
}

// masked is an error under a text that has no secret.
type masked struct {
	error
	text string
}

func (m masked) Error() string { return m.text }
func (m masked) Unwrap() error { return m.error }
