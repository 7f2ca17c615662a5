package repo

import (
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/record"
)

// ErrPruned is in the chain of the [errs.Precondition] with which a lookup of a
// pruned checkpoint fails.
const ErrPruned = prunedError("was pruned")

type prunedError string

func (e prunedError) Error() string { return string(e) }

func pruned(prefix string, r ledger.Record) error {
	return errs.New(errs.Precondition, "checkpoint %s %w on %s", Short(strings.TrimSpace(prefix)), ErrPruned, r.Time.UTC().Format(time.DateOnly)).
		WithHint("choose another from `sprawlctl log`; a bundle made before then still has it")
}

// listed reports whether the ledger has a checkpoint of this very id, which has
// been neither pruned nor replaced.
func (tx *Tx) listed(id string) (bool, error) {
	r, found, err := tx.s.Ledger.Get(record.Checkpoint(id))
	if !found || r.Kind != record.KindCheckpoint {
		return false, err
	}
	s, err := summaryOf(r)
	return s.ID == id, err
}
