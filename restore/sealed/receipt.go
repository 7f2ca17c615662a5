package sealed

import (
	"cmp"
	"context"
	"errors"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
)

// ending starts the receipt of a change that returned err.
func (g *guard) ending(err error) history.Receipt {
	if err == nil {
		return history.Receipt{Outcome: Succeeded}
	}
	end := history.Receipt{Outcome: Failed, Failure: asText(g.scanner.Mask(err.Error()))}
	var exit interface{ ExitCode() int }
	if errors.As(err, &exit) {
		end.ExitCode = exit.ExitCode()
	}
	return end
}

// takeReceipt records how the change ended and what it left.
func (g *guard) takeReceipt(ctx context.Context, end history.Receipt) error {
	target := g.Intent.Target
	after, st, err := measure(ctx, g.root, target, true)
	if err != nil {
		return err
	}
	end.Name, end.Time, end.Before, end.After, end.Mode, end.Mtime = g.name, g.now(), g.Intent.Before, after, st.Perm, st.Mtime
	if end.Logs, err = liveLogs(ctx, g.root, target, true); err != nil {
		return err
	}
	if st.Kind == fsguard.File { // which the change may have renamed into place
		if err := g.folderOf(target).SyncDir(""); err != nil {
			return err
		}
	}
	if err := g.advance(ctx, Applied, func(e *history.Guard) { e.Receipt = end }); err != nil {
		return err
	}
	return g.fileReceipt()
}

func (g *guard) folderOf(a fsguard.Address) *fsguard.Store {
	return g.side.At(g.root.Path()).Sub(string(a.Dir()))
}

// resume gives a change that has run its receipt, if it has none.
func (g *guard) resume(ctx context.Context) error {
	if g.State != Running {
		return g.fileReceipt()
	}
	// The command may have outlived its caller, and still be at work.
	if file, err := hold(g.root, g.Intent.Target); err == nil {
		file.release()
	} else if errors.Is(err, errs.Busy) {
		return err
	}
	return g.takeReceipt(ctx, history.Receipt{Outcome: Interrupted})
}

// fileReceipt checks the layout, and adds the receipt to it if that is due.
func (g *guard) fileReceipt() error {
	if err := g.checkLayout(); err != nil || g.State != Applied || g.Sealed {
		return err
	}
	// With the whole folder gone, the change must still be able to complete.
	if st, err := g.evidence.Info(""); err != nil || st.Kind == fsguard.Missing {
		return err
	}
	return g.publish(receiptFile, g.Receipt)
}

// settle finishes the stages that follow the change itself. record takes the
// receipt, while another core checks the backup again for the seal.
func (g *guard) settle(ctx context.Context, record func() error) error {
	e := g.Guard
	check := func(ctx context.Context) error {
		if e.Sealed || e.State == Completed {
			return nil
		}
		drift, err := g.inspectBackup(ctx, e)
		return cmp.Or(err, g.damaged(drift))
	}
	if err := beside(ctx, check, record); err != nil || g.Sealed {
		return err
	}
	return g.seal(ctx)
}
