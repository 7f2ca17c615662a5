package repo_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/repo"
)

func (f *fixture) wholeDiff(c repo.Comparison) (text string, patches map[string]repo.Patch) {
	f.Helper()
	patches = map[string]repo.Patch{}
	ok(f, f.DiffBinary(f.ctx, c, func(p repo.Patch) error {
		text, patches[string(p.Path)] = text+p.Text, p
		return nil
	}))
	return text, patches
}

func TestGitAppliesABinaryDiffBothWays(t *testing.T) {
	gittest.NeedUnix(t, "Unix permissions")
	random := rand.NewChaCha8([32]byte{})
	noise := func(n int) string {
		b := make([]byte, n)
		_, _ = random.Read(b)
		return "\x00" + string(b)
	}
	long := strings.Repeat("a line of text\n", 600_000)
	old := tree{"gone": noise(9), "to text": noise(9), "to binary": "t\n", "emptied": noise(9), "filled": "", "tool": noise(9), "to-link": noise(9), "long": long}
	now := tree{"né w": noise(5000), "to text": "t\n", "to binary": noise(9), "emptied": "", "filled": noise(9), "tool": noise(9), "to-link": "-> a", "long": long + "more\n"}
	for n := range 56 { // every length of a last line
		old[strconv.Itoa(n)], now[strconv.Itoa(n)] = noise(n), noise(n+60)
	}
	f := start(t, old)
	before := f.checkpoint()
	f.remove("gone")
	f.write(now)
	ok(t, os.Chmod(f.path("tool"), 0o755))
	live, _ := f.wholeDiff(repo.Comparison{})
	after := f.checkpoint()
	forward, _ := f.wholeDiff(repo.Comparison{From: before.ID, To: after.ID})
	backward, _ := f.wholeDiff(repo.Comparison{From: after.ID, To: before.ID})
	equal(t, live, forward)

	// Outside the repository, git cannot take the content from its objects.
	dir, file := t.TempDir(), filepath.Join(t.TempDir(), "patch")
	old.Write(t, dir)
	apply := func(patch string, want tree, args ...string) {
		t.Helper()
		ok(t, os.WriteFile(file, []byte(patch), 0o644))
		gittest.Git(t, dir, append([]string{"apply", file}, args...)...)
		want.Check(t, dir)
	}
	apply(forward, now)
	apply(backward, old)
	apply(backward, now, "--reverse")
	apply(forward, old, "--reverse")
	f.applies(forward, after)
}

func TestABinaryDiffWithholdsEachSideThatHasASecret(t *testing.T) {
	wide := strings.Join(strings.Split(token(3), ""), "\x00") + "\x00"
	long := strings.Repeat("a line of text\n", 600_000)
	files := tree{"binary": "\x00" + token(1), "long": long + token(2), "utf-16": wide, "store.p12": "\x00k", token(4): "\x00"}
	f := start(t, files)
	before := f.checkpoint()
	f.run("rm -q store.p12 " + token(4))
	f.write(tree{"binary": "\x00", "long": long, "utf-16": "a\x00"})
	after := f.checkpoint()

	text, patches := f.wholeDiff(repo.Comparison{From: before.ID, To: after.ID})
	equal(t, strings.Contains(text, token(4)), false)
	for _, name := range []string{"binary", "long", "utf-16"} {
		equal(t, strings.Count(patches[name].Text, "\nliteral "), 1)
	}
	equal(t, strings.Count(text, "\nliteral "), len(patches))

	text, patches = f.wholeDiff(repo.Comparison{From: after.ID, To: before.ID})
	equal(t, strings.Contains(text, "literal") || strings.Contains(text, token(4)), false)
	equal(t, patches["binary"].Withheld && patches["long"].Withheld && patches["utf-16"].Withheld, true)
}
