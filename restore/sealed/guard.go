package sealed

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/scan"
)

// A guard is one call's sole right to a change.
type guard struct {
	location
	history.Guard
	workspace *engine.Workspace
	root      *fsguard.Root
	scanner   *scan.Scanner
	elsewhere bool
}

// withGuard calls act with the change locked, and returns the change as act
// left it. Unless create is set, the change must exist.
func withGuard(ctx context.Context, r *repo.Repo, name string, create bool, act func(*guard) error) (Change, error) {
	if err := checkName(name); err != nil {
		return Change{}, err
	}
	g := &guard{workspace: (*engine.Workspace)(r)}
	// A writer's turn, though it writes nothing, refuses a workspace in which
	// no record could be made before the lock leaves a file there.
	err := (*engine.Workspace)(r).Update(ctx, func(tx *engine.Tx) (err error) {
		if !create {
			if _, _, err := lookup(tx, name); err != nil {
				return err
			}
		}
		g.location, g.scanner = locate(tx, name), tx.Scanner
		g.root, err = engine.OpenRoot(ctx, tx.Owner)
		return err
	})
	if g.root != nil {
		defer g.root.Close()
	}
	if err != nil {
		return Change{}, err
	}

	lock, err := g.side.Lock(ctx, name+lockSuffix, 0)
	if errors.Is(err, errs.Busy) {
		return Change{}, busy(name)
	} else if err != nil {
		return Change{}, err
	}
	defer lock.Unlock() //nolint:errcheck // it is closed, and so released, either way
	if err := g.load(ctx); err != nil {
		return Change{}, err
	}
	err = act(g)
	if g.Version == 0 {
		return Change{}, err
	}
	c, describeErr := g.describe(g.Guard)
	return c, errors.Join(err, describeErr)
}

func busy(name string) error {
	return errs.New(errs.Busy, "another command is working on the guarded change %q", name).
		WithHint("try again when it has finished")
}

func (g *guard) load(ctx context.Context) error {
	return g.workspace.View(ctx, func(tx *engine.Tx) (err error) {
		if g.Guard, err = readEntry(tx.Log.View, g.name); err != nil {
			return err
		}
		local, err := g.local(g.Guard)
		g.elsewhere = !local
		return err
	})
}

func (g *guard) now() time.Time { return g.workspace.Now().UTC().Truncate(time.Millisecond) }

// advance records the entry in a state, as edit (which may be nil) changes it,
// provided that the ledger's latest record is still the one this call knows.
func (g *guard) advance(ctx context.Context, to State, edit func(*history.Guard)) error {
	next := g.Guard
	next.State, next.Sealed = to, false
	if edit != nil {
		edit(&next)
	}
	err := g.workspace.Update(ctx, func(tx *engine.Tx) error {
		latest, err := readEntry(tx.Log.View, g.name)
		if err != nil {
			return err
		}
		if latest.Version != g.Version {
			return errs.New(errs.Conflict, "the guarded change %q became %s meanwhile", g.name, latest.State).
				WithHint("look at `sprawlctl guard list`, then try again")
		}
		if to == Running || to == RollingBack {
			if err := checkAlone(tx, next.Intent); err != nil {
				return err
			}
		}
		next.Intent.Name = g.name
		r, err := tx.Log.Add(history.DefaultRun, history.DefaultActor, next)
		next.Version = r.Seq + 1
		return err
	})
	if err == nil {
		g.Guard = next
	}
	return err
}

// holdAlone is hold, unless another change has the target: its command must
// not find the file locked. advance asks again, for the answer that counts.
func (g *guard) holdAlone(ctx context.Context, in history.Intent) (*held, error) {
	if err := g.workspace.View(ctx, func(tx *engine.Tx) error { return checkAlone(tx, in) }); err != nil {
		return nil, err
	}
	return hold(g.root, in.Target)
}

// checkAlone refuses a target that another change is altering, or left half altered.
func checkAlone(tx *engine.Tx, in history.Intent) error {
	changes, err := list(tx)
	for _, c := range changes {
		same := c.Target == in.Target || strings.EqualFold(string(c.Target), string(in.Target)) && tx.Root.FoldsCase()
		switch {
		case !same || c.Name == in.Name || c.Elsewhere || c.State != Running && c.State != RollingBack:
		case c.Active:
			return busy(c.Name)
		case c.Torn:
			return torn(c.Name, c.Target)
		default:
			return errs.New(errs.Precondition, "the guarded change %q of %q was interrupted", c.Name, c.Target).
				WithHint("settle it first: `sprawlctl guard rollback %[1]s` or `sprawlctl guard complete %[1]s`", c.Name)
		}
	}
	return err
}

func torn(name string, target fsguard.Address) error {
	return errs.New(errs.Precondition, "%q is torn: the rollback of %q was interrupted", target, name).
		WithHint("finish it with `sprawlctl guard rollback %s`", name)
}

// needSpace refuses to go on unless store's filesystem has that many bytes, and
// some more for documents and the ledger.
func needSpace(store *fsguard.Store, bytes int64, what string) error {
	const margin = 1 << 20
	free, err := store.FreeSpace()
	if need := uint64(bytes) + margin; err == nil && free < need {
		return errs.New(errs.Exhausted, "%s needs %d bytes at %s, and %d are free", what, need, store.Root(), free).
			WithHint("make room; `sprawlctl guard complete NAME` frees the backup of an earlier change")
	}
	return err
}
