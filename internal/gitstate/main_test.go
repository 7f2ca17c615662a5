package gitstate

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/google/go-cmp/cmp"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/scan"
)

func TestMain(m *testing.M) { gittest.Main(m) }

// must is for setup that cannot fail unless the test is broken.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

type memoryVault map[pack.ID][]byte

func (v memoryVault) PutBytes(data []byte) (pack.ID, error) {
	name := pack.Hash(plumbing.BlobObject, data)
	v[name] = data
	return name, nil
}

func (v memoryVault) Has(name pack.ID) bool             { return v[name] != nil }
func (v memoryVault) Read(name pack.ID) ([]byte, error) { return v[name], nil }

// A world is a plain folder with a repository in "repo", which as a nested one has its
// index recorded too. The branches main and feat conflict in the file a.
type world struct {
	*testing.T
	dir string
	req Request
}

const folder = fsguard.Address("repo")

// newWorld takes the words reftable, sha256, and linked or submodule.
func newWorld(t *testing.T, kind string) *world {
	root := must(filepath.EvalSymlinks(t.TempDir()))
	w := &world{t, filepath.Join(root, "repo"), Request{
		Root: root, Nested: []fsguard.Address{folder}, Scanner: must(scan.New(scan.Options{})), Vault: memoryVault{},
	}}
	init := []string{"init", "-q", "--template=", w.dir}
	if strings.Contains(kind, "reftable") {
		if !gittest.HasReftable() {
			t.Skip("needs a git that has reftable")
		}
		init = append(init, "--ref-format=reftable")
	}
	if strings.Contains(kind, "sha256") {
		init = append(init, "--object-format=sha256")
	}
	if strings.Contains(kind, "submodule") {
		init = append(init, "--separate-git-dir="+filepath.Join(root, "module"))
	}
	gittest.Git(t, root, init...)
	w.do(gittest.Diverge)
	if strings.Contains(kind, "linked") {
		w.do("switch -qc elsewhere")
		main := filepath.Join(root, "main")
		check(t, os.Rename(w.dir, main))
		gittest.Git(t, main, "worktree", "add", "-q", w.dir, "main")
	}
	t.Cleanup(func() {
		gittest.Fsck(t, w.dir)
		if strings.Contains(kind, "reftable") {
			w.git("refs verify --strict")
		}
	})
	return w
}

func inEachFormat(t *testing.T, test func(*world)) {
	for _, kind := range []string{"files", "reftable"} {
		t.Run(kind, func(t *testing.T) { test(newWorld(t, kind)) })
	}
}

func (w *world) git(command string) string {
	w.Helper()
	return gittest.Git(w, w.dir, strings.Fields(command)...)
}

func (w *world) do(script string) { w.Helper(); gittest.Do(w, w.dir, script) }

// state captures as the engine would, and by way of the encoding.
func (w *world) state() State {
	w.Helper()
	w.req.Now = time.Now().UnixNano()
	result := must(Capture(w.Context(), w.req))
	if result.Cache != nil {
		w.req.Cache = result.Cache
	}
	if result.Digest != w.req.Previous {
		w.req.Previous, w.req.Load = result.Digest, func(string) ([]byte, error) { return result.Data, nil }
	}
	return must(Decode(must(w.req.Load(""))))
}

func (w *world) step(script string) Change {
	w.Helper()
	before := w.state()
	w.do(script)
	return Diff(before, w.state())
}

func (w *world) plan(change Change) *Plan {
	return must(Planner{Root: w.req.Root, Vault: w.req.Vault}.Reverse(w.Context(), change, w.state()))
}

func apply(ctx context.Context, plan *Plan) error {
	t, err := plan.Prepare(ctx, time.Now(), "sprawl: undo")
	if err != nil {
		return err
	}
	return t.Commit()
}

// reverse returns what the plan said.
func (w *world) reverse(change Change) string {
	w.Helper()
	plan := w.plan(change)
	check(w, apply(w.Context(), plan))
	var told []string
	for _, m := range plan.Moves {
		told = append(told, strings.TrimPrefix(m.String(), "in repo, "))
	}
	return strings.Join(told, "; ")
}

func (w *world) reasons(change Change) string {
	reasons := map[string]bool{}
	for _, c := range w.plan(change).Conflicts {
		reasons[string(c.Reason)] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(reasons)), " ")
}

// A sight is what real git says of the repository, and the files.
type sight struct {
	Git   map[string]string
	Files gittest.Tree
}

func (w *world) look() sight {
	s := sight{map[string]string{}, gittest.Read(w, w.dir)}
	for _, command := range []string{
		"status", "ls-files --stage", "for-each-ref --format=%(refname),%(objectname),%(symref)", "show-ref --head -d",
		"stash list --date=raw --format=%H,%gd,%gn,%ge,%gs", "config --get-regexp ^branch",
	} {
		out, _ := gittest.Try(w, w.dir, strings.Fields(command)...)
		// Where HEAD was detached from is in its log, which only grows.
		lines := slices.DeleteFunc(strings.Split(out, "\n"), func(line string) bool {
			return strings.HasPrefix(line, "HEAD detached") || line == "Not currently on any branch."
		})
		if strings.HasPrefix(command, "config") {
			slices.Sort(lines)
		}
		s.Git[command] = strings.Join(lines, "\n")
	}
	return s
}

// arrive puts the files back, as the engine would, and compares the rest.
func (w *world) arrive(what string, want sight) {
	w.Helper()
	for name := range gittest.Read(w, w.dir) {
		check(w, os.RemoveAll(filepath.Join(w.dir, name)))
	}
	want.Files.Write(w, w.dir)
	same(w, what, w.look(), want)
}

func (w *world) leftovers() (names []string) {
	check(w, filepath.WalkDir(w.req.Root, func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".lock") || filepath.Base(filepath.Dir(path)) == "drafts" {
			names = append(names, path)
		}
		return err
	}))
	return names
}
