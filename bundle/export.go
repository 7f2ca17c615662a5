package bundle

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/engine/upkeep"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/scan"
	"github.com/sprawlctl/sprawl/stage"
)

// ExportOptions adjust an [Export].
type ExportOptions struct {
	// IncludeIgnored carries the files that git ignores. Caches and files with
	// a secret stay behind all the same.
	IncludeIgnored bool
	// Rules are more kinds of secret to look for.
	Rules    []scan.Rule
	Progress func(Progress)
}

// attempts bounds how often work is redone because its source changed.
const attempts = 4

// Export writes the workspace that dir is in, or the plain folder dir, as a
// bundle at dest, which must be absent or empty and lie outside the workspace.
// The manifest lists what stayed behind. A path that cannot be read or an
// object that is missing is an error, never a shorter bundle, unless only
// checkpoints need it: those are listed as unavailable.
func Export(ctx context.Context, dir, dest string, opts ExportOptions) (m *Manifest, err error) {
	r, err := repo.OpenFolder(ctx, dir, repo.Options{Lenient: true, Rules: opts.Rules})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	w := (*engine.Workspace)(r)
	// A checkpoint only adds, so it disturbs no export. Upkeep removes, which
	// looks like damage, but then the ledger has moved on too.
	var audit *upkeep.Audit
	for attempt := 1; ; attempt++ {
		var head string
		err := w.View(ctx, func(tx *engine.Tx) (err error) {
			e := &exporter{tx: tx, opts: opts, meter: meter{report: opts.Progress}}
			if audit != nil {
				e.lost = audit.Lost()
			}
			head = e.tx.Log.Head()
			m, err = e.export(ctx, dest)
			return err
		})
		if !errors.Is(err, errs.Corrupt) || attempt == attempts {
			return m, err
		}
		if audit == nil {
			audit = verified(ctx, w)
			if audit != nil {
				continue
			}
		}
		if !movedOn(ctx, w, head) {
			return nil, err
		}
	}
}

// verified returns nil if the store cannot be verified, or is sound.
func verified(ctx context.Context, w *engine.Workspace) (audit *upkeep.Audit) {
	_ = w.View(ctx, func(tx *engine.Tx) (err error) {
		audit, err = upkeep.Verify(ctx, tx.Store.Store)
		return err
	})
	if audit == nil || len(audit.Damage) == 0 {
		return nil
	}
	return audit
}

func movedOn(ctx context.Context, w *engine.Workspace, head string) (moved bool) {
	return w.View(ctx, func(tx *engine.Tx) error {
		moved = tx.Log.Head() != head
		return nil
	}) == nil && moved
}

// An exporter is one attempt at an export.
type exporter struct {
	// lost, once damage has been found, has the checkpoints that it spoils.
	lost    map[string]bool
	tx      *engine.Tx
	opts    ExportOptions
	staging *staging
	meter   meter

	// Each part of the export fills its own fields of m; mu guards Contents.
	m  Manifest
	mu sync.Mutex
}

func (e *exporter) export(ctx context.Context, dest string) (*Manifest, error) {
	if err := cmp.Or(engine.NeedFolder(e.tx.Owner), owner.CheckRoot(e.tx.Owner)); err != nil {
		return nil, err
	}
	if err := e.tx.Owner.Dir().NeedSHA1("bundle the history of", "run `git bundle create FILE --all`"); err != nil {
		return nil, err
	}
	top, err := e.tx.Root.Lstat("")
	if err != nil {
		return nil, err
	}
	e.m.Version, e.m.Perm = version, stage.Perm(top.Perm)
	if e.staging, err = openStaging(ctx, dest, e.tx.Owner.Root(), e.m.Perm); err != nil {
		return nil, err
	}
	defer e.staging.close()
	for _, folder := range []fsguard.Address{ledgerFolder, casFolder, cityFolder} {
		if err := e.staging.mkdir(folder, 0o777); err != nil {
			return nil, err
		}
	}
	past, err := e.readPast()
	if err != nil {
		return nil, err
	}

	group, parts := errgroup.WithContext(ctx)
	group.Go(func() error { return e.copyFiles(parts) })
	group.Go(func() error { return e.copyTimeline(parts, past) })
	if past.refs != nil {
		group.Go(func() error { return e.packHistory(parts, past.refs) })
	}
	if past.refs != nil && !e.m.Plain {
		group.Go(e.noteCheckout)
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := e.seal(ctx); err != nil {
		return nil, err
	}
	if err := e.staging.ready(ctx); err != nil {
		return nil, err
	}
	if err := e.staging.land(); err != nil {
		return nil, err
	}
	return &e.m, nil
}

// seal writes the manifest, whose counts were taken at the source, and then
// counts what has reached the bundle.
func (e *exporter) seal(ctx context.Context) error {
	slices.SortFunc(e.m.Contents, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
	data, err := e.m.encode()
	if err != nil {
		return err
	}
	if _, err := e.staging.create(manifestFile, plainPerm, writing(data)); err != nil {
		return err
	}
	root, err := fsguard.OpenRoot(ctx, e.staging.tree.Root())
	if err != nil {
		return err
	}
	defer root.Close()
	found, err := list(ctx, root)
	if err != nil {
		return err
	}
	return cmp.Or(e.m.checkPaths(), found.compare(&e.m))
}

// put adds a file to the bundle and to its manifest. fill returns the digest of
// what it wrote.
func (e *exporter) put(path fsguard.Address, perm stage.Perm, fill func(io.Writer) (string, error)) error {
	var digest string
	st, err := e.staging.create(path, permInBundle(perm), func(w io.Writer) (err error) {
		digest, err = fill(w)
		return err
	})
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.m.Contents = append(e.m.Contents, File{path, perm, st.Size, digest})
	return nil
}

// putStream is put for a fill that does not hash.
func (e *exporter) putStream(path fsguard.Address, fill func(io.Writer) error) error {
	return e.put(path, plainPerm, func(w io.Writer) (string, error) {
		d := newDigester()
		err := fill(io.MultiWriter(w, d))
		return d.digest(), err
	})
}

func writing(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}
