package timeline

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/stage"
)

// A ForkState says what has become of a fork's folder.
type ForkState string

// The states of a fork. One that is missing or removed stands for its last checkpoint.
const (
	ForkIdle    ForkState = "idle"
	ForkWorking ForkState = "working" // a step is open there
	ForkMissing ForkState = "missing" // git knows the worktree, and its folder is gone
	ForkRemoved ForkState = "removed"
)

// A ForkStatus is a fork as it is now.
type ForkStatus struct {
	Fork
	State ForkState `json:"state"`
	// Latest is its last checkpoint.
	Latest string `json:"latest"`
	// Changed counts the files that it has changed since it began, and Pending those
	// with a change that has not been applied here.
	Changed int `json:"changed"`
	Pending int `json:"pending"`
	// Applied is set if any of its changes stands applied here.
	Applied bool `json:"applied"`
	// StartLost is set if what it began with is gone, so that nothing can be counted or applied.
	StartLost bool `json:"start_lost,omitempty"`
}

// Forks lists the repository's forks, oldest first, with those that were removed.
func (t *Timeline) Forks(ctx context.Context) ([]ForkStatus, error) {
	return view(ctx, t, func(o *op) ([]ForkStatus, error) {
		forks, err := o.forks()
		list := make([]ForkStatus, len(forks))
		for i := 0; i < len(forks) && err == nil; i++ {
			err = o.lookAt(forks[i], func(now *stage.Snapshot) (err error) {
				list[i], err = o.forkStatus(forks[i], now)
				return err
			})
		}
		return list, err
	})
}

// ForkFolders returns the folders of the forks that are idle or working. Unlike
// [Timeline.Forks], it looks at none of their files.
func (t *Timeline) ForkFolders(ctx context.Context) ([]string, error) {
	return view(ctx, t, func(o *op) (dirs []string, err error) {
		forks, err := o.forks()
		for _, f := range forks {
			if f.present() {
				dirs = append(dirs, f.Dir)
			}
		}
		return dirs, err
	})
}

// DiffFork calls each with the patch of every file that the fork in dir has changed
// since it began, committed or not. With binary, the content of binary files is in git's
// binary format. It writes nothing.
func (t *Timeline) DiffFork(ctx context.Context, dir string, binary bool, each func(Patch) error) error {
	_, err := view(ctx, t, func(o *op) (*knownFork, error) {
		f, err := o.forkAt(dir)
		if err != nil {
			return nil, err
		}
		start, err := o.startOf(f)
		if err != nil {
			return nil, err
		}
		if !f.present() {
			return f, o.tx.Diff(ctx, Comparison{From: start.Summary.ID, To: f.latest.ID}, binary, each)
		}
		return f, o.readFork(f, func(tx *engine.Tx) error { return tx.Diff(ctx, Comparison{From: start.Summary.ID}, binary, each) })
	})
	return err
}

// A knownFork is a fork as a transaction of another worktree finds it.
type knownFork struct {
	*history.Forked
	history *op // which reads its ledger
	state   ForkState
	tree    owner.Worktree
	latest  engine.Summary
}

func (f *knownFork) id() string    { return f.history.tx.Log.ID }
func (f *knownFork) present() bool { return f.state == ForkIdle || f.state == ForkWorking }

// over returns the op as it reads another of the store's histories.
func (o *op) over(tx *engine.Tx) *op {
	other := *o
	other.tx = tx
	return &other
}

// holderOf returns the op as it reads the history, of whichever worktree, that has an id.
func (o *op) holderOf(id string) (*op, error) {
	tx, err := o.tx.Holder(o.ctx, id)
	return o.over(tx), err
}

