package stage_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/gitindex"
	"github.com/sprawlctl/sprawl/timeline"
)

func numbered(format string, n int) tree {
	files := tree{}
	for i := range n {
		files[fmt.Sprintf(format, i%40, i)] = fmt.Sprint(i % 7)
	}
	return files
}

// added returns the bytes by which work grows the state folder, its cache
// aside, and the packs.
func (f *fixture) added(work func()) int64 {
	size := func() (total int64) {
		for _, top := range []string{f.state, f.path(".git/objects/pack")} {
			ok(f, filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
				if err == nil && !info.IsDir() && path != f.cache() {
					total += info.Size()
				}
				return err
			}))
		}
		return total
	}
	before := size()
	work()
	return size() - before
}

func (f *fixture) piece(digest string) string {
	return filepath.Join(f.state, "cas/b3", digest[:2], digest)
}

// reload opens s anew from what is stored.
func (f *fixture) reload(s *stage.Snapshot) *stage.Snapshot {
	f.Helper()
	stored, err := stage.NewReader(nil, func(digest string) (data []byte, err error) {
		err = f.engine().View(f.ctx, func(tx *engine.Tx) error {
			data, err = tx.Log.Read(digest)
			return err
		})
		return data, err
	}).Load(s.Tree, s.Digest)
	ok(f, err)
	return stored
}

func (f *fixture) checkIndex(s *stage.Snapshot) {
	f.Helper()
	saved, err := f.reload(s).IndexFile()
	ok(f, err)
	for name, data := range map[string][]byte{"index": saved.Data, saved.SharedName: saved.Shared} {
		disk, _ := os.ReadFile(f.path(".git/" + name))
		if !bytes.Equal(data, disk) {
			f.Fatalf("%q did not come back exactly", name)
		}
	}
}

const stepBound = 12 << 10

func TestAStepStoresOnlyWhatChangedInTheIndex(t *testing.T) {
	for _, form := range []string{"--index-version=2", "--index-version=4", "--split-index"} {
		t.Run(form, func(t *testing.T) {
			f := start(t, numbered("folder%d/file%d.go", 3000))
			f.git("update-index", form)
			f.capture()
			for i := range 8 {
				f.write(tree{fmt.Sprintf("folder%d/file%d.go", i, i): "new", fmt.Sprintf("folder%d/file%d.go", 20+i, 20+i): fmt.Sprint((20 + i) % 7)})
				f.git("status")
				f.git("add", "-A")
				if i%2 == 1 {
					f.git("commit", "-m", "one line")
				}
				var s *stage.Snapshot
				size := f.added(func() { s = f.agreed() })
				if size > stepBound {
					t.Fatalf("step %d stored %d bytes", i, size)
				}
				f.checkIndex(s)
			}
		})
	}
}

func TestAStepStoresOnlyTheNotesThatChanged(t *testing.T) {
	f := start(t, tree{".gitignore": "*.o\n"})
	f.write(numbered("folder%d/file%d.o", 3000))
	f.capture()
	for i := range 8 {
		f.write(tree{fmt.Sprintf("folder%d/new.o", i*5): ""})
		var s *stage.Snapshot
		size := f.added(func() { s = f.agreed() })
		if size > stepBound {
			t.Fatalf("step %d stored %d bytes", i, size)
		}
		equal(t, len(f.excluded(f.reload(s))), 3001+i)
	}
}

// chained starts a workspace whose notes and index are large enough for deltas.
func chained(t *testing.T) *fixture {
	files := numbered("folder%d/file%d.go", 200)
	files[".gitignore"] = "*.o\n"
	f := start(t, files)
	f.write(numbered("folder%d/file%d.o", 200))
	return f
}

func (f *fixture) changeBoth(name string) *stage.Snapshot {
	f.write(tree{name: name, name + ".o": ""})
	f.git("add", name)
	return f.capture()
}

func TestADamagedPieceIsAnErrorAndCostsNoLaterCheckpoint(t *testing.T) {
	for i := range 8 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			f := chained(t)
			f.capture()
			s := f.changeBoth("a")
			pieces := append(s.Manifest.Pieces(s.Manifest.Notes), s.Manifest.Pieces(s.Manifest.Index.Raw)...)
			equal(t, len(pieces), 4)
			ok(t, os.Remove(f.piece(pieces[i/2])))
			if i%2 == 1 {
				ok(t, os.WriteFile(f.piece(pieces[i/2]), []byte("rot"), 0o644))
			}
			_, indexErr := f.reload(s).IndexFile()
			_, notesErr := f.reload(s).Excluded()
			equal(t, errs.CodeOf(errors.Join(indexErr, notesErr)), []errs.Code{errs.NotFound, errs.Corrupt}[i%2])

			next := f.changeBoth("b")
			f.checkIndex(next)
			equal(t, len(f.excluded(f.reload(next))), 202)
		})
	}
}

func TestForgetLeavesNothingInTheEarlierPiecesOfAChain(t *testing.T) {
	for _, form := range []string{"--index-version=4", "--split-index"} {
		t.Run(form, func(t *testing.T) {
			f := chained(t)
			f.git("update-index", form)
			f.write(tree{"private/telltale": "slipped", "private/telltale.o": ""})
			f.git("add", "private")
			id := plumbing.ComputeHash(plumbing.BlobObject, []byte("slipped"))
			f.capture()
			f.changeBoth("a")
			f.git("rm", "-rf", "private")
			f.remove("private")
			f.changeBoth("b")
			f.changeBoth("c")

			f.remove(".git/objects/" + id.String()[:2] + "/" + id.String()[2:]) // git's own copy
			tl, err := timeline.Open(f.ctx, f.dir, timeline.Options{})
			ok(t, err)
			defer tl.Close()
			forget := func(preview bool) map[string]string {
				done, err := tl.Forget(f.ctx, timeline.ForgetOptions{Paths: []timeline.Address{"private"}, Preview: preview})
				ok(t, err)
				return done.Rewritten
			}
			equal(t, forget(true), forget(false))
			equal(t, forget(false), nil)

			chains := 0
			stored := gittest.Read(t, filepath.Join(f.state, "cas"))
			read := func(digest string) ([]byte, error) { return os.ReadFile(f.piece(digest)) }
			files := slices.Collect(maps.Values(stored))
			for path := range stored {
				m, _ := stage.ReadManifest(read, filepath.Base(path))
				for _, pieces := range m.Chains {
					for n := range pieces {
						data, err := stage.Replay(read, pieces[:n+1])
						ok(t, err)
						files, chains = append(files, string(data)), chains+1
					}
				}
			}
			for _, file := range files {
				entries, _ := gitindex.File{Data: []byte(file)}.Listed()
				if strings.Contains(file+fmt.Sprint(entries), "telltale") || strings.Contains(file, string(id[:])) {
					t.Fatalf("a trace is left in %.40q", file)
				}
			}
			equal(t, chains > 0, true)
			f.checkIndex(f.changeBoth("d"))
		})
	}
}
