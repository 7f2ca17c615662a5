package sealed

import (
	"context"
	"io"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
)

// examine returns a target's content, and whether a copy of it must be encrypted.
// The scan shares the pass that hashes.
func (g *guard) examine(ctx context.Context, file *held) (content Content, secret bool, _ error) {
	useVault, err := engine.In(ctx, g.workspace.View, (*engine.Tx).UsesVault)
	if err != nil {
		return content, false, err
	}
	if _, byName := g.scanner.Name(file.address); byName || !useVault {
		content, err = digest(ctx, file, nil)
		return content, useVault, err
	}
	r, w := io.Pipe()
	err = beside(ctx, func(context.Context) error {
		found, err := g.scanner.Reader(file.address, r)
		secret = len(found) > 0
		_, _ = io.Copy(io.Discard, r) // a scan may end early; the hash may not
		return err
	}, func() (err error) {
		defer w.Close()
		content, err = digest(ctx, file, func(_ int64, block []byte) error {
			_, err := w.Write(block)
			return err
		})
		return err
	})
	return content, secret, err
}

// needKey makes the vault's key if there is none yet, or refuses a target that has a secret.
func (g *guard) needKey(ctx context.Context, file *held) error {
	return g.workspace.Update(ctx, func(tx *engine.Tx) error {
		err := tx.Store.Vault.Ready()
		if err == nil {
			return nil
		}
		mend := errs.HintOf(err)
		if mend == "" {
			mend = "mend the vault"
		}
		return errs.New(errs.CodeOf(err), "%q holds a secret, and a copy of it cannot be encrypted: %w", g.scanner.MaskPath(file.address), err).
			WithHint("%s; or allow a plain copy by setting sprawl.vault to false in git's config", mend)
	})
}
