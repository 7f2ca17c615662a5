package watch_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
)

// A picture is what a walk learns about each path.
type picture map[fsguard.Address]string

// walk adds a and all below it, and returns the folders that it entered.
func (p picture) walk(root string, a fsguard.Address) (entered []fsguard.Address) {
	path := filepath.Join(root, string(a))
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil {
		return nil
	}
	p[a] = fmt.Sprintf("%o ", st.Mode)
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		content, err := os.ReadFile(path)
		p[a] += fmt.Sprintf("%d %q %v", st.Nlink, content, err != nil)
	case unix.S_IFLNK:
		target, _ := os.Readlink(path)
		p[a] += target
	case unix.S_IFDIR:
		listing, err := os.ReadDir(path)
		if err != nil || a.Base() == "ignored" {
			return nil
		}
		entered = append(entered, a)
		for _, e := range listing {
			if !fsguard.Skipped(e.Name()) {
				entered = append(entered, p.walk(root, a.Join(e.Name()))...)
			}
		}
	}
	return entered
}

// A follower keeps a picture up to date by looking only where it is told to.
type follower struct {
	picture picture
	token   string
	folders map[fsguard.Address]bool
}

func (w *follower) update(f *fixture, source stage.Watcher) (narrowed bool) {
	c := must(source.Since(f.ctx, w.token))
	if !c.Known {
		w.picture, w.folders, c.Paths = picture{}, map[fsguard.Address]bool{}, []fsguard.Address{""}
	}
	var entered []fsguard.Address
	for _, a := range c.Paths {
		maps.DeleteFunc(w.picture, func(b fsguard.Address, _ string) bool { return a.Contains(b) })
		maps.DeleteFunc(w.folders, func(b fsguard.Address, _ bool) bool { return a.Contains(b) })
		if a == "" || w.folders[a.Dir()] {
			for _, folder := range w.picture.walk(f.root, a) {
				w.folders[folder], entered = true, append(entered, folder)
			}
		}
	}
	check(source.Cover(f.ctx, entered, !c.Known))
	w.token = c.Token
	return c.Known
}

// A vandal changes a workspace at random. Many of its attempts fail.
type vandal struct {
	*rand.Rand
	*fixture
	mappings [][]byte
}

func (v *vandal) pick() string {
	if v.IntN(8) == 0 {
		return filepath.Join(v.outside, fmt.Sprint("out", v.IntN(3)))
	}
	names := []string{"a", "a", "b", "b", "c\xff\n", "ignored", ".a.sprawl.part"}
	path := v.root
	for range 1 + v.IntN(3) {
		path = filepath.Join(path, names[v.IntN(len(names))])
	}
	return path
}

func (v *vandal) strike() {
	a, b, text := v.pick(), v.pick(), fmt.Sprint(100+v.IntN(900))
	switch v.IntN(18) {
	case 0, 1, 2, 3:
		_ = os.MkdirAll(filepath.Dir(a), 0o777)
		_ = os.WriteFile(a, []byte(text), 0o666)
	case 4:
		_ = os.MkdirAll(a, 0o777)
	case 5:
		_ = os.RemoveAll(a)
	case 6, 7:
		_ = unix.Rename(a, b)
	case 8, 9:
		_ = unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
	case 10, 11:
		_ = os.Link(a, b)
	case 12:
		_ = os.Chmod(a, os.FileMode(0o700|v.IntN(0o100)))
	case 13:
		_ = os.Symlink("/nowhere/"+text, a)
	case 14:
		_ = os.Truncate(a, int64(1+v.IntN(5)))
	case 15, 16:
		if m, err := mapFile(a); err == nil {
			v.mappings = append(v.mappings, m)
		}
	case 17:
		v.unmap(len(v.mappings) / 2)
	}
	for _, m := range v.mappings {
		m[0]++ // no file is ever left empty, so this cannot fault
	}
}

func (v *vandal) unmap(n int) {
	for _, m := range v.mappings[:n] {
		m[0]++
		check(unix.Munmap(m))
	}
	v.mappings = slices.Delete(v.mappings, 0, n)
}

func (v *vandal) burst() {
	for range v.IntN(12) {
		v.strike()
	}
}

func (w *follower) compare(f *fixture) {
	f.Helper()
	cold := picture{}
	cold.walk(f.root, "")
	if !maps.Equal(cold, w.picture) {
		f.Fatalf("-cold +watched:\n%s", cmp.Diff(cold, w.picture))
	}
}

func TestFollowingTheWatcherAlwaysEqualsAColdWalk(t *testing.T) {
	const rounds = 300
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f := watched(t)
			v := &vandal{Rand: rand.New(rand.NewPCG(seed, 0)), fixture: f}
			defer func() { v.unmap(len(v.mappings)) }()
			var often, seldom follower
			narrowed := 0
			for round := range rounds {
				switch round {
				case 80:
					f.Overflow(t, f.watcher, f.root, v.burst)
				case 160, 164:
					f.Exhaust(round == 160)
				case 240:
					check(f.watcher.Close())
					v.burst()
					f.start()
				}
				v.burst()
				if often.update(f, f.watcher) {
					narrowed++
				}
				often.compare(f)
				if v.IntN(10) == 0 {
					v.burst()
					seldom.update(f, f.dial(f.root))
					seldom.compare(f)
				}
			}
			if narrowed < rounds-20 || narrowed > rounds-6 {
				t.Errorf("%d of %d walks were narrowed", narrowed, rounds)
			}
		})
	}
}

func TestChangesMadeDuringWalksAreNotLost(t *testing.T) {
	f := watched(t)
	v := &vandal{Rand: rand.New(rand.NewPCG(1, 1)), fixture: f}
	defer func() { v.unmap(len(v.mappings)) }()
	var w follower
	for range 200 {
		var busy sync.WaitGroup
		busy.Go(func() {
			for range 8 {
				v.burst()
			}
		})
		w.update(f, f.watcher)
		w.update(f, f.watcher)
		busy.Wait()
		w.update(f, f.watcher)
		w.compare(f)
	}
}
