package timeline_test

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestMain(m *testing.M) { gittest.Main(m) }

type (
	tree  = gittest.Tree
	paths = []timeline.Address
	// conflicts are those of a preview, by path.
	conflicts = map[timeline.Address]restore.ConflictKind
)

var (
	plainly     = timeline.TravelOptions{}
	fromPresent = timeline.TravelOptions{FromPresent: true}
	anUndo      = timeline.Travel{Kind: timeline.Undo}
	// large is over the size limit of a fixture.
	large = strings.Repeat("weights ", 200)
)

const fileSizeLimit = 1000

// A fixture is an open workspace, as one process would have it.
type fixture struct {
	*testing.T
	tl  *timeline.Timeline
	ctx context.Context
	dir string
}

func start(t *testing.T, committed tree) *fixture {
	t.Helper()
	t.Parallel()
	return open(t.Context(), t, stores.Repo(t, committed), timeline.Options{})
}

func open(ctx context.Context, t *testing.T, dir string, opts timeline.Options) *fixture {
	t.Helper()
	opts.Limits.FileSize = fileSizeLimit
	tl, err := timeline.Open(ctx, dir, opts)
	ok(t, err)
	t.Cleanup(func() {
		ok(t, tl.Close())
		_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
			if err == nil && d.IsDir() {
				err = os.Chmod(path, 0o755) // or it could not be removed
			}
			return err
		})
	})
	return &fixture{t, tl, ctx, dir}
}

// with opens the workspace again, as another process would.
func (f *fixture) with(opts timeline.Options) *fixture { return open(f.ctx, f.T, f.dir, opts) }

// hooked opens the workspace again, with hook before each disk operation.
func (f *fixture) hooked(hook func(fsguard.Op) error) *fixture {
	return open(fsguard.WithFaults(f.ctx, hook), f.T, f.dir, timeline.Options{})
}

func (f *fixture) as(run string) *fixture {
	return &fixture{f.T, f.tl.As(timeline.Provenance{Run: run}), f.ctx, f.dir}
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

// refused checks that err has the code, and that it or its hint names cause.
func refused(t testing.TB, err error, code errs.Code, cause string) {
	t.Helper()
	if hint := errs.HintOf(err); !errors.Is(err, code) || !strings.Contains(err.Error()+hint, cause) {
		t.Fatalf("got %v (hint %q), want %s about %q", err, hint, code, cause)
	}
}

func failure[T any](_ T, err error) error { return err }

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }
func (f *fixture) write(files tree)        { f.Helper(); files.Write(f.T, f.dir) }
func (f *fixture) holds(files tree)        { f.Helper(); files.Check(f.T, f.dir) }
func (f *fixture) files() tree             { f.Helper(); return gittest.Read(f.T, f.dir) }
func (f *fixture) remove(name string)      { f.Helper(); ok(f, os.RemoveAll(f.path(name))) }

func (f *fixture) git(command string) string {
	f.Helper()
	return gittest.Git(f.T, f.dir, strings.Fields(command)...)
}

// withoutVault has private files left out, so that they cannot be saved.
func (f *fixture) withoutVault() *fixture {
	f.Helper()
	f.git("config sprawl.vault false")
	return f
}

// store returns where the checkpoints are.
func (f *fixture) store() timeline.Store {
	f.Helper()
	at, err := f.tl.Store(f.ctx)
	ok(f, err)
	if at.Path == "" {
		f.Fatal("there is no store yet")
	}
	return at
}

func (f *fixture) inHome() bool { f.Helper(); return f.store().Kind == timeline.InHome }

// stored returns the store's git folder, for paths and for git. It has no timeline.
func (f *fixture) stored() *fixture {
	f.Helper()
	return &fixture{T: f.T, ctx: f.ctx, dir: f.store().Path}
}

// state returns the files of .git and of the store.
func (f *fixture) state() tree { f.Helper(); return stores.Read(f.T, f.dir) }

