package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/vault"
)

// checkVault reads once each private content that a checkpoint needs. One that
// came in a bundle came without.
func (v *verifier) checkVault(ctx context.Context, b *catalog) error {
	arrival, _, err := b.Get(history.ArrivedKey)
	if failedToLook(err) {
		return err
	}
	inVault := VaultNeeds{Log: b.Log}
	for _, c := range b.checkpoints {
		needs, err := inVault.Of(c.Checkpoint)
		if failedToLook(err) {
			return err
		} else if err != nil && !v.spoilt(c.ID) {
			v.note(inContent, err.Error(), c.ID)
		}
		for _, need := range needs {
			cause, err := v.checkPrivate(ctx, need.Name)
			if err != nil {
				return err
			}
			absent := errors.Is(cause, vault.ErrAbsent)
			switch {
			case cause == nil:
			case absent && (c.Seq < arrival.Seq || v.leftBehind[need.Name]):
				v.leftBehind[need.Name] = true
			case c.Scope.Contains(need.Path):
				detail := fmt.Sprintf("%q: %v", need.Path, cause)
				v.note(inPrivate, detail, c.ID)
				v.fixes[detail] = errs.HintOf(cause)
			}
		}
	}
	v.audit.Private, v.audit.LeftBehind = len(v.private)-len(v.leftBehind), len(v.leftBehind)
	return nil
}

// checkPrivate returns why a content cannot be had.
func (v *verifier) checkPrivate(ctx context.Context, name vault.Name) (cause, err error) {
	cause, done := v.private[name]
	if !done {
		cause = v.Vault.Check(name)
		v.private[name] = cause
	}
	if failedToLook(cause) {
		err = cause
	}
	return cause, cmp.Or(ctx.Err(), err)
}
