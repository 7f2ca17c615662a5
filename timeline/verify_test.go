package timeline_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/timeline"
)

// flip changes the byte at an offset of a file; a negative one is from the end.
func (f *fixture) flip(path string, at int) {
	data, err := os.ReadFile(path)
	ok(f, err)
	data[(at+len(data))%len(data)] ^= 1
	ok(f, os.Remove(path))
	ok(f, os.WriteFile(path, data, 0o644))
}

func TestVerifyNamesEachKindOfDamageAndItsFixWorks(t *testing.T) {
	// A scene has two checkpoints. The older alone has its pack and manifest.
	type scene struct {
		*fixture
		old, pack, manifest string
	}
	giveUp := func(s scene) { equal(s, s.prune(timeline.PruneOptions{Damaged: true}).Count, 1) }
	for name, c := range map[string]struct {
		kind, detail string
		harm, mend   func(scene)
	}{
		"a rotted blob":    {"object", `"a": object`, func(s scene) { s.flip(s.pack, 20) }, giveUp},
		"a lost pack":      {"object", "is missing", func(s scene) { ok(s, os.Remove(s.pack)) }, giveUp},
		"a rotted content": {"content", "does not match", func(s scene) { s.flip(s.manifest, 5) }, giveUp},
		"a lost content":   {"content", "is missing", func(s scene) { ok(s, os.Remove(s.manifest)) }, giveUp},
		"a lost pin":       {"pin", "is missing", func(s scene) { s.stored().git("update-ref -d refs/sprawling/runs/main/" + s.old) }, func(s scene) { s.gc() }},
		"a broken ledger": {"ledger", "ledger-0",
			func(s scene) { s.flip(s.stored().under("sprawling/ledger")[0], 130) },
			func(s scene) {
				ok(s, os.Rename(s.stored().path("sprawling/ledger"), s.stored().path("sprawling/ledger.broken")))
			}},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, tree{"a": "0"})
			f.write(tree{"a": "the content that is about to rot"})
			old, err := f.tl.Checkpoint(f.ctx, timeline.CheckpointOptions{Scope: paths{"a"}})
			ok(t, err)
			s := scene{f, old.ID, f.stored().under("objects/pack")[1], f.stored().path("sprawling/cas/b3/" + old.Manifest[:2] + "/" + old.Manifest)}
			f.version("last")
			c.harm(s)
			f.agePacks()

			s.fixture = f.with(timeline.Options{})
			before := f.state()
			audit, err := s.tl.Verify(f.ctx)
			equal(t, f.state(), before)
			refused(t, err, errs.Corrupt, c.detail)
			if equal(t, audit.Damage[0].Kind, c.kind); c.kind != "ledger" {
				equal(t, audit.Damage[0].Checkpoints, []string{old.ID})
			}
			c.mend(s)
			s.edit(tree{"a": "carrying on"})
			s.undo()
			s.holds(tree{"a": "last"})
			s.sound()
		})
	}
}

func TestADamagedCursorCanBeGivenUp(t *testing.T) {
	f := start(t, tree{"a": "0"})
	f.version("the content that is about to rot")
	f.flip(f.stored().under("objects/pack")[1], 20)
	f = f.with(timeline.Options{})
	f.agePacks()
	equal(t, f.prune(timeline.PruneOptions{Damaged: true}).Count, 1)
	equal(t, f.stored().git("show "+f.checkpoint()+":a"), "the content that is about to rot")
	f.sound()
}

func TestVerifyTellsDamageInTheOwnersHistoryFromOurs(t *testing.T) {
	f := start(t, tree{"a": "0"})
	committed := f.blobOf("a")
	f.version("1")
	loose := f.stored().path("objects/" + committed[:2] + "/" + committed[2:])
	ok(t, os.Rename(loose, loose+"-aside"))
	audit, err := f.tl.Verify(f.ctx)
	refused(t, err, errs.Corrupt, committed)
	equal(t, audit.Damage[0].Kind, "history")
	ok(t, os.Rename(loose+"-aside", loose))
}

func TestVerifyAcceptsWhatShallowAndPartialClonesLack(t *testing.T) {
	origin := start(t, tree{"a": "0"})
	origin.write(tree{"a": "1"})
	origin.git("commit -qam second")
	origin.git("config uploadpack.allowFilter true")
	for _, flag := range []string{"--depth=1", "--filter=blob:none"} {
		dir := filepath.Join(t.TempDir(), "clone")
		origin.git("clone -q " + flag + " file://" + filepath.ToSlash(origin.dir) + " " + dir)
		f := open(origin.ctx, t, dir, timeline.Options{})
		f.version("2")
		f.version("3")
		f.prune(keepOne)
		equal(t, f.sound().Checkpoints, 1)
	}
}

func TestVerifyReadsSharedContentOnceAndIgnoresACrashsLeftovers(t *testing.T) {
	f := start(t, tree{"a": "0"})
	for i := range 3 {
		f.version(fmt.Sprint(i))
	}
	segment := f.stored().under("sprawling/ledger")[0]
	lines, err := os.ReadFile(segment)
	ok(t, err)
	ok(t, os.WriteFile(segment, lines[:len(lines)-40], 0o644))
	f.stored().write(tree{"sprawling/cas/b3/ab/.ab12.part": "x", "sprawling/drafts/DEAD": "x"})
	var mu sync.Mutex
	opened := map[string]int{}
	audit := f.hooked(func(op fsguard.Op) error {
		mu.Lock()
		defer mu.Unlock()
		if stored := strings.Contains(op.Path, "objects") || strings.Contains(filepath.ToSlash(op.Path), "/cas/b3/"); stored && len(filepath.Base(op.Path)) >= 38 {
			opened[op.Path]++
			// Content is read once more, for what it names in the vault.
			if opened[op.Path] > 1+strings.Count(filepath.ToSlash(op.Path), "/cas/b3/") {
				t.Errorf("%s is read again", op.Path)
			}
		}
		return nil
	}).sound()
	equal(t, [2]int{audit.Checkpoints, audit.Strays}, [2]int{2, 1})
}

// A writer gets in before each of verify's reads in turn.
func TestVerifyFindsNoDamageBesideAWriter(t *testing.T) {
	f := start(t, tree{"a": "0"})
	for n, reached := 1, true; reached; n++ {
		f.write(tree{"a": fmt.Sprint("before ", n)})
		f.checkpoint("a")
		var mu sync.Mutex
		reads := 0
		g := f.hooked(func(fsguard.Op) error {
			mu.Lock()
			defer mu.Unlock()
			if reads++; reads == n {
				f.version(fmt.Sprint("after ", n))
				ok(t, failure(f.tl.Prune(f.ctx, keepOne)))
			}
			return nil
		})
		ok(t, failure(g.tl.Verify(g.ctx)))
		reached = reads >= n
	}
}
