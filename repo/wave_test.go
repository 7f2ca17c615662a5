package repo_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

func TestACheckpointIsAPinnedCommitOnNoBranch(t *testing.T) {
	f := start(t, tree{"a": "1", "b": "1", "same": "1"})
	f.write(tree{"a": "2", "Z/z": "1", "a.b": "1"})
	f.remove("b")
	f.git("add", "a")
	when := time.Date(2030, 1, 2, 3, 4, 5, 6, time.FixedZone("", 3600))
	who := repo.Provenance{Run: "r.1", Actor: "agent\nSprawling-Run: forged", Model: "m", Effort: "high", Predecessor: "p"}
	before := f.owners()
	c, err := f.with(repo.Options{Clock: func() time.Time { return when }}).WavePre(f.ctx, repo.Request{Provenance: who, Title: "A title\nand more"})
	ok(t, err)
	equal(t, f.owners(), before)
	equal(t, c.Files, paths{"Z/z", "a", "a.b", "b"})
	equal(t, f.stored().git("rev-parse", history.Pin("r.1", c.ID), c.ID+"^"), c.ID+"\n"+f.git("rev-parse", "HEAD"))
	equal(t, f.stored().git("log", "-1", "--date=iso", "--format=%an %ad%n%B", c.ID), "agent 2030-01-02 02:04:05 +0000\nA title\n\n"+
		"Sprawling-Run: r.1\nSprawling-Actor: agent\nSprawling-Model: m\nSprawling-Effort: high\nSprawling-Predecessor: p\n"+
		"Sprawling-Manifest: "+c.Manifest+"\n")
	shown, err := f.Show(f.ctx, strings.ToUpper(c.ID[:8]))
	ok(t, err)
	equal(t, shown, c)

	next := f.checkpoint()
	equal(t, next.Files, nil)
	equal(t, []string{next.Previous, next.Tree}, []string{c.ID, c.Tree})
	for _, run := range []string{"Upper", "a/b", "a..b", ".a", "a.lock", strings.Repeat("a", 65)} {
		refused(t, failure(f.WavePre(f.ctx, repo.Request{Provenance: repo.Provenance{Run: run}})), errs.Invalid, run)
	}
}

func TestACaptureNeverWritesOrLocksWhatIsTheOwners(t *testing.T) {
	f := start(t, tree{"f": "1"})
	f.write(tree{"f": "2", ".git/index.lock": "", ".git/HEAD.lock": "", ".git/refs/heads/main.lock": ""})
	var mu sync.Mutex
	written := map[string]string{}
	f.hooked(func(op fsguard.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if op.Name != "open" && op.Name != "sync" && op.Name != "link" {
			written[op.Path] = op.Name
		}
		written[op.NewPath] = op.Name
		return nil
	}).checkpoint()
	delete(written, "")
	store, inHome := f.stored().dir, stores.InHome(t, f.dir)
	for path, op := range written {
		ours := strings.Contains(filepath.ToSlash(path), "/sprawling") || strings.HasPrefix(path, filepath.Join(store, "objects"))
		if inHome {
			ours = !strings.HasPrefix(path, f.Root())
		}
		if !ours {
			t.Errorf("%s %s", op, path)
		}
	}
	for _, lock := range []string{"index", "HEAD", "refs/heads/main"} {
		ok(t, os.Remove(f.path(".git/"+lock+".lock")))
	}
}

func TestEqualStateAtAnEqualTimeIsOneCheckpoint(t *testing.T) {
	now := time.Unix(2e9, 0)
	f := start(t, tree{"f": "1"}).with(repo.Options{Clock: func() time.Time { return now }})
	first := f.checkpoint()
	f.stored().remove("sprawling/cache")
	equal(t, f.checkpoint().ID, first.ID)
	ok(t, os.Mkdir(f.path("empty"), 0o755))
	equal(t, f.checkpoint().ID == first.ID, false)
	f.remove("empty")
	equal(t, f.checkpoint().ID, first.ID)
	now = now.Add(time.Second)
	equal(t, f.checkpoint().ID == first.ID, false)
	ok(t, f.engine().View(f.ctx, func(tx *engine.Tx) error {
		count, err := tx.Count()
		equal(t, count, 3)
		return err
	}))
}

