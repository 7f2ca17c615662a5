package merge

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

const conflict = "(not ok)"

func cases() []struct{ name, base, ours, theirs, want string } {
	long := strings.Repeat("x", 7999)
	return []struct{ name, base, ours, theirs, want string }{
		{"apart", "a\nb\nc\n", "A\nb\nc\n", "a\nb\nC\n", "A\nb\nC\n"},
		{"adjacent", "a\nb\n", "A\nb\n", "a\nB\n", conflict},
		{"added at one place", "a\n", "a\nb\n", "a\nc\n", conflict},
		{"removed and changed", "a\nb\nc\n", "a\nc\n", "a\nB\nc\n", conflict},
		{"the same change", "a\nb\nc\n", "a\nnew\nb\nc\n", "a\nnew\nb\nC\n", "a\nnew\nb\nC\n"},
		{"the same line at two places", "a\nb\n", "new\na\nb\n", "a\nb\nnew\n", "new\na\nb\nnew\n"},
		{"CRLF", "a\r\nb\r\nc\r\n", "A\r\nb\r\nc\r\n", "a\r\nb\r\nC\n", "A\r\nb\r\nC\n"},
		{"line ends converted", "a\nb\nc\n", "a\r\nb\r\nc\r\n", "a\nb\nC\n", conflict},
		{"CR ends no line", "a\rb\rc\r", "A\rb\rc\r", "a\rb\rC\r", conflict},
		{"final newline removed", "a\nb\nc\n", "A\nb\nc\n", "a\nb\nc", "A\nb\nc"},
		{"final newline added", "a\nb\nc", "A\nb\nc", "a\nb\nc\n", "A\nb\nc\n"},
		{"added after a removed newline", "a\nb\n", "a\nb", "a\nb\nc\n", conflict},
		{"BOM added", "a\nb\nc\n", "\ufeffa\nb\nc\n", "a\nb\nC\n", "\ufeffa\nb\nC\n"},
		{"all empty", "", "", "", ""},
		{"both fill an empty file", "", "a\n", "b\n", conflict},
		{"emptied", "a\n", "", "a\n", ""},
		{"emptied and changed", "a\nb\n", "", "a\nB\n", conflict},
		{"markers are text", "a\n=======\nc\n", "A\n=======\nc\n", "a\n=======\nC\n", "A\n=======\nC\n"},
		{"UTF-16", "a\x00\n\x00", "a\x00\n\x00", "b\x00\n\x00", conflict},
		{"NUL at byte 8000", "a\nb\nc\n", long + "\x00\nb\nc\n", "a\nb\nC\n", conflict},
		{"NUL at byte 8001", "a\nb\nc\n", long + "x\x00\nb\nc\n", "a\nb\nC\n", long + "x\x00\nb\nC\n"},
	}
}

func outcome(merged []byte, ok bool) string {
	if !ok {
		return conflict
	}
	return string(merged)
}

func TestEveryByteIsKeptOrTheMergeIsRefused(t *testing.T) {
	dir := t.TempDir()
	for _, c := range cases() {
		base, ours, theirs := []byte(c.base), []byte(c.ours), []byte(c.theirs)
		merged, ok, _ := gitMerge(t, dir, base, ours, theirs)
		got, git := outcome(Lines(base, ours, theirs)), outcome(merged, ok)
		if got != c.want || git != c.want {
			t.Errorf("%s: got %q, and %q from git, want %q", c.name, got, git, c.want)
		}
	}
}

func TestWhatGitWouldDoubleIsRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"a\n}\n}\nb\n", "a\n}\nnew\n}\nb\n", "a\n}\n}\nnew\n}\nb\n"},
		{"a\n\nb\n", "A\n\n\nb\n", "a\n\n\nb\n"},
	} {
		base, ours, theirs := []byte(c[0]), []byte(c[1]), []byte(c[2])
		_, gitOK, _ := gitMerge(t, t.TempDir(), base, ours, theirs)
		merged, ok := Lines(base, ours, theirs)
		if ok || !gitOK {
			t.Errorf("%q: got %q, and ok is %v for git", c, merged, gitOK)
		}
	}
}

