package owner

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// sameIndex decodes the index and checks it against git.
func sameIndex(t *testing.T, d *Checkout) *gitindex.Index {
	t.Helper()
	x, err := must(d.ReadIndex()).Decode()
	check(t, err)
	var got strings.Builder
	for e := range x.All() {
		tag := "H"
		if e.Stage != 0 {
			tag = "M"
		} else if e.SkipWorktree {
			tag = "S"
		}
		if e.AssumeValid {
			tag = strings.ToLower(tag)
		}
		fmt.Fprintf(&got, "%s %06o %s %d\t%s\x00", tag, uint32(e.Mode), e.ID, e.Stage, e.Path+map[bool]string{true: "/"}[e.Mode == filemode.Dir])
	}
	same(t, "index", got.String(), git(t, d.Root(), "ls-files", "--stage", "--sparse", "-vz"))
	return x
}

func install(t *testing.T, d *Checkout, raw gitindex.File) {
	t.Helper()
	lock, err := d.LockIndex(t.Context(), 0, raw)
	check(t, err)
	check(t, lock.Commit())
}

func TestEveryKindOfIndexIsReadRestoredAndRewritten(t *testing.T) {
	const flags = "update-index --assume-unchanged a;update-index --skip-worktree in/b;add -N new"
	const edits = "rm -q many/007 many/130;update-index --chmod=+x many/003 many/199;add new"
	for name, c := range map[string]struct {
		commands string
		refusal  errs.Code
	}{
		"v2":            {commands: "update-index --index-version 2"},
		"v3":            {commands: flags},
		"v4":            {commands: flags + ";update-index --index-version 4"},
		"skipHash":      {commands: "config index.skipHash true;add new"},
		"caches":        {commands: "config index.threads 4;config core.untrackedCache true;update-index --index-version 4;status"},
		"split":         {commands: "config splitIndex.maxPercentChange 100;update-index --split-index;" + edits},
		"split v4":      {commands: "config splitIndex.maxPercentChange 100;update-index --index-version 4;update-index --split-index;" + edits + ";" + flags},
		"split, a run":  {commands: "config splitIndex.maxPercentChange 100;update-index --split-index;rm -qr many"},
		"a long name":   {commands: "update-index --add --cacheinfo 160000," + strings.Repeat("1", 40) + "," + strings.Repeat("long/", 900) + "x"},
		"sparse":        {commands: "sparse-checkout set --no-sparse-index in"},
		"sparse index":  {commands: "sparse-checkout set --sparse-index in", refusal: errs.Unsupported},
		"in a conflict": {commands: "read-tree -m main^ main side", refusal: errs.Precondition},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root := conflicting(t, history)
			files := gittest.Tree{"out.txt": "", "out0": ""}
			for i := range 200 {
				files[fmt.Sprintf("many/%03d", i)] = ""
			}
			files.Write(t, root)
			git(t, root, "add", "-A")
			git(t, root, "commit", "-q", "--amend", "-m", "many")
			gittest.Tree{"new": "new"}.Write(t, root)
			for command := range strings.SplitSeq(c.commands, ";") {
				git(t, root, strings.Fields(command)...)
			}
			d := opened(t, root)
			raw, x := must(d.ReadIndex()), sameIndex(t, d)
			same(t, "split", raw.SharedName != "", strings.HasPrefix(name, "split"))
			status := func() string { return git(t, root, "--no-optional-locks", "status", "--porcelain=v2") }
			before := status()
			unchanged := func(what string, next gitindex.File) {
				install(t, d, next)
				same(t, what, sameIndex(t, d).Digest(), x.Digest())
				same(t, what, status(), before)
			}

			install(t, d, gitindex.File{})
			same(t, "a removed index", must(d.IndexStat()).Kind, fsguard.Missing)
			if raw.SharedName != "" {
				check(t, d.Git.Remove(raw.SharedName))
			}
			unchanged("restored", raw)
			same(t, "restored bytes", bytes.Equal(must(d.Dir().ReadIndex()).Data, raw.Data), true)
			lean := must(raw.WithoutCaches())
			same(t, "has a cache tree", bytes.Contains(lean.Data, []byte("TREE")), false)
			unchanged("without caches", lean)

			draft, err := x.Edit()
			if c.refusal != "" {
				wantCode(t, err, c.refusal)
				return
			}
			check(t, err)
			encoded := must(draft.Encode())
			same(t, "version", encoded.Data[:8], raw.Data[:8])
			unchanged("rewritten", encoded)
			same(t, "leftovers", leftovers(t, root), nil)
		})
	}
}

func TestStatDataIsKeptUnlessItIsTooRecentToTrust(t *testing.T) {
	root := gittest.Repo(t, nil)
	git(t, root, "config", "core.trustctime", "false")
	then := time.Now().Add(-time.Hour)
	write := func(name, content string, when time.Time) {
		gittest.Tree{name: content}.Write(t, root)
		check(t, os.Chtimes(filepath.Join(root, name), when, when))
	}
	write("old", "one", then.Add(-time.Minute))
	write("racy", "one", then)
	git(t, root, "add", "-A")
	check(t, os.Chtimes(filepath.Join(root, ".git", "index"), then, then))
	write("racy", "two", then)

	d := opened(t, root)
	raw := must(d.ReadIndex())
	install(t, d, must(must(must(raw.Decode()).Edit()).Encode()))
	same(t, "files that git must look at", git(t, root, "diff-files", "--name-only"), "racy")

	install(t, d, raw)
	check(t, os.Chtimes(d.Git.Path(indexName), then, then))
	git(t, root, "update-index", "--force-write-index")
	e, _ := sameIndex(t, d).Find("racy")
	same(t, "stat data that git has disowned", e.Stat, fsguard.Stat{})
}

func TestADamagedIndexIsCorrupt(t *testing.T) {
	root, _, _ := history(t)
	good := must(opened(t, root).ReadIndex()).Data
	for i := range good {
		flipped := slices.Clone(good)
		flipped[i] ^= 0x01
		for _, data := range [][]byte{good[:i], flipped} {
			if _, err := (gitindex.File{Data: data}).Decode(); errs.CodeOf(err) != errs.Corrupt && (i < 4 || i > 7 || err == nil) {
				t.Fatalf("damage at byte %d gives %v", i, err)
			}
		}
	}
}

func TestGitsIndexLockIsWaitedForAndLeftAlone(t *testing.T) {
	root, _, _ := history(t)
	d := opened(t, root)
	raw := must(d.ReadIndex())
	ours := must(d.LockIndex(t.Context(), 0, raw))
	if _, err := gittest.Try(t, root, "rm", "a"); err == nil {
		t.Fatal("git wrote the index under our lock")
	}
	ours.Abort()

	gittest.Tree{".git/index.lock": "git's"}.Write(t, root)
	_, err := d.LockIndex(t.Context(), 5*time.Millisecond, raw)
	wantCode(t, err, errs.Busy)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = d.LockIndex(cancelled, time.Hour, raw)
	same(t, "cancelled", fmt.Sprint(err), context.Canceled.Error())
	same(t, "leftovers", leftovers(t, root), []string{".git/index.lock"})

	time.AfterFunc(10*time.Millisecond, func() { _ = d.Git.Remove("index.lock") })
	check(t, must(d.LockIndex(t.Context(), time.Minute, raw)).Commit())
}
