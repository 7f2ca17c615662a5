package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/repocopy"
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
		// A bundle has no keeper.
		if kept := inVault.last.Kept; kept != "" && err == nil && c.Seq >= arrival.Seq {
			v.keepers[kept] = append(v.keepers[kept], c.ID)
		}
		for _, record := range inVault.last.Repositories {
			if err := v.checkCopy(ctx, c, record); err != nil {
				return err
			}
		}
		for _, need := range needs {
			if need.Setup && !v.Vault.Has(need.Name) {
				continue
			}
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
				v.notePrivate(c, strconv.Quote(string(need.Path)), cause)
			}
		}
	}
	v.audit.Private, v.audit.LeftBehind = len(v.private)-len(v.leftBehind), len(v.leftBehind)
	return nil
}

func (v *verifier) notePrivate(c *checkpoint, what string, cause error) {
	detail := fmt.Sprintf("%s: %v", what, cause)
	v.note(inPrivate, detail, c.ID)
	v.fixes[detail] = errs.HintOf(cause)
}

// checkCopy reads what a repository copy has in the vault, if the vault has the copy, and
// looks for its objects.
func (v *verifier) checkCopy(ctx context.Context, c *checkpoint, record repocopy.Record) error {
	cause, done := v.copies[record]
	if !done {
		var first error
		copies := copiesIn(v.Tx)
		cause = copies.Names([]repocopy.Record{record}, func(name vault.Name) {
			cause, err := v.checkPrivate(ctx, name)
			first = cmp.Or(first, err, cause)
		})
		cause = cmp.Or(cause, first)
		if cause == nil {
			cause = copies.CheckPool(ctx, record)
		}
		v.copies[record] = cause
	}
	if failedToLook(cause) {
		return cause
	} else if errors.Is(cause, errs.Corrupt) {
		v.notePrivate(c, "the copy of a .git", cause)
	}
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
