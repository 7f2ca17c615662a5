package repo_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/faulttest"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
)

func TestObjectsAreSyncedBeforeThePinAndThePinBeforeTheRecord(t *testing.T) {
	f := start(t, tree{"f": "1"})
	f.checkpoint()
	f.write(tree{"f": "2", "empty/": ""})
	var mu sync.Mutex
	var ops []string
	f.hooked(func(op fsguard.Op) error {
		mu.Lock()
		defer mu.Unlock()
		disposable := strings.Contains(op.NewPath, "cache") || strings.Contains(op.NewPath, "packs")
		if op.NewPath != "" && !disposable && !slices.Contains(ops, "sync "+filepath.ToSlash(op.Path)) {
			t.Errorf("%s lands unsynced", op.NewPath)
		}
		ops = append(ops, op.Name+" "+filepath.ToSlash(op.Path+op.NewPath))
		return nil
	}).checkpoint()
	at := func(name, part string) int {
		i := slices.IndexFunc(ops, func(op string) bool { return strings.HasPrefix(op, name) && strings.Contains(op+"$", part) })
		if i < 0 {
			t.Fatalf("no %s of %s in %q", name, part, ops)
		}
		return i
	}
	order := []int{
		at("rename", ".idx$"), at("sync", "objects/pack$"), at("rename", "refs/sprawling/runs/main/"),
		at("sync", "runs/main$"), at("write", ".jsonl$"), at("sync", ".jsonl$"),
	}
	if !slices.IsSorted(order) || at("rename", "cas/b3/") > order[2] {
		t.Fatalf("out of order: %q", ops)
	}
}

func TestAfterACrashAtAnyPointGitWorksAndTheNextCallRecovers(t *testing.T) {
	for name, c := range map[string]struct {
		committed tree
		call      func(*fixture) (id string, err error)
	}{
		"checkpoint": {tree{"old": "1"}, func(f *fixture) (string, error) {
			c, err := f.WavePre(f.ctx, repo.Request{})
			if err != nil {
				return "", err
			}
			return c.ID, nil
		}},
		"first commit": {nil, func(f *fixture) (string, error) { return f.EnsureBase(f.ctx, repo.Request{}) }},
		"land": {tree{"old": "1"}, func(f *fixture) (string, error) {
			if _, err := gittest.Try(f, f.dir, "cat-file", "-e", "HEAD:new"); err == nil {
				return "HEAD", nil
			}
			return "HEAD", failure(f.Land(f.ctx, repo.LandRequest{Message: "m"}))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			model := start(t, c.committed)
			model.write(tree{"new": "precious"})
			for point, crashed := int64(1), true; crashed; point++ {
				dir := t.TempDir()
				ok(t, os.CopyFS(dir, os.DirFS(model.dir)))
				f := open(t.Context(), t, dir, repo.Options{})
				crash := faulttest.CrashAt(point)
				id, err := c.call(f.hooked(crash.Hook))
				if crashed = crash.Reached(); err != nil {
					gittest.Fsck(t, dir)
					stores.Fsck(t, dir)
					if id, err = c.call(f); err != nil {
						t.Fatalf("after a crash at %d: %v", point, err)
					}
				}
				equal(t, f.checkpoint().Grade, repo.Complete)
				holder := f
				if name == "checkpoint" {
					holder = f.stored()
				}
				equal(t, holder.git("show", id+":new"), "precious")
				for name := range f.gitFolder() {
					if strings.HasSuffix(name, ".lock") {
						t.Fatalf("a crash at %d leaves %s", point, name)
					}
				}
			}
		})
	}
}

// writerVariable turns the test binary into one more writer in that folder.
const writerVariable = "REPO_TEST_WRITER"

const rounds = 6

func writeAndCheckpoint(ctx context.Context, dir, run string) error {
	r, err := repo.Open(ctx, dir, repo.Options{})
	if err != nil {
		return err
	}
	return errors.Join(checkpointRounds(ctx, r, run), r.Close())
}

func checkpointRounds(ctx context.Context, r *repo.Repo, run string) error {
	for i := range rounds {
		if err := os.WriteFile(filepath.Join(r.Root(), run), []byte(strconv.Itoa(i)), 0o644); err != nil {
			return err
		}
		c, err := r.WavePre(ctx, repo.Request{Provenance: repo.Provenance{Run: run}})
		if err != nil {
			return err
		}
		if _, err := r.Changes(ctx, repo.Comparison{From: c.ID}); err != nil {
			return err
		}
	}
	return nil
}

func TestGoroutinesProcessesAndGitWorkAtOnce(t *testing.T) {
	f := start(t, tree{"f": "1"})
	runs := []string{"g1", "g2", "g3", "g4", "p1", "p2", "p3"}
	var g errgroup.Group
	for _, run := range runs {
		g.Go(func() error {
			if run[0] == 'g' {
				return checkpointRounds(f.ctx, f.Repo, run)
			}
			cmd := exec.Command(os.Args[0], run)
			cmd.Env = append(os.Environ(), writerVariable+"="+f.dir)
			if out, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%w: %s", err, out)
			}
			return nil
		})
	}
	for i := range 4 {
		f.write(tree{"f": "edit " + strconv.Itoa(i)})
		f.run("commit -qm more f", "gc -q --prune=now")
	}
	ok(t, g.Wait())
	equal(t, f.git("rev-list", "--count", "HEAD"), "5")
	ok(t, f.engine().View(f.ctx, func(tx *engine.Tx) error {
		for _, run := range runs {
			args := []string{"show"}
			for c, err := range history.Series[history.Checkpoint](tx.Log.View, history.CheckpointsKey(run), 0) {
				ok(t, err)
				args = append(args, c.ID+":"+run)
			}
			equal(t, f.stored().git(args...), "543210")
		}
		return nil
	}))
}

func TestPacksStayFewHoweverManyCheckpointsThereAre(t *testing.T) {
	f := start(t, nil)
	for i := range 100 {
		f.write(tree{"f": strconv.Itoa(i)})
		f.checkpoint()
	}
	packs, err := filepath.Glob(f.stored().path("objects/pack/*.pack"))
	if ok(t, err); len(packs) > 48 {
		t.Fatalf("%d packs", len(packs))
	}
}
