package timeline_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/timeline"
)

var (
	gitSeed  = flag.Uint64("git.seed", 1, "of the random git commands")
	gitSteps = flag.Int("git.steps", 8, "how many random steps each kind of repository takes")
)

// pruneAll has git drop what only a reflog keeps, and leaves the stashes.
const pruneAll = `for r in $(find . -name .git -prune); do (cd "${r%.git}"
	git reflog expire --expire=now HEAD $(git for-each-ref --format='%(refname)' refs/heads); git gc -q --prune=now); done`

// A sight is the files, and what real git says of each repository.
type sight struct {
	Files tree
	Git   string
}

// Where HEAD was detached from is in its log, which only grows.
var detached = regexp.MustCompile(`HEAD detached .*|Not currently on any branch.`)

func (f *fixture) sight() sight {
	_, err := os.Stat(f.dir)
	if err != nil {
		return sight{}
	}
	return sight{f.files(), detached.ReplaceAllString(f.asGitSees(), "detached")}
}

func (f *fixture) fsckAll() {
	f.Helper()
	// A random command may leave refs/alias leading nowhere, and git rebase --root names the
	// empty tree, of either hash, without writing it.
	equal(f, f.sh(`for r in $(find . -name .git -prune); do said=$(git -C "${r%.git}" fsck --strict --no-dangling 2>&1) ||
		echo "$said" | grep -v -e refs/alias -e ^notice -e 'missing tree 4b825dc6' -e 'missing tree 6ef19b41'; done`), "")
}

func (f *fixture) shows(when string, want sight) {
	f.Helper()
	if diff := cmp.Diff(want, f.sight()); diff != "" {
		f.Fatalf("%s (-want +got):\n%s", when, diff)
	}
	f.fsckAll()
}

// diverged is a workspace with a repository in lib, both made by git init with the options.
func diverged(t *testing.T, options string) *fixture {
	t.Parallel()
	if strings.Contains(options, "reftable") && !gittest.HasReftable() {
		t.Skip("needs a git that has reftable")
	}
	dir := t.TempDir()
	t.Cleanup(func() { stores.Fsck(t, dir) })
	gittest.Do(t, dir, "init -q --template= "+options+"; write .git/info/exclude .env; "+gittest.Diverge+"; write .env A=1; write lib/.env A=2")
	gittest.Do(t, dir+"/lib", "init -q --template= "+options+"; write .git/info/exclude .env; "+gittest.Diverge)
	return open(t.Context(), t, dir, timeline.Options{})
}

// randomGit returns a step's work, in the workspace's repository or the nested one.
func (f *fixture) randomGit(dice *rand.Rand) (string, func()) {
	folder := []string{".", ".", "lib"}[dice.IntN(3)]
	script, then := gittest.RandomScript(dice), ""
	switch dice.IntN(12) {
	case 0, 1, 2:
		then = "true" + purge
	case 3:
		then = fmt.Sprint("echo A=", dice.Int(), " >.env")
	case 4:
		then = `rm -rf "$PWD"`
	case 5:
		then = "rm -rf .git"
	}
	if folder == "." && strings.HasPrefix(then, "rm") && !f.inHome() {
		then = "" // a git store goes with the .git
	}
	return fmt.Sprintf("in %s: %s, then %q", folder, script, then), func() {
		if f.sh("ls -d "+folder+"/.git 2>/dev/null") == "" {
			script = "init -q; config core.editor true; " + script
			tree{folder + "/a": "anew\n"}.Write(f, f.dir)
		}
		gittest.Do(f, f.path(folder), script)
		f.sh("cd " + folder + "; " + then)
	}
}

func TestRandomGitCommandsAreUndoneRedoneAndRewound(t *testing.T) {
	// Else the clock decides whether an amend or a rebase makes a new commit, and a seed does not replay.
	t.Setenv("GIT_AUTHOR_DATE", "2020-01-01T00:00:00Z")
	t.Setenv("GIT_COMMITTER_DATE", "2020-01-01T00:00:00Z")
	for i, options := range []string{"", "--ref-format=reftable", "--object-format=sha256"} {
		t.Run(options, func(t *testing.T) {
			f, dice := diverged(t, options), rand.New(rand.NewPCG(*gitSeed, uint64(i)))
			ids, sights := []string{f.checkpoint()}, []sight{f.sight()}
			for range *gitSteps {
				script, work := f.randomGit(dice)
				t.Logf("seed %d: %s", *gitSeed, script)
				step := f.step(work)
				before, after := sights[len(sights)-1], f.sight()
				if f.log().Undo != step.ID {
					f.shows("after a step that is taken to have done nothing", before)
					continue
				}
				equal(t, f.undo().Left, nil)
				f.shows("after undo", before)
				if dice.IntN(4) == 0 {
					continue // and go another way
				}
				if dice.IntN(3) == 0 {
					f.sh(pruneAll)
				}
				f.redo()
				f.shows("after redo", after)
				ids, sights = append(ids, step.After), append(sights, after)
				if dice.IntN(4) == 0 {
					back := dice.IntN(len(ids) - 1)
					f.rewind(ids[back])
					f.shows(fmt.Sprint("after a rewind to step ", back), sights[back])
					f.undo()
					f.shows("after the rewind is undone", after)
				}
			}
			f.rewind(ids[0])
			f.shows("after a rewind to the start", sights[0])
			audit, err := f.tl.Verify(f.ctx)
			ok(t, err)
			equal(t, audit.Damage, nil)
		})
	}
}
