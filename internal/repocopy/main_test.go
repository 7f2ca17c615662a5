package repocopy

import (
	"context"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/vault"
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

// A world is a plain folder with a repository in "repo", whose branches main and feat conflict.
type world struct {
	*testing.T
	root, dir, home string
	req             Request
}

const folder = fsguard.Address("repo")

func newWorld(t *testing.T, options ...string) *world {
	if slices.Contains(options, "--ref-format=reftable") && !gittest.HasReftable() {
		t.Skip("needs a git that has reftable")
	}
	root := must(filepath.EvalSymlinks(t.TempDir()))
	w := &world{t, root, filepath.Join(root, "repo"), t.TempDir(), Request{Nested: []fsguard.Address{folder}, Room: math.MaxInt64}}
	gittest.Git(t, root, append([]string{"init", "-q", w.dir}, options...)...)
	w.do("write a 1; write b 1; add .; commit -qm first; switch -qc feat; write a feat; commit -qam feat; " +
		"switch -q main; write a main; commit -qam main")
	return w
}

func inEachFormat(t *testing.T, test func(*world)) {
	for _, option := range []string{"--object-format=sha1", "--object-format=sha256", "--ref-format=reftable"} {
		t.Run(option[2:], func(t *testing.T) { test(newWorld(t, option)) })
	}
}

func (w *world) git(command string) string {
	w.Helper()
	return gittest.Git(w, w.dir, strings.Fields(command)...)
}

// do runs git commands, "write FILE TEXT" and "delete PATH". One that starts with "!" may fail.
func (w *world) do(script string) {
	w.Helper()
	for command := range strings.SplitSeq(script, ";") {
		command, mayFail := strings.CutPrefix(strings.TrimSpace(command), "!")
		switch args := strings.Fields(command); {
		case args[0] == "write":
			gittest.Tree{args[1]: args[2] + "\n"}.Write(w, w.dir)
		case args[0] == "delete":
			check(w, os.RemoveAll(filepath.Join(w.dir, args[1])))
		case mayFail:
			_, _ = gittest.Try(w, w.dir, args...)
		default:
			w.git(command)
		}
	}
}

func (w *world) copies(ctx context.Context) Copies {
	in := func(name string) func(context.Context, bool) (*fsguard.Store, error) {
		return func(ctx context.Context, create bool) (*fsguard.Store, error) {
			dir := fsguard.OpenStore(ctx, filepath.Join(w.home, name))
			if create {
				return dir, vault.MakeFolder(dir)
			}
			if st, err := dir.Info(""); st.Kind == fsguard.Missing {
				return nil, err
			}
			return dir, nil
		}
	}
	cache := fsguard.OpenStore(ctx, filepath.Join(w.home, "cache"))
	return Copies{Root: w.root, Vault: vault.New(in("private/vault")).In(ctx), Cache: cache, Private: in("private")}
}

func (w *world) now() Copies { return w.copies(w.Context()) }

// try captures without making a checkpoint.
func (w *world) try(ctx context.Context) Result {
	w.req.Now = time.Now().UnixNano()
	return w.copies(ctx).Capture(ctx, w.req)
}

// save returns the last record of a new checkpoint.
func (w *world) save() Record {
	w.Helper()
	result := w.try(w.Context())
	check(w, result.Trouble)
	w.req.Previous = result.Records
	return result.Records[len(result.Records)-1]
}

// settle saves once the stamps can be trusted.
func (w *world) settle() Record {
	time.Sleep(50 * time.Millisecond)
	return w.save()
}

// touched returns the disk operations of a checkpoint, and its last record.
func (w *world) touched() (ops []string, _ Record) {
	var mu sync.Mutex
	result := w.try(fsguard.WithFaults(w.Context(), func(op fsguard.Op) error {
		mu.Lock()
		defer mu.Unlock()
		ops = append(ops, op.Name+" "+op.Path)
		return nil
	}))
	check(w, result.Trouble)
	w.req.Previous = result.Records
	return ops, result.Records[len(result.Records)-1]
}

// look is what real git says of a repository, which must be sound.
func look(t testing.TB, dir string) map[string]string {
	t.Helper()
	gittest.Fsck(t, dir)
	sight := map[string]string{}
	for _, command := range []string{
		"status", "ls-files --stage", "for-each-ref", "stash list", "reflog --all --date=raw", "config --local --list",
		"log --all --reflog --patch", "worktree list",
	} {
		sight[command] = gittest.Git(t, dir, strings.Fields(command)...)
	}
	return sight
}

func (w *world) look() map[string]string {
	w.Helper()
	return look(w, w.dir)
}

func (w *world) rebuild(r Record, want map[string]string) {
	w.Helper()
	check(w, w.now().Check(w.Context(), r))
	check(w, w.now().Rebuild(w.Context(), r, Staged{}))
	same(w, "the rebuilt repository", w.look(), want)
	w.noLeftovers()
}

func (w *world) noLeftovers() {
	w.Helper()
	same(w, "leftovers", must(filepath.Glob(filepath.Join(w.dir, ".git-*"))), nil)
}

// files describes what lies below dir, by paths that end in suffix.
func files(t testing.TB, dir, suffix string) map[string]string {
	all := map[string]string{}
	check(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, suffix) {
			target, _ := os.Readlink(path)
			all[filepath.ToSlash(must(filepath.Rel(dir, path)))] = fmt.Sprint(must(d.Info()).Mode(), target)
		}
		return err
	}))
	return all
}

// pooled counts the pool's packs and loose objects.
func (w *world) pooled() (packs, loose int) {
	pools := filepath.Join(w.home, "private", poolsFolder)
	return len(files(w, pools, ".pack")), len(must(filepath.Glob(pools + "/*/objects/??/*")))
}
