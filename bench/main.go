// Bench runs sprawlctl and its peers in turn, each on its own copy of the same
// tree, checks that each did the work, and prints the medians as Markdown.
// Run it with `make bench`; README.md describes the workloads.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sprawlctl/sprawl/internal/gittest/sandbox"
)

// A bench is one invocation. The first failure in a workload sticks in err and
// makes its remaining actions do nothing, so a workload reads as a script.
type bench struct {
	ctx       context.Context
	sprawlctl string
	work      string // holds the cached trees
	stores    string // holds sprawl's home, if work does not
	linux     string // the source of the large tree
	runs      int    // 0 leaves it to each workload
	steps     int
	nonce     int64 // makes edits differ from those of earlier invocations

	err      error
	spent    cost     // by the contestant whose turn it is
	cleanups []func() // of the current workload
	report   report
}

// errMissing skips a workload instead of failing it.
var errMissing = errors.New("is missing")

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	b := &bench{ctx: ctx, nonce: time.Now().Unix()}
	flag.StringVar(&b.sprawlctl, "sprawlctl", "bin/sprawlctl", "the `binary` to measure")
	flag.StringVar(&b.work, "work", ".cache/bench", "`folder` for the cached trees")
	flag.StringVar(&b.stores, "stores", "", "absolute `folder` for sprawl's home, as on another filesystem (default in -work)")
	flag.StringVar(&b.linux, "linux", ".cache/linux-source-6.1", "`folder` with the Linux source")
	flag.IntVar(&b.runs, "runs", 0, "repeats of each measurement (default 1 to 15, by workload)")
	flag.IntVar(&b.steps, "steps", 10_000, "steps in the soak")
	peers := flag.String("peers", ".cache/peers/bin", "`folder` searched for peers before the PATH")
	only := flag.String("only", "", "workloads to run, by `names` or first words, with commas between")
	flag.Parse()
	if flag.NArg() > 0 || b.runs < 0 || b.steps < earlySteps {
		return fmt.Errorf("want flags only, -runs of 1 or more and -steps of %d or more", earlySteps)
	}
	chosen, err := choose(workloads(), *only)
	if err != nil {
		return err
	}
	for _, path := range []*string{&b.sprawlctl, &b.work, &b.linux, peers} {
		if *path, err = filepath.Abs(*path); err != nil {
			return err
		}
	}
	if err := b.isolate(*peers); err != nil {
		return err
	}
	if b.describeSetting(); b.err != nil {
		return b.err
	}

	var failed []string
	for _, w := range chosen {
		if ctx.Err() == nil && !b.perform(w) {
			failed = append(failed, w.name)
		}
	}
	b.report.print(os.Stdout)
	if len(failed) > 0 {
		return fmt.Errorf("failed: %s", strings.Join(failed, ", "))
	}
	return ctx.Err()
}

// isolate keeps the user's settings away from every contestant, and git away
// from any repository that the work folder lies in.
func (b *bench) isolate(peers string) error {
	err := errors.Join(os.Unsetenv(sandbox.StoreVariable), sandbox.Enter(filepath.Join(b.work, "home")))
	jjConfig := filepath.Join(b.work, "jj.toml")
	for name, value := range map[string]string{
		"PATH":                peers + string(os.PathListSeparator) + os.Getenv("PATH"),
		"GIT_AUTHOR_NAME":     "bench",
		"GIT_AUTHOR_EMAIL":    "bench@example.com",
		"GIT_COMMITTER_NAME":  "bench",
		"GIT_COMMITTER_EMAIL": "bench@example.com",
		"SPRAWL_HOME":         b.home(),
		"JJ_CONFIG":           jjConfig,
	} {
		err = errors.Join(err, os.Setenv(name, value))
	}
	const settings = "user = {name = 'bench', email = 'bench@example.com'}\nsnapshot.max-new-file-size = '32MiB'\n"
	return errors.Join(err, os.WriteFile(jjConfig, []byte(settings), 0o666))
}

// home is where sprawl keeps its stores. Each workload empties it.
func (b *bench) home() string {
	return filepath.Join(cmp.Or(b.stores, filepath.Join(b.work, "home")), "sprawl-bench-home")
}

// perform runs one workload and reports whether it ran or was skipped.
func (b *bench) perform(w workload) bool {
	start := time.Now()
	fmt.Fprintln(os.Stderr, w.name)
	b.err = removeAll(b.home())
	w.run(b)
	for _, cleanup := range slices.Backward(b.cleanups) {
		cleanup()
	}
	b.cleanups = nil
	switch {
	case errors.Is(b.err, errMissing):
		b.report.note("Skipped %s: %v.", w.name, b.err)
	case b.err != nil:
		fmt.Fprintln(os.Stderr, " ", b.err)
		b.report.note("**Failed** %s: %s", w.name, strings.Join(strings.Fields(b.err.Error()), " "))
		return false
	}
	fmt.Fprintf(os.Stderr, "  took %s\n", time.Since(start).Round(time.Second))
	return true
}

// ok keeps err if it is the first, and reports whether all is still well.
func (b *bench) ok(err error) bool {
	if b.err == nil {
		b.err = err
	}
	return b.err == nil
}

func (b *bench) expect(condition bool, format string, args ...any) {
	if !condition {
		b.ok(fmt.Errorf(format, args...))
	}
}

// has reports whether a peer is installed, and names it in the report if not.
func (b *bench) has(program string) bool {
	_, err := exec.LookPath(program)
	if err != nil {
		b.report.note("%s is missing and was left out; scripts/bench-setup.sh fetches the peers.", program)
	}
	return err == nil
}

// scratch returns an empty folder below parent that lasts for this workload.
func (b *bench) scratch(parent string) string {
	dir, err := os.MkdirTemp(parent, "scratch-")
	if b.ok(err); err == nil {
		b.cleanups = append(b.cleanups, func() { b.ok(removeAll(dir)) })
	}
	return dir
}
