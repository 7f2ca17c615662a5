package pack

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

const (
	packDir           = "pack"
	maxAlternateDepth = 6 // as in git
)

// A view is an unchanging list of the places where objects lay at one moment.
// Its packs stay readable until it is released, even if git removes them.
type view struct {
	dirs    []*fsguard.Store // the objects folder, then its alternates
	packs   []*packFile      // largest first
	damaged error            // why an index was passed over
	refs    atomic.Int32
}

func (v *view) retain() *view {
	v.refs.Add(1)
	return v
}

func (v *view) release() {
	if v.refs.Add(-1) > 0 {
		return
	}
	for _, p := range v.packs {
		if p.refs.Add(-1) == 0 {
			p.unmap()
		}
	}
}

func (v *view) add(p *packFile) {
	p.refs.Add(1)
	v.packs = append(v.packs, p)
}

// A stamp is a pack folder's modification time, taken before it was listed.
type stamp struct {
	dir     *fsguard.Store
	changed time.Time
	// settled says that any later change must move the time. One within the
	// same tick of the filesystem's clock would not.
	settled bool
}

func takeStamp(dir *fsguard.Store) stamp {
	now := time.Now()
	changed, err := packsChanged(dir)
	if err != nil {
		return stamp{dir: dir, settled: errors.Is(err, fs.ErrNotExist)}
	}
	return stamp{dir: dir, changed: changed, settled: settled(changed, now) && dir.FolderTimesMove(packDir)}
}

// packsChanged returns the pack folder's time, which beside an error is zero.
func packsChanged(dir *fsguard.Store) (time.Time, error) {
	info, err := dir.Stat(packDir)
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}

// settled reports whether a folder that changed at one time cannot change
// after now and keep that time. The tick is wider than fsguard's, since now is
// not by the filesystem's own clock.
func settled(changed, now time.Time) bool {
	tick := 50 * time.Millisecond
	if changed.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	return now.Sub(changed) > tick
}

func (s stamp) stale() bool {
	if !s.settled {
		return true
	}
	changed, _ := packsChanged(s.dir) // zero, as in the stamp of a folder that is not there
	return !changed.Equal(s.changed)
}

// newView lists the packs, sharing those that old has open.
func newView(folders []*fsguard.Store, old *view, tailIn func(*fsguard.Store) int) (_ *view, _ []stamp, err error) {
	dirs := folders
	for _, folder := range folders {
		if dirs, err = withAlternates(dirs, folder, maxAlternateDepth); err != nil {
			return nil, nil, err
		}
	}
	open := map[[2]string]*packFile{}
	if old != nil {
		for _, p := range old.packs {
			open[[2]string{p.dir.Path(""), p.name}] = p
		}
	}
	v := (&view{dirs: dirs}).retain()
	stamps := make([]stamp, len(dirs))
	for i, dir := range dirs {
		stamps[i] = takeStamp(dir)
		if err := v.addFolder(dir.Sub(packDir), tailIn(dir), open); err != nil {
			v.release()
			return nil, nil, err
		}
	}
	slices.SortStableFunc(v.packs, func(a, b *packFile) int { return cmp.Compare(b.index.count(), a.index.count()) })
	return v, stamps, nil
}

func (v *view) addFolder(dir *fsguard.Store, tail int, open map[[2]string]*packFile) error {
	names, err := dir.Names("")
	if err != nil {
		return err
	}
	path := dir.Path("")
	for _, file := range names {
		name, ok := strings.CutSuffix(file, ".idx")
		if !ok || !listed(names, name+".pack") {
			continue
		}
		if p := open[[2]string{path, name}]; p != nil {
			v.add(p)
			continue
		}
		switch p, err := openPack(dir, name, tail); {
		case err == nil:
			v.add(p)
		case errors.Is(err, errs.Corrupt):
			v.damaged = err
		case !errors.Is(err, fs.ErrNotExist):
			return err
		}
	}
	return nil
}

func listed(sorted []string, name string) bool {
	_, ok := slices.BinarySearch(sorted, name)
	return ok
}

// withAlternates appends to dirs the object folders that dir borrows from.
func withAlternates(dirs []*fsguard.Store, dir *fsguard.Store, depth int) ([]*fsguard.Store, error) {
	content, err := dir.ReadFile("info/alternates")
	if errors.Is(err, fs.ErrNotExist) || depth == 0 {
		return dirs, nil
	}
	if err != nil {
		return nil, err
	}
	base, err := fsguard.RealPath(dir.Path(""))
	if err != nil {
		return nil, err
	}
	for _, path := range parseAlternates(string(content)) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(base, path)
		}
		path, err := fsguard.RealPath(path)
		if err != nil || slices.ContainsFunc(dirs, func(d *fsguard.Store) bool { return d.Path("") == path }) {
			continue // git too carries on without an alternate that has gone
		}
		alternate := dir.At(path)
		dirs, err = withAlternates(append(dirs, alternate), alternate, depth-1)
		if err != nil {
			return nil, err
		}
	}
	return dirs, nil
}

func parseAlternates(content string) []string {
	var paths []string
	for line := range strings.Lines(strings.TrimPrefix(content, "\ufeff")) {
		line = strings.TrimRight(line, "\r\n")
		if line == "" || line[0] == '#' {
			continue
		}
		if unquoted, err := strconv.Unquote(line); err == nil && line[0] == '"' {
			line = unquoted
		}
		paths = append(paths, line)
	}
	return paths
}
