package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A target is what ours must reach. Zero asks for nothing.
type target struct {
	speedup float64 // at least this many times as fast as the fastest peer
	within  float64 // at most this many times its time
	memory  int64   // a peak under this
}

type result struct {
	name string
	cost
}

// A row is one line of the main table.
type row struct{ work, runs, ours, peak, peers, ratio, target, verdict string }

// compare judges our cost against the fastest of the peers.
func compare(title string, runs int, want target, ours cost, peers []result) row {
	r := row{work: title, runs: strconv.Itoa(runs), ours: duration(ours.time), peak: ours.memory()}
	slices.SortFunc(peers, func(a, b result) int { return cmp.Compare(a.time, b.time) })
	var listed, wanted []string
	for _, p := range peers {
		text := p.name + " " + duration(p.time)
		if p.peak > 0 {
			text += " (" + p.memory() + ")"
		}
		listed = append(listed, text)
	}
	r.peers = strings.Join(listed, "; ")

	// Ratios are rounded against us, so that a miss never reads as the target.
	var speedup float64
	if len(peers) > 0 {
		speedup = float64(peers[0].time) / float64(ours.time)
		r.ratio = fmt.Sprintf("%.2fx as fast", math.Floor(100*speedup)/100)
		if want.within > 0 {
			r.ratio = fmt.Sprintf("%.2fx the time", math.Ceil(100/speedup)/100)
		}
	}
	met, known := true, true
	require := func(text string, measured, reached bool) {
		wanted = append(wanted, text)
		known = known && measured
		met = met && (reached || !measured)
	}
	if want.speedup > 0 {
		require(fmt.Sprintf("%gx", want.speedup), len(peers) > 0, speedup >= want.speedup)
	}
	if want.within > 0 {
		require(fmt.Sprintf("within %gx", want.within), len(peers) > 0, speedup*want.within >= 1)
	}
	if want.memory > 0 {
		require("under "+size(want.memory), ours.peak > 0, ours.peak < want.memory)
	}
	r.target = strings.Join(wanted, ", ")
	switch {
	case met && !known:
		r.verdict = "not judged"
	case len(wanted) > 0:
		r.verdict = verdict(met)
	}
	return r
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

func duration(d time.Duration) string {
	switch {
	case d >= time.Second:
		return fmt.Sprintf("%.2f s", d.Seconds())
	case d >= 100*time.Millisecond:
		return fmt.Sprintf("%.0f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
}

func size(bytes int64) string {
	switch {
	case bytes == 0:
		return ""
	case bytes < mib:
		return fmt.Sprintf("%d KiB", bytes>>10)
	case bytes < 10*mib:
		return fmt.Sprintf("%.1f MiB", float64(bytes)/mib)
	}
	return fmt.Sprintf("%d MiB", bytes/mib)
}

type report struct {
	setting string
	rows    []row
	// The table of commands: a column for each tree, a row for each command.
	trees    []string
	commands []string
	cells    map[[2]string]string
	notes    []string
}

func (b *bench) describeSetting() {
	versions := []string{b.exec(command{argv: []string{b.sprawlctl, "version"}}), b.exec(command{argv: []string{"git", "version"}})}
	for _, peer := range []string{"jj", "gitleaks"} {
		if b.has(peer) {
			version, _, _ := strings.Cut(b.exec(command{argv: []string{peer, "--version"}}), "-")
			versions = append(versions, version)
		}
	}
	if b.has("restic") {
		version, _, _ := strings.Cut(b.exec(command{argv: []string{"restic", "version"}}), " compiled")
		versions = append(versions, version)
	}
	b.report.setting = fmt.Sprintf("%s/%s, %d cores; %s.", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), strings.Join(versions, "; "))
}

func (r *report) note(format string, args ...any) {
	r.notes = appendNew(r.notes, fmt.Sprintf(format, args...))
}

func (r *report) command(name, tree, cell string) {
	if r.cells == nil {
		r.cells = map[[2]string]string{}
	}
	r.commands, r.trees = appendNew(r.commands, name), appendNew(r.trees, tree)
	r.cells[[2]string{name, tree}] = cell
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

func (r *report) print(w io.Writer) {
	line := func(cells ...string) { fmt.Fprintf(w, "| %s |\n", strings.Join(cells, " | ")) }
	header := func(cells ...string) {
		fmt.Fprintln(w)
		line(cells...)
		fmt.Fprintf(w, "|%s\n", strings.Repeat("---|", len(cells)))
	}
	fmt.Fprintf(w, "\n%s\n", r.setting)
	if len(r.rows) > 0 {
		header("Work", "Runs", "sprawl", "Peak memory", "Against", "Ratio", "Target", "Result")
	}
	for _, row := range r.rows {
		line(row.work, row.runs, row.ours, row.peak, row.peers, row.ratio, row.target, row.verdict)
	}
	if len(r.commands) > 0 {
		header(append([]string{"Command"}, r.trees...)...)
	}
	for _, name := range r.commands {
		cells := []string{"`" + name + "`"}
		for _, tree := range r.trees {
			cells = append(cells, r.cells[[2]string{name, tree}])
		}
		line(cells...)
	}
	if len(r.notes) > 0 {
		fmt.Fprintf(w, "\n- %s\n", strings.Join(r.notes, "\n- "))
	}
}