func TestWavePostListsWhatIsGoneWithoutReadingAnything(t *testing.T) {
	f := start(t, tree{"in/a": "1", "in/b": "1", "in/d/c": "1", "in/edited": "1", "in/link": "-> a", "in/swapped": "1", "out": "1"})
	c := f.checkpoint("in")
	for _, name := range []string{"in/a", "in/d", "in/swapped", "out"} {
		f.remove(name)
	}
	f.write(tree{"in/edited": "2", "in/swapped/": "", "in/d": "-> ."})
	f = f.hooked(func(op fsguard.Op) error {
		if strings.HasSuffix(op.Path, "edited") {
			t.Errorf("%s %s", op.Name, op.Path)
		}
		return nil
	})
	gone, err := f.WavePost(f.ctx, c.ID)
	ok(t, err)
	var want []repo.Gone
	for _, path := range (paths{"in/a", "in/d/c", "in/swapped"}) {
		want = append(want, repo.Gone{Path: path, Restoration: "file:" + string(path) + "@" + c.ID})
	}
	equal(t, gone, want)
	refused(t, failure(f.WavePost(f.ctx, "0000000000")), errs.NotFound, "0000000000")
}

func TestDamageToTheLastCheckpointDoesNotCostTheNext(t *testing.T) {
	blob := func(digest string) string { return "sprawling/cas/b3/" + digest[:2] + "/" + digest }
	flip := func(f *fixture, name string) {
		data, err := os.ReadFile(f.path(name))
		ok(f, err)
		data[0] ^= 1
		ok(f, os.WriteFile(f.path(name), data, 0o644))
	}
	for name, damage := range map[string]func(*fixture, *repo.Checkpoint, stage.Manifest){
		"unpinned and pruned": func(f *fixture, c *repo.Checkpoint, _ stage.Manifest) {
			f.stored().run("update-ref -d "+history.Pin(c.Run, c.ID), "gc -q --prune=now")
		},
		"no pack": func(f *fixture, _ *repo.Checkpoint, _ stage.Manifest) {
			gittest.NeedUnix(f, "to delete a mapped file")
			f.stored().remove("objects/pack")
		},
		"no manifest":      func(f *fixture, c *repo.Checkpoint, _ stage.Manifest) { f.stored().remove(blob(c.Manifest)) },
		"no notes":         func(f *fixture, _ *repo.Checkpoint, m stage.Manifest) { f.stored().remove(blob(m.Notes)) },
		"no index":         func(f *fixture, _ *repo.Checkpoint, m stage.Manifest) { f.stored().remove(blob(m.Index.Raw)) },
		"altered manifest": func(f *fixture, c *repo.Checkpoint, _ stage.Manifest) { flip(f.stored(), blob(c.Manifest)) },
		"altered notes":    func(f *fixture, _ *repo.Checkpoint, m stage.Manifest) { flip(f.stored(), blob(m.Notes)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, tree{"f": "1"})
			f.write(tree{"new": "precious", "empty/": ""})
			time.Sleep(30 * time.Millisecond) // so that the stat cache trusts them
			load := func(id string) (m stage.Manifest) {
				ok(t, f.engine().View(f.ctx, func(tx *engine.Tx) error {
					saved, err := tx.Load(id)
					ok(t, err)
					m = saved.Snapshot.Manifest
					return failure(saved.Snapshot.Excluded())
				}))
				return m
			}
			first := f.checkpoint()
			damage(f, first, load(first.ID))
			next := f.with(repo.Options{}).checkpoint()
			equal(t, f.stored().git("show", next.ID+":new"), "precious")
			for _, digest := range history.Needs(&history.Checkpoint{Manifest: next.Manifest}, load(next.ID)).Content {
				ok(t, failure(os.Stat(f.stored().path(blob(digest)))))
			}
			if next.ID != first.ID {
				f.stored().remove(history.Pin(first.Run, first.ID))
			}
		})
	}
}

