package bundle

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/pack"
)

// RestoreOptions adjust a [Restore].
type RestoreOptions struct {
	// Clock is the time of the record of arrival. The default is time.Now.
	Clock func() time.Time
	// Notice, if set, is told in a sentence when the home cannot be used, so that
	// the checkpoints go in the repository.
	Notice   func(string)
	Progress func(Progress)
}

// filePermBits leaves out setuid and setgid: a file's owner does not travel,
// so they would grant the rights of whoever restores it.
const filePermBits = 0o1777

// Restore makes a workspace at dest, which must be absent or empty, from the
// bundle in dir. It makes every check of [Verify] before dest changes. The
// bundle of a plain folder gives a plain folder. The checkpoints go where those of
// any new workspace would: in the home, unless sprawl.store says git.
func Restore(ctx context.Context, dir, dest string, opts RestoreOptions) (*Manifest, error) {
	b, err := open(ctx, dir, opts.Progress)
	if err != nil {
		return nil, err
	}
	defer b.close()
	r := &restorer{source: b, written: map[fsguard.Address]written{}, now: opts.Clock}
	if r.now == nil {
		r.now = time.Now
	}
	if r.staging, err = openStaging(ctx, dest, dir, cmp.Or(b.m.Perm, 0o777)); err != nil {
		return nil, err
	}
	defer r.staging.close()
	err = engine.Placing{Say: opts.Notice}.Arrive(ctx, engine.Arrival{
		Draft: r.staging.tree.Root(), Folder: r.staging.dest.Root(), Plain: b.plain(), Empty: !b.hasPast(),
		Build: func(inHome *fsguard.Store) error { return r.build(ctx, inHome) },
		Land:  r.staging.land,
	})
	if err != nil {
		return nil, err
	}
	return b.m, nil
}

func (b *source) plain() bool { return b.m.Plain || b.history.refs == nil }

func (b *source) hasPast() bool {
	return b.history.refs != nil || count(b.files, ledgerFolder)+b.m.CASObjects > 0
}

// A restorer builds a workspace in a staging. Each file is read once, and checked
// as it is copied.
type restorer struct {
	*source
	staging *staging
	git     *owner.Checkout // nil for a plain folder
	into    *store.Store    // nil if there is no past
	state   *treeWriter     // of the store's state folder
	now     func() time.Time

	mu      sync.Mutex
	written map[fsguard.Address]written
}

// written is a file or link as git will find it.
type written struct {
	id   pack.ID
	stat fsguard.Stat
}

func (r *restorer) build(ctx context.Context, inHome *fsguard.Store) (err error) {
	if r.hasPast() {
		if err := r.openStore(ctx, inHome); err != nil {
			return err
		}
		defer r.into.Close()
		if r.state, err = newTreeWriter(r.into.Folder("")); err != nil {
			return err
		}
		defer r.state.syncer.Close()
	}
	group, parts := errgroup.WithContext(ctx)
	group.Go(func() error { return r.checkLedger(parts) })
	group.Go(func() error { return r.writeFiles(parts) })
	if r.history.refs != nil {
		group.Go(func() error { return r.writeHistory(parts) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := r.writeLinks(ctx); err != nil {
		return err
	}
	if r.git != nil {
		if err := r.writeIndex(); err != nil {
			return err
		}
	}
	if r.into != nil {
		if err := r.state.finish(); err != nil {
			return err
		}
		if err := r.recordArrival(ctx); err != nil {
			return err
		}
	}
	// Last and from the inside out, since a folder may be closed to its owner.
	for _, f := range slices.Backward(r.folders) {
		if err := unlessModeless(r.staging.tree.SetPerm(string(f.Path), uint32(f.Perm))); err != nil {
			return err
		}
	}
	return r.staging.ready(ctx)
}

// openStore makes the repository, if there is to be one, and the store's state folder.
func (r *restorer) openStore(ctx context.Context, inHome *fsguard.Store) (err error) {
	var repository *owner.GitDir
	if inHome == nil || !r.plain() {
		if r.git, err = owner.Init(ctx, r.staging.tree.Root()); err != nil {
			return err
		}
		r.staging.note(".git")
		repository = r.git.GitDir
	}
	if inHome == nil {
		r.into = store.Open(repository, r.now)
	} else if r.into, err = store.OpenHome(ctx, inHome.Root(), repository, r.now); err != nil {
		return err
	}
	return r.into.Folder("").MakeDirs("")
}

// writeFiles writes the working files, the ledger and the content store.
func (r *restorer) writeFiles(ctx context.Context) error {
	for _, f := range r.folders {
		if err := r.staging.mkdir(f.Path, f.Perm); err != nil {
			return err
		}
	}
	return r.eachFile(ctx, func(f File, read func(io.Writer) (sums, error)) error {
		path, working := inCity(f.Path)
		to := r.staging.treeWriter
		if !working {
			to, path, f.Perm = r.state, f.Path, plainPerm
		}
		var got sums
		st, err := to.create(path, f.Perm&filePermBits, func(w io.Writer) (err error) {
			got, err = read(w)
			return err
		})
		if err == nil && working {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.written[path] = written{got.id, st}
		}
		return err
	})
}

// writeLinks comes after the files, so that none can be written through a link.
func (r *restorer) writeLinks(ctx context.Context) error {
	root, err := fsguard.OpenRoot(ctx, r.staging.tree.Root())
	if err != nil {
		return err
	}
	defer root.Close()
	batch := root.NewBatch()
	batch.AllowNestedState()
	defer batch.Abort()
	for _, l := range r.m.Links {
		if err := batch.Symlink(l.Path, string(l.Target), fsguard.Stat{}); err != nil {
			return err
		}
	}
	if err := batch.Commit(); err != nil {
		return err
	}
	for _, l := range r.m.Links {
		st, err := root.Lstat(l.Path)
		if err != nil {
			return err
		}
		r.written[l.Path] = written{linkID(string(l.Target)), st}
	}
	return nil
}
