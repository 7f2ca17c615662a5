package main

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestVerdictUsesTheFastestPeerAndEveryPartOfTheTarget(t *testing.T) {
	const ms = time.Millisecond
	peers := []result{{"slow", cost{time: 900 * ms}}, {"fast", cost{time: 100 * ms}}}
	for _, c := range []struct {
		want           target
		ours           cost
		peers          []result
		ratio, verdict string
	}{
		{target{speedup: 2}, cost{time: 50 * ms}, peers, "2.00x as fast", "met"},
		{target{speedup: 2}, cost{time: 50*ms + 1}, peers, "1.99x as fast", "**missed**"},
		{target{speedup: 2, memory: 8 * mib}, cost{time: 25 * ms, peak: 8 * mib}, peers, "4.00x as fast", "**missed**"},
		{target{within: 1.2}, cost{time: 119*ms - 1}, peers, "1.19x the time", "met"},
		{target{within: 1.2}, cost{time: 120*ms + 1}, peers, "1.21x the time", "**missed**"},
		{target{speedup: 2}, cost{time: ms}, nil, "", "not judged"},
		{target{memory: mib}, cost{time: ms}, nil, "", "not judged"},
		{target{}, cost{time: 200 * ms}, peers, "0.50x as fast", ""},
	} {
		if got := compare("work", 1, c.want, c.ours, c.peers); got.ratio != c.ratio || got.verdict != c.verdict {
			t.Errorf("%+v for %+v: got %q, %q; want %q, %q", c.ours, c.want, got.ratio, got.verdict, c.ratio, c.verdict)
		}
	}
}

func TestWorkloadsAreChosenByNameOrFirstWord(t *testing.T) {
	chosen, err := choose(workloads(), "rewind, edits-small,rewind-3")
	var names []string
	for _, w := range chosen {
		names = append(names, w.name)
	}
	if got, want := strings.Join(names, " "), "edits-small rewind-3 rewind-1000"; err != nil || got != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	if _, err := choose(workloads(), "edit"); err == nil {
		t.Error("an unknown name was accepted")
	}
}

func TestAContestantThatSkipsTheWorkGetsNoRow(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the benchmark needs Unix tools")
	}
	for _, program := range []string{"git", "cp", "sync"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	b := &bench{ctx: t.Context(), work: t.TempDir()}
	if err := b.isolate(t.TempDir()); err != nil {
		t.Fatal(err)
	}
	tiny := tree{"tiny", ".txt", func(w *workspace) {
		for _, name := range []string{"a.txt", "b.txt", "c/d.txt"} {
			w.write(name, []byte(name))
		}
	}}

	w := b.committed(tiny, "git")
	w.editing("honest", w.gitSave).turn()
	if b.err != nil {
		t.Fatal(b.err)
	}
	b.race(race{runs: 1}, w.editing("stale", func() string { return w.gitPin() }))
	if b.err == nil || !strings.Contains(b.err.Error(), "changes") || len(b.report.rows) > 0 {
		t.Errorf("a stale commit gave the error %v and the rows %v", b.err, b.report.rows)
	}
}
