package timeline

import (
	"context"
	"fmt"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/upkeep"
	"github.com/sprawlctl/sprawl/internal/workspace"
)

// An Audit is what [Timeline.Verify] read, in all worktrees, and found wrong.
type Audit struct {
	Records     uint64 `json:"records"`
	Checkpoints int    `json:"checkpoints"`
	Content     int    `json:"content"` // files in content stores
	Objects     int    `json:"objects"`
	// Strays are pins that no ledger knows. A crash leaves one, harmlessly.
	Strays int      `json:"strays"`
	Damage []Damage `json:"damage"`
}

// Damage is one thing that is wrong.
type Damage struct {
	// Kind is ledger, content, pin, object or history.
	Kind   string `json:"kind"`
	Detail string `json:"detail"`
	// Checkpoints are those that it bears on, where that is known.
	Checkpoints []string `json:"checkpoints"`
	Fix         string   `json:"fix"` // the way to carry on
}

// Verify reads every ledger's chain, the content stores, the pins and each
// object that they reach. It writes nothing and holds up no writer. If there is
// damage, it returns the audit along with an [errs.Corrupt].
func (t *Timeline) Verify(ctx context.Context) (*Audit, error) {
	found, err := upkeep.Verify(ctx, workspace.Of(t.repo))
	if err != nil {
		return nil, err
	}
	a := &Audit{found.Records, found.Checkpoints, found.Content, found.Objects, found.Strays, []Damage{}}
	for _, d := range found.Damage {
		a.Damage = append(a.Damage, Damage{d.Kind, d.Detail, d.Checkpoints, d.Fix()})
	}
	if len(a.Damage) == 0 {
		return a, nil
	}
	more := ""
	if n := len(a.Damage) - 1; n > 0 {
		more = fmt.Sprintf(" (and %d more)", n)
	}
	return a, errs.New(errs.Corrupt, "%s%s", a.Damage[0].Detail, more).WithHint("%s", a.Damage[0].Fix)
}
