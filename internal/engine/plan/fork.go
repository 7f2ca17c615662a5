package plan

import (
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

// Incoming returns the goals that do here what another worktree did between two of its
// states. A folder's own state, and the history of a repository in it, do not cross over.
func Incoming(base, tip *stage.Snapshot) ([]Goal, error) {
	deltas, err := stage.Diff(tip, base)
	goals := slices.DeleteFunc(Reverse(deltas), func(g Goal) bool {
		return g.Path == "" || g.Expect.Kind == stage.LeftOut && g.Want.Kind == stage.Absent
	})
	then, thenErr := base.Nested()
	now, nowErr := tip.Nested()
	for _, folder := range slices.Sorted(maps.Keys(now)) {
		if was, existed := then[folder]; !existed || was != now[folder] {
			goals = append(goals, Goal{Path: folder.Join(".git"), Want: stage.Node{Kind: stage.LeftOut, Reason: stage.Nested, IsFolder: true}})
		}
	}
	return goals, errors.Join(err, thenErr, nowErr)
}

// FromWorktree returns the move toward goals from tip, a state of another worktree. It
// minds nothing of git's. origin, if set, is that worktree as tip has it.
func FromWorktree(tip, live *stage.Snapshot, goals []Goal, origin *Origin) Move {
	tip.Manifest.Workspace = live.Manifest.Workspace // crossing over is the point
	return Move{Target: tip, Goals: goals, Merge: true, single: true, origin: origin}
}

// An Origin is the folder of another worktree, whose files a move wants.
type Origin struct {
	Root *fsguard.Root
	// unsaved has the wanted content that may be nowhere else.
	unsaved map[pack.ID]fsguard.Address
}

// Unsaved says that what the goals want was only looked at, and is to be read there.
func (o *Origin) Unsaved(goals []Goal) {
	o.unsaved = map[pack.ID]fsguard.Address{}
	for _, g := range goals {
		if g.Want.Kind == stage.File && !g.Want.LFS || g.Want.Kind == stage.Link {
			o.unsaved[g.Want.ID] = g.Path
		}
	}
}

func (o *Origin) has(n stage.Node) bool { return o != nil && o.unsaved[n.ID] != "" }

func (o *Origin) open(n stage.Node) (io.ReadCloser, error) {
	path := o.unsaved[n.ID]
	st, err := o.Root.Lstat(path)
	if err != nil {
		return nil, err
	}
	if st.Kind != fsguard.Link {
		return o.Root.Open(path)
	}
	target, err := o.Root.Readlink(path)
	return io.NopCloser(strings.NewReader(target)), err
}

// steady returns what a write is to leave, as a digest is to see it. The name of a
// private file is another once saving it has made the first key.
func (o *Origin) steady(w stage.Delta) stage.Node {
	if o != nil && w.To.Private != "" && w.To.Stored() {
		st, _ := o.Root.Lstat(w.Path)
		w.To.ID, w.To.Mtime = pack.ID{}, st.Mtime
	}
	return w.To
}

// Settled returns the paths of the goals that the plan meets, by writing or not.
func (p *Plan) Settled() (paths []fsguard.Address) {
	left := map[fsguard.Address]bool{}
	for _, l := range p.left {
		left[l.Path] = true
	}
	for _, g := range p.move.Goals {
		if _, passed := p.passed[g.Path]; !passed && !left[g.Path] && g.Want.Kind != stage.LeftOut {
			paths = append(paths, g.Path)
		}
	}
	return paths
}
