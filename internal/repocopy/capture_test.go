package repocopy

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/faulttest"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

func count(ops []string, words ...string) (n int) {
	for _, op := range ops {
		op = filepath.ToSlash(op)
		if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(op, word) }) {
			n++
		}
	}
	return n
}

func TestAStepThatLeavesGitAloneReadsNothingOfIt(t *testing.T) {
	inEachFormat(t, func(w *world) {
		w.root, w.req.Nested = w.dir, nil
		first := w.settle()
		w.do("status; write c 1; add c; write a 2; status")
		ops, again := w.touched()
		same(w, "the record", again, first)
		same(w, "opened in .git", count(ops, "/.git/")-count(ops, idFile), 0)
		same(w, "other operations", len(ops)-count(ops, "open "), 0)
		stamps := must(load[*signs](w.Context(), &capture{Copies: w.now(), Request: w.req}, signsFile)[""].Stamps.MarshalBinary())
		if n := strings.Count(string(stamps), w.dir); n > 36 {
			w.Errorf("%d paths are watched", n)
		}
	})
}

func TestRefreshingANestedIndexChangesNoRecord(t *testing.T) {
	w := newWorld(t)
	first := w.settle()
	w.do("write a main; status; update-index --split-index; write b 1; status")
	ops, again := w.touched()
	same(t, "the record", again, first)
	same(t, "operations in the private folder", count(ops, "/private/")-count(ops, "open ", "/private/"), 0)
}

func TestEveryChangeIsNoticed(t *testing.T) {
	inEachFormat(t, func(w *world) {
		for i := range fewRefs + 1 {
			w.do(fmt.Sprintf("branch b%d; tag t%d", i, i))
		}
		last := w.settle()
		for _, script := range []string{
			"tag deep/er/x", "tag deep/er/y", "branch -f b3 feat", "config a.b c", "write .git/hooks/pre-push 1", "write .git/hooks/pre-push 2",
			"write .git/info/exclude x", "write .git/unknown 1", "write c 1; add c", "stash -q", "reflog expire --expire=now b3", "pack-refs --all",
			"repack -dq", "delete .git/unknown",
		} {
			w.do(script)
			next := w.settle()
			if next.Copy == last.Copy || next.ID != last.ID {
				w.Fatalf("%s: %v, then %v", script, last, next)
			}
			last = next
		}
		w.rebuild(last, w.look())
	})
}

func TestACommitAmongManyLooseTagsReadsAndStoresLittle(t *testing.T) {
	w := newWorld(t)
	tags, head := gittest.Tree{}, w.git("rev-parse HEAD")+"\n"
	for i := range 1000 {
		tags[fmt.Sprint(".git/refs/tags/v", i)] = head
	}
	tags.Write(t, w.dir)
	w.do("tag sub/one")
	w.settle()
	w.do("write a 3; commit -qam more")
	ops, r := w.touched()
	same(t, "tags read", count(ops, "refs/tags/v"), 0)
	same(t, "objects linked", count(ops, "link ", "/objects/"), 3)
	if n := count(ops, "create ", "/vault/"); n > 16 {
		t.Errorf("%d files were added to the vault", n)
	}
	w.rebuild(r, w.look())
}

func TestTheIDTellsAReplacedRepository(t *testing.T) {
	w := newWorld(t)
	first, sight := w.save(), w.look()
	seen := map[string]bool{first.ID: true}
	for _, step := range []struct {
		script string
		broken bool
	}{
		{"delete .git; init -q", false}, {"delete .git; init -q", false}, {"delete .git/HEAD", true},
		{"delete .git/objects; init -q", false}, {"delete .git/objects/pack; delete .git/objects/info", true},
	} {
		w.do(step.script)
		r := w.save()
		if seen[r.ID] || r.Broken != step.broken {
			t.Fatalf("%s: %+v", step.script, r)
		}
		seen[r.ID] = true
	}
	w.rebuild(first, sight)
	same(t, "the id after a rebuild", w.save().ID, first.ID)

	check(t, os.CopyFS(filepath.Join(w.root, "copy"), os.DirFS(w.dir)))
	check(t, os.Rename(w.dir, filepath.Join(w.root, "moved")))
	w.req.Nested = []fsguard.Address{"moved", "copy", folder}
	same(t, "the id after a move", w.save().ID, first.ID)
	if len(w.req.Previous) != 2 || w.req.Previous[0].ID == first.ID {
		t.Fatal(w.req.Previous)
	}
}

