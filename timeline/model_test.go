//go:build linux

package timeline_test

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// A node is what stands at a path. The zero node is absence.
type node struct {
	Kind    string // file, link or folder
	Content string
	Perm    uint32
}

func (n node) folder() bool { return n.Kind == "folder" }

// A world is a workspace as the model sees it.
type world struct {
	files       map[string]node
	head, index string
}

func (w world) holdsAnything(folder string) bool {
	for p := range w.files {
		if strings.HasPrefix(p, folder+"/") {
			return true
		}
	}
	return false
}

// differences returns the paths at which two worlds differ, in order.
func differences(a, b world) []string {
	all := maps.Clone(a.files)
	maps.Copy(all, b.files)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(p string) bool { return a.files[p] == b.files[p] })
}

// A wish is a travel: at these paths, expect one world and want another.
type wish struct {
	paths        []string
	want, expect world
	index        bool
	ofStep       bool // it reverses a step, and so keeps what others have done since
}

// A change is a step that the model remembers.
type change struct {
	id            string
	before, after world
}

func (c change) empty() bool { return !c.backward().index && len(c.backward().paths) == 0 }

func (c change) backward() wish {
	staged := c.before.head == c.after.head && c.before.index != c.after.index
	return wish{differences(c.before, c.after), c.before, c.after, staged, true}
}

func (c change) forward() wish { return change{before: c.after, after: c.before}.backward() }

// merged is the three-way merge of something that changes only as a whole.
func merged[T comparable](base, ours, theirs T) (_ T, fits bool) {
	if theirs == base {
		return ours, true
	}
	return theirs, ours == base || ours == theirs
}

// grant returns the world after a wish, and the folders that it emptied. It
// returns false if the wish must conflict.
func (w world) grant(m wish, filesOnly bool) (next world, emptied []string, granted bool) {
	next = world{maps.Clone(w.files), w.head, w.index}
	if !filesOnly && m.index && m.want.index != w.index {
		if next.index = m.want.index; w.index != m.expect.index {
			return w, nil, false
		}
	}
	if !filesOnly && m.want.head != w.head && (!m.ofStep || m.want.head != m.expect.head) {
		return w, nil, false
	}
	touched := map[string]bool{} // folders in which something is written
	for _, p := range slices.Backward(m.paths) {
		live, want, expect := w.files[p], m.want.files[p], m.expect.files[p]
		if m.ofStep && live.Kind == "file" && want.Kind == "file" && expect.Kind == "file" {
			content, fits := merged(expect.Content, live.Content, want.Content)
			perm, alsoFits := merged(expect.Perm, live.Perm, want.Perm)
			if fits && alsoFits {
				want, expect = node{"file", content, perm}, live
			}
		}
		occupied := live.folder() && !want.folder() && next.holdsAnything(p)
		follows := touched[p] && (live.folder() && want == node{} || live == node{} && want.folder())
		switch {
		case live == want, live.folder() && want.folder() && !expect.folder(), occupied && want == node{}:
			continue
		case occupied, live != expect && !follows:
			return w, nil, false
		case want == node{}:
			delete(next.files, p)
		default:
			next.files[p] = want
		}
		touched[path.Dir(p)] = true
	}
	for _, p := range differences(w, next) {
		_, written := next.files[p]
		for above := path.Dir(p); above != "."; above = path.Dir(above) {
			switch n, exists := next.files[above]; {
			case !written:
				emptied = append(emptied, above)
			case !exists:
				next.files[above] = m.want.files[above]
			case !n.folder():
				return w, nil, false
			}
		}
	}
	return next, emptied, true
}
