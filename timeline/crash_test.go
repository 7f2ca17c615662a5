package timeline_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/faulttest"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

var errCrash = errors.New("crash")

func crash() error { return errCrash }

// after returns a hook that calls then once, when the named operation on a path
// with that ending is done. Its error fails every later operation.
func after(name, ending string, then func() error) func(fsguard.Op) error {
	var seen atomic.Bool
	then = sync.OnceValue(then)
	return func(op fsguard.Op) error {
		if seen.Load() {
			return then()
		}
		if op.Name == name && strings.HasSuffix(op.Path, ending) {
			seen.Store(true)
		}
		return nil
	}
}

// everyCrash runs a scenario with a crash at its first change to the disk, then
// at its second, and so on until it has none. The scenario hands the doomed
// call to die, which reports whether the call was cut short.
func everyCrash(t *testing.T, f *fixture, scenario func(f *fixture, die func(call func(*fixture) error) bool)) {
	for n, done := int64(1), false; !done; n += faulttest.Stride() {
		g := f.copy(t)
		scenario(g, func(call func(*fixture) error) bool {
			// Short of a power cut, dying at a sync leaves what dying at the next change does.
			fault := faulttest.Fault{At: n, Crash: true, Counts: func(op fsguard.Op) bool {
				return faulttest.Changes(op) && op.Name != "sync" && op.Name != "touch"
			}}
			doomed := g.hooked(fault.Hook)
			err := call(doomed)
			ok(t, doomed.tl.Close())
			if done = !fault.Reached(); done {
				ok(t, err)
			}
			t.Logf("crash at change %d: %v", n, err)
			return err != nil
		})
	}
}

func travelling(req timeline.Travel) func(*fixture) error {
	return func(f *fixture) error { return failure(f.tl.Travel(f.ctx, req)) }
}

var (
	older = tree{"a": "old", "d/gone": "old", "swap": "file", ".gitignore": "local\n", "local/state": "old"}
	newer = tree{"a": "new", "made/x": "new", "swap/in": "folder", ".gitignore": "local\n", "local/state": "new"}
)

// stepped returns a workspace whose last step turned older into newer and
// staged that, and whose step before made older.
func stepped(t *testing.T) *fixture {
	f := start(t, nil)
	f.edit(older)
	f.step(func() {
		f.remove("d")
		f.remove("swap")
		f.stage(newer)
	})
	return f
}

func TestRepeatingATravelFinishesItOnceWhereverItCrashed(t *testing.T) {
	req := anUndo
	req.Key = "once"
	everyCrash(t, stepped(t), func(f *fixture, die func(func(*fixture) error) bool) {
		die(travelling(req))
		f.travel(req)
		f.holds(older)
		equal(t, f.index(), "none")
		equal(t, len(f.log().Steps), 3)
	})
}

func TestAnyOtherWriterLeavesACrashedTravelUndoable(t *testing.T) {
	f := stepped(t)
	req, staged := rewindTo(f.log().Steps[0].Before, plainly), f.index()
	everyCrash(t, f, func(f *fixture, die func(func(*fixture) error) bool) {
		last := f.log().Undo
		die(travelling(req))
		f.as("other").checkpoint()
		for name := range f.files() {
			equal(t, strings.HasSuffix(name, ".part"), false)
		}
		if f.log().Undo != last {
			f.undo()
		}
		f.holds(newer)
		equal(t, f.index(), staged)
	})
}

func TestAStepThatCrashesAnywhereCanBeUndone(t *testing.T) {
	everyCrash(t, start(t, nil), func(f *fixture, die func(func(*fixture) error) bool) {
		f.write(tree{"a": large})
		ran := false
		die(func(g *fixture) error {
			return failure(g.tl.Step(g.ctx, timeline.StepOptions{}, func(context.Context) error {
				ran = true
				return os.WriteFile(g.path("a"), []byte(secret(1)), 0o644)
			}))
		})
		if f.checkpoint(); ran {
			f.undo()
		}
		f.holds(tree{"a": large})
	})
}

// halfway leaves a travel dead just after it has written the file a.
func (f *fixture) halfway(req timeline.Travel) {
	f.Helper()
	equal(f, errors.Is(travelling(req)(f.hooked(after("rename", ".a.sprawl.part", crash))), errCrash), true)
}

func TestReadersReportACrashedTravelAndOnlyAnAuthorisedRepeatResumesIt(t *testing.T) {
	f := start(t, tree{"a": "old", "b": "old"})
	f.edit(tree{"a": "new", "b": "new"})
	f.halfway(anUndo)
	state := f.state()
	open := f.status().Open[0]
	equal(t, open.Live, false)
	equal(t, f.log().Steps[0].ID, open.ID)
	equal(t, f.preview(anUndo).Resumed, true)
	strict := f.with(timeline.Options{Authorize: func(context.Context, timeline.Action) error { return errors.New("no") }})
	refused(t, travelling(anUndo)(strict), errs.Denied, "not authorised")
	equal(t, f.state(), state)
	f.holds(tree{"a": "old", "b": "new", ".b.sprawl.part": "old"})

	var told string
	equal(t, f.with(timeline.Options{Recovered: func(what string) { told = what }}).undo().Step, open.ID)
	equal(t, told, "resumed undo step "+open.ID+" of run main")
	f.holds(tree{"a": "old", "b": "old"})
}

