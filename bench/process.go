package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const mib = 1 << 20

// A cost is wall time and peak resident memory in bytes, 0 if unknown.
type cost struct {
	time time.Duration
	peak int64
	// floor is the least that peak can read; see resetPeak.
	floor int64
}

// memory formats the peak, as a bound if it is lost in the floor.
func (c cost) memory() string {
	if c.peak > 0 && c.peak < c.floor+mib/2 {
		return "≤ " + size(c.peak)
	}
	return size(c.peak)
}

// A command is a process to run to its end.
type command struct {
	dir   string
	argv  []string
	stdin io.Reader
	env   []string
	exits []int // statuses besides 0 that are no failure
	timed bool  // it counts towards the current turn
}

// exec returns the command's output without the space around it.
func (b *bench) exec(c command) string {
	if b.err != nil {
		return ""
	}
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(b.ctx, c.argv[0], c.argv[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = c.dir, c.stdin, &stdout, &stderr
	cmd.Env = append(cmd.Environ(), c.env...)
	floor := resetPeak()
	start := time.Now()
	err := cmd.Run()
	elapsed := time.Since(start)
	if err != nil && !slices.Contains(c.exits, cmd.ProcessState.ExitCode()) {
		b.ok(fmt.Errorf("%.200s: %w: %.600s", strings.Join(c.argv, " "), err, cmp.Or(stderr.String(), stdout.String())))
		return ""
	}
	if c.timed {
		b.spent.time += elapsed
		b.spent.peak = max(b.spent.peak, peakOf(cmd.ProcessState))
		b.spent.floor = max(b.spent.floor, floor)
	}
	return strings.TrimSpace(stdout.String())
}

// timeCall counts work done in this process towards the current turn.
func (b *bench) timeCall(call func() error) {
	if b.err == nil {
		start := time.Now()
		err := call()
		b.spent.time += time.Since(start)
		b.ok(err)
	}
}

// A daemon is a process that runs until it is stopped or the workload ends.
type daemon struct {
	b      *bench
	cmd    *exec.Cmd
	stdout *bufio.Reader
	stderr strings.Builder
	floor  int64
}

func (b *bench) start(dir string, argv ...string) *daemon {
	d := &daemon{b: b, cmd: exec.CommandContext(b.ctx, argv[0], argv[1:]...)}
	if b.err != nil {
		return d
	}
	d.cmd.Dir, d.cmd.Stderr = dir, &d.stderr
	stdout, err := d.cmd.StdoutPipe()
	d.floor = resetPeak()
	if b.ok(err) && b.ok(d.cmd.Start()) {
		d.stdout = bufio.NewReader(stdout)
		b.cleanups = append(b.cleanups, func() { d.stop() })
	}
	return d
}

// ready waits for the first line of output.
func (d *daemon) ready() string {
	if d.b.err != nil {
		return ""
	}
	line, err := d.stdout.ReadString('\n')
	if err != nil {
		d.stop()
		d.b.ok(fmt.Errorf("%s ended early: %s", d.cmd, &d.stderr))
	}
	return line
}

// stop ends the daemon and returns the memory it took.
func (d *daemon) stop() cost {
	if d.cmd.Process == nil {
		return cost{}
	}
	if d.cmd.ProcessState == nil {
		// These fail only if it has ended already, or by the signal.
		_ = d.cmd.Process.Signal(os.Interrupt)
		kill := time.AfterFunc(5*time.Second, func() { _ = d.cmd.Process.Kill() })
		_ = d.cmd.Wait()
		kill.Stop()
	}
	return cost{peak: peakOf(d.cmd.ProcessState), floor: d.floor}
}

// A reply has those fields of sprawlctl's JSON that are checked here.
type reply struct {
	ID, Step, Before, After, Path string
	Files                         []string
	Excluded                      []struct{ Path, Reason string }
	Steps                         []struct{ Step, After string }
	Watcher                       struct {
		InUse bool `json:"in_use"`
	}
	URL          string
	ControlToken string `json:"control_token"`
}

func (b *bench) decode(text string) (r reply) {
	if b.err == nil {
		err := json.Unmarshal([]byte(text), &r)
		// Some commands use these names for other things, which are left empty.
		_, otherType := errors.AsType[*json.UnmarshalTypeError](err)
		b.expect(err == nil || otherType, "cannot read the reply %.200q: %v", text, err)
	}
	return r
}
