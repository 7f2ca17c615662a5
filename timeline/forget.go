package timeline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gitdir"
	"github.com/sprawlctl/sprawl/internal/record"
	"github.com/sprawlctl/sprawl/internal/upkeep"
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

// Forgotten is a forget, previewed or done.
type Forgotten struct {
	// Rewritten maps the old id of each checkpoint to its new one.
	Rewritten map[string]string `json:"rewritten"`
	// Versions counts the contents that the paths have had.
	Versions int       `json:"versions"`
	Space    Space     `json:"space,omitzero"`
	Remnants []Remnant `json:"remnants"`
}

// A Remnant is a place where forgotten bytes still are, or would come back from.
type Remnant struct {
	Path  Address `json:"path"`
	Where string  `json:"where"`
	Fix   string  `json:"fix"` // what to do about it
}

// Forget purges paths from every checkpoint of every worktree, and from their
// saved indexes. Those checkpoints get new ids, to which the old ones lead, and
// list the paths as left out. No file of a workspace is touched.
//
// While there is a remnant, Forget returns its result along with an
// [errs.Precondition]. Calling it again looks again.
func (t *Timeline) Forget(ctx context.Context, opts ForgetOptions) (*Forgotten, error) {
	var scope stage.Scope
	var trees []gitdir.Worktree
	work := func(o *op) (_ *Forgotten, err error) {
		if scope, err = stage.Scope(opts.Paths).Spelled(o.s.Root); err != nil {
			return nil, err
		} else if len(scope) == 0 {
			return nil, errs.New(errs.Invalid, "forget needs a file or folder inside the workspace").WithHint("`sprawlctl prune` drops whole checkpoints")
		}
		if trees, err = o.s.Git.Worktrees(); err != nil {
			return nil, err
		}
		purged, err := upkeep.Forget(ctx, o.s, scope, o.who.Run, o.actor())
		f := &Forgotten{Rewritten: purged.Rewritten, Versions: purged.Versions, Space: Space(purged.Space), Remnants: []Remnant{}}
		for _, r := range purged.Remains {
			f.Remnants = append(f.Remnants, Remnant(r))
		}
		return f, err
	}
	if opts.Preview {
		return view(ctx, t, work)
	}
	f, err := update(ctx, t, work)
	if err != nil {
		return nil, err
	}
	for _, tree := range trees {
		found, err := t.remnantsIn(ctx, tree.Root, scope)
		if err != nil {
			return f, fmt.Errorf("cannot look for the paths in %s: %w", tree.Root, err)
		}
		f.Remnants = slices.Concat(found, f.Remnants)
	}
	if len(f.Remnants) == 0 {
		return f, nil
	}
	first := f.Remnants[0]
	return f, errs.New(errs.Precondition, "%q is not gone yet: %s", first.Path, first.Where).WithHint("%s; then forget it again to check", first.Fix)
}

// remnantsIn finds what the next checkpoint of a worktree would capture again,
// and the backups of its guarded changes.
func (t *Timeline) remnantsIn(ctx context.Context, root string, scope stage.Scope) (found []Remnant, err error) {
	r := t.repo
	if root != t.Root() {
		// A bare repository has no files, nor has a worktree that was deleted.
		if _, err := gitdir.Open(ctx, root); errors.Is(err, errs.NotFound) || errors.Is(err, errs.Unsupported) {
			return nil, nil
		}
		opts := t.opts.repo()
		opts.MustExist = true
		if r, err = repo.Open(ctx, root, opts); err != nil {
			return nil, err
		}
		defer r.Close()
	}
	var files []Address
	if err := r.View(ctx, func(tx *repo.Tx) error {
		live, err := tx.Look(ctx, scope)
		if err == nil {
			files, err = live.Files(scope)
		}
		return err
	}); err != nil {
		return nil, err
	}
	for _, path := range scope {
		if slices.ContainsFunc(files, path.Contains) {
			found = append(found, Remnant{path, "the next checkpoint in " + root + " would capture it again",
				"delete it there, or add it to .gitignore and, if git tracks it, run `git rm -r --cached -- " + upkeep.Quote(path) + "`"})
		}
	}
	guards, err := sealed.List(ctx, r)
	for _, g := range guards {
		if scope.Contains(g.Target) && g.BackupBytes > 0 {
			found = append(found, Remnant{g.Target, "the guarded change " + g.Name + " in " + root + " has a backup of it", "run `sprawlctl guard complete " + g.Name + "` there"})
		}
	}
	return found, err
}

// renumber gives steps the ids that their checkpoints have now.
func (o *op) renumber(steps []Step) error {
	if _, rewritten, err := o.s.Ledger.Get(record.Rewritten); !rewritten {
		return err
	}
	for i := range steps {
		steps[i].Before, steps[i].After = o.current(steps[i].Before), o.current(steps[i].After)
	}
	return nil
}

// current returns the id to which a checkpoint's id leads, or else that id.
func (o *op) current(id string) string {
	if c, err := o.tx.Find(id); err == nil {
		return c.ID
	}
	return id
}
