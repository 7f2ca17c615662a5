package timeline

import (
	"context"
	"fmt"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine/upkeep"
)

type (
	// An Audit is what [Timeline.Verify] read, in all worktrees, and found wrong.
	Audit = upkeep.Audit
	// Damage is one thing that is wrong.
	Damage = upkeep.Damage
)

// Verify reads every ledger's chain, the content stores, the private files,
// the pins and each object that they reach. It writes nothing and holds up no writer. If there is
// damage, it returns the audit along with an [errs.Corrupt].
func (t *Timeline) Verify(ctx context.Context) (*Audit, error) {
	a, err := t.workspace.Verify(ctx)
	if err != nil || len(a.Damage) == 0 {
		return a, err
	}
	more := ""
	if n := len(a.Damage) - 1; n > 0 {
		more = fmt.Sprintf(" (and %d more)", n)
	}
	return a, errs.New(errs.Corrupt, "%s%s", a.Damage[0].Detail, more).WithHint("%s", a.Damage[0].Fix)
}
