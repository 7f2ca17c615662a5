package repocopy

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/faulttest"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/vault"
	"github.com/sprawlctl/sprawl/pack"
)

func TestARepositoryComesBackWhole(t *testing.T) {
	gittest.NeedUnix(t, "modes")
	inEachFormat(t, func(w *world) {
		w.do("tag -am v1 v1; gc -q; remote add origin https://example.com/r; branch sprawling/x; branch caf\xe9; write b 2; stash -q; " +
			"update-index --split-index; !merge feat; write c 1; add c")
		git := filepath.Join(w.dir, dotGit)
		gittest.Tree{
			"hooks/pre-push": "#!/bin/sh\n", "hooks/post-commit": "-> ../../nowhere", "hooks/yarn.lock": "1", "empty/": "",
			"lfs/objects/ab/cd/abcd12": "large", "big": strings.Repeat("x", 2*smallSize),
		}.Write(w, git)
		check(w, os.Chmod(git+"/hooks/pre-push", 0o750))
		check(w, os.Chmod(git+"/empty", 0o500))
		sight, before := w.look(), files(w, git, "")
		gittest.Tree{"index.lock": "", "refs/x.lock": "", "sprawling/lock": "", "refs/sprawling/pin": "", "objects/pack/tmp_pack_1": ""}.Write(w, git)
		r := w.save()
		w.do("delete .git")
		check(w, w.now().Rebuild(w.Context(), r, Staged{}))
		after := files(w, git, "")
		for _, all := range []map[string]string{before, after} {
			maps.DeleteFunc(all, func(name, _ string) bool {
				return name == idFile || hasPrefix(name, "objects/info/", "sharedindex")
			})
		}
		same(w, "the files", after, before)
		same(w, "the repository", w.look(), sight)
		packFile := must(filepath.Glob(git + "/objects/pack/*.pack"))[0]
		same(w, "names of the pack", must(fsguard.OpenStore(w.Context(), packFile).Info("")).Links, 2)
	})
}

func TestSubmodulesAndWorktreesComeBack(t *testing.T) {
	w := newWorld(t)
	library := gittest.Repo(t, gittest.Tree{"lib": "1"})
	w.do("-c protocol.file.allow=always submodule add -q --name libs/refs " + library + " sub; commit -qm sub; worktree add -q ../linked feat; " +
		"write sub/lib 2; -C sub commit -qam more; write ../linked/new 1; -C ../linked add new")
	w.req.Nested = []fsguard.Address{folder, "repo/sub", "linked"}
	sights := func() (all []map[string]string) {
		for _, folder := range w.req.Nested {
			all = append(all, look(t, filepath.Join(w.root, string(folder))))
		}
		return all
	}
	want := sights()
	w.save()
	records := w.req.Previous
	for _, r := range records {
		check(t, w.now().Remove(t.Context(), r.Folder))
		check(t, w.now().Remove(t.Context(), r.Folder))
	}
	same(t, "records of none", w.try(t.Context()).Records, nil)
	for _, r := range records {
		check(t, w.now().Rebuild(t.Context(), r, Staged{}))
	}
	same(t, "the repositories", sights(), want)
	w.save()
	for i, r := range w.req.Previous {
		same(t, "the id", r.ID, records[i].ID)
	}
}

func TestTheWorkspacesIndexIsGivenWithWhatWasStagedSince(t *testing.T) {
	w := newWorld(t)
	w.root, w.req.Nested = w.dir, nil
	r := w.save()
	w.do("write c new; add c; write d 1; add -N d")
	sight := w.look()
	index := must(must(owner.Open(t.Context(), w.dir)).ReadIndex())
	aside := filepath.Join(t.TempDir(), "aside")
	check(t, os.Rename(filepath.Join(w.dir, dotGit), aside))
	objects := must(pack.OpenGitDir(t.Context(), aside))
	defer objects.Close()
	check(t, w.now().Rebuild(t.Context(), r, Staged{Index: index, Objects: objects}))
	same(t, "the repository", w.look(), sight)
}

func TestAStoreIsNeverTakenAwayNorALinkFollowed(t *testing.T) {
	w := newWorld(t)
	r := w.save()
	for _, git := range []string{".git", ".git/modules/a/b"} {
		w.do("write .git/modules/a/b/config 1; write " + git + "/sprawling/ledger 1")
		same(t, "a rebuild", errs.CodeOf(w.now().Rebuild(t.Context(), r, Staged{})), errs.Precondition)
		same(t, "a removal", errs.CodeOf(w.now().Remove(t.Context(), folder)), errs.Precondition)
		w.do("delete " + git + "/sprawling")
	}
	outside := t.TempDir()
	gittest.Symlink(t, outside, filepath.Join(w.root, "link"))
	r.Folder = "link"
	same(t, "behind a link", errs.CodeOf(w.now().Rebuild(t.Context(), r, Staged{})), errs.Alias)
	sight := w.look()
	gittest.Symlink(t, outside, filepath.Join(w.dir, newGit))
	r.Folder = folder
	w.rebuild(r, sight)
	same(t, "written outside", len(must(os.ReadDir(outside))), 0)
}

