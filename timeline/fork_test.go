package timeline_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

func (f *fixture) forkOf(checkpoint string) timeline.ForkOptions {
	return timeline.ForkOptions{Checkpoint: checkpoint, Dir: filepath.Join(f.TempDir(), "fork"), Branch: "try/It"}
}

func (f *fixture) hasNoFork(opts timeline.ForkOptions) {
	f.Helper()
	tree{}.Check(f, filepath.Dir(opts.Dir))
	equal(f, f.git("branch --list "+opts.Branch), "")
	equal(f, strings.Count(f.git("worktree list --porcelain"), "worktree "), 1)
}

func TestAForkIsAWorktreeThatGitAccepts(t *testing.T) {
	f := start(t, tree{"a": "old", "gone": "gone", ".gitignore": "*.log\n"})
	f.stage(tree{"a": "staged", "kept.log": "tracked though ignored"})
	f.git("add -f kept.log")
	f.remove("gone")
	f.write(tree{"a": "on disk", "d/new": "new", "empty/": "", "link": "-> a"})
	f.write(tree{"weights": large})
	files, status, base := f.files(), f.git("status --porcelain"), f.git("rev-parse HEAD")
	f.git("config sprawl.skip /w")
	f.write(tree{"w": large})
	source, err := f.tl.Checkpoint(f.ctx, timeline.CheckpointOptions{Key: "k"})
	ok(t, err)
	f.git("commit -qam later")
	cursor := f.begin(timeline.StepOptions{}).Before

	fork, err := f.tl.Fork(f.ctx, f.forkOf(source.ID))
	ok(t, err)
	equal(t, f.log().Cursor, cursor)
	equal(t, fork.Left, []restore.Left{{Path: "w", Reason: stage.Large, Lost: true}})
	g := open(f.ctx, t, fork.Dir, timeline.Options{Run: timeline.LastActive})
	g.holds(files)
	equal(t, g.git("status --porcelain"), status)
	equal(t, g.git("rev-parse HEAD --abbrev-ref HEAD"), base+"\ntry/It")
	log := g.log()
	equal(t, []string{log.Run, log.Cursor, log.Checkpoints[0].Predecessor}, []string{"try-it", fork.Checkpoint, source.ID})
	// The source's open step and its key mean nothing here.
	ok(t, failure(g.as("main").tl.Checkpoint(f.ctx, timeline.CheckpointOptions{Key: "k", Title: "another request"})))
	g.git("commit -qam forked")
	gittest.Fsck(t, fork.Dir)
	gittest.Git(t, f.dir, "worktree", "remove", "--force", fork.Dir)
}

func TestAForkOfAScopedCheckpointNamesWhatItMayHaveWrong(t *testing.T) {
	f := start(t, tree{"a": "old", "b": "old"})
	f.write(tree{"a": "new", "b": "new", "untracked": "there all along"})
	source := f.checkpoint("a")
	edit := f.as("other").edit(tree{"a": "later", "b": "later", "made": "later"}, "a", "b", "made")
	fork, err := f.tl.Fork(f.ctx, f.forkOf(source))
	ok(t, err)
	equal(t, fork.Scoped, true)
	equal(t, fork.Doubts, []timeline.Doubt{{Path: "b", Kind: timeline.Modified, SeenIn: edit.Before}, {Path: "untracked", Kind: timeline.Added}})
	g := open(f.ctx, t, fork.Dir, timeline.Options{})
	g.holds(tree{"a": "new", "b": "old"})
	g.travel(timeline.Travel{Kind: timeline.TakeBack, Target: edit.Before, Paths: paths{"b"}})
	g.holds(tree{"a": "new", "b": "new"})
}

func TestAForkNeedsABaseAFreeBranchAndANewFolder(t *testing.T) {
	f := start(t, nil)
	f.stage(tree{"a": "a"})
	early := f.checkpoint()
	f.git("commit -qm first")
	good := f.forkOf(f.checkpoint())
	for _, c := range []struct {
		spoil func(*timeline.ForkOptions)
		code  errs.Code
		cause string
	}{
		{func(o *timeline.ForkOptions) { o.Checkpoint = early }, errs.Precondition, "first commit"},
		{func(o *timeline.ForkOptions) { o.Branch = "main" }, errs.Conflict, "main exists"},
		{func(o *timeline.ForkOptions) { o.Branch = "main/sub" }, errs.Conflict, "main exists"},
		{func(o *timeline.ForkOptions) { o.Branch = "a..b" }, errs.Invalid, "name of a branch"},
		{func(o *timeline.ForkOptions) { o.Dir = filepath.Dir(o.Dir) }, errs.Conflict, "new folder"},
		{func(o *timeline.ForkOptions) { o.Dir = filepath.Join(o.Dir, "deeper") }, errs.NotFound, "create that folder"},
		{func(o *timeline.ForkOptions) { o.Dir = f.path(".git/fork") }, errs.Reserved, "reserved"},
		{func(o *timeline.ForkOptions) { o.Expect = early }, errs.Conflict, "stands at"},
	} {
		opts := good
		c.spoil(&opts)
		refused(t, failure(f.tl.Fork(f.ctx, opts)), c.code, c.cause)
	}
	f.hasNoFork(good)
}

func TestAForkIsVerified(t *testing.T) {
	f := start(t, tree{"a": "a"})
	opts := f.forkOf(f.checkpoint())
	g := f.hooked(after("rename", ".a.sprawl.part", func() error {
		return os.WriteFile(filepath.Join(opts.Dir, "a"), []byte("somebody's"), 0o644)
	}))
	refused(t, failure(g.tl.Fork(g.ctx, opts)), errs.Conflict, "not as the checkpoint has it")
	tree{"a": "somebody's"}.Check(t, opts.Dir)
}
