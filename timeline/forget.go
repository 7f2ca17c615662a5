package timeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/engine/upkeep"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore/sealed"
	"github.com/sprawlctl/sprawl/stage"
)

// ForgetOptions say what to purge.
type ForgetOptions struct {
	// Paths are files or folders. Each must be, or have been, in a checkpoint.
	Paths []Address
	// Preview writes nothing, and does not look for remnants.
	Preview bool
}

type (
	// Forgotten is a forget, previewed or done.
	Forgotten = upkeep.Forgotten
	// A Remnant is a place where forgotten bytes still are, or would come back from.
	Remnant = upkeep.Remnant
)

// Forget purges paths from every checkpoint of every worktree, from their
// saved indexes and from the vault. Those checkpoints get new ids, to which the old ones lead, and
// list the paths as left out. No file of a workspace is touched.
//
// While there is a remnant, Forget returns its result along with an
// [errs.Precondition]. Calling it again looks again.
func (t *Timeline) Forget(ctx context.Context, opts ForgetOptions) (*Forgotten, error) {
	var scope stage.Scope
	var trees []owner.Worktree
	work := func(o *op) (_ *Forgotten, err error) {
		if scope, err = stage.Scope(opts.Paths).Spelled(o.tx.Root); err != nil {
			return nil, err
		} else if len(scope) == 0 {
			return nil, errs.New(errs.Invalid, "forget needs a file or folder inside the workspace").WithHint("`sprawlctl prune` drops whole checkpoints")
		}
		if trees, err = o.worktrees(); err != nil {
			return nil, err
		}
		return upkeep.Forget(ctx, o.tx.Store, o.tx.Log, scope, o.who.Run, o.actor())
	}
	transact := update[*Forgotten]
	if opts.Preview {
		transact = view[*Forgotten]
	}
	f, err := transact(ctx, t, work)
	if errors.Is(err, errs.NotFound) { // in no checkpoint, which is not to say nowhere
		backups, _ := guardBackups(ctx, t.Repo(), t.Root(), scope)
		return nil, cmp.Or(notGone(backups), err)
	}
	if err != nil || opts.Preview {
		return f, err
	}
	hidden, err := t.remnantsHidden(ctx, scope)
	if err != nil {
		return f, err
	}
	f.Remnants = append(f.Remnants, hidden...)
	for _, tree := range trees {
		found, err := t.remnantsIn(ctx, tree.Root, scope)
		if err != nil {
			return f, fmt.Errorf("cannot look for the paths in %s: %w", tree.Root, err)
		}
		f.Remnants = slices.Concat(found, f.Remnants)
	}
	return f, notGone(f.Remnants)
}

// notGone is the error for the first of the remnants, if there is one.
func notGone(remnants []Remnant) error {
	if len(remnants) == 0 {
		return nil
	}
	first := remnants[0]
	return errs.New(errs.Precondition, "%q is not gone yet: %s", first.Path, first.Where).WithHint("%s; then forget it again to check", first.Fix)
}

// remnantsIn finds what the next checkpoint of a worktree would capture again,
// and the backups of its guarded changes.
func (t *Timeline) remnantsIn(ctx context.Context, root string, scope stage.Scope) (found []Remnant, err error) {
	w, err := t.openWorktree(ctx, root)
	if errors.Is(err, errs.NotFound) || errors.Is(err, errs.Unsupported) {
		return nil, nil // a bare repository has no files, nor has a worktree that was deleted
	} else if err != nil {
		return nil, err
	}
	defer w.Close()
	var files []Address
	config := "--add"
	if err := w.View(ctx, func(tx *engine.Tx) error {
		live, err := tx.Look(ctx, nil) // a scope would save what it names, wherever that lies
		if err == nil {
			files, err = live.Files(scope)
		}
		if _, plain := tx.Owner.Repository(); plain != nil {
			config = "--global --add"
		}
		return err
	}); err != nil {
		return nil, err
	}
	for _, path := range scope {
		if slices.ContainsFunc(files, path.Contains) {
			found = append(found, Remnant{Path: path, Where: "the next checkpoint in " + root + " would capture it again",
				Fix: "delete it there, or have .gitignore name it and run `git config " + config + " sprawl.skip " + upkeep.Quote(patternOf(path)) +
					"` and, if git tracks it, `git rm -r --cached -- " + upkeep.Quote(path) + "`"})
		}
	}
	backups, err := guardBackups(ctx, (*repo.Repo)(w), root, scope)
	return append(found, backups...), err
}

func guardBackups(ctx context.Context, r *repo.Repo, root string, scope stage.Scope) (found []Remnant, err error) {
	guards, err := sealed.List(ctx, r)
	for _, g := range guards {
		if scope.Contains(g.Target) && g.BackupBytes > 0 {
			found = append(found, Remnant{Path: g.Target, Where: "the guarded change " + g.Name + " in " + root + " has a backup of it", Fix: "run `sprawlctl guard complete " + g.Name + "` there"})
		}
	}
	return found, err
}

// patternOf returns the line of a gitignore file that matches one path.
func patternOf(path Address) string {
	return "/" + strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `).Replace(string(path))
}

// renumber gives steps the ids that their checkpoints have now.
func (o *op) renumber(steps []Step) error {
	if _, rewritten, err := o.tx.Log.Get(history.RewrittenKey); !rewritten {
		return err
	}
	for i := range steps {
		steps[i].Before, steps[i].After = o.current(steps[i].Before), o.current(steps[i].After)
	}
	return nil
}

// current returns the id to which a checkpoint's id leads, or else that id.
func (o *op) current(id string) string {
	if c, err := history.FindCheckpoint(o.tx.Log.View, id); err == nil {
		return c.ID
	}
	return id
}
