package gitstate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner"
)

// A Transaction holds git's locks in every repository of a plan. A running git waits
// only 100 ms for a ref, so it should end soon. With reftable no other ref of those
// repositories can be written meanwhile, not even a pin.
type Transaction struct{ repos []*owner.Transaction }

// Prepare takes all the locks, and changes nothing that git can see but for the list of
// a shallow clone's cuts, which it may add to. It fails with
// [errs.Busy] if git holds one, or has changed something since the live state was read.
// The reflogs will give that time and message. End it with Commit or Abort.
func (p *Plan) Prepare(ctx context.Context, when time.Time, message string) (*Transaction, error) {
	if len(p.Conflicts) > 0 {
		return nil, errs.New(errs.Conflict, "%s", p.Conflicts[0]).WithHint("TravelOptions.FilesOnly leaves git as it is")
	}
	t := &Transaction{}
	for _, r := range p.repos {
		name, email := r.dir.Committer()
		r.edit.Log = owner.Reflog{Name: cmp.Or(name, "sprawl"), Email: cmp.Or(email, "sprawl@localhost"), When: when, Message: message}
		r.dir, r.edit.OldLogs = r.dir.In(ctx), r.oldLogs()
		var prepared *owner.Transaction
		err := r.recut(ctx)
		if err == nil {
			prepared, err = r.dir.Prepare(ctx, r.edit)
		}
		if err != nil {
			t.Abort()
			return nil, fmt.Errorf("%s%w", within(r.folder, ""), err)
		}
		t.repos = append(t.repos, prepared)
	}
	return t, nil
}

// oldLogs returns the reflogs of the branches that come back, be it in a namesake's place.
func (r *repoPlan) oldLogs() map[string]string {
	logs := map[string]string{}
	for name, s := range r.edit.Refs {
		if r.OldLog != nil && s.Old != s.New && s.New != "" && strings.HasPrefix(name, branchPrefix) {
			logs[name] = r.OldLog(r.dir.Common, name, s)
		}
	}
	maps.DeleteFunc(logs, func(_, log string) bool { return log == "" })
	return logs
}

// Commit makes the moves durably, and frees the locks. After a failure or a crash git
// works, and a new plan for the same change has the moves that are left.
func (t *Transaction) Commit() error {
	defer t.Abort()
	for _, prepared := range t.repos {
		err := prepared.Commit()
		if err != nil {
			return err
		}
	}
	return nil
}

// Abort frees the locks. It is harmless after Commit.
func (t *Transaction) Abort() {
	for _, prepared := range t.repos {
		prepared.Abort()
	}
}

// SweepLocks frees the locks that a crashed transaction left in the repositories at
// those folders, as [owner.GitDir.SweepLocks] does.
func SweepLocks(ctx context.Context, root string, folders ...fsguard.Address) (err error) {
	for _, folder := range folders {
		if dir, openErr := open(ctx, root, folder); openErr == nil { // a plan names one that will not open
			err = errors.Join(err, dir.SweepLocks())
		}
	}
	return err
}
