package owner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

// sameRefs checks Refs and Ref against git.
func sameRefs(t *testing.T, d *Checkout, prefix string) {
	t.Helper()
	var want []Ref
	for line := range strings.Lines(git(t, d.Root(), "for-each-ref", "--format=%(refname) %(objectname) %(symref)")) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), " ")
		if ref := (Ref{Name: fields[0], ID: plumbing.NewHash(fields[1]), Target: fields[2]}); strings.HasPrefix(ref.Name, prefix) {
			want = append(want, ref)
			id, found, err := d.Ref(ref.Name)
			if err != nil || !found || id != ref.ID {
				t.Fatalf("%s is %s, %t, %v; git says %s", ref.Name, id, found, err, ref.ID)
			}
		}
	}
	same(t, "refs under "+prefix, must(d.Refs(prefix)), want)
}

func TestOnlyAMissingBranchIsUnborn(t *testing.T) {
	const onMain = "ref: refs/heads/main\n"
	id := strings.Repeat("ab", 20)
	same(t, "HEAD", must(must(Init(t.Context(), folder(t))).Head()), Head{Branch: "refs/heads/main"})
	for name, files := range map[string]gittest.Tree{
		"empty HEAD":       {"HEAD": ""},
		"garbage HEAD":     {"HEAD": "hello\n"},
		"zero HEAD":        {"HEAD": plumbing.ZeroHash.String()},
		"short HEAD":       {"HEAD": id[1:]},
		"HEAD with a BOM":  {"HEAD": byteOrderMark + onMain},
		"HEAD as a folder": {"HEAD/": ""},
		"escaping HEAD":    {"HEAD": "ref: refs/../../x\n"},
		"empty branch":     {"HEAD": onMain, "refs/heads/main": ""},
		"zeroed branch":    {"HEAD": onMain, "refs/heads/main": strings.Repeat("\x00", 41)},
		"circular branch":  {"HEAD": onMain, "refs/heads/main": onMain},
		"garbage packed":   {"HEAD": onMain, "packed-refs": packedHeader + " sorted \nhello\n"},
		"torn packed":      {"HEAD": onMain, "packed-refs": id + " refs/heads/ma"},
		"CRLF packed":      {"HEAD": onMain, "packed-refs": id + " refs/heads/main\r\n"},
	} {
		t.Run(name, func(t *testing.T) {
			root := folder(t)
			files["objects/"], files["refs/"] = "", ""
			files.Write(t, filepath.Join(root, ".git"))
			_, err := opened(t, root).Head()
			wantCode(t, err, errs.Corrupt)
		})
	}
}

func TestRandomRefChangesAgreeWithGit(t *testing.T) {
	inEachFormat(t, func(t *testing.T, history historyMaker) {
		t.Parallel()
		root, first, second := history(t)
		git(t, root, "tag", "-am", "note", "v1")
		git(t, root, "symbolic-ref", "refs/x/link", "refs/heads/main")
		d, r, ctx := opened(t, root), newDice(1), t.Context()
		for range 120 {
			name := "refs/x/" + r.some(3, "/", func() string { return r.pick("a", "a-", "a0", "b") })
			id := []plumbing.Hash{first, second}[r.IntN(2)]
			switch old, found, _ := d.Ref(name); r.IntN(8) {
			case 0:
				git(t, root, "pack-refs", "--all")
			case 1:
				check(t, d.PackRefs(ctx, r.pick("refs/x/a", "refs/x/")))
			case 2, 3:
				if found {
					check(t, d.DeleteRefs(ctx, []string{name, "refs/x/absent", "refs/x"}))
					if _, err := gittest.Try(t, root, "show-ref", "--verify", name); err == nil {
						t.Fatalf("%s survived", name)
					}
				}
			default:
				if err := d.UpdateRef(ctx, name, old, id, nil); err == nil {
					same(t, name, revision(t, root, name), id)
				} else if _, gitErr := gittest.Try(t, root, "update-ref", name, id.String()); gitErr == nil {
					t.Fatalf("git can write %s, but: %v", name, err)
				} else {
					wantCode(t, err, errs.Conflict)
				}
			}
			sameRefs(t, d, r.pick("", "refs/x/a", "refs/x/a/", name))
		}
		same(t, "the tag's target", strings.Count(git(t, root, "show-ref", "-d", "v1"), second.String()), 1)
		same(t, "leftovers", leftovers(t, root), nil)
	})
}

func TestPackRefsPacksOnlyItsPrefixEvenInAnUnsortedFile(t *testing.T) {
	root, first, second := history(t)
	gittest.Tree{".git/packed-refs": fmt.Sprintf("%s refs/z\n%s refs/a\n", first, second)}.Write(t, root)
	d := opened(t, root)
	check(t, must(d.PreparePin("refs/ours/run/pin", first)).Commit())
	before := git(t, root, "for-each-ref")
	sameRefs(t, d, "")
	check(t, d.PackRefs(t.Context(), "refs/ours/"))
	same(t, "refs", git(t, root, "for-each-ref"), before)
	same(t, "loose refs", must(fileRefs{d.GitDir}.looseRefs("")), []Ref{{Name: "refs/heads/main", ID: second}})
	same(t, "the run's folder is left", exists(d.Common.Path("refs/ours/run")), false)
}

