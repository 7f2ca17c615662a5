package stage_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
)

// refresh has git write an index in which no entry is too recent.
func (f *fixture) refresh() {
	settle()
	f.git("update-index", "-q", "--unmerged", "--refresh", "--force-write-index")
}

func (f *fixture) reads() []string {
	opened := f.opens(func() { f.checkAgainstDisk(f.capture()) })
	delete(opened, ".git/index")
	return slices.Sorted(maps.Keys(opened))
}

func TestOnlyWhatTheIndexCannotVouchForIsRead(t *testing.T) {
	f := start(t, tree{"clean": "1", "d/clean": "1", "edited": "1", "staged": "1", "assumed": "1", "skipped": "1", "disguised": "1"})
	f.git("update-index", "--assume-unchanged", "assumed")
	f.git("update-index", "--skip-worktree", "skipped")
	f.write(tree{"staged": "2", "intended": "", "new": "1"})
	f.git("add", "staged")
	f.git("add", "-N", "intended")
	f.refresh()
	was, err := os.Stat(f.path("disguised"))
	ok(t, err)
	f.write(tree{"edited": "2", "disguised": "2"})
	ok(t, os.Chtimes(f.path("disguised"), was.ModTime(), was.ModTime()))
	settle()
	f.git("update-index", "--force-write-index")
	want := []string{"assumed", "disguised", "edited", "intended", "new", "skipped", "staged"}
	equal(t, f.reads(), want)
}

func TestARacyIndexVouchesForNothing(t *testing.T) {
	f := start(t, tree{"a": "1", "d/b": "1"})
	f.refresh()
	ok(t, os.Chtimes(f.path(".git/index"), time.Now(), time.Unix(1, 0)))
	equal(t, f.reads(), []string{"a", "d/b"})
}

func TestTheIndexVouchesForNothingOnceTheCacheIsLost(t *testing.T) {
	f := start(t, tree{"a": "1", "d/b": "1"})
	f.refresh()
	equal(t, f.reads(), nil)
	ok(t, os.Remove(f.cache()))
	equal(t, f.reads(), []string{"a", "d/b"})
}

func TestWhatACheckoutWroteIsNotRead(t *testing.T) {
	f := start(t, tree{"a": "1", "d/b": "1"})
	f.write(tree{"a": "2", "d/b": "22", "d/c": "2"})
	f.git("add", "-A")
	f.git("commit", "-m", "second")
	settle()
	f.capture()
	for _, commit := range []string{"HEAD~", "main"} {
		f.git("checkout", commit)
		f.refresh()
		equal(t, f.reads(), nil)
	}
}

func TestABlobThatIsGoneIsNotVouchedFor(t *testing.T) {
	f := start(t, tree{"a": "1", "b": "2"})
	f.refresh()
	id := f.git("rev-parse", "HEAD:a")
	f.remove(".git/objects/" + id[:2] + "/" + id[2:])
	equal(t, f.reads(), []string{"a"})
}

func TestBytesAreExactWhateverGitOnceConverted(t *testing.T) {
	texts := []string{"plain\n", "dos\r\n", "mixed\r\n\n", "$Id$\n", fmt.Sprintf("$Id: %040d $\n", 0), "", "\x81\x82"} // the last is EBCDIC
	rules := []string{"text", "text=auto", "eol=crlf", "-text", "ident", "filter=swap", "working-tree-encoding=IBM037"}
	for seed := range uint64(21) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			f, random := start(t, tree{"base": "1"}), rand.New(rand.NewPCG(seed, 0))
			pick := func(from ...string) string { return from[random.IntN(len(from))] }
			files, place := tree{}, pick(".gitattributes", "d/.gitattributes", ".git/info/attributes")
			for i, text := range texts {
				files[fmt.Sprintf("d/f%d", i)] = text
			}
			rule := rules[seed%uint64(len(rules))]
			f.git("config", "core.autocrlf", pick("true", "false", "input"))
			f.git("config", "core.safecrlf", "false")
			if rule == "filter=swap" {
				f.git("config", "filter.swap.clean", "tr ai ia")
				f.git("config", "filter.swap.smudge", "tr ai ia")
			}
			setRule := func(rule string) {
				f.write(tree{place: "f? " + rule + "\n"})
				settle()
			}
			late := rule == "ident" || !strings.Contains(rule, "encoding") && random.IntN(3) == 0
			if !late {
				setRule(rule)
			}
			f.write(files)
			f.git("add", "-A")
			f.git("commit", "-m", "files")
			if late {
				setRule(rule)
			}
			if late || random.IntN(2) == 0 {
				f.remove("d/f0")
				f.remove("d/f4")
				f.git("checkout", "--", "d/f0", "d/f4")
			}
			// Past the second in which git would look at them again.
			time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(1020 * time.Millisecond)))
			f.git("update-index", "--force-write-index")
			f.git("config", "core.autocrlf", "false")
			switch how := [...]string{"keep", "empty", "delete"}[seed%3]; {
			case how == "delete" && (rule == "filter=swap" || !late && place != ".git/info/attributes"):
				f.remove(place)
			case how != "keep":
				setRule("")
			}
			s := f.capture()
			for name := range files {
				disk, err := os.ReadFile(f.path(name))
				ok(t, err)
				if f.node(s, fsguard.Address(name)).ID != plumbing.ComputeHash(plumbing.BlobObject, disk) {
					t.Errorf("under %q in %s, %s is not stored as %q", rule, place, name, disk)
				}
			}
		})
	}
}