func TestALineThatBothAddedAmongRepeatsIsTakenOnce(t *testing.T) {
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 0))
		base := slices.Concat(braces(r, r.IntN(30)), []string{"{\n", "}\n", "\n", "\tx\n", "{\n", "}\n", "\n", "\tx\n"})
		shared := slices.Insert(slices.Clone(base), r.IntN(len(base)), "new\n")
		ours, theirs := join(edit(r, shared, 2, 4)), join(edit(r, shared, 2, 4))
		count := func(data []byte) int { return bytes.Count(data, []byte("new\n")) }
		merged, ok := Lines(join(base), ours, theirs)
		if ok && count(ours) == 1 && count(theirs) == 1 && count(merged) != 1 {
			t.Errorf("seed %d: got %q", seed, merged)
		}
	}
}

func TestTooMuchWorkIsRefused(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	base := newIndex(join(braces(r, 2000)))
	other := base.number(join(braces(r, 2000)))
	for steps, want := range map[int]bool{0: false, 10_000: false, maxSteps: true} {
		_, ok := diff(base.ids, other.ids, steps)
		if ok != want {
			t.Errorf("with %d steps, ok is %v", steps, ok)
		}
	}
	blank := strings.Repeat("\n", maxLines)
	_, ok := Lines([]byte(blank), []byte("a"+blank), []byte(blank+"b"))
	if ok {
		t.Error("more than maxLines were merged")
	}
}

func FuzzLines(f *testing.F) {
	for _, c := range cases() {
		f.Add([]byte(c.base), []byte(c.ours), []byte(c.theirs))
	}
	count := func(data []byte) map[string]int {
		counts := map[string]int{}
		for line := range bytes.Lines(data) {
			counts[string(line)]++
		}
		return counts
	}
	f.Fuzz(func(t *testing.T, base, ours, theirs []byte) {
		merged, ok := Lines(base, ours, theirs)
		if outcome(merged, ok) != outcome(Lines(base, theirs, ours)) {
			t.Fatal("the order of the sides matters")
		}
		if !ok {
			return
		}
		b, o, th, m := count(base), count(ours), count(theirs), count(merged)
		for line := range count(slices.Concat(ours, []byte("\n"), theirs, []byte("\n"), merged)) {
			if m[line] > o[line]+th[line] || m[line] < max(o[line], th[line])-b[line] {
				t.Fatalf("%q occurs %d times, from %d in the base, %d and %d", line, m[line], b[line], o[line], th[line])
			}
		}
	})
}

// BenchmarkLines merges 100,000 lines, and reports git's CPU time beside the time it takes.
func BenchmarkLines(b *testing.B) {
	const n = 100_000
	r := rand.New(rand.NewPCG(1, 0))
	numbered := func(word string) (lines []string) {
		for i := range n {
			lines = append(lines, fmt.Sprintf("\t%s%d := compute(%d)\n", word, i, r.Int32()))
		}
		return lines
	}
	every := func(lines []string, first, step int) []string {
		lines = slices.Clone(lines)
		for i := first; i < n; i += step {
			lines[i] = fmt.Sprintln("changed", i)
		}
		return lines
	}
	var code []string
	for len(code) < n {
		code = append(code, source(b, r)...)
	}
	code = code[:n]
	distinct, alike, nasty := numbered("old"), pick(r, n, "}\n"), braces(r, n)
	shuffled := slices.Clone(distinct)
	r.Shuffle(n, func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	for _, c := range []struct {
		name               string
		base, ours, theirs []string
	}{
		{"few edits", distinct, every(distinct, 1, n/3), every(distinct, 30, n/3)},
		{"many edits", distinct, every(distinct, 0, 10), every(distinct, 5, 10)},
		{"many edits of source", code, edit(r, code, 3000, 8), edit(r, code, 3000, 8)},
		{"rewritten", distinct, numbered("new"), numbered("other")},
		{"shuffled", distinct, shuffled, every(distinct, 30, n/3)},
		{"alike", alike, every(alike, 1, n/3), every(alike, 30, n/3)},
		{"alike with many edits", alike, every(alike, 0, 10), every(alike, 5, 10)},
		{"unrelated braces", nasty, braces(r, n), braces(r, n)},
	} {
		b.Run(c.name, func(b *testing.B) {
			base, ours, theirs := join(c.base), join(c.ours), join(c.theirs)
			want, wantOK, cpu := gitMerge(b, b.TempDir(), base, ours, theirs)
			if outcome(Lines(base, ours, theirs)) != outcome(want, wantOK) {
				b.Error("the merge is not git's")
			}
			b.ReportAllocs()
			for b.Loop() {
				Lines(base, ours, theirs)
			}
			b.ReportMetric(float64(cpu), "git-ns/op")
		})
	}
}