func TestAFailedCompareChangesNothing(t *testing.T) {
	inEachFormat(t, func(t *testing.T, history historyMaker) {
		root, first, second := history(t)
		d, before := opened(t, root), git(t, root, "for-each-ref")
		log := &Reflog{Message: "never"}
		wantCode(t, d.UpdateRef(t.Context(), "refs/heads/main", first, first, log), errs.Conflict)
		wantCode(t, d.UpdateRef(t.Context(), "refs/heads/main", plumbing.ZeroHash, first, log), errs.Conflict)
		wantCode(t, d.UpdateRef(t.Context(), "refs/heads/new", second, first, log), errs.Conflict)
		wantCode(t, d.UpdateRef(t.Context(), "refs/heads/main", second, plumbing.ZeroHash, log), errs.Invalid)
		same(t, "refs", git(t, root, "for-each-ref"), before)
		same(t, "logged", strings.Contains(git(t, root, "reflog", "--all"), "never"), false)
		same(t, "leftovers", leftovers(t, root), nil)
	})
}

func TestBadRefNamesAreRefused(t *testing.T) {
	root, _, id := history(t)
	d := opened(t, root)
	for _, name := range []string{"", "main", "config", "objects/x", "refs/", "refs/../config", "refs/a b", "refs/a.lock", "refs/a\n", "refs/@{a", "/refs/a"} {
		_, _, readErr := d.Ref(name)
		_, pinErr := d.PreparePin(name, id)
		for _, err := range []error{
			ValidRef(name), readErr, pinErr, d.DeleteRefs(t.Context(), []string{name}),
			d.UpdateRef(t.Context(), name, plumbing.ZeroHash, id, nil),
		} {
			wantCode(t, err, errs.Invalid)
		}
	}
}

func TestTheReflogIsGitsAndKeepsTextOnOneLine(t *testing.T) {
	inEachFormat(t, func(t *testing.T, history historyMaker) {
		root, first, second := history(t)
		d := opened(t, root)
		log := &Reflog{"A <b>\nc", "a@example.com", time.Unix(1700000000, 0).In(time.FixedZone("", -90*60)), "commit: one\ntwo\x00"}
		check(t, d.UpdateRef(t.Context(), "refs/heads/main", second, first, log))
		check(t, d.UpdateRef(t.Context(), "refs/other/x", plumbing.ZeroHash, first, log))
		for _, name := range []string{"HEAD", "main"} {
			same(t, name, git(t, root, "reflog", "-1", "--date=raw", "--format=%H|%gn|%ge|%gd|%gs", name),
				first.String()+"|A b c|a@example.com|"+name+"@{1700000000 -0130}|commit: one two")
		}
		same(t, "a log that git would not keep", git(t, root, "reflog", "refs/other/x") != "", false)
	})
}

func TestNoRefIsLostBesideGitPackRefs(t *testing.T) {
	inEachFormat(t, func(t *testing.T, history historyMaker) {
		t.Parallel()
		root, first, second := history(t)
		d := opened(t, root)
		packing, stop := context.WithCancel(t.Context())
		done := make(chan struct{})
		go func() {
			defer close(done)
			for packing.Err() == nil {
				_, _ = gittest.Try(t, root, "pack-refs", "--all")
			}
		}()
		defer func() { stop(); <-done }()
		patiently := func(act func() error) {
			t.Helper()
			err := act()
			for errs.CodeOf(err) == errs.Busy {
				err = act()
			}
			check(t, err)
		}

		var want []Ref
		at, other := second, first
		for i := range 150 {
			pin := Ref{Name: fmt.Sprintf("refs/sprawling/runs/r/%04d", i), ID: first}
			check(t, must(d.PreparePin(pin.Name, pin.ID)).Commit())
			want = append(want, pin)
			patiently(func() error { return d.UpdateRef(t.Context(), "refs/heads/main", at, other, nil) })
			at, other = other, at
			switch i % 10 {
			case 3:
				patiently(func() error { return d.DeleteRefs(t.Context(), []string{want[0].Name, pin.Name}) })
				want = want[1 : len(want)-1]
			case 7:
				patiently(func() error { return d.PackRefs(t.Context(), "refs/sprawling/") })
			}
			same(t, "HEAD", must(d.Head()).Commit, at)
			if got := must(d.Refs("refs/sprawling/")); !slices.Equal(got, want) {
				same(t, "pins", got, want)
			}
		}
		stop()
		<-done
		sameRefs(t, d, "")
	})
}

func TestAPinSurvivesTheLossOfItsFolderAndCanBeAborted(t *testing.T) {
	root, _, id := history(t)
	d := opened(t, root)
	for range 2 {
		pin := must(d.PreparePin("refs/sprawling/runs/r/kept", id))
		check(t, os.RemoveAll(d.Common.Path("refs/sprawling")))
		check(t, pin.Commit())
		pin.Abort()
	}
	must(d.PreparePin("refs/sprawling/runs/r/dropped", id)).Abort()
	same(t, "pins", git(t, root, "for-each-ref", "--format=%(refname)", "refs/sprawling"), "refs/sprawling/runs/r/kept")
	same(t, "leftovers", leftovers(t, root), nil)
}
