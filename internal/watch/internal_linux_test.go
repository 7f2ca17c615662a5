package watch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

func start(t *testing.T, root string) (*Watcher, *fsguard.Store) {
	state := fsguard.OpenStore(t.Context(), t.TempDir())
	w, err := Start(t.Context(), root, state)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = w.Close() })
	return w, state
}

func TestJournalIsBoundedAndSaysWhenItForgot(t *testing.T) {
	var j journal
	j.restart("new")
	old := j.since("").Token
	for i := range 10_000 {
		j.add(fsguard.Address(fmt.Sprint(strings.Repeat("x", 2000), i)))
	}
	recent := j.since("").Token
	j.add("a")
	j.add("a")
	if c := j.since(old); c.Known || len(j.paths)*2000 > journalBytes {
		t.Errorf("known %v with %d paths", c.Known, len(j.paths))
	}
	if c := j.since(recent); !c.Known || len(c.Paths) != 1 {
		t.Errorf("got %+v", c)
	}
}

func TestPeerOfAnotherUserIsRefused(t *testing.T) {
	root := t.TempDir()
	_, state := start(t, root)
	c, err := Dial(root, state)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(checkPeer(c.conn, os.Geteuid()+1), c.Close()); !errors.Is(err, errs.Denied) {
		t.Error(err)
	}
}

func TestLimitOnWatchesIsRespected(t *testing.T) {
	root, proc := t.TempDir(), fsguard.OpenStore(t.Context(), t.TempDir())
	err := proc.WriteCache("sys/fs/inotify/max_user_watches", []byte("8\n"))
	for i := range 6 {
		err = errors.Join(err, os.WriteFile(filepath.Join(root, fmt.Sprint(i)), nil, 0o666))
	}
	w, _ := start(t, root)
	err = errors.Join(err, w.do(func(t *tracker) error { t.proc = proc; return nil }))
	if err := errors.Join(err, w.Cover(t.Context(), []fsguard.Address{""}, true)); err != nil {
		t.Fatal(err)
	}
	c, _ := w.Since(t.Context(), "")
	if strings.Contains(c.Why, "no reliable events") {
		t.Skip(c.Why)
	}
	if c.Why != errNoWatches.Error() {
		t.Errorf("got %+v", c)
	}
}

func TestOnlyMountsAboveOrBelowTheRootAreNear(t *testing.T) {
	near := "1 0 8:1 / / rw - ext4 a rw\n2 1 0:2 / /a\\040b/c rw - tmpfs b rw\n"
	if got := mountsNear(near+"3 1 0:3 / /a\\040bc rw - tmpfs c rw\n", "/a b"); got != near {
		t.Errorf("got %q", got)
	}
}

func FuzzEvents(f *testing.F) {
	f.Add([]byte("\x01\x00\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00\x04\x00\x00\x00ab\x00\x00"))
	f.Fuzz(func(t *testing.T, b []byte) {
		size := 0
		for e := range events(b) {
			size += 16 + len(e.name)
		}
		if size > len(b) || len(mountsNear(string(b), "/a")) > len(b) {
			t.Error("more came out than went in")
		}
	})
}
