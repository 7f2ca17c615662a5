package stage_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/repo"
)

func TestTheWarmPathOpensOnlyWhatChanged(t *testing.T) {
	for name, prepare := range map[string][]string{
		"plain":             {"status"},
		"no file modes":     {"config", "core.filemode", "false"},
		"a sparse checkout": {"sparse-checkout", "set", "d", "out"},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, tree{"d/a": "1", "d/b": "1", "e/c": "1", "out/tracked": "1", "link": "-> d"})
			f.git(prepare...)
			f.write(tree{".gitignore": "out\n*.o\n", "d/x.o": "1", "out/y": "1", "node_modules/z": "1", ".env": "A=1", "big": strings.Repeat("x", 99)})
			f.git("config", "sprawl.maxFileSize", "50")
			settle()
			f.capture()
			equal(t, f.opens(func() { f.capture() }), nil)

			f.write(tree{"d/a": "2"})
			settle()
			changed := map[string]bool{"d/a": true}
			equal(t, f.opens(func() {
				_, err := f.Changes(f.ctx, repo.Comparison{})
				ok(t, err)
			}), changed)
			equal(t, f.opens(func() { f.capture() }), changed)
			equal(t, f.opens(func() { f.capture("d/b") }), nil)
			equal(t, f.opens(func() { f.capture() }), nil)
		})
	}
}

func TestAFileChangedWithinATickIsReadAgain(t *testing.T) {
	f := start(t, nil)
	for _, content := range strings.Split("abcdefghijklmnopqrst", "") {
		f.write(tree{"f": content})
		f.checkAgainstDisk(f.capture())
	}
}

func TestAVerdictFallsWithWhatItRestedOn(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*fixture)
		stored string
	}{
		"an ignore file moves down": {func(f *fixture) { f.move(".gitignore", "d/.gitignore") }, "d/.gitignore d/e/y d/e/z"},
		"a folder leaves and comes back": {func(f *fixture) {
			f.move("d", "away")
			f.capture("d/e/y")
			f.move("away", "d")
		}, ".gitignore d/e/y d/e/z d/x"},
		"a file is committed between two spells of being ignored": {func(f *fixture) {
			for _, change := range []func(){
				func() { f.write(tree{".gitignore": "x\n"}) }, func() { f.write(tree{".gitignore": ""}) },
				func() { f.git("add", "d/x") }, func() { f.write(tree{".gitignore": "x\n"}) },
			} {
				change()
				settle()
				f.capture()
			}
		}, ".gitignore d/e/y d/e/z d/x"},
		"a file is untracked between two spells of being ignored": {func(f *fixture) {
			for _, change := range []func(){
				func() { f.git("add", "d/x") }, func() { f.write(tree{".gitignore": "x\n"}) }, func() { f.write(tree{".gitignore": ""}) },
				func() { f.git("rm", "--cached", "d/x") }, func() { f.write(tree{".gitignore": "x\n"}) },
			} {
				change()
				settle()
				f.capture()
			}
		}, ".gitignore d/e/y d/e/z"},
		"an ignored file is staged, beside folders that asked git nothing": {func(f *fixture) {
			f.write(tree{".gitignore": "y\n", "plain/a": "1"})
			settle()
			f.capture()
			f.git("add", "-f", "d/e/y")
		}, ".gitignore d/e/y d/e/z d/x plain/a"},
		"a secret is allowed": {func(f *fixture) {
			f.write(tree{".env": "A=1"})
			settle()
			f.capture()
			f.git("config", "sprawl.allowSecret", ".env")
		}, ".env .gitignore d/e/y d/e/z d/x"},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, nil)
			f.write(tree{".gitignore": "/x\n", "d/x": "1", "d/e/y": "1", "d/e/z": "1"})
			settle()
			f.capture()
			c.change(f)
			equal(t, f.stored(f.agreed()), c.stored)
		})
	}
}

func TestWithoutFileModesTheIndexSaysWhatIsExecutable(t *testing.T) {
	f := start(t, tree{"a": "1", "b": "1"})
	f.git("config", "core.filemode", "false")
	ok(t, os.Chmod(f.path("b"), 0o755))
	settle()
	f.capture()
	f.git("update-index", "--chmod=+x", "a")
	equal(t, f.agreed().Tree.String(), f.gitsTree())
	f.git("config", "core.filemode", "true")
	equal(t, f.agreed().Tree.String(), f.gitsTree())
}
