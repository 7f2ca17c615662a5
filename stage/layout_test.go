package stage_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/stage"
)

// clone returns a clone of f's repository.
func (f *fixture) clone(flags ...string) *fixture {
	dir := filepath.Join(f.TempDir(), "clone")
	f.git("config", "uploadpack.allowFilter", "true")
	f.git(append(append([]string{"clone", "-q"}, flags...), f.dir, dir)...)
	return open(f.T, dir)
}

func (f *fixture) run(commands ...string) *fixture {
	for _, command := range commands {
		f.git(strings.Fields(command)...)
	}
	return f
}

func TestEveryKindOfCheckoutIsCapturedAsGitWould(t *testing.T) {
	for name, prepare := range map[string]func(*fixture) *fixture{
		"linked worktree": func(f *fixture) *fixture {
			dir := filepath.Join(f.TempDir(), "linked")
			f.git("worktree", "add", "-q", dir)
			return open(f.T, dir)
		},
		"submodule checkout": func(f *fixture) *fixture {
			outer := gittest.Repo(f, tree{"x": "1"})
			gittest.Git(f, outer, "submodule", "-q", "add", f.dir, "sub")
			return open(f.T, filepath.Join(outer, "sub"))
		},
		"shallow":  func(f *fixture) *fixture { return f.clone("--no-local", "--depth=1") },
		"blobless": func(f *fixture) *fixture { return f.clone("--no-local", "--filter=blob:none") },
		"shared":   func(f *fixture) *fixture { return f.clone("--shared") },
		"blobless and sparse": func(f *fixture) *fixture {
			return f.clone("--no-local", "--filter=blob:none", "--sparse").run("sparse-checkout set in")
		},
		"sparse cone":     func(f *fixture) *fixture { return f.run("sparse-checkout set in") },
		"sparse patterns": func(f *fixture) *fixture { return f.run("sparse-checkout set --no-cone /* !/out/deep/ !/in/b") },
		"sparse index":    func(f *fixture) *fixture { return f.run("sparse-checkout set --sparse-index in") },
		"index v2":        func(f *fixture) *fixture { return f.run("update-index --index-version 2") },
		"index v3": func(f *fixture) *fixture {
			f.write(tree{"intended": "1"})
			return f.run("add -N intended")
		},
		"index v4":    func(f *fixture) *fixture { return f.run("update-index --index-version 4") },
		"skipHash":    func(f *fixture) *fixture { return f.run("config index.skipHash true", "read-tree HEAD") },
		"split index": func(f *fixture) *fixture { return f.run("update-index --split-index") },
		"mid-merge": func(f *fixture) *fixture {
			f.run("checkout -qb other HEAD~").write(tree{"top": "theirs"})
			f.run("commit -qam theirs")
			if _, err := gittest.Try(f, f.dir, "merge", "main"); err == nil {
				f.Fatal("no conflict")
			}
			return f
		},
		"detached": func(f *fixture) *fixture { return f.run("checkout -q --detach") },
		"unborn":   func(f *fixture) *fixture { return f.run("checkout -q --orphan fresh") },
	} {
		t.Run(name, func(t *testing.T) {
			origin := start(t, tree{"top": "1", "in/a": "1", "in/b": "b", "out/c": "c", "out/deep/d": "d"})
			origin.write(tree{"top": "2"})
			f := prepare(origin.run("commit -qam second"))
			f.write(tree{"in/staged": "staged"})
			f.git("add", "in/staged")
			f.write(tree{"in/staged": "edited since", "in/a": "2", "new": "1"})
			status := func() string { return f.git("--no-optional-locks", "status", "--porcelain=v2", "--branch") }
			before, staged := status(), f.git("rev-parse", ":in/staged")
			first := f.agreed()
			equal(t, status(), before)
			equal(t, first.Manifest.Index.Withheld, "")
			f.git("add", "-A")
			equal(t, first.Tree.String(), f.git("write-tree"))

			f.git("gc", "-q", "--prune=now")
			equal(t, f.git("cat-file", "blob", staged), "staged")
			f.remove("in/a")
			f.capture("in/a")
			f.write(tree{"new": "2"})
			second := f.agreed()
			f.git("add", "-A")
			equal(t, second.Tree.String(), f.git("write-tree"))
			gittest.Fsck(t, f.dir)
		})
	}
}

func TestASparseFileIsNeverCalledDeleted(t *testing.T) {
	for _, flag := range []string{"--sparse-index", "--no-sparse-index"} {
		t.Run(flag, func(t *testing.T) {
			f := start(t, tree{"in/a": "1", "out/b": "2", "out/deep/c": "3"})
			full := f.capture()
			f.git("sparse-checkout", "set", flag, "in")
			check := func(s *stage.Snapshot) {
				t.Helper()
				for _, path := range []fsguard.Address{"out/b", "out/deep/c"} {
					equal(t, f.node(s, path).Kind, stage.Sparse)
				}
				deltas, err := stage.Diff(full, s)
				ok(t, err)
				for _, d := range deltas {
					equal(t, d.FileChanged(), d.Path == "out/stray")
				}
			}
			check(f.capture("out/b", "out/deep"))
			settle()
			check(f.agreed())
			check(f.capture("out/b"))
			f.write(tree{"out/stray": "1"})
			check(f.capture("out/stray"))
			check(f.agreed())
			f.remove("out")
			check(f.capture("out/stray"))
			check(f.agreed())
			f.git("sparse-checkout", "disable")
			f.remove("out/b")
			equal(t, f.stored(f.agreed()), "in/a out/deep/c")
		})
	}
}

func TestASubmodulesFilesAreStoredAndItsHeadNoted(t *testing.T) {
	f := start(t, tree{"f": "1"})
	f.git("submodule", "-q", "add", gittest.Repo(t, tree{"inner": "1"}), "sub")
	f.git("commit", "-qm", "add")
	f.write(tree{"sub/inner": "edited"})
	s := f.agreed()
	equal(t, f.git("show", s.Tree.String()+":sub/inner"), "edited")
	heads, err := s.Nested()
	ok(t, err)
	equal(t, heads, map[fsguard.Address]stage.NestedState{"sub": {Head: f.git("-C", "sub", "rev-parse", "HEAD")}})

	f.git("submodule", "-q", "deinit", "-f", "sub")
	equal(t, f.node(f.agreed(), "sub").Kind, stage.Folder)
}

func TestADamagedIndexCostsOnlyItself(t *testing.T) {
	f := start(t, tree{"f": "1"})
	index, err := os.ReadFile(f.path(".git/index"))
	ok(t, err)
	f.write(tree{".git/index": "DIRC and nothing of use", "g": "1"})
	s := f.agreed()
	equal(t, s.Manifest.Index.Withheld, stage.Unreadable)
	equal(t, f.stored(s), "f g")
	f.write(tree{".git/index": string(index)})
	equal(t, f.agreed().Manifest.Index.Withheld, "")
}

func TestRefreshingTheIndexDoesNotChangeTheManifest(t *testing.T) {
	f := start(t, tree{"f": "1"})
	before := f.capture()
	f.git("update-index", "--index-version", "4")
	equal(t, f.agreed().Digest, before.Digest)
}