// copy opens a copy of the workspace that has its checkpoints.
func (f *fixture) copy(t *testing.T) *fixture {
	dir := t.TempDir()
	ok(t, os.CopyFS(dir, os.DirFS(f.dir)))
	stores.Copy(t, f.dir, dir)
	return open(f.ctx, t, dir, timeline.Options{})
}

func (f *fixture) checkpoint(scope ...timeline.Address) string {
	f.Helper()
	c, err := f.tl.Checkpoint(f.ctx, timeline.CheckpointOptions{Scope: scope})
	ok(f, err)
	return c.ID
}

func (f *fixture) step(change func(), scope ...timeline.Address) *timeline.StepResult {
	f.Helper()
	result, err := f.tl.Step(f.ctx, timeline.StepOptions{Scope: scope}, func(context.Context) error {
		change()
		return nil
	})
	ok(f, err)
	return result
}

// edit is a step that writes files.
func (f *fixture) edit(files tree, scope ...timeline.Address) *timeline.StepResult {
	f.Helper()
	return f.step(func() { f.write(files) }, scope...)
}

func (f *fixture) begin(opts timeline.StepOptions) *timeline.StepResult {
	f.Helper()
	result, err := f.tl.Begin(f.ctx, opts)
	ok(f, err)
	return result
}

func (f *fixture) end(opts timeline.EndOptions) *timeline.StepResult {
	f.Helper()
	result, err := f.tl.End(f.ctx, opts)
	ok(f, err)
	return result
}

func (f *fixture) preview(req timeline.Travel) *timeline.Trip {
	f.Helper()
	trip, err := f.tl.Preview(f.ctx, req)
	ok(f, err)
	return trip
}

// travel also checks that a preview foretells it.
func (f *fixture) travel(req timeline.Travel) *timeline.Trip {
	f.Helper()
	foretold := f.preview(req)
	trip, err := f.tl.Travel(f.ctx, req)
	ok(f, err)
	equal(f, trip.Preview, foretold.Preview)
	return trip
}

func (f *fixture) undo() *timeline.Trip { f.Helper(); return f.travel(anUndo) }

func (f *fixture) redo() *timeline.Trip {
	f.Helper()
	return f.travel(timeline.Travel{Kind: timeline.Redo})
}

func rewindTo(id string, opts timeline.TravelOptions) timeline.Travel {
	return timeline.Travel{Kind: timeline.Rewind, Target: id, TravelOptions: opts}
}

func (f *fixture) rewind(id string) *timeline.Trip {
	f.Helper()
	return f.travel(rewindTo(id, fromPresent))
}

// conflicts checks that the preview and the travel both have exactly these
// conflicts, and that no file is written.
func (f *fixture) conflicts(req timeline.Travel, want conflicts) error {
	f.Helper()
	before, foretold := f.files(), f.preview(req)
	_, err := f.tl.Travel(f.ctx, req)
	refusal, found := errors.AsType[*timeline.ConflictError](err)
	if !found || !errors.Is(err, timeline.ErrConflict) || errs.HintOf(err) == "" {
		f.Fatalf("got %v, want a conflict with a hint", err)
	}
	equal(f, refusal.Preview.Conflicts, foretold.Conflicts)
	got := conflicts{}
	for _, c := range foretold.Conflicts {
		got[c.Path] = c.Kind
	}
	equal(f, got, want)
	f.holds(before)
	return err
}

func (f *fixture) log() *timeline.Log {
	f.Helper()
	log, err := f.tl.Log(f.ctx, timeline.LogOptions{})
	ok(f, err)
	return log
}

func (f *fixture) status() *timeline.Status {
	f.Helper()
	status, err := f.tl.Status(f.ctx)
	ok(f, err)
	return status
}

// secret returns a line with a made-up access token, a different one for each n.
func secret(n uint64) string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	random, body := rand.New(rand.NewPCG(n, 1)), make([]byte, 36)
	for i := range body {
		body[i] = letters[random.IntN(len(letters))]
	}
	return "gh" + "p_" + string(body) + "\n"
}

// tried returns how many of a model's seeds to run: under -short, two.
func tried(seeds uint64) uint64 {
	if testing.Short() {
		return min(seeds, 2)
	}
	return seeds
}