func TestAResumedTravelNeverOverwritesAnEditMadeSinceTheCrash(t *testing.T) {
	t.Parallel()
	for name, req := range map[string]timeline.Travel{
		"undo": anUndo, "uncaptured": anUndo, "rewind": rewindTo("", fromPresent), "take-back": {Kind: timeline.TakeBack, Paths: paths{"a", "b"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, tree{"a": "old", "b": "old"})
			if mark := f.checkpoint(); req.Kind != timeline.Undo {
				req.Target = mark
			}
			f.begin(timeline.StepOptions{Lease: time.Hour})
			f.write(tree{"a": "new", "b": "new"})
			limits := map[string]timeline.Limits{"uncaptured": {Checkpoints: 1}}[name]
			_, err := f.with(timeline.Options{Limits: limits, Strict: name == "uncaptured"}).tl.End(f.ctx, timeline.EndOptions{})
			equal(t, err != nil, name == "uncaptured")
			f.halfway(req)
			f.write(tree{"b": "a person's", ".c.sprawl.part": "not ours"})
			refused(t, travelling(req)(f), errs.Conflict, `"b"`)
			f.holds(tree{"a": "old", "b": "a person's", ".c.sprawl.part": "not ours"})
			equal(t, f.log().Steps[0].Outcome, timeline.Interrupted)
		})
	}
}

func TestAResumedTravelMakesAFolderReadOnlyAgain(t *testing.T) {
	gittest.NeedUnix(t, "Unix permissions")
	f := start(t, tree{"d/a": "old"})
	f.edit(tree{"d/a": "new"})
	ok(t, os.Chmod(f.path("d"), 0o555))
	f.halfway(anUndo)
	f.undo()
	info, err := os.Stat(f.path("d"))
	ok(t, err)
	equal(t, info.Mode().Perm(), fs.FileMode(0o555))
}

// tear drops the ledger's last lines, as a power cut in mid-write can.
func (f *fixture) tear(lines int) {
	path := f.stored().path("sprawling/ledger/ledger-00000000000000000000.jsonl")
	data, err := os.ReadFile(path)
	ok(f, err)
	all := bytes.SplitAfter(data, []byte("\n"))
	ok(f, os.WriteFile(path, bytes.Join(all[:len(all)-1-lines], nil), 0o644))
}

func TestATornBatchNeitherRepeatsAKeyedTravelNorLosesTheCursor(t *testing.T) {
	f := start(t, tree{"a": "0"})
	for _, lines := range []int{1, 2} {
		f.edit(tree{"a": "1"})
		req := anUndo
		req.Key, req.Expect = strings.Repeat("k", lines), f.edit(tree{"a": "2"}).After
		first := f.travel(req)
		f.tear(lines)
		again := f.travel(req)
		f.holds(tree{"a": "1"})
		equal(t, again.Step, first.Step)
		equal(t, f.log().Cursor, again.After)
	}
}

func TestATornBatchLeavesAKeyedStepOpenOrAnswered(t *testing.T) {
	f := start(t, nil)
	begin, end := timeline.StepOptions{Key: "begin", Lease: time.Hour}, timeline.EndOptions{Key: "end"}
	f.begin(begin)
	f.tear(1)
	id := f.begin(begin).ID
	f.write(tree{"a": "a"})
	f.end(end)
	f.tear(1)
	equal(t, f.end(end).ID, id)
}

func TestAForkThatCrashesAnywhereIsWholeOrGone(t *testing.T) {
	f := start(t, tree{"d/a": "a"})
	mark := f.checkpoint()
	everyCrash(t, f, func(f *fixture, die func(func(*fixture) error) bool) {
		opts := f.forkOf(mark)
		opts.Key = "once"
		die(func(g *fixture) error { return failure(g.tl.Fork(g.ctx, opts)) })
		// This succeeds only if the first was answered, or its folder and branch are gone.
		ok(t, failure(f.tl.Fork(f.ctx, opts)))
		tree{"d/a": "a"}.Check(t, opts.Dir)
		equal(t, gittest.Git(t, opts.Dir, "status", "--porcelain", "--branch"), "## try/It")
	})
}

func TestAHalfMadeForkIsRemovedOnlyIfNobodyHasEditedIt(t *testing.T) {
	t.Parallel()
	for did, edits := range map[string]tree{"removed": nil, "finished": {"a": "a person's", "notes": "theirs"}} {
		t.Run(did, func(t *testing.T) {
			var told []string
			f := start(t, tree{"a": "a", "b": "b"}).with(timeline.Options{Recovered: func(what string) { told = append(told, what) }})
			opts := f.forkOf(f.checkpoint())
			g := f.hooked(after("rename", ".a.sprawl.part", crash))
			equal(t, errors.Is(failure(g.tl.Fork(g.ctx, opts)), errCrash), true)
			edits.Write(t, opts.Dir)
			equal(t, f.status().HalfMadeFork.Branch, opts.Branch)
			var writers sync.WaitGroup
			for _, run := range []string{"one", "two", "three"} {
				writers.Go(func() {
					if _, err := f.as(run).tl.Checkpoint(f.ctx, timeline.CheckpointOptions{}); err != nil {
						t.Error(err)
					}
				})
			}
			writers.Wait()
			equal(t, len(told) == 1 && strings.HasPrefix(told[0], did), true)
			if equal(t, f.status().HalfMadeFork, nil); edits == nil {
				f.hasNoFork(opts)
			} else {
				tree{"a": "a person's", "b": "b", "notes": "theirs"}.Check(t, opts.Dir)
			}
		})
	}
}

func TestARepositoryMadeInAHalfMadeForksPlaceIsLeftAlone(t *testing.T) {
	f := start(t, tree{"a": "a"})
	opts := f.forkOf(f.checkpoint())
	g := f.hooked(after("mkdir", string(filepath.Separator)+"fork", crash))
	equal(t, errors.Is(failure(g.tl.Fork(g.ctx, opts)), errCrash), true)
	gittest.Git(t, opts.Dir, "init", "-q", "--object-format=sha256")
	f.checkpoint()
	equal(t, gittest.Git(t, opts.Dir, "rev-parse", "--git-dir"), ".git")
}
