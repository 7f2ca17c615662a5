package watch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/fsguard"
)

func (t *tracker) cover(ctx context.Context, folders []fsguard.Address, all bool) error {
	if t.trouble != "" && (!all || time.Now().Before(t.retry)) {
		return nil
	}
	t.trouble = ""
	if err := t.readBudget(); err != nil {
		return err
	}
	if all {
		t.keepOnly(folders)
	}
	fresh := set[*entry]{}
	for _, a := range folders {
		if ctx.Err() != nil {
			break
		}
		if _, err := t.coverFolder(a, fresh); err != nil {
			return err
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	return t.settle()
}

// readBudget leaves a quarter of the user's watches to editors and the like.
func (t *tracker) readBudget() error {
	text, err := t.proc.ReadFile("sys/fs/inotify/max_user_watches")
	if err != nil {
		return fmt.Errorf("cannot count on any inotify watches: %w", err)
	}
	limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
	t.budget = limit - limit/4
	return err
}

// keepOnly stops watching all but these folders and their parents. The others
// count as changed, for the sake of a client that still relies on them.
func (t *tracker) keepOnly(folders []fsguard.Address) {
	keep := set[*entry]{}
	for _, a := range folders {
		e := t.find(a)
		for ; e == nil && a != ""; e = t.find(a) {
			a = a.Dir()
		}
		for ; e != nil && !keep.has(e); e = e.parent {
			keep.add(e)
		}
	}
	drop := func(e *entry) {
		if e != nil && e.children != nil && !keep.has(e) {
			t.journal.add(e.address())
			t.discard(e)
		}
	}
	drop(t.top)
	for folder := range keep {
		for _, child := range folder.children {
			drop(child)
		}
	}
}

// coverFolder watches a and its parents, whose events say when a is moved. It
// returns nil if a is not there to be watched. Fresh holds the folders that
// this call of cover has added.
func (t *tracker) coverFolder(a fsguard.Address, fresh set[*entry]) (*entry, error) {
	if e := t.find(a); e != nil {
		return e, nil
	}
	e := &entry{name: strings.Clone(a.Base()), children: map[string]*entry{}}
	if a != "" {
		var err error
		e.parent, err = t.coverFolder(a.Dir(), fresh)
		if e.parent == nil {
			return nil, err
		}
	}
	if !fresh.has(e.parent) {
		t.journal.add(a)
	}
	files, err := t.watchFolder(e)
	if vanished(err) || errors.Is(err, fs.ErrPermission) {
		return nil, nil // its parent will tell us when that changes
	} else if err != nil {
		return nil, err
	}
	fresh.add(e)
	if err := t.watchFiles(files, false); err != nil || !t.holds(e) {
		return nil, err
	}
	return e, nil
}

// watchFolder adds e to the tree, and returns its files. It lists them after
// the watch has begun, so that none is missed.
func (t *tracker) watchFolder(e *entry) (files []*entry, err error) {
	a := e.address()
	fd, err := openBelow(t.rootFD, a, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	folder := os.NewFile(uintptr(fd), pathOf(fd))
	defer folder.Close() //nolint:errcheck // only read
	if err := checkCase(fd, a); err != nil {
		return nil, err
	}
	if err := t.watch(e, fd, unix.S_IFDIR, folderEvents); err != nil {
		return nil, err
	}
	t.insert(e)
	listing, err := folder.ReadDir(0)
	if err != nil {
		t.discard(e)
		return nil, err
	}
	for _, item := range listing {
		if item.Type().IsRegular() && !fsguard.Skipped(item.Name()) {
			files = append(files, t.insert(&entry{parent: e, name: item.Name()}))
		}
	}
	return files, nil
}

// watchFiles watches files, and with changed also lists them as changed. A
// file that we may not read cannot be watched, and is left for the next round.
func (t *tracker) watchFiles(files []*entry, changed bool) error {
	unreadable := 0
	for some := range slices.Chunk(files, batch) {
		for _, e := range some {
			if !t.holds(e) {
				continue
			}
			if changed {
				t.journal.add(e.address())
			}
			switch err := t.watchFile(e); {
			case err == nil:
				t.opened.add(e.inode) // for all we know
			case vanished(err):
				t.discard(e)
			case errors.Is(err, fs.ErrPermission):
				unreadable++
				if unreadable > maxHeld {
					return fmt.Errorf("over %d files cannot be read", maxHeld)
				}
				t.unwatched.add(e)
			default:
				return err
			}
		}
		if err := t.drain(); err != nil {
			return err
		}
	}
	return nil
}

func (t *tracker) watchFile(e *entry) error {
	fd, err := openBelow(t.rootFD, e.address(), unix.O_PATH)
	if err != nil {
		return err
	}
	defer release(fd)
	return t.watch(e, fd, unix.S_IFREG, fileEvents)
}

// watch attaches e to what fd has open, which has vanished unless it is of the
// given kind.
func (t *tracker) watch(e *entry, fd int, kind, mask uint32) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return os.NewSyscallError("fstat", err)
	}
	if st.Mode&unix.S_IFMT != kind {
		return unix.ENOENT
	}
	if device := uint64(st.Dev); !t.reliable.has(device) { //nolint:unconvert // narrower on MIPS
		if err := checkFilesystem(fd, e.address()); err != nil {
			return err
		}
		t.reliable.add(device)
	}
	if len(t.inodes) >= t.budget {
		return errNoWatches
	}
	watch, err := t.queue.add(pathOf(fd), mask)
	if err == nil {
		t.attach(e, watch)
	}
	return err
}