func TestWithoutACopyThereIsStillAnID(t *testing.T) {
	w := newWorld(t)
	w.root, w.req.Nested, w.req.ReadOnly = w.dir, nil, true
	ops, read := w.touched()
	same(t, "what a reader wrote", len(ops)-count(ops, "open "), 0)
	same(t, "a reader's", read, Record{ID: read.ID, Reason: Unsaved})
	w.req.ReadOnly = false
	same(t, "with no vault", Copies{Root: w.root}.Capture(t.Context(), w.req).Records, []Record{{ID: read.ID, Reason: NoVault}})
	w.req.GitStore = true
	same(t, "with a git store", w.save(), Record{ID: read.ID, Reason: HoldsStore})
	same(t, "its check", errs.CodeOf(w.now().Check(t.Context(), w.save())), errs.Precondition)
	w.req.GitStore = false
	saved := w.save()
	same(t, "a writer's", saved, Record{ID: read.ID, Copy: saved.Copy})
}

func TestOnlyAHistoryThatIsCopiedTakesRoom(t *testing.T) {
	w := newWorld(t)
	noise := make([]byte, 300<<10)
	must(rand.NewChaCha8([32]byte{}).Read(noise))
	check(t, os.WriteFile(filepath.Join(w.dir, "noise"), noise, 0o666))
	w.do("add noise; commit -qm noise")
	noLinks := fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if op.Name == "link" && strings.Contains(op.NewPath, "objects") {
			return syscall.EXDEV
		}
		return nil
	})
	w.req.Room = 200 << 10
	result := w.try(noLinks)
	same(t, "the record", result.Records[0], Record{Folder: folder, ID: result.Records[0].ID, Reason: OverBudget})
	same(t, "the trouble", errors.Is(result.Trouble, errs.Exhausted), true)
	w.rebuild(w.save(), w.look())

	check(t, os.RemoveAll(filepath.Join(w.home, "private", poolsFolder)))
	w.req.Room = 400 << 10
	result = w.try(noLinks)
	if result.Trouble != nil || result.Added < int64(len(noise)) {
		t.Fatalf("%+v", result)
	}
	w.rebuild(result.Records[0], w.look())
}

func TestAFaultKeepsTheLastGoodCopy(t *testing.T) {
	w := newWorld(t)
	w.do("repack -dq")
	old, oldSight := w.settle(), w.look()
	saved := filepath.Join(t.TempDir(), "home")
	check(t, os.CopyFS(saved, os.DirFS(w.home)))
	w.do("write a 3; commit -qam more; repack -adq; tag v1")
	for n := int64(1); ; n++ {
		check(t, os.RemoveAll(w.home))
		check(t, os.CopyFS(w.home, os.DirFS(saved)))
		fault := faulttest.CrashAt(n)
		r := w.try(fault.In(t.Context())).Records[0]
		if (r.Copy == old.Copy) != (r.Reason == Failed) {
			t.Fatalf("fault %d: %+v", n, r)
		}
		check(t, w.now().Check(t.Context(), old))
		check(t, w.now().Check(t.Context(), r))
		next := w.try(t.Context())
		check(t, next.Trouble)
		check(t, w.now().Check(t.Context(), next.Records[0]))
		if !fault.Reached() {
			w.rebuild(r, w.look())
			w.do("write a main")
			w.rebuild(old, oldSight)
			return
		}
	}
}

// Git runs at one point of the walk after another.
func TestACopyMadeWhileGitPacksIsSound(t *testing.T) {
	inEachFormat(t, func(w *world) {
		w.do("tag v1; config gc.writeCommitGraph false")
		for n, reached := 1, true; reached; n += 7 {
			w.do(fmt.Sprintf("write a %d; commit -qam more; branch b%d", n, n))
			check(w, os.RemoveAll(filepath.Join(w.home, "cache")))
			sight, seen := w.look(), 0
			reached = false
			result := w.try(fsguard.WithFaults(w.Context(), func(op fsguard.Op) error {
				if strings.HasPrefix(op.Path, w.dir) {
					if seen++; seen == n {
						reached = true
						w.do("gc -q --prune=now")
					}
				}
				return nil
			}))
			check(w, result.Trouble)
			w.rebuild(result.Records[0], sight)
		}
	})
}

func TestACopyIsWholeToAReaderWhileACaptureThinsItsPool(t *testing.T) {
	w := newWorld(t)
	w.do("gc -q")
	r := w.save()
	w.do("write a more; commit -qam more; gc -q")
	var once sync.Once
	ctx := fsguard.WithFaults(w.Context(), func(op fsguard.Op) error {
		if strings.HasSuffix(op.Path, ".pack") {
			once.Do(func() { w.save() })
		}
		return nil
	})
	check(t, w.copies(ctx).CheckPool(ctx, r))
	same(t, "a capture came between", w.req.Previous[0].Copy != r.Copy, true)
}
