package plan

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/gitindex"
	"github.com/sprawlctl/sprawl/stage/sqlite"
)

// spared are the paths that a plan passes over so that the rest can go ahead, with
// what is said of each. One that has no Path goes without saying.
type spared map[fsguard.Address]history.Left

// spare adds to s what stands in the plan's way and need not, and reports whether
// there was any. The plan is then to be made again.
func (p *Plan) spare(s spared) (more bool, err error) {
	known := len(s)
	index := sync.OnceValues(p.liveIndex)
	for path, c := range p.conflicts {
		why := p.ignored[path]
		// A server's database or log, which nobody has ignored yet.
		if why == "" && c.Kind == InUse && !p.Strict {
			index, err := index()
			if err != nil {
				return false, err
			}
			if _, tracked := index.Find(string(path)); !tracked {
				why = stage.Reason(InUse)
			}
		}
		if why != "" && !slices.Contains(p.move.insist, path) {
			s[path] = history.Left{Path: path, Reason: why, Detail: c.Detail}
		}
	}
	for path, left := range p.partial {
		if slices.Contains(p.move.insist, path) {
			return false, errs.New(errs.Precondition, "%q cannot come back: %s (%s)", path, left.Detail, left.Reason).WithHint("`sprawlctl log` lists other checkpoints")
		}
		s[path] = left
	}
	p.spareMoved(s)
	err = p.spareUnavailable(s)
	p.spareGroups(s)
	return len(s) > known, err
}

func (p *Plan) liveIndex() (*gitindex.Index, error) {
	raw, err := p.Dir.ReadIndex()
	if err != nil {
		return nil, err
	}
	return raw.Decode()
}

// spareUnavailable finds the private files that the vault cannot give back.
func (p *Plan) spareUnavailable(s spared) error {
	for path, w := range p.writes {
		if w.To.Private == "" || !w.To.Stored() || p.modeOnly(w) || p.available[w.To.ID] || p.origin.has(w.To) {
			continue
		}
		// Of one that is left alone anyway, it is enough to know that it could be taken back.
		if _, left := s[path]; left && p.Store.Vault.Has(w.To.ID) {
			continue
		}
		err := p.Store.Vault.Check(w.To.ID)
		p.available[w.To.ID] = err == nil
		switch {
		case err == nil:
		// A read that fails may work next time, so it is no reason to give a file up.
		case slices.Contains(p.move.insist, path), errs.CodeOf(err) == errs.IO && !errors.Is(err, fs.ErrPermission):
			return errs.New(errs.CodeOf(err), "%q cannot come back: %w", path, err)
		default:
			s[path] = history.Left{Path: path, Reason: w.To.Private, Lost: true, Detail: WithHint(err)}
		}
	}
	return nil
}

// WithHint words an error, and its way out, for a report. It is "" for nil.
func WithHint(err error) string {
	if err == nil {
		return ""
	}
	return strings.TrimSuffix(err.Error()+"; "+errs.HintOf(err), "; ")
}

// spareMoved keeps what looks like a path that was not saved, under a new name.
// Taking that away would leave neither.
func (p *Plan) spareMoved(s spared) {
	if len(p.vanished) == 0 {
		return
	}
	var moved stage.Scope
	for _, w := range p.Writes() {
		if len(moved) > 0 && moved.Contains(w.Path) {
			s[w.Path] = history.Left{}
		} else if w.To.Kind == stage.Absent {
			st, _ := p.Root.Lstat(w.Path)
			was, found := p.vanished[st.Mtime]
			if found && was.Want.IsFolder == (st.Kind == fsguard.Folder) && (was.Want.IsFolder || was.Want.Size == st.Size) {
				moved = append(moved, w.Path)
				s[w.Path] = history.Left{Path: w.Path, Reason: was.Want.Reason, Was: was.Path, Detail: "it seems to be " + string(was.Path) + " under a new name"}
			}
		}
	}
}

// spareGroups extends s to the paths that make sense only together with one in it.
func (p *Plan) spareGroups(s spared) {
	broken := map[fsguard.Address]bool{}
	for path := range s {
		broken[p.group(path)] = true
	}
	delete(broken, "")
	for path := range broken {
		for _, g := range p.databases[path] {
			left := s[g.Path]
			s[g.Path] = history.Left{}
			if left.Path != "" && s[path].Path == "" {
				left.Path = path
				s[path] = left
			}
		}
	}
	for path := range p.writes {
		if _, known := s[path]; !known && broken[p.group(path)] {
			s[path] = history.Left{}
		}
	}
}