func TestACheckpointWithNoManifestIsUnavailable(t *testing.T) {
	f := start(t, tree{"f": "1"})
	c := f.checkpoint()
	f.stored().remove("sprawling/cas")
	shown, err := f.Show(f.ctx, c.ID)
	ok(t, err)
	equal(t, shown.Grade, repo.Unavailable)
	refused(t, failure(f.WavePost(f.ctx, c.ID)), errs.Precondition, "unavailable")
}

func TestACheckpointWithNoNotesIsUnavailable(t *testing.T) {
	f := start(t, tree{"f": "1"})
	f.write(tree{"empty/": ""})
	c := f.checkpoint()
	ok(t, f.engine().View(f.ctx, func(tx *engine.Tx) error {
		saved, err := tx.Load(c.ID)
		ok(t, err)
		notes := saved.Snapshot.Manifest.Notes
		return os.Remove(f.stored().path("sprawling/cas/b3/" + notes[:2] + "/" + notes))
	}))
	shown, err := f.Show(f.ctx, c.ID)
	ok(t, err)
	equal(t, shown.Grade, repo.Unavailable)
	refused(t, failure(f.WavePost(f.ctx, c.ID)), errs.Precondition, "unavailable")
}

func TestAPathBeyondALinkIsRefusedAndNotCalledAbsent(t *testing.T) {
	f := start(t, tree{"real/x": "1", "link": "-> real"})
	scope := paths{"link/x"}
	refused(t, failure(f.WavePre(f.ctx, repo.Request{Scope: scope})), errs.Alias, "link")
	refused(t, failure(f.Scan(f.ctx, scope)), errs.Alias, "link")
	refused(t, failure(f.Land(f.ctx, repo.LandRequest{Message: "m", Scope: scope})), errs.Alias, "link")
	equal(t, f.checkpoint("link").Grade, repo.Complete)
}

func TestACancelledCaptureWritesNothing(t *testing.T) {
	f := start(t, tree{"f": "1"})
	f.write(tree{"a": "1", "b": "2"})
	f.makeStore()
	before := f.gitFolder()
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	_, err := f.WavePre(ctx, repo.Request{Progress: func(stage.Progress) { cancel() }})
	equal(t, errors.Is(err, context.Canceled), true)
	equal(t, f.gitFolder(), before)
}

func TestAnAutomaticCheckpointOfTheSameStateIsTheLastOne(t *testing.T) {
	now := time.Unix(2e9, 0)
	f := start(t, tree{"f": "1"}).with(repo.Options{Clock: func() time.Time { now = now.Add(time.Second); return now }})
	asked := f.checkpoint()
	ok(t, f.engine().Update(f.ctx, func(tx *engine.Tx) error {
		auto := func(run string) string {
			c, err := tx.Capture(f.ctx, repo.Request{Provenance: repo.Provenance{Run: run}}, engine.Purpose{Auto: true})
			ok(t, err)
			return c.ID
		}
		equal(t, auto("main"), asked.ID)
		f.write(tree{"f": "2"})
		changed, other := auto("main"), auto("other")
		equal(t, changed != asked.ID && other != changed, true)

		cursors := map[string]string{}
		for c, err := range history.Series[history.Checkpoint](tx.Log.View, history.CursorKey(""), 0) {
			ok(t, err)
			cursors[c.Run] = c.ID
		}
		equal(t, cursors, map[string]string{"main": changed, "other": other})
		last, err := tx.Latest(history.AskedKey("main"))
		ok(t, err)
		equal(t, last.ID, asked.ID)
		latest, err := tx.Latest(history.LatestKey)
		equal(t, latest.Run, "other")
		return err
	}))
}
