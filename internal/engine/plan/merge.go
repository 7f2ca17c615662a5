package plan

import (
	"cmp"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/merge"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

// largestMerge is the size past which a file is not merged by line.
const largestMerge = 32 << 20

// A version is a state of one path on the way from what stands there to what is wanted.
type version struct {
	stage.Node
	live    bool   // its content is on disk
	content []byte // if it is merged, and so is nowhere
}

// weave fits a goal to what others have done to its path. The result expects what
// stands there and wants their changes kept, or else is g, which then conflicts.
func (p *Plan) weave(g Goal, live stage.Node) (Goal, error) {
	swaps := g.Swaps
	if len(swaps) == 0 {
		swaps = []Swap{{g.Want, g.Expect}}
	}
	// A resumed move starts over, since a merge need not be the same when done twice.
	start, err := cmp.Or(p.move.Resume, p.Live).Node(g.Path)
	plain := len(swaps) == 1 && p.Live.Same(start, g.Expect)
	if err != nil || plain || g.Contested != "" {
		return g, err
	}
	at := version{Node: start, live: p.Live.Same(start, live)}
	for i, s := range slices.Backward(swaps) {
		if p.Live.Same(start, s.Want) {
			swaps = swaps[i+1:] // those are undone already
			break
		}
	}
	for _, s := range swaps {
		next, fits := p.swap(g.Path, at, s)
		if !fits && p.Live.Same(start, g.Expect) {
			g.Contested = "someone else changed it between the steps"
		}
		if !fits {
			return g, nil
		}
		at = next
	}
	if at.content != nil {
		p.merged[g.Path] = at.content
	}
	return Goal{Path: g.Path, Want: at.Node, Expect: start}, nil
}

// swap applies one change to a version, by line if it has to.
func (p *Plan) swap(path fsguard.Address, at version, s Swap) (_ version, fits bool) {
	switch {
	case p.Live.Same(at.Node, s.Expect):
		return version{Node: s.Want}, true
	case p.Live.Same(at.Node, s.Want):
		return at, true
	case !p.move.Merge, p.Strict, slices.ContainsFunc([]stage.Node{at.Node, s.Want, s.Expect}, unmergeable):
		return at, false
	}
	perm := at.Perm
	if s.Want.Perm != s.Expect.Perm {
		if perm != s.Expect.Perm && perm != s.Want.Perm {
			return at, false
		}
		perm = s.Want.Perm
	}
	switch {
	case p.Live.SameContent(at.Node, s.Expect):
		at = version{Node: s.Want}
	case p.Live.SameContent(at.Node, s.Want), p.Live.SameContent(s.Want, s.Expect):
	default:
		at, fits = p.mergeLines(path, at, s)
		if !fits {
			return at, false
		}
	}
	at.Perm = perm
	return at, true
}

// An ignored file that has changed since is left alone.
func unmergeable(n stage.Node) bool { return n.Kind != stage.File || n.LFS || n.Ignored() }

// mergeLines takes content that cannot be read for content that does not merge.
func (p *Plan) mergeLines(path fsguard.Address, at version, s Swap) (version, bool) {
	var sides [3][]byte
	for i, v := range [...]version{{Node: s.Expect}, at, {Node: s.Want}} {
		var read bool
		sides[i], read = p.read(path, v)
		if !read {
			return at, false
		}
	}
	merged, clean := merge.Lines(sides[0], sides[1], sides[2])
	if !clean {
		return at, false
	}
	node := stage.Node{Kind: stage.File, ID: pack.Hash(plumbing.BlobObject, merged)}
	return version{Node: node, content: append([]byte{}, merged...)}, true
}

func (p *Plan) read(path fsguard.Address, v version) (content []byte, ok bool) {
	if v.content != nil {
		return v.content, true
	}
	var r io.ReadCloser
	var err error
	if v.live {
		r, err = p.Root.Open(path)
	} else {
		r, err = p.source().Open(v.Node)
	}
	if err != nil {
		return nil, false
	}
	defer r.Close()
	content, err = io.ReadAll(io.LimitReader(r, largestMerge+1))
	// What is on disk may have changed since it was captured.
	return content, err == nil && p.Live.SameContent(v.Node, stage.Node{ID: pack.Hash(plumbing.BlobObject, content)})
}
