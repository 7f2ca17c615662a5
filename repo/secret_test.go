package repo_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/scan"
	"github.com/sprawlctl/sprawl/stage"
)

func withheld(c *repo.Checkpoint) (list paths) {
	for _, x := range c.Excluded {
		if x.Reason == stage.Sensitive {
			list = append(list, x.Path)
		}
	}
	return list
}

func TestOnlyANewSecretKeepsAFileFromTheTree(t *testing.T) {
	old := "key: " + token(1) + "\n"
	f := start(t, tree{"edited": old, "second": old + "\n", "moved": old + "moved\n", "same": old + "same\n"})
	f.remove("moved")
	f.write(tree{"edited": "more\n" + old, "second": old + token(2), "d/moved": old + "moved\n", "marked": token(3) + " # sprawl:allow\n"})
	c := f.checkpoint()
	equal(t, withheld(c), paths{"second"})
	equal(t, c.Files, paths{"d/moved", "edited", "marked", "moved", "second"})

	f.write(tree{"second": old + "mended\n", "d/moved": old + "and edited\n", "same": token(4)})
	c = f.checkpoint()
	equal(t, withheld(c), paths{"same"})
	equal(t, c.Files, paths{"d/moved", "same", "second"})
}

func TestALooseObjectDoesNotVouchForASecret(t *testing.T) {
	f := start(t, tree{"f": "1"})
	f.write(tree{"key": token(1)})
	f.git("hash-object", "-w", "key")
	equal(t, withheld(f.checkpoint()), paths{"key"})
}

func TestAStagedSecretWithholdsTheIndexAndIsNotPinned(t *testing.T) {
	f := start(t, tree{"f": "1"})
	f.write(tree{"f": token(1)})
	f.git("add", "f")
	f.write(tree{"f": "clean again"})
	c := f.checkpoint()
	equal(t, c.Files, paths{"f"})
	equal(t, c.Grade, repo.Complete)
	refused(t, failure(f.WavePre(f.ctx, repo.Request{Strict: true})), errs.Secret, "f:0+40")
	refusals, err := f.ScanStaged(f.ctx, nil)
	ok(t, err)
	equal(t, fmt.Sprint(refusals.Findings), "[f:0+40 line 1 github-token]")

	f.run("reset -q", "gc -q --prune=now")
	if stores.InHome(t, f.dir) {
		f.checkpoint() // it mirrors git's objects, and its next writer lets go of what git has
	}
	f.holdsNo(token(1))
	equal(t, f.checkpoint().Grade, repo.Complete)
}

// holdsNo searches the git folder, with every object inflated, and texts.
func (f *fixture) holdsNo(secret string, texts ...string) {
	f.Helper()
	files := stores.Read(f.T, f.dir)
	files["the objects"], files["the output"] = f.git("cat-file", "--batch-all-objects", "--batch"), strings.Join(texts, "\n")
	files["the store's objects"] = f.stored().git("cat-file", "--batch-all-objects", "--batch")
	for name, content := range files {
		if strings.Contains(name+content, secret[4:20]) || strings.Contains(name, "tmp") {
			f.Errorf("the secret is, or may be, in %s", name)
		}
	}
}

func TestASecretReachesNothing(t *testing.T) {
	for name, committed := range map[string]tree{"with a HEAD": {"edited": "1"}, "with none": nil} {
		t.Run(name, func(t *testing.T) {
			f, secret := start(t, committed), token(7)
			f.write(tree{
				"edited": secret, ".env": "A=" + secret[4:], "link": "-> " + secret, "clean": "1",
				"streamed": strings.Repeat("0123456789\n", 800_000) + secret,
			})
			f.makeStore()
			before := f.gitFolder()
			req := repo.Request{Title: "curl -H " + secret, Provenance: repo.Provenance{Actor: secret, Model: secret}}
			strict := f.with(repo.Options{})
			var output []string
			for _, err := range []error{failure(strict.WavePre(f.ctx, req)), failure(strict.BaseCheckpoint(f.ctx, req)), failure(f.land())} {
				refused(t, err, errs.Secret, "edited:0+40 line 1")
				found, _ := errors.AsType[*scan.Error](err)
				output = append(output, fmt.Sprintf("%v %s %+v", err, errs.HintOf(err), found.Findings))
			}
			equal(t, f.gitFolder(), before)

			c, err := f.BaseCheckpoint(f.ctx, req)
			ok(t, err)
			equal(t, withheld(c), paths{".env", "edited", "link", "streamed"})
			f.write(tree{"clean": "2"})
			ok(t, failure(f.Land(f.ctx, repo.LandRequest{Message: "use " + secret, Scope: paths{"clean"}})))
			patch, _ := f.diff(repo.Comparison{})
			f.holdsNo(secret, append(output, fmt.Sprintf("%+v", *c), patch)...)
		})
	}
}