func TestACrashLeavesTheOldRepositoryOrTheNew(t *testing.T) {
	w := newWorld(t, "--template=")
	w.do("gc -q; tag old")
	old := w.save()
	w.do("tag -d old; tag new")
	next, sight := w.save(), w.look()
	for _, removing := range []bool{false, true} {
		for n, reached := int64(1), true; reached; n++ {
			check(t, w.now().Rebuild(t.Context(), old, Staged{}))
			fault := faulttest.CrashAt(n)
			ctx := fault.In(t.Context())
			var err error
			if removing {
				err = w.copies(ctx).Remove(ctx, folder)
			} else {
				err = w.copies(ctx).Rebuild(ctx, next, Staged{})
			}
			reached = fault.Reached()
			same(t, "a failure", err != nil, reached)
			check(t, w.now().Sweep(t.Context(), folder, "absent"))
			w.noLeftovers()
			if removing && owner.Gone(filepath.Join(w.dir, dotGit)) {
				continue
			}
			gittest.Fsck(t, w.dir)
			if tag := w.git("tag"); tag != "new" && (tag != "old" || !reached) {
				t.Fatalf("crash %d left the tags %q", n, tag)
			}
		}
	}
	w.rebuild(next, sight)
}

func TestCheckFindsWhatIsLost(t *testing.T) {
	w := newWorld(t)
	w.do("gc -q; write a 3; commit -qam more")
	r := w.save()
	w.do("delete .git")
	for _, pattern := range []string{"pools/*/objects/pack/*.pack", "pools/*/objects/pack/*.idx", "pools/*/objects/??/*"} {
		file := must(filepath.Glob(filepath.Join(w.home, "private", pattern)))[0]
		check(t, os.Rename(file, file+".aside"))
		same(t, pattern, errs.CodeOf(w.now().Check(t.Context(), r)), errs.Corrupt)
		same(t, pattern, errs.CodeOf(w.now().Rebuild(t.Context(), r, Staged{})), errs.Corrupt)
		w.noLeftovers()
		check(t, os.Rename(file+".aside", file))
	}
	check(t, w.now().Check(t.Context(), r))
}

func TestPrunedCommitsAreGivenBack(t *testing.T) {
	inEachFormat(t, func(w *world) {
		w.do("gc -q; switch -q feat; write a loose; commit -qam loose; switch -q main")
		tip, r := w.git("rev-parse feat"), w.save()
		past := time.Now().AddDate(-1, 0, 0)
		for _, file := range must(filepath.Glob(w.dir + "/.git/objects/*/*")) {
			check(w, os.Chtimes(file, past, past))
		}
		w.do("branch -D feat; reflog expire --expire=now --all; gc -q --prune=now")
		w.save()
		if _, err := gittest.Try(w, w.dir, "cat-file", "-e", tip); err == nil {
			w.Fatal("the commit was not pruned")
		}
		check(w, w.now().Replenish(w.Context(), r, fsguard.OpenStore(w.Context(), w.dir+"/.git/objects")))
		w.do("gc -q; branch feat " + tip)
		gittest.Fsck(w, w.dir)
	})
}

func TestThePoolLetsGoOfWhatNewerPacksHold(t *testing.T) {
	inEachFormat(t, func(w *world) {
		w.do("gc -q; write a 3; commit -qam more")
		old, oldSight := w.save(), w.look()
		w.do("commit -qm empty --allow-empty; gc -q")
		w.save()
		packs, loose := w.pooled()
		same(w, "after a gc", []int{packs, loose}, []int{1, 0})

		// The newer pack stays for the old record's sake.
		must(w.now().Release(w.Context(), []Record{old}))
		w.rebuild(old, oldSight)
		w.save()
		w.do("branch -D feat; reflog expire --expire=now --all; gc -q --prune=now")
		last, lastSight := w.save(), w.look()
		packs, _ = w.pooled()
		same(w, "packs after a prune", packs, 2)
		must(w.now().Release(w.Context(), []Record{last, old}))
		check(w, w.now().Check(w.Context(), old))
		freed := must(w.now().Release(w.Context(), []Record{last}))
		packs, _ = w.pooled()
		same(w, "packs once no record needs the old", packs, 1)
		same(w, "space is freed", freed > 0, true)
		w.rebuild(last, lastSight)

		must(w.now().Release(w.Context(), nil))
		same(w, "pools", len(must(os.ReadDir(filepath.Join(w.home, "private", poolsFolder)))), 0)
	})
}

func TestNamesAreAllThatARebuildNeeds(t *testing.T) {
	w := newWorld(t)
	first := w.save()
	names := map[vault.Name]bool{}
	check(t, w.now().Names([]Record{first, first, {ID: first.ID, Reason: NoVault}}, func(name vault.Name) { names[name] = true }))
	// So small a repository has one file in the vault for each name.
	same(t, "names", len(names), len(must(filepath.Glob(filepath.Join(w.home, "private/vault/*/files/*")))))
	for name := range names {
		check(t, w.now().Vault.Check(name))
	}
}
