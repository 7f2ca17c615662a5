package stage_test

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/vault"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

func TestMain(m *testing.M) { gittest.Main(m) }

type tree = gittest.Tree

// A fixture is an open, lenient workspace that notes which files it opens.
type fixture struct {
	*testing.T
	*repo.Repo
	ctx        context.Context
	dir, state string

	mu     sync.Mutex
	opened map[string]bool
	onOpen func(path string) error
}

func start(t *testing.T, committed tree) *fixture {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("these tests need Unix links and permissions")
	}
	t.Parallel()
	return open(t, gittest.Repo(t, committed))
}

func open(t *testing.T, dir string) *fixture {
	t.Helper()
	dir, err := filepath.EvalSymlinks(dir)
	ok(t, err)
	f := &fixture{T: t, dir: dir, opened: map[string]bool{}}
	f.ctx = fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		path, inside := strings.CutPrefix(op.Path, dir+"/")
		if op.Name != "open" || !inside {
			return nil
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.opened[path] = true; f.onOpen != nil {
			return f.onOpen(path)
		}
		return nil
	})
	f.Repo, err = repo.Open(f.ctx, dir, repo.Options{Lenient: true})
	ok(t, err)
	t.Cleanup(func() { ok(t, f.Close()) })
	ok(t, f.engine().View(f.ctx, func(tx *engine.Tx) error {
		f.state = tx.Log.Folder.Root()
		return nil
	}))
	return f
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

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }
func (f *fixture) write(files tree)        { f.Helper(); files.Write(f.T, f.dir) }
func (f *fixture) remove(name string)      { f.Helper(); ok(f, os.RemoveAll(f.path(name))) }
func (f *fixture) move(from, to string)    { f.Helper(); ok(f, os.Rename(f.path(from), f.path(to))) }

func (f *fixture) cache() string { return filepath.Join(f.state, "cache/stat-1") }

func (f *fixture) git(args ...string) string {
	f.Helper()
	return gittest.Git(f.T, f.dir, args...)
}

// settle lets the filesystem's clock pass the latest change, so that the next
// capture trusts what it sees.
func settle() { time.Sleep(30 * time.Millisecond) }

// token returns a made-up access token, a different one for each n.
func token(n uint64) string {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	random, body := rand.New(rand.NewPCG(n, 1)), make([]byte, 36)
	for i := range body {
		body[i] = letters[random.IntN(len(letters))]
	}
	return "gh" + "p_" + string(body)
}

// try captures, and pins the result if asked to.
func (f *fixture) try(req repo.Request, pin bool) (s *stage.Snapshot, err error) {
	err = f.engine().Update(f.ctx, func(tx *engine.Tx) error {
		d, err := tx.Draft(f.ctx, req, engine.Purpose{})
		if err != nil {
			return err
		}
		defer d.Close()
		if s = d.Snapshot; pin {
			_, err = d.Pin(f.ctx)
		}
		return err
	})
	return s, err
}

func (f *fixture) capture(scope ...fsguard.Address) *stage.Snapshot {
	f.Helper()
	s, err := f.try(repo.Request{Scope: scope}, true)
	ok(f, err)
	return s
}

// withCache tries a capture with the stat cache as damage leaves it (nil for
// none), and then puts the cache back.
func (f *fixture) withCache(req repo.Request, damage func([]byte) []byte) (*stage.Snapshot, error) {
	f.Helper()
	saved, err := os.ReadFile(f.cache())
	if errors.Is(err, fs.ErrNotExist) {
		return f.try(req, false)
	}
	ok(f, errors.Join(err, os.Remove(f.cache())))
	if damage != nil {
		ok(f, os.WriteFile(f.cache(), damage([]byte(string(saved))), 0o644))
	}
	defer func() { ok(f, os.WriteFile(f.cache(), saved, 0o644)) }()
	return f.try(req, false)
}

// agreed captures the workspace, having checked that a cold walk says the same.
func (f *fixture) agreed() *stage.Snapshot {
	f.Helper()
	cold, err := f.withCache(repo.Request{}, nil)
	ok(f, err)
	warm := f.capture()
	equal(f, f.describe(warm, nil), f.describe(cold, nil))
	return warm
}

// An outcome is all that two equal captures have in common, scope aside.
type outcome struct {
	Error    string
	Tree     string
	Manifest stage.Manifest
	Nodes    map[fsguard.Address]stage.Node
}

func (f *fixture) describe(s *stage.Snapshot, err error) outcome {
	f.Helper()
	if err != nil {
		return outcome{Error: err.Error()}
	}
	o := outcome{Tree: s.Tree.String(), Manifest: s.Manifest, Nodes: map[fsguard.Address]stage.Node{}}
	o.Manifest.Scope = nil
	paths, err := s.Under("")
	ok(f, err)
	for _, path := range paths {
		o.Nodes[path] = f.node(s, path)
	}
	return o
}

func (f *fixture) node(s *stage.Snapshot, path fsguard.Address) stage.Node {
	f.Helper()
	n, err := s.Node(path)
	ok(f, err)
	return n
}

func (f *fixture) vault() (v *vault.Vault) {
	f.Helper()
	ok(f, f.engine().View(f.ctx, func(tx *engine.Tx) error {
		v = tx.Store.Vault
		return nil
	}))
	return v
}

// whereverKept makes a node the same whether the tree or the vault has it.
func (f *fixture) whereverKept(n stage.Node) stage.Node {
	if n.Private != "" {
		n.Private, n.Size = "", 0
	} else if n.Stored() {
		n.ID = f.vault().Name(n.ID)
	}
	return n
}

// excluded maps each path that s does not fully cover, with a slash after a
// folder, to the reason.
func (f *fixture) excluded(s *stage.Snapshot) map[string]stage.Reason {
	f.Helper()
	list, err := s.Excluded()
	ok(f, err)
	reasons := map[string]stage.Reason{}
	for _, x := range list {
		if x.Folder {
			x.Path += "/"
		}
		reasons[string(x.Path)] = x.Reason
	}
	return reasons
}

// stored returns the files of a pinned snapshot, as git lists them.
func (f *fixture) stored(s *stage.Snapshot) string {
	f.Helper()
	return strings.ReplaceAll(f.git("ls-tree", "-r", "--name-only", s.Tree.String()), "\n", " ")
}

// gitsTree is `git add -A && git write-tree`, with the index put back.
func (f *fixture) gitsTree() string {
	f.Helper()
	index, err := os.ReadFile(f.path(".git/index"))
	// An old index makes git compare content, where its stat data, kept in whole
	// seconds, would miss an edit.
	backdate := func() { _ = os.Chtimes(f.path(".git/index"), time.Unix(1, 0), time.Unix(1, 0)) }
	backdate()
	f.git("add", "-A")
	id := f.git("write-tree")
	if f.remove(".git/index"); err == nil {
		ok(f, os.WriteFile(f.path(".git/index"), index, 0o644))
		backdate()
	}
	return id
}

// opens returns the work tree's files, and the index, that work opened.
func (f *fixture) opens(work func()) map[string]bool {
	clear(f.opened)
	work()
	files := map[string]bool{}
	for path := range f.opened {
		st, err := os.Lstat(f.path(path))
		if path == ".git/index" || path != ".git" && !strings.HasPrefix(path, ".git/") && err == nil && !st.IsDir() {
			files[path] = true
		}
	}
	return files
}