func (o *op) forks() (forks []*knownFork, err error) {
	others, err := o.tx.Others(o.ctx)
	if err != nil {
		return nil, err
	}
	trees, err := o.worktrees()
	if err != nil {
		return nil, err
	}
	for _, tx := range others {
		f := &knownFork{history: o.over(tx), state: ForkRemoved}
		f.Forked, err = history.ForkOf(tx.Log.View)
		if err == nil && f.Forked != nil {
			forks, err = append(forks, f), f.locate(trees)
		}
		if err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(forks, func(a, b *knownFork) int { return a.Time.Compare(b.Time) })
	return forks, nil
}

// locate finds the fork among git's worktrees, wherever git has moved it.
func (f *knownFork) locate(trees []owner.Worktree) (err error) {
	o := f.history
	f.latest, err = o.tx.Latest(history.LatestKey)
	i := slices.IndexFunc(trees, func(w owner.Worktree) bool { return w.StateID == f.id() })
	if i < 0 || err != nil {
		return err
	}
	f.tree, f.Dir, f.state = trees[i], trees[i].Root, ForkMissing
	checkout, err := owner.Open(o.ctx, f.Dir)
	if errors.Is(err, errs.NotFound) || err == nil && checkout.Git.Root() != f.tree.Git.Root() {
		return nil
	} else if err != nil {
		return err
	}
	f.state = ForkIdle
	open, err := o.openSteps()
	for _, d := range open {
		alive, err := o.alive(d)
		if err != nil {
			return err
		}
		if alive {
			f.state = ForkWorking
		}
	}
	return err
}

// forkAt returns the fork in dir or, if there is none, the last that was.
func (o *op) forkAt(dir string) (found *knownFork, err error) {
	path, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	parent, _ := fsguard.RealPath(filepath.Dir(path)) // either may be gone
	real, _ := fsguard.RealPath(path)
	path = cmp.Or(real, filepath.Join(cmp.Or(parent, filepath.Dir(path)), filepath.Base(path)))
	forks, err := o.forks()
	for _, f := range forks {
		if f.Dir == path && (found == nil || found.state == ForkRemoved) {
			found = f
		}
	}
	switch {
	case found != nil, err != nil:
		return found, err
	case path == o.tx.Path():
		return nil, errs.New(errs.Invalid, "%s is this very workspace", path).WithHint("do this from the workspace that it was forked from")
	}
	return nil, errs.New(errs.NotFound, "%s is not a fork of this repository", path).WithHint("`sprawlctl forks` lists them")
}

// startOf returns the files with which a fork began.
func (o *op) startOf(f *knownFork) (start *engine.Saved, err error) {
	if !f.Edited {
		start, err = f.history.tx.Load(f.Checkpoint)
	}
	if f.Edited || errors.Is(err, errs.Precondition) {
		start, err = o.tx.Borrow(o.ctx, f.Source)
	}
	if errors.Is(err, errs.Precondition) {
		return nil, errs.New(errs.Precondition, "what the fork in %s began with is no longer known: %w", f.Dir, err).
			WithHint("`sprawlctl take-back %s PATH` takes single files as it last saved them", history.Short(f.latest.ID))
	}
	return start, err
}

// readFork runs work in a fork that is present, as a reader of its own workspace.
func (o *op) readFork(f *knownFork, work func(*engine.Tx) error) error {
	w, err := o.openWorktree(o.ctx, f.Dir)
	if err != nil {
		return err
	}
	defer w.Close()
	return w.View(o.ctx, work)
}

// lookAt calls work with a fork's files as they are, or as they last were.
func (o *op) lookAt(f *knownFork, work func(*stage.Snapshot) error) error {
	if !f.present() {
		last, err := f.history.tx.Load(f.latest.ID)
		if err != nil {
			return err
		}
		return work(last.Snapshot)
	}
	return o.readFork(f, func(tx *engine.Tx) error {
		now, err := tx.Look(o.ctx, nil)
		if err != nil {
			return err
		}
		return work(now)
	})
}

// saveFork makes a checkpoint of the fork in dir, in its own history, unless that is
// gone. It returns the fork's last checkpoint.
func (t *Timeline) saveFork(ctx context.Context, dir string) (id string, err error) {
	f, err := view(ctx, t, func(o *op) (*knownFork, error) { return o.forkAt(dir) })
	if err != nil {
		return "", err
	}
	if !f.present() {
		return f.latest.ID, nil
	}
	err = t.inFork(ctx, &f.Fork, func(tx *engine.Tx) error {
		// As whoever saved last, so that a fork which has not changed gets no new checkpoint.
		req := engine.Request{Provenance: f.latest.Provenance, Progress: t.opts.Progress}
		c, err := tx.Capture(ctx, req, engine.Purpose{Auto: true, Rescue: true})
		if err == nil {
			id = c.ID
		}
		return err
	})
	return id, err
}

func (o *op) forkStatus(f *knownFork, now *stage.Snapshot) (ForkStatus, error) {
	s := ForkStatus{Fork: f.Fork, State: f.state, Latest: f.latest.ID}
	bases, err := o.basesOf(f)
	if err != nil {
		return s, err
	}
	s.Applied = len(bases) > 0
	all, allErr := o.incoming(f, nil, now, unsavedTip)
	pending, err := o.incoming(f, bases, now, unsavedTip)
	if errors.Is(allErr, errs.Precondition) {
		s.StartLost = true
		return s, nil
	}
	s.Changed, s.Pending = countFiles(all), countFiles(pending)
	return s, cmp.Or(allErr, err)
}

func countFiles(goals []plan.Goal) (n int) {
	for _, g := range goals {
		if (stage.Delta{From: g.Expect, To: g.Want}).FileChanged() {
			n++
		}
	}
	return n
}
