package bundle

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/timeline"
)

func pins(t testing.TB, dir string) string {
	t.Helper()
	return travelling(git(t, stores.Git(t, dir), "for-each-ref", history.Pins))
}

// useStore sets sprawl.store, and gives the test a home of its own.
func useStore(t *testing.T, kind timeline.StoreKind) {
	t.Setenv("SPRAWL_HOME", t.TempDir())
	t.Setenv("GIT_CONFIG_COUNT", "1")
	t.Setenv("GIT_CONFIG_KEY_0", "sprawl.store")
	t.Setenv("GIT_CONFIG_VALUE_0", string(kind))
}

func TestRestoredStoreFollowsTheSetting(t *testing.T) {
	for _, from := range []timeline.StoreKind{timeline.InHome, timeline.InGit} {
		useStore(t, from)
		dir := small(t)
		want, untracked := pins(t, dir), git(t, dir, "hash-object", "new.txt")
		bundle, _ := export(t, dir, ExportOptions{})
		for _, to := range []timeline.StoreKind{timeline.InHome, timeline.InGit} {
			useStore(t, to)
			dest := restore(t, bundle)
			must(t, os.Rename(dest, dest+"-renamed"))
			dest += "-renamed"
			same(t, "in the home", to == timeline.InHome, stores.InHome(t, dest))
			same(t, "pins", want, pins(t, dest))
			same(t, "git sees pins", to == timeline.InGit, git(t, dest, "for-each-ref", history.Pins) != "")
			_, err := gittest.Try(t, dest, "cat-file", "-e", untracked)
			same(t, "git has the untracked file", to == timeline.InGit, err == nil)
			gittest.Fsck(t, stores.Git(t, dest))
		}
	}
}

func TestPlainFolderTravelsWithItsHistory(t *testing.T) {
	useStore(t, timeline.InHome)
	dir := t.TempDir()
	tree{"a": "0"}.Write(t, dir)
	checkpoint(t, dir)
	step(t, openTimeline(t, dir), tree{"a": "1"})
	bundle, m := export(t, dir, ExportOptions{})
	same(t, "plain", true, m.Plain)
	for kind, want := range map[timeline.StoreKind][]string{timeline.InHome: {"a"}, timeline.InGit: {".git", "a"}} {
		useStore(t, kind)
		dest := restore(t, bundle)
		same(t, "the destination", want, names(t, dest))
		_, err := openTimeline(t, dest).Undo(t.Context(), timeline.TravelOptions{})
		must(t, err)
		tree{"a": "0"}.Check(t, dest)
		gittest.Fsck(t, stores.Git(t, dest))
	}

	bundle, _ = export(t, small(t), ExportOptions{})
	reseal(t, bundle, func(m *Manifest) { m.Plain = true })
	refused(t, bundle, errs.Corrupt, "plain")
}

func TestOlderWorkspaceAtTheDestinationKeepsItsStore(t *testing.T) {
	useStore(t, timeline.InHome)
	dir, bare := small(t), t.TempDir()
	tree{"a": "no history"}.Write(t, bare)
	for source, want := range map[string]string{dir: pins(t, dir), bare: ""} {
		bundle, _ := export(t, source, ExportOptions{})
		for _, vacate := range []func(dest string) error{
			os.RemoveAll,
			func(dest string) error { return os.Remove(filepath.Join(dest, "old")) },
			func(dest string) error { return os.Rename(dest, dest+"-aside") },
		} {
			dest := filepath.Join(t.TempDir(), "dest")
			tree{"old": "o"}.Write(t, dest)
			checkpoint(t, dest)
			older, had := stores.Git(t, dest), pins(t, dest)
			must(t, vacate(dest))
			_, err := Restore(t.Context(), bundle, dest, RestoreOptions{})
			must(t, err)
			must(t, workspace(t, dest).Close()) // which would give it a store
			same(t, "the new pins", want, pins(t, dest))
			same(t, "the older pins", had, travelling(git(t, older, "for-each-ref")))
			_, err = timeline.FindWorkspace(t.Context(), filepath.Base(older))
			must(t, err)
		}
	}
}

func TestFailedRestoreLeavesNoStore(t *testing.T) {
	bundle, _ := export(t, small(t), ExportOptions{})
	useStore(t, timeline.InHome)
	ctx := fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if filepath.Base(op.NewPath) == "dest" {
			return os.ErrPermission
		}
		return nil
	})
	if _, err := Restore(ctx, bundle, filepath.Join(t.TempDir(), "dest"), RestoreOptions{}); err == nil {
		t.Fatal("the restore survived")
	}
	left, err := filepath.Glob(filepath.Join(os.Getenv("SPRAWL_HOME"), "workspaces", "dest-*"))
	must(t, err)
	same(t, "stores", nil, left)
}

func TestRestoreSaysWhenTheHomeCannotBeUsed(t *testing.T) {
	unixOnly(t)
	useStore(t, timeline.InHome)
	dir := small(t)
	want := pins(t, dir)
	bundle, _ := export(t, dir, ExportOptions{})
	parent, err := fsguard.RealPath(t.TempDir())
	must(t, err)
	for name, home := range map[string]string{"blocked": filepath.Join(dir, "a.txt", "home"), "around": filepath.Join(parent, "around", "home")} {
		t.Setenv("SPRAWL_HOME", home)
		dest, said := filepath.Join(parent, name), ""
		_, err := Restore(t.Context(), bundle, dest, RestoreOptions{Notice: func(s string) { said = s }})
		must(t, err)
		same(t, "pins", want, git(t, dest, "for-each-ref", history.Pins))
		if !strings.Contains(said, "home cannot be used") {
			t.Errorf("said %q", said)
		}
	}
}

func TestBothShallowBoundariesTravel(t *testing.T) {
	useStore(t, timeline.InHome)
	origin := gittest.Repo(t, tree{"a": "0"})
	git(t, origin, "commit", "-q", "--allow-empty", "-m", "second")
	for _, then := range [][][]string{
		{{"fetch", "-q", "--unshallow"}},
		{ // only the checkpoint still has the commit at the cut
			{"checkout", "-q", "--orphan", "new"}, {"commit", "-qm", "anew"}, {"remote", "set-head", "origin", "-d"}, {"remote", "remove", "origin"}, {"branch", "-qD", "main"},
			{"reflog", "expire", "--expire=now", "--all"}, {"gc", "-q", "--prune=now"},
		},
	} {
		dir := t.TempDir()
		git(t, dir, "clone", "-q", "--depth=1", "file:///"+strings.TrimPrefix(filepath.ToSlash(origin), "/"), ".")
		checkpoint(t, dir)
		for _, args := range then {
			git(t, dir, args...)
		}
		dest := roundTrip(t, dir)
		same(t, "pins", pins(t, dir), pins(t, dest))
		same(t, "shallow", "false", git(t, dest, "rev-parse", "--is-shallow-repository"))
	}
}
