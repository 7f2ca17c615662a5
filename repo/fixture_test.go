package repo_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/repo"
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(writerVariable); dir != "" {
		if err := writeAndCheckpoint(context.Background(), dir, os.Args[1]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	gittest.Main(m)
}

type (
	tree  = gittest.Tree
	paths = []fsguard.Address
)

// A fixture is an open workspace, lenient unless it is opened again.
type fixture struct {
	*testing.T
	*repo.Repo
	ctx context.Context
	dir string
}

func start(t *testing.T, committed tree) *fixture {
	t.Helper()
	t.Parallel()
	return open(t.Context(), t, stores.Repo(t, committed), repo.Options{Lenient: true})
}

func open(ctx context.Context, t *testing.T, dir string, opts repo.Options) *fixture {
	t.Helper()
	r, err := repo.Open(ctx, dir, opts)
	ok(t, err)
	t.Cleanup(func() { ok(t, r.Close()) })
	return &fixture{t, r, ctx, dir}
}

func (f *fixture) with(opts repo.Options) *fixture { return open(f.ctx, f.T, f.dir, opts) }

// hooked opens the workspace again, with hook before each disk operation.
func (f *fixture) hooked(hook func(fsguard.Op) error) *fixture {
	return open(fsguard.WithFaults(f.ctx, hook), f.T, f.dir, repo.Options{Lenient: true})
}

func (f *fixture) engine() *engine.Workspace { return (*engine.Workspace)(f.Repo) }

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

// refused checks that err has the code and a hint, and that one of them names cause.
func refused(t testing.TB, err error, code errs.Code, cause string) {
	t.Helper()
	if hint := errs.HintOf(err); !errors.Is(err, code) || hint == "" || !strings.Contains(err.Error()+hint, cause) {
		t.Fatalf("got %v (hint %q), want %s about %q", err, hint, code, cause)
	}
}

func failure[T any](_ T, err error) error { return err }

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }
func (f *fixture) write(files tree)        { f.Helper(); files.Write(f.T, f.dir) }
func (f *fixture) remove(name string)      { f.Helper(); ok(f, os.RemoveAll(f.path(name))) }

func (f *fixture) git(args ...string) string {
	f.Helper()
	return gittest.Git(f.T, f.dir, args...)
}

func (f *fixture) run(commands ...string) {
	f.Helper()
	for _, command := range commands {
		f.git(strings.Fields(command)...)
	}
}

func (f *fixture) checkpoint(scope ...fsguard.Address) *repo.Checkpoint {
	f.Helper()
	c, err := f.WavePre(f.ctx, repo.Request{Scope: scope})
	ok(f, err)
	return c
}

// stored returns the store's git folder, for paths and for git. It has no Repo.
func (f *fixture) stored() *fixture {
	f.Helper()
	return &fixture{T: f.T, ctx: f.ctx, dir: stores.Git(f.T, f.dir)}
}

// makeStore gives the workspace an empty store, as any writer does first.
func (f *fixture) makeStore() {
	f.Helper()
	ok(f, f.engine().Update(f.ctx, func(*engine.Tx) error { return nil }))
}

// gitFolder returns the files of .git and of the store, without the lock files
// that any writer takes.
func (f *fixture) gitFolder() tree {
	files := stores.Read(f.T, f.dir)
	for name := range files {
		if strings.Contains(name, "sprawling/") && (strings.HasSuffix(name, "lock") || strings.HasSuffix(name, "/")) {
			delete(files, name)
		}
	}
	return files
}

// owners returns the parts of the git folder that a capture must leave alone.
func (f *fixture) owners() tree {
	files := f.gitFolder()
	for name := range files {
		if strings.HasSuffix(name, "/") || strings.Contains(name, "sprawling") || strings.HasPrefix(name, "objects/") || strings.HasPrefix(name, "home/") || strings.HasPrefix(name, "vault/") {
			delete(files, name)
		}
	}
	return files
}

// token returns a made-up access token, a different one for each n.
func token(n uint64) string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	random, body := rand.New(rand.NewPCG(n, 1)), make([]byte, 36)
	for i := range body {
		body[i] = letters[random.IntN(len(letters))]
	}
	return "gh" + "p_" + string(body)
}
