package plan

import (
	"cmp"
	"iter"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/sqlite"
)

// clears reports whether the plan takes away what stands at path now.
func (p *Plan) clears(path fsguard.Address) bool {
	w, found := p.writes[path]
	return found && w.From.Kind != stage.Absent && w.From.Kind != w.To.Kind
}

// checkFolders looks into each folder that is to go. One that keeps anything
// stays, which is a conflict only if a file is wanted in its place.
func (p *Plan) checkFolders() error {
	nested, err := p.Live.Nested()
	if err != nil {
		return err
	}
	maps.DeleteFunc(nested, func(folder fsguard.Address, _ stage.NestedState) bool {
		r, replaced := p.replaced[folder]
		return replaced && r.removes()
	})
	going := p.sortedIf(func(w stage.Delta) bool { return w.From.Kind == stage.Folder && w.To.Kind != stage.Folder })
	for _, w := range slices.Backward(going) {
		inside, err := p.Live.Under(w.Path)
		if err == nil {
			err = p.clearLitter(w.Path, inside)
		}
		if err != nil {
			return err
		}
		i := slices.IndexFunc(inside, func(path fsguard.Address) bool { return !p.clears(path) })
		_, isRepository := nested[w.Path]
		switch {
		case i < 0 && !isRepository:
		case w.To.Kind == stage.Absent:
			delete(p.writes, w.Path)
		case isRepository:
			p.conflict(w.Path, Unrecoverable, "a repository stands there, and its history cannot be saved")
		default:
			kind := ExternalChange
			for _, path := range inside[i:] {
				_, isRepository := nested[path]
				if n, err := p.Live.Node(path); err != nil {
					return err
				} else if isRepository || n.Kind == stage.LeftOut && !p.clears(path) {
					kind, inside[i] = Unrecoverable, path
				}
			}
			p.conflict(w.Path, kind, "a folder stands there and holds %q", inside[i])
		}
	}
	// Folders come and go with the files in them, which have their own conflicts.
	above := parents(maps.Keys(p.writes))
	for _, c := range p.onFolders {
		if _, written := p.writes[c.Path]; written && !above[c.Path] {
			p.conflict(c.Path, c.Kind, "%s", c.Detail)
		}
	}
	return nil
}

func parents(paths iter.Seq[fsguard.Address]) map[fsguard.Address]bool {
	folders := map[fsguard.Address]bool{}
	for path := range paths {
		folders[path.Dir()] = true
	}
	return folders
}

// checkOpened plans to close the read-only folders that an interrupted Apply
// made writable.
func (p *Plan) checkOpened() error {
	if p.move.Resume == nil {
		return nil
	}
	wanted := map[fsguard.Address]stage.Node{}
	for _, g := range p.move.Goals {
		wanted[g.Path] = g.Want
	}
	for folder := range parents(maps.Keys(wanted)) {
		was, err := p.move.Resume.Node(folder)
		if err != nil {
			return err
		}
		now, err := p.Live.Node(folder)
		if err != nil {
			return err
		}
		opened := was.Kind == stage.Folder && now != was && now.Kind == stage.Folder && now.Perm == was.Perm|ownerWrites
		if _, planned := p.writes[folder]; opened && !planned && wanted[folder] != now {
			p.writes[folder] = stage.Delta{Path: folder, From: now, To: was}
		}
	}
	return nil
}

// checkWays asks the disk whether each write can reach its path, and plans the
// folders that are missing on the way.
func (p *Plan) checkWays() error {
	type way struct {
		fresh   bool // the folder is made by the plan
		blocker Conflict
	}
	ways := map[fsguard.Address]way{"": {}}
	var wayTo func(folder fsguard.Address) (way, error)
	wayTo = func(folder fsguard.Address) (way, error) {
		w, known := ways[folder]
		if known {
			return w, nil
		}
		w, err := wayTo(folder.Dir())
		if err != nil || w.blocker.Kind != "" {
			return w, err
		}
		var st fsguard.Stat
		if !w.fresh {
			if st, err = p.Root.Lstat(folder); err != nil {
				return w, err
			}
		}
		planned, isPlanned := p.writes[folder]
		switch {
		case st.Kind == fsguard.Folder:
		case isPlanned && planned.To.Kind == stage.Folder:
			w.fresh = true
		case st.Kind == fsguard.Missing && isPlanned:
			w.blocker = Conflict{Path: folder, Kind: ExternalChange, Detail: "to come back as a file"}
		case st.Kind == fsguard.Missing:
			want, err := p.move.Target.Node(folder)
			if err != nil {
				return w, err
			}
			w.fresh = true
			if want.Kind == stage.Folder {
				p.writes[folder] = stage.Delta{Path: folder, To: want}
			}
		case st.Kind == fsguard.Link, st.Kind == fsguard.Junction:
			w.blocker = Conflict{Path: folder, Kind: RedirectedPath, Detail: "a link"}
		default:
			w.blocker = Conflict{Path: folder, Kind: ExternalChange, Detail: "not a folder"}
		}
		ways[folder] = w
		return w, nil
	}
	for _, write := range p.Writes() {
		if write.Path == "" {
			continue
		}
		w, err := wayTo(write.Path.Dir())
		if err != nil {
			return err
		}
		if w.blocker.Kind != "" {
			p.conflict(write.Path, w.blocker.Kind, "%q is %s", w.blocker.Path, w.blocker.Detail)
			continue
		}
		if err := fsguard.CheckName(write.Path.Base(), write.To.Kind == stage.Link); err != nil {
			return err
		}
		if w.fresh || write.From.Kind == stage.Absent || write.From.Kind == stage.Folder {
			continue
		}
		if st, err := p.Root.Lstat(write.Path); err == nil && st.Kind == fsguard.File && st.Links > 1 {
			p.linked[write.Path] = true
		}
		if p.Strict && p.linked[write.Path] {
			p.conflict(write.Path, RedirectedPath, "it is a hard link, shared with another name")
		}
	}
	return nil
}