func TestTheStrictPolicyRefusesANewOrChangedLink(t *testing.T) {
	f := start(t, tree{"f": "1", "old": "-> f", "changed": "-> f"}).with(repo.Options{})
	f.checkpoint()
	f.write(tree{"new": "-> f", "changed": "-> old", "key": token(1)})
	ok(t, os.Link(f.path("f"), f.path("hard")))
	before := f.gitFolder()
	refusals, err := f.ScanStaged(f.ctx, nil)
	ok(t, err)
	equal(t, refusals.Links, paths{"changed", "hard", "new"})
	equal(t, fmt.Sprint(refusals.Findings), "[key:0+40 line 1 github-token]")
	for _, link := range refusals.Links {
		refused(t, failure(f.WavePre(f.ctx, repo.Request{Scope: paths{link}})), errs.Alias, string(link))
	}
	equal(t, f.gitFolder(), before)
	f.checkpoint("f", "old")
}

func TestScanReportsEverySecretAlsoInAPlainFolder(t *testing.T) {
	files := tree{"a": "x\n" + token(1), "d/.env": "A=1", "skipped": token(2), ".gitignore": "skipped\n", "clean": "1"}
	f, plain := start(t, files), t.TempDir()
	f.checkpoint()
	files.Write(t, plain)
	for _, dir := range []string{f.dir, plain} {
		r, err := repo.OpenFolder(f.ctx, dir, repo.Options{})
		ok(t, err)
		findings, err := r.Scan(f.ctx, nil)
		ok(t, err)
		equal(t, fmt.Sprint(findings), "[a:2+40 line 2 github-token d/.env:0+0 line 1 secret-file-name]")
		findings, err = r.Scan(f.ctx, paths{"clean"})
		ok(t, err)
		equal(t, len(findings), 0)
		if dir == plain {
			_, err = r.WavePre(f.ctx, repo.Request{Scope: paths{"clean"}})
			if stores.InHome(t, f.dir) {
				ok(t, err)
			} else {
				refused(t, err, errs.NotFound, "sprawlctl init")
			}
			equal(t, os.IsNotExist(failure(os.Lstat(dir+"/.git"))), true)
		}
		ok(t, r.Close())
	}
	f = f.hooked(func(op fsguard.Op) error {
		if strings.HasSuffix(op.Path, "clean") {
			return errors.New("bad sector")
		}
		return nil
	})
	refused(t, failure(f.Scan(f.ctx, paths{"clean"})), errs.IO, "clean")
}

func TestContentPutBackFromACheckpointIsNotNew(t *testing.T) {
	f := start(t, tree{"key": token(1)})
	old := f.checkpoint()
	f.run("rm -q key", "commit -qm removed")
	f.checkpoint()
	f.write(tree{"key": token(1)})
	ok(t, f.engine().Update(f.ctx, func(tx *engine.Tx) error {
		saved, err := tx.Load(old.ID)
		ok(t, err)
		c, err := tx.Capture(f.ctx, repo.Request{}, engine.Purpose{Restored: saved.Snapshot})
		ok(t, err)
		equal(t, c.Files, paths{"key"})
		return nil
	}))
}

func TestAddedRulesAndAllowedPathsApply(t *testing.T) {
	f := start(t, nil)
	f.write(tree{"own": "acme_" + token(1)[4:], "testdata/key": token(2)})
	f.git("config", "sprawl.allowSecret", "testdata/")
	c := f.with(repo.Options{Lenient: true, Rules: []scan.Rule{{Name: "acme", Pattern: `acme_\w{36}`}}}).checkpoint()
	equal(t, withheld(c), paths{"own"})
	equal(t, c.Files, paths{"own", "testdata/key"})
}

func TestAStagedSecretDoesNotEnterBySparseCheckout(t *testing.T) {
	f := start(t, tree{"in/a": "1", "out/old": "1"})
	f.write(tree{"out/old": token(1), "out/new": token(1)})
	f.run("add -A", "sparse-checkout set in")
	c := f.checkpoint()
	equal(t, c.Tree, f.git("rev-parse", "HEAD^{tree}"))
	equal(t, f.stored().git("for-each-ref", "refs/sprawling/staged/"), "")
}
