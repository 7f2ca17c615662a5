package repo_test

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

func TestOpenCreatesARepositoryOnlyWhereThereIsNone(t *testing.T) {
	dir := t.TempDir()
	refused(t, failure(repo.Open(t.Context(), dir, repo.Options{MustExist: true})), errs.NotFound, "")
	f := open(t.Context(), t, dir, repo.Options{})
	equal(t, f.Created(), true)
	equal(t, f.git("config", "core.autocrlf"), "false")
	equal(t, f.git("rev-list", "--all"), "")

	f.write(tree{"below/": ""})
	below := open(t.Context(), t, f.path("below"), repo.Options{})
	equal(t, below.Created(), false)
	equal(t, below.Root(), f.Root())
}

func TestARepositoryThatWillNotOpenIsLeftAsItIs(t *testing.T) {
	for name, c := range map[string]struct {
		flag   string
		damage tree
		code   errs.Code
	}{
		"garbage HEAD":     {"-q", tree{".git/HEAD": "garbage\n"}, errs.Corrupt},
		"empty branch":     {"-q", tree{".git/refs/heads/main": ""}, errs.Corrupt},
		"missing commit":   {"-q", tree{".git/refs/heads/main": strings.Repeat("a", 40) + "\n"}, errs.Corrupt},
		"a newer sprawl's": {"-q", tree{".git/sprawling/format": "99\n"}, errs.Unsupported},
	} {
		t.Run(name, func(t *testing.T) {
			f := &fixture{T: t, dir: t.TempDir()}
			if _, err := gittest.Try(t, f.dir, "init", c.flag); err != nil {
				t.Skip(err)
			}
			f.write(tree{"f": "1"})
			f.write(c.damage)
			before := f.gitFolder()
			r, err := repo.Open(t.Context(), f.dir, repo.Options{})
			if err == nil {
				_, err = r.BaseCheckpoint(t.Context(), repo.Request{})
				ok(t, r.Close())
			}
			refused(t, err, c.code, "")
			after := f.gitFolder()
			maps.DeleteFunc(after, func(name, _ string) bool { return strings.HasPrefix(name, "home/") })
			equal(t, after, before)
		})
	}
}

func TestTheHomeFolderNeedsASetting(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	refused(t, failure(repo.Open(t.Context(), home, repo.Options{})), errs.Exhausted, "sprawl.allowHome")
	tree{}.Check(t, home)
	gittest.Git(t, home, "config", "--global", "sprawl.allowHome", "true")
	equal(t, open(t.Context(), t, home, repo.Options{}).checkpoint().Files, paths{".gitconfig"})
}

func TestALimitRefusesAndNamesItsSetting(t *testing.T) {
	for setting, c := range map[string]struct {
		value  string
		raised repo.Limits
	}{
		"sprawl.maxPaths":       {"3", repo.Limits{Paths: 4}},
		"sprawl.maxDepth":       {"1", repo.Limits{Depth: 2}},
		"sprawl.maxBytes":       {"4k", repo.Limits{Bytes: 1 << 20}},
		"sprawl.maxCheckpoints": {"1", repo.Limits{Checkpoints: 2}},
	} {
		t.Run(setting, func(t *testing.T) {
			f := start(t, tree{"f": "1"}).with(repo.Options{})
			f.checkpoint()
			var noise strings.Builder
			for i := range uint64(300) {
				noise.WriteString(token(i)[4:] + "\n")
			}
			f.write(tree{"a/b/noise": noise.String()})
			f.git("config", setting, c.value)
			before := f.gitFolder()
			refused(t, failure(f.WavePre(f.ctx, repo.Request{})), errs.Exhausted, setting)
			equal(t, f.gitFolder(), before)
			equal(t, f.with(repo.Options{Limits: c.raised}).checkpoint().Files, paths{"a/b/noise"})

			for _, bad := range []string{"0", "-1", "many"} {
				f.git("config", setting, bad)
				refused(t, failure(f.WavePre(f.ctx, repo.Request{})), errs.Invalid, "sprawl.max")
			}
		})
	}
}

func TestNoQuotaOrPolicyRefusesARescue(t *testing.T) {
	f := start(t, nil)
	f.checkpoint()
	f.write(tree{"f": "1", "key": token(1)})
	ok(t, f.with(repo.Options{Limits: repo.Limits{Bytes: 1, Checkpoints: 1}}).engine().Update(f.ctx, func(tx *engine.Tx) error {
		c, err := tx.Capture(f.ctx, repo.Request{}, engine.Purpose{Rescue: true})
		ok(t, err)
		equal(t, c.Files, paths{"f"})
		return nil
	}))
}

func TestTheQuotaOutlivesGitGC(t *testing.T) {
	f := start(t, nil).with(repo.Options{})
	f.write(tree{"f": "1"})
	f.checkpoint()
	f.run("gc -q --prune=now", "config sprawl.maxBytes 1k")
	refused(t, failure(f.WavePre(f.ctx, repo.Request{})), errs.Exhausted, "sprawl.maxBytes")
}

func TestAFileOverTheLimitComesInWhenTheLimitIsRaised(t *testing.T) {
	f := start(t, nil)
	f.write(tree{"big": strings.Repeat("x", 2000)})
	f.git("config", "sprawl.maxFileSize", "1k")
	equal(t, f.checkpoint().Excluded, []stage.Exclusion{{Path: "big", Reason: stage.Large, Size: 2000, Private: true}})
	c := f.with(repo.Options{Lenient: true, Limits: repo.Limits{FileSize: 2000}}).checkpoint()
	equal(t, c.Excluded, nil)
	equal(t, f.stored().git("ls-tree", "--name-only", c.ID), "big")
}

func TestTheWorkspacesIDSurvivesAMove(t *testing.T) {
	id := func(dir string) (id string) {
		f := open(t.Context(), t, dir, repo.Options{})
		c := f.checkpoint()
		ok(t, f.engine().View(f.ctx, func(tx *engine.Tx) error {
			saved, err := tx.Load(c.ID)
			ok(t, err)
			id = saved.Snapshot.Manifest.Workspace
			return nil
		}))
		ok(t, f.Close())
		return id
	}
	from, to := t.TempDir(), filepath.Join(t.TempDir(), "moved")
	before := id(from)
	ok(t, os.Rename(from, to))
	equal(t, id(to), before)
	equal(t, id(t.TempDir()) == before, false)
}