// group names the set of paths that is written whole or not at all, or is "".
func (p *Plan) group(path fsguard.Address) fsguard.Address {
	if db := sqlite.Main(path); p.databases[db] != nil {
		return db
	}
	if p.ignored[path] != stage.OtherVCS {
		return ""
	}
	return stage.OtherVCSFolder(path)
}

// noteIgnored remembers a goal that concerns an ignored path or a file manager's
// litter, which never blocks.
func (p *Plan) noteIgnored(g Goal, live stage.Node) {
	if fsguard.Litter(g.Path.Base()) {
		p.ignored[g.Path] = stage.Ignored
	}
	for _, n := range [...]stage.Node{live, g.Expect, g.Want} {
		if n.Ignored() {
			p.ignored[g.Path] = cmp.Or(n.Private, n.Reason)
		}
	}
}

// leavesOtherVCS lets a travel write another version control system's folder only
// as a whole: to put back a missing one, or to redo its deletion. Only that
// system's own program can rewind it.
func (p *Plan) leavesOtherVCS(g Goal, live stage.Node) (bool, error) {
	folder := g.Path
	if g.Want.Kind != stage.Folder && live.Kind != stage.Folder {
		folder = folder.Dir()
	}
	folder = stage.OtherVCSFolder(folder)
	switch tracked := live.Stored() && live.Private == ""; {
	case folder == "", tracked:
		return false, nil
	case p.move.Target.Manifest.Version == 1: // which stored it as files
	case g.Want.Private != stage.OtherVCS && live.Private != stage.OtherVCS:
		return false, nil
	default:
		now, err := cmp.Or(p.move.Resume, p.Live).Node(folder)
		if err != nil || now.Kind == stage.Absent || p.move.Redo && g.Want.Kind == stage.Absent {
			return false, err
		}
	}
	left := history.Left{Path: folder, Reason: stage.OtherVCS}
	if !slices.Contains(p.left, left) {
		p.left = append(p.left, left)
	}
	return true, nil
}

// list returns what is said of the spared paths.
func (s spared) list() []history.Left {
	return slices.DeleteFunc(slices.Collect(maps.Values(s)), func(l history.Left) bool { return l.Path == "" })
}

// cappedLeft is [capped], in byte order, but rebuilt output is the first to be cut.
func cappedLeft(left []history.Left, limit int64) ([]history.Left, int) {
	byPath := func(a, b history.Left) int { return cmp.Compare(a.Path, b.Path) }
	slices.SortFunc(left, byPath)
	byRebuilt := map[bool][]history.Left{}
	for _, l := range left {
		byRebuilt[l.Rebuilt] = append(byRebuilt[l.Rebuilt], l)
	}
	listed, count := capped(append(byRebuilt[false], byRebuilt[true]...), limit)
	slices.SortFunc(listed, byPath)
	return listed, count
}

// dropLate returns the edits less those of ignored files that have
// changed since the plan was made, which join the preview's Left.
func (p *Plan) dropLate(edits []edit) []edit {
	late := spared{}
	for _, e := range edits {
		if e.late != "" {
			late[e.Path] = history.Left{Path: e.Path, Reason: p.ignored[e.Path], Detail: e.late}
		}
	}
	p.lateDatabases(late)
	if len(late) == 0 {
		return edits
	}
	p.spareGroups(late)
	dropped := func(path fsguard.Address) bool {
		_, found := late[path]
		return found
	}
	isDropped := func(c Change) bool { return dropped(c.Path) }
	described := slices.DeleteFunc(slices.Clone(p.Described), isDropped)
	p.Changes, p.ChangeCount = slices.DeleteFunc(slices.Clone(p.Changes), isDropped), p.ChangeCount-len(p.Described)+len(described)
	left := late.list()
	p.Described, p.LeftCount = described, p.LeftCount+len(left)
	p.Left, _ = cappedLeft(slices.Concat(p.Left, left), p.MaxChanges)
	return slices.DeleteFunc(edits, func(e edit) bool { return dropped(e.Path) })
}
