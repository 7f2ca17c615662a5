package pack

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestConcurrentAddsGiveOnePackThatGitIndexesAlike(t *testing.T) {
	f := newFixture(t)
	b := f.NewBatch()
	var group errgroup.Group
	for range 4 {
		group.Go(func() (err error) {
			for i := range 100 {
				content := noise(i, i*i)
				err = errors.Join(err, b.Add(plumbing.BlobObject, Hash(plumbing.BlobObject, content), content))
			}
			return err
		})
	}
	check(t, group.Wait())
	if files := f.glob("*"); len(files) != 0 {
		t.Fatalf("written before Flush: %v", files)
	}
	check(t, errors.Join(b.Flush(), b.Close(), b.Close()))
	size := int64(len(readFile(t, f.glob("*.pack")[0])))
	if files := f.glob("*"); len(files) != 2 || b.Count() != 100 || b.Size() != size-packHeaderSize-idSize {
		t.Fatalf("%d objects of %d bytes in %v", b.Count(), b.Size(), files)
	}
	used, packs, err := f.Usage()
	if err != nil || packs != 1 || used != size+int64(len(readFile(t, f.glob("*.idx")[0]))) {
		t.Fatalf("usage: %d bytes, %d packs, %v", used, packs, err)
	}
	f.indexesMatchGit()
	f.agreeWithGit()
	if err := b.Add(plumbing.BlobObject, ID{1}, nil); !errors.Is(err, errs.Invalid) {
		t.Fatalf("adding to a closed batch: %v", err)
	}
}

func TestASpilledBatchSurvivesGCTidyAndAChangedFile(t *testing.T) {
	f := newFixture(t)
	b := f.NewBatch()
	large := noise(1, draftBudget+1<<20)
	id := Hash(plumbing.BlobObject, large)
	f.edit(b)
	for _, changed := range [][]byte{flipped(large, 5), large[:pieceSize+1<<20], large[:9]} {
		if err := b.AddStream(id, int64(len(large)), bytes.NewReader(changed)); !errors.Is(err, errs.Conflict) {
			t.Fatalf("a changed file: %v", err)
		}
	}
	check(t, b.AddStream(id, int64(len(large)), bytes.NewReader(large)))
	f.written[id] = large
	if len(f.glob(tempPrefix+"*")) != 1 || cap(b.draft.buf) > 2*draftBudget {
		t.Fatal("the batch has not spilled")
	}
	for _, next := range []func() error{b.Flush, b.Close} {
		f.git("gc", "-q", "--prune=now")
		check(t, errors.Join(f.Tidy(t.Context()), next()))
	}
	f.readAll(f.Store)
	f.indexesMatchGit()
}

func TestAStreamStopsAtTheLimitAndAddsNothing(t *testing.T) {
	f := newFixture(t)
	b := f.NewBatch()
	large := noise(1, 3*pieceSize)
	source := bytes.NewReader(large)
	err := b.AddStreamUpTo(pieceSize/2, Hash(plumbing.BlobObject, large), int64(len(large)), source)
	if !errors.Is(err, errs.Exhausted) || source.Len() == 0 || b.Size() != 0 {
		t.Fatalf("%v, with %d bytes unread and %d added", err, source.Len(), b.Size())
	}
	f.edit(b)
	check(t, errors.Join(b.Flush(), b.Close()))
	f.readAll(f.Store)
}

func TestAnEmptyOrDiscardedBatchLeavesNothing(t *testing.T) {
	f := newFixture(t)
	empty, discarded := f.NewBatch(), f.NewBatch()
	f.add(discarded, plumbing.BlobObject, noise(1, draftBudget+1))
	check(t, errors.Join(empty.Flush(), empty.Close(), discarded.Close()))
	if files := f.glob("*"); len(files) != 0 {
		t.Fatal(files)
	}
}

func TestTheSameObjectsAgainGetANewPackName(t *testing.T) {
	f := newFixture(t)
	for range 2 {
		b := f.NewBatch()
		check(t, errors.Join(b.Add(plumbing.BlobObject, Hash(plumbing.BlobObject, nil), nil), b.Flush(), b.Close()))
	}
	if packs := f.glob("*.pack"); len(packs) != 2 {
		t.Fatal(packs)
	}
	f.indexesMatchGit()
}

func TestFlushSyncsBothFilesBeforeNamingThemAndThenTheFolder(t *testing.T) {
	f := newFixture(t)
	f.steps(1)
	ops := make(chan string, 100)
	b := f.another(fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if op.Name == "sync" || op.Name == "rename" {
			ops <- op.Name
		}
		return nil
	})).NewBatch()
	f.edit(b)
	check(t, b.Flush())
	var got []string
	for len(ops) > 0 {
		got = append(got, <-ops)
	}
	if strings.Join(got, " ") != "sync sync rename rename sync" {
		t.Fatal(got)
	}
	check(t, b.Close())
}

// eachFault runs work with operation 1, 2, 3... failing, alone and as a crash,
// until it gets through. The next Tidy must leave only whole packs of ours.
func eachFault(t *testing.T, prepare func(*fixture), work func(*fixture, *Store) error) {
	for _, crash := range []bool{false, true} {
		f := newFixture(t)
		for n, reached := int64(1), true; reached; n++ {
			prepare(f)
			var count atomic.Int64
			broken := errors.New("injected")
			s := f.another(fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
				if i := count.Add(1); i == n || crash && i > n {
					return broken
				}
				return nil
			}))
			err := work(f, s)
			reached = count.Load() >= n
			if !reached && (err != nil || n < 5) || err != nil && !errors.Is(err, broken) {
				t.Fatalf("operation %d: %v", n, err)
			}
			check(t, s.Close())
			gittest.Fsck(t, f.dir)
			check(t, errors.Join(f.Tidy(t.Context()), f.Close()))
			f.readAll(f.Store)
			_, packs, err := f.Usage()
			check(t, err)
			notes, err := f.notes.Names("")
			if files := f.glob("*"); err != nil || len(files) != 2*packs || len(notes) != packs {
				t.Fatalf("operation %d left %v and %v", n, files, notes)
			}
		}
	}
}

func TestAFlushThatFailsAnywhereLosesAndLeaksNothing(t *testing.T) {
	n := 0
	eachFault(t, func(*fixture) { n++ }, func(f *fixture, s *Store) error {
		b, content := s.NewBatch(), fmt.Append(nil, "blob ", n)
		id := Hash(plumbing.BlobObject, content)
		err := errors.Join(b.Add(plumbing.BlobObject, id, content), b.Flush())
		if err == nil {
			f.pin(id)
			f.written[id] = content
		}
		return errors.Join(err, b.Close())
	})
}

func BenchmarkFlush(b *testing.B) {
	f := newFixture(b)
	for b.Loop() {
		f.steps(1)
		check(b, f.Tidy(b.Context()))
	}
}