// modeOnly reports whether a write leaves the file itself in place.
func (p *Plan) modeOnly(w stage.Delta) bool {
	w.From.Perm = w.To.Perm
	return p.Live.Same(w.From, w.To) && !p.linked[w.Path]
}

// checkWriters refuses to replace or remove a file that is open for writing,
// since all that its program wrote afterwards would be lost, or to change a
// database that is open at all.
func (p *Plan) checkWriters() error {
	var paths []fsguard.Address
	for path, w := range p.writes {
		if (w.From.Kind == stage.File || w.From.Kind == stage.LeftOut) && !p.modeOnly(w) && p.databases[sqlite.Main(path)] == nil {
			paths = append(paths, path)
		}
	}
	for path, db := range p.databases {
		if p.writesAny(db) {
			paths = append(paths, path)
		}
	}
	for _, path := range p.stayInUse(paths) {
		p.conflicts[path] = Conflict{Path: path, Kind: InUse, Detail: cmp.Or(p.use(path), "a program has it open")}
	}
	return nil
}

// stayInUse returns the paths that are in use. It waits out one that is open only
// for a moment, as in a child between fork and exec.
func (p *Plan) stayInUse(paths []fsguard.Address) []fsguard.Address {
	for pause := time.Millisecond; pause < 200*time.Millisecond; pause *= 2 {
		paths = slices.DeleteFunc(paths, func(path fsguard.Address) bool { return p.use(path) == "" })
		if len(paths) == 0 {
			break
		}
		time.Sleep(pause)
	}
	return paths
}

// use says how a file is in use, or is "". Every connection has a database's main
// file open, so that speaks for its sidecars.
func (p *Plan) use(path fsguard.Address) string {
	f, err := p.Root.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	switch {
	case f.InUse():
		return "a program has it open for writing"
	case (p.databases[path] != nil || f.IsDatabase()) && f.OpenElsewhere():
		return "a program has the database open"
	}
	return ""
}

// checkCase finds new names that this filesystem would take for another.
func (p *Plan) checkCase() error {
	writes := p.sortedIf(func(w stage.Delta) bool { return !p.Root.Unambiguous(w.Path) })
	cleared, created := map[string]bool{}, map[string]fsguard.Address{}
	for _, w := range writes {
		key := fsguard.Fold(string(w.Path))
		cleared[key] = cleared[key] || p.clears(w.Path)
	}
	for _, w := range writes {
		if w.From.Kind != stage.Absent || w.Path == "" { // a workspace that is gone has a stand-in for a root
			continue
		}
		key := fsguard.Fold(string(w.Path))
		if twin, taken := created[key]; taken && p.collide(twin, w.Path) {
			p.conflict(w.Path, CaseCollision, "this filesystem cannot tell it from %q", twin)
		} else if cleared[key] {
			p.respelled = append(p.respelled, w.Path)
		} else if p.occupied(w.Path) {
			p.conflict(w.Path, CaseCollision, "the same name in another spelling stands there")
		}
		created[key] = w.Path
	}
	return nil
}

// collide goes by the system for Unicode, since only a write would tell. Elsewhere the
// batch refuses such twins, before it lands either.
func (p *Plan) collide(a, b fsguard.Address) bool {
	return strings.EqualFold(string(a), string(b)) && p.Root.FoldsCase() || runtime.GOOS == "darwin" && p.Root.Confuses(a, b)
}

func (p *Plan) occupied(path fsguard.Address) bool {
	st, _ := p.Root.Lstat(path)
	return st.Kind != fsguard.Missing
}

// checkLinks refuses a link where none can be made. Git's setting is only a
// reason to try, since Git for Windows turns it off unasked.
func (p *Plan) checkLinks() error {
	if disk, err := p.Dir.Disk(); disk.Symlinks || err != nil {
		return err
	}
	links := p.sortedIf(func(w stage.Delta) bool { return w.To.Kind == stage.Link })
	if len(links) == 0 {
		return nil
	}
	// The owner's git folder lies on the workspace's filesystem, if there is one.
	if supported, err := cmp.Or(p.Store.Owner, p.Store.Git).Git.SupportsLinks(); supported || err != nil {
		return err
	}
	return errs.New(errs.Unsupported, "%q is a symbolic link, and none can be made here", links[0].Path).
		WithHint("name the other paths to `sprawlctl take-back`; on Windows, Developer Mode allows links")
}
