package merge

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"go/build"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

var rounds = flag.Int("rounds", 60, "how many merges of each kind to compare with git's")

func TestMain(m *testing.M) { os.Exit(gittest.Main(m)) }

// gitMerge returns what git merge-file makes of the three, and its CPU time.
func gitMerge(t testing.TB, dir string, base, ours, theirs []byte) (merged []byte, ok bool, cpu time.Duration) {
	for name, data := range map[string][]byte{"base": base, "ours": ours, "theirs": theirs} {
		err := os.WriteFile(filepath.Join(dir, name), data, 0o600)
		if err != nil {
			t.Fatal(err)
		}
	}
	cmd := exec.Command("git", "merge-file", "-p", "ours", "base", "theirs")
	cmd.Dir = dir
	merged, err := cmd.Output()
	var exit *exec.ExitError
	if err != nil && !errors.As(err, &exit) {
		t.Fatal(err)
	}
	return merged, err == nil, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

func join(lines []string) []byte { return []byte(strings.Join(lines, "")) }

func pick(r *rand.Rand, n int, from ...string) []string {
	lines := make([]string, n)
	for i := range lines {
		lines[i] = from[r.IntN(len(from))]
	}
	return lines
}

// edit removes, adds, copies, rewrites and moves blocks of up to size lines.
func edit(r *rand.Rand, lines []string, edits, size int) []string {
	lines = slices.Clone(lines)
	block := func() (start, end int) {
		start = r.IntN(len(lines) + 1)
		return start, min(start+1+r.IntN(size), len(lines))
	}
	for range edits {
		start, end := block()
		from, to := block()
		switch r.IntN(6) {
		case 0:
			lines = slices.Delete(lines, start, end)
		case 1:
			lines = slices.Insert(lines, start, fmt.Sprintln("added", r.Int()))
		case 2:
			lines = slices.Insert(lines, start, slices.Clone(lines[from:to])...)
		case 3:
			lines = slices.Insert(lines, start, slices.Clone(lines[start:end])...)
		case 4:
			for i := start; i < end; i++ {
				if len(lines[i]) > 3 || r.IntN(3) == 0 { // a rewrite keeps most braces
					lines[i] = fmt.Sprintln("changed", r.Int())
				}
			}
		case 5:
			moved := slices.Clone(lines[start:end])
			lines = slices.Delete(lines, start, end)
			lines = slices.Insert(lines, min(from, len(lines)), moved...)
		}
	}
	return lines
}

// source returns the lines of one of Go's own files.
func source(t testing.TB, r *rand.Rand) []string {
	folder := pick(r, 1, "net/http", "go/types", "runtime", "os", "fmt", "cmd/go/internal/work")[0]
	names, _ := filepath.Glob(filepath.Join(build.Default.GOROOT, "src", folder, "*.go"))
	if len(names) == 0 {
		t.Skip("Go's source is not installed")
	}
	data, err := os.ReadFile(names[r.IntN(len(names))])
	if err != nil {
		t.Fatal(err)
	}
	return slices.Collect(strings.Lines(string(data)))
}

func braces(r *rand.Rand, n int) []string {
	return pick(r, n, "{\n", "}\n", "}\n", "\n", "\n", "\tx\n")
}

func TestRandomEditsMergeAsInGit(t *testing.T) {
	for _, kind := range []struct {
		name               string
		base               func(r *rand.Rand) []string
		edits, size, share int // share divides the rounds of a slow kind
	}{
		{"source", func(r *rand.Rand) []string { return source(t, r) }, 6, 8, 1},
		{"source in large blocks", func(r *rand.Rand) []string { return source(t, r) }, 4, 300, 1},
		{"braces", func(r *rand.Rand) []string { return braces(r, r.IntN(120)) }, 4, 4, 1},
		{"two lines", func(r *rand.Rand) []string { return pick(r, r.IntN(40), "a\n", "a\n", "b\n") }, 3, 3, 1},
		{"line ends", func(r *rand.Rand) []string {
			return pick(r, r.IntN(30), "a\n", "a\r\n", "\r\n", "b\r", "\ufeffa\n", "b")
		}, 2, 2, 1},
		{"past the shortest diff", func(r *rand.Rand) []string { return braces(r, 4000) }, 600, 6, 5},
		{"long", func(r *rand.Rand) []string { return braces(r, 40000) }, 1500, 6, 30},
	} {
		t.Run(kind.name, func(t *testing.T) {
			dir, clean, doubtful, total := t.TempDir(), 0, 0, max(*rounds/kind.share, 1)
			for seed := range total {
				r := rand.New(rand.NewPCG(uint64(seed), 0))
				lines := kind.base(r)
				shared := edit(r, lines, r.IntN(3)/2, kind.size)
				base := join(lines)
				ours := join(edit(r, shared, 1+r.IntN(kind.edits), kind.size))
				theirs := join(edit(r, shared, 1+r.IntN(min(kind.edits, 4)), kind.size))
				want, wantOK, _ := gitMerge(t, dir, base, ours, theirs)
				texts, regions, aligned := align(base, ours, theirs)
				if aligned != wantOK || aligned && !bytes.Equal(assemble(texts, regions), want) {
					t.Errorf("seed %d: the merge is not git's; ok is %v, and %v for git", seed, aligned, wantOK)
				}
				got, ok := Lines(base, ours, theirs)
				switch {
				case ok && (!wantOK || !bytes.Equal(got, want)):
					t.Errorf("seed %d: the merge is clean, and is not git's", seed)
				case ok:
					clean++
				case wantOK:
					doubtful++
				}
			}
			t.Logf("of %d, %d are clean, and %d more only for git", total, clean, doubtful)
			if doubtful > 1+total/10 {
				t.Error("too many of git's merges are refused")
			}
		})
	}
}
