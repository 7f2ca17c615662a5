//go:build unix

package torture_test

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/timeline"
)

// A swap is a workspace whose folder "sub" keeps turning into a link to a twin
// outside. Every kind of write lies between its two checkpoints.
type swap struct {
	*world
	ids   [2]string
	twin  string
	swaps atomic.Int64
}

func newSwap(t *testing.T) *swap {
	s := &swap{world: newWorld(t, "")}
	states := [2]tree{
		{"sub/edited": "0", "sub/mode": "m", "sub/only0": "0", "sub/deep/edited": "0", "sub/old/file": "0"},
		{"sub/edited": "1", "sub/mode": "m", "sub/link": "-> edited", "sub/deep/edited": "1", "sub/new/file": "1", "sub/empty/": ""},
	}
	s.must(func(tl *timeline.Timeline) error {
		for i, files := range states {
			s.remove("sub")
			s.write(files)
			ok(t, os.Chmod(s.path("work/sub/mode"), os.FileMode(0o644+i*0o111)))
			c, err := tl.Checkpoint(t.Context(), timeline.CheckpointOptions{})
			ok(t, err)
			s.ids[i], s.saved[c.ID] = c.ID, files
		}
		return nil
	})
	states[1].Write(t, s.path("outside"))
	s.twin = s.outside()
	return s
}

// outside describes the twin closely enough to show a write that was undone.
func (s *swap) outside() (text string) {
	walk(s.path("outside"), func(path string) {
		st, err := os.Lstat(path)
		ok(s, err)
		text += fmt.Sprintln(path, st.Mode(), st.Size(), st.ModTime().UnixNano())
	})
	return text
}

// toLink and toFolder may fail, since a restore puts things right meanwhile.
func (s *swap) toLink() {
	_ = os.RemoveAll(s.path("work/aside"))
	if os.Rename(s.path("work/sub"), s.path("work/aside")) == nil && os.Symlink(s.path("outside/sub"), s.path("work/sub")) == nil {
		s.swaps.Add(1)
	}
}

func (s *swap) toFolder() {
	if failure(os.Readlink(s.path("work/sub"))) == nil && os.Remove(s.path("work/sub")) == nil {
		_ = os.Rename(s.path("work/aside"), s.path("work/sub"))
	}
}

// rewind may well be refused, but must leave the twin alone.
func (s *swap) rewind(ctx context.Context, to int) (completed bool) {
	err := within(ctx, s.dir, func(tl *timeline.Timeline) error {
		return failure(tl.Rewind(ctx, s.ids[to], timeline.TravelOptions{FromPresent: true}))
	})
	if now := s.outside(); now != s.twin {
		s.Fatalf("a write landed outside, which was\n%sand is\n%s", s.twin, now)
	}
	return err == nil
}

func (s *swap) recovers() {
	s.must(func(tl *timeline.Timeline) error {
		s.toFolder()
		s.remove("aside")
		s.remove("sub")
		s.comesBack(tl, s.ids[0], s.saved[s.ids[0]])
		return failure(tl.Verify(s.Context()))
	})
}

func TestAFolderSwappedForALinkAtEachOperationLetsNoWriteOut(t *testing.T) {
	stride, swaps := int64(scaled(7, 1)), int64(0)
	for at, reached := int64(1), true; reached && !t.Failed(); at += stride {
		t.Run(fmt.Sprint(at), func(t *testing.T) {
			s := newSwap(t)
			var seen atomic.Int64
			s.rewind(fsguard.WithFaults(t.Context(), func(fsguard.Op) error {
				if seen.Add(1) == at {
					s.toLink()
				}
				return nil
			}), 0)
			reached, swaps = seen.Load() >= at, swaps+s.swaps.Load()
			s.recovers()
		})
	}
	if t.Logf("%d swaps, each before another operation", swaps); swaps == 0 {
		t.Fatal("nothing was swapped")
	}
}

func TestAFolderSwappedForALinkAgainAndAgainLetsNoWriteOut(t *testing.T) {
	s, choice := newSwap(t), random(t.Name())
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for ctx.Err() == nil {
			s.toLink()
			time.Sleep(time.Duration(choice.IntN(500)) * time.Microsecond)
			s.toFolder()
			time.Sleep(time.Duration(choice.IntN(8000)) * time.Microsecond)
		}
	}()
	halt := func() { stop(); <-stopped }
	defer halt()
	restores, completed := scaled(40, 1000), 0
	for i := range restores {
		if s.rewind(t.Context(), i%2) {
			completed++
		}
	}
	halt()
	s.recovers()
	if t.Logf("%d restores, of which %d completed, under %d swaps", restores, completed, s.swaps.Load()); s.swaps.Load() == 0 {
		t.Fatal("nothing was swapped")
	}
}
