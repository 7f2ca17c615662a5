//go:build unix

package torture_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/timeline"
)

// memberVariable turns the test binary into a member of a crowd in that folder.
const memberVariable = "TORTURE_MEMBER"

const crowdSize = 16

func TestMain(m *testing.M) {
	dir := os.Getenv(memberVariable)
	if dir == "" {
		debug.SetGCPercent(1000) // thousands of short-lived workspaces, on a tiny heap
		gittest.Main(m)
		return
	}
	rounds, _ := strconv.Atoi(os.Args[3])
	// A kill on a timer would nearly always find a process waiting for its turn.
	fatal, _ := strconv.ParseInt(os.Args[4], 10, 64)
	var seen atomic.Int64
	ctx := fsguard.WithFaults(context.Background(), func(op fsguard.Op) error {
		if op.Name != "open" && seen.Add(1) == fatal {
			return syscall.Kill(os.Getpid(), syscall.SIGKILL)
		}
		return nil
	})
	if err := within(ctx, dir, func(tl *timeline.Timeline) error {
		if os.Args[1] == mover {
			return moveAbout(ctx, tl, rounds, os.Stdout)
		}
		return work(ctx, tl, os.Args[1], os.Args[2], rounds, os.Stdout)
	}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func scaled(quick, whole int) int {
	if full && !testing.Short() {
		return whole
	}
	return quick
}

// work steps and undoes in the run's own folder. For each checkpoint that is
// acknowledged it prints the verb, the id, and what the run's file holds there.
func work(ctx context.Context, tl *timeline.Timeline, run, life string, rounds int, acks io.Writer) error {
	tl = tl.As(timeline.Provenance{Run: run})
	path := filepath.Join(tl.Root(), run, "file")
	for i := range rounds {
		before, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		text := fmt.Sprintf("%s-%s-%d", run, life, i)
		step, err := tl.Step(ctx, timeline.StepOptions{Scope: []timeline.Address{timeline.Address(run)}}, func(context.Context) error {
			return os.WriteFile(path, []byte(text), 0o644)
		})
		if err != nil {
			return fmt.Errorf("step: %w", err)
		}
		if fmt.Fprintf(acks, "step %s %s/file %s\n", step.After, run, text); i%3 != 1 {
			continue
		}
		trip, err := tl.Undo(ctx, timeline.TravelOptions{FilesOnly: true})
		if err != nil {
			return fmt.Errorf("undo: %w", err)
		}
		fmt.Fprintf(acks, "undo %s %s/file %s\n", trip.After, run, before)
		if now, err := os.ReadFile(path); err != nil || !bytes.Equal(now, before) {
			return errors.Join(err, fmt.Errorf("the undo gave %q for %q", now, before))
		}
	}
	return nil
}

// A crowd is many runs in one repository, beside its owner's git.
type crowd struct {
	*testing.T
	dir  string
	acks [crowdSize]bytes.Buffer

	commits, collections, packings, refused, kills atomic.Int64
}

func runOf(member int) string { return fmt.Sprint("run", member) }

// gather calls member for each run at once, and checks that nobody lost anything.
func gather(t *testing.T, member func(c *crowd, i int) error) {
	files := tree{"owner": "0"}
	for i := range crowdSize {
		files[runOf(i)+"/file"] = "start"
	}
	t.Setenv("SPRAWL_HOME", scratch(t))
	c := &crowd{T: t, dir: committed(t, files)}
	var members, owner errgroup.Group
	for i := range crowdSize {
		members.Go(func() error { return member(c, i) })
	}
	busy, stop := context.WithCancel(t.Context())
	// git itself loses a commit that is made while it prunes with no grace.
	var objects sync.Mutex
	owner.Go(func() error {
		return c.loop(busy, &c.commits, &objects, "commit -qm more owner", func() error {
			return os.WriteFile(filepath.Join(c.dir, "owner"), fmt.Append(nil, c.commits.Load()+1), 0o644)
		})
	})
	owner.Go(func() error { return c.loop(busy, &c.collections, &objects, "gc -q --prune=now", nil) })
	owner.Go(func() error { return c.loop(busy, &c.packings, &sync.Mutex{}, "pack-refs --all", nil) })
	err := members.Wait()
	stop()
	ok(t, errors.Join(err, owner.Wait()))
	c.judge()
}

// loop repeats a git command while the crowd is busy. It may be refused a lock,
// as beside any other git, and may fail in no other way.
func (c *crowd) loop(busy context.Context, count *atomic.Int64, turn *sync.Mutex, command string, prepare func() error) error {
	const most = 1000
	for i := 0; i < most && (busy.Err() == nil || count.Load() == 0); i++ {
		if prepare != nil {
			if err := prepare(); err != nil {
				return err
			}
		}
		turn.Lock()
		_, err := gittest.Try(c, c.dir, strings.Fields(command)...)
		turn.Unlock()
		switch {
		case err == nil:
			count.Add(1)
		case strings.Contains(err.Error(), ".lock"):
			c.refused.Add(1)
		default:
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}

func (c *crowd) judge() {
	ctx, verbs := c.Context(), map[string]int{}
	ok(c, within(ctx, c.dir, func(tl *timeline.Timeline) error {
		// The first writer settles what the killed left.
		ok(c, failure(tl.Checkpoint(ctx, timeline.CheckpointOptions{})))
		gittest.Git(c, c.dir, "gc", "-q", "--prune=now")
		sound(c, tl)
		for i := range c.acks {
			show, want := []string{"show"}, ""
			for line := range strings.Lines(c.acks[i].String()) {
				ack := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 4)
				if verbs[ack[0]]++; ack[0] == "move" {
					continue
				}
				show, want = append(show, ack[1]+":"+ack[2]), want+ack[3]
				if saved, err := tl.Repo().Show(ctx, ack[1]); err != nil || saved.Grade == repo.Unavailable {
					c.Fatalf("%s is lost: %v", line, err)
				}
			}
			if want == "" {
				continue
			}
			if got := gittest.Git(c, stores.Git(c, c.dir), show...); got != want {
				c.Fatalf("the checkpoints of %s hold %q, want %q", runOf(i), got, want)
			}
		}
		return nil
	}))
	show, want := []string{"show"}, ""
	for i, id := range strings.Fields(gittest.Git(c, c.dir, "rev-list", "--reverse", "HEAD")) {
		show, want = append(show, id+":owner"), want+fmt.Sprint(i)
	}
	if got := gittest.Git(c, c.dir, show...); got != want || int64(len(show)-2) != c.commits.Load() {
		c.Fatalf("after %d commits the owner's history is %q", c.commits.Load(), got)
	}
	for path := range gittest.Read(c, c.dir) {
		if path != "owner" && filepath.Base(path) != "file" {
			c.Fatalf("litter in the workspace: %s", path)
		}
	}
	c.Logf("%d runs: %d steps, %d undos, %d checkpoints, %d moves, %d kills; git: %d commits, %d gcs, %d pack-refs, %d refused a lock", crowdSize,
		verbs["step"], verbs["undo"], verbs["checkpoint"], verbs["move"], c.kills.Load(), c.commits.Load(), c.collections.Load(), c.packings.Load(), c.refused.Load())
}

// process runs a member in a process of its own, which gets SIGKILL at its write
// number fatal, unless that is 0.
func (c *crowd) process(i, life, rounds, fatal int) error {
	return c.processAs(runOf(i), i, life, rounds, fatal)
}

func (c *crowd) processAs(run string, i, life, rounds, fatal int) error {
	cmd := exec.Command(os.Args[0], run, fmt.Sprint(life), fmt.Sprint(rounds), fmt.Sprint(fatal))
	var stderr bytes.Buffer
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), memberVariable+"="+c.dir), &c.acks[i], &stderr
	switch err := cmd.Run(); {
	case err == nil:
	case fatal > 0 && cmd.ProcessState != nil && !cmd.ProcessState.Exited():
		c.kills.Add(1)
	default:
		return fmt.Errorf("%s: %w: %s", run, err, &stderr)
	}
	return nil
}

func TestACrowdOfProcessesLosesNothing(t *testing.T) {
	gather(t, func(c *crowd, i int) error { return c.process(i, 0, scaled(3, 60), 0) })
}

func TestACrowdThatIsKilledAtRandomLosesNothing(t *testing.T) {
	gather(t, func(c *crowd, i int) error {
		choice, lives := random(runOf(i)), scaled(2, 30)
		for life := range lives {
			if err := c.process(i, life, 100, 1+choice.IntN(250)); err != nil {
				return err
			}
		}
		return c.process(i, lives, 2, 0)
	})
}

func TestACrowdOfGoroutinesLosesNothing(t *testing.T) {
	var once sync.Once
	var tl *timeline.Timeline
	var opening error
	ctx := t.Context()
	gather(t, func(c *crowd, i int) error {
		once.Do(func() {
			if tl, opening = timeline.Open(ctx, c.dir, timeline.Options{}); opening == nil {
				t.Cleanup(func() { ok(t, tl.Close()) })
			}
		})
		if opening != nil {
			return opening
		}
		for life := range scaled(1, 4) {
			// Readers and upkeep, beside the other members' writes.
			err := errors.Join(work(ctx, tl, runOf(i), fmt.Sprint(life), 3, &c.acks[i]),
				failure(tl.Status(ctx)), failure(tl.Runs(ctx)), failure(tl.Log(ctx, timeline.LogOptions{})))
			if i%8 == 0 {
				err = errors.Join(err, failure(tl.GC(ctx)), failure(tl.Verify(ctx)))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
