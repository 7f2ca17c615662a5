// Package merge merges two edits of a text by line, as git merge-file does.
//
// Two texts have many shortest diffs, and which one is chosen decides whether
// two changes touch. So the package has its own diff, which makes git's choices:
// text.go numbers the lines, diff.go sets aside those not worth a search,
// myers.go pairs the rest, and slide.go settles the changes that fit in several
// places. doubles.go refuses the few merges in which git may take a line twice.
package merge

import (
	"bytes"
	"math"
	"slices"
)

// These bound memory, and time to a few seconds, whatever the input.
const (
	maxLines = 1 << 21 // of each text
	maxSteps = 1 << 28 // of each diff
)

// Lines merges what ours and theirs each changed of base. A change that both
// made is taken once. A line includes its end, so no byte is ever converted.
//
// ok is false if two changes overlap or have no line between them, if it is
// unclear whether both added a line at one place or at two, if any of the three
// is binary, or if they are too long or too unlike to compare in a few seconds.
// merged is then nil: no conflict marker is ever written. merged shares no
// memory with the arguments.
func Lines(base, ours, theirs []byte) (merged []byte, ok bool) {
	switch {
	case binary(base) || binary(ours) || binary(theirs):
		return nil, false
	case bytes.Equal(base, ours):
		return bytes.Clone(theirs), true
	case bytes.Equal(base, theirs) || bytes.Equal(ours, theirs):
		return bytes.Clone(ours), true
	case max(countLines(base), countLines(ours), countLines(theirs)) > maxLines:
		return nil, false
	}
	texts, regions, ok := align(base, ours, theirs)
	if !ok || mayDouble(texts, regions) {
		return nil, false
	}
	return assemble(texts, regions), true
}

// binary is git's test.
func binary(data []byte) bool { return slices.Contains(data[:min(len(data), 8000)], 0) }

// A region is lines of the base, and those of one side that replace them.
type region struct {
	hunk
	side int  // 1 for ours or 2 for theirs: an index of the three texts
	both bool // the other side has the same lines there
}

// align cuts the base into regions of hunks that touch. ok is false unless each
// is changed by one side, or to the same lines by both.
func align(base, ours, theirs []byte) (texts [3]text, regions []region, ok bool) {
	x := newIndex(base)
	texts = [3]text{x.text, x.number(ours), x.number(theirs)}
	var us, them cursor
	for i, c := range []*cursor{&us, &them} {
		c.hunks, ok = diff(x.ids, texts[i+1].ids, maxSteps)
		if !ok {
			return texts, nil, false
		}
	}
	regions = make([]region, 0, len(us.hunks)+len(them.hunks))
	for len(us.hunks)+len(them.hunks) > 0 {
		start := min(us.next(), them.next())
		end, our, their := start, span{start: start + us.shift}, span{start: start + them.shift}
		var byUs, byThem bool
		for min(us.next(), them.next()) <= end {
			if us.next() <= end {
				end, byUs = max(end, us.take()), true
			} else {
				end, byThem = max(end, them.take()), true
			}
		}
		our.end, their.end = end+us.shift, end+them.shift
		switch {
		case !byUs:
			regions = append(regions, region{hunk{span{start, end}, their}, 2, false})
		case !byThem || bytes.Equal(texts[1].lines(our.start, our.end), texts[2].lines(their.start, their.end)):
			regions = append(regions, region{hunk{span{start, end}, our}, 1, byThem})
		default:
			return texts, nil, false
		}
	}
	return texts, regions, true
}

// A cursor reads a side's hunks from the top.
type cursor struct {
	hunks []hunk // those not yet taken
	shift int    // how many lines the taken ones have added
}

// next returns the line of the base at which the next hunk starts.
func (c *cursor) next() int {
	if len(c.hunks) == 0 {
		return math.MaxInt
	}
	return c.hunks[0].old.start
}

// take passes the next hunk, and returns the line of the base at which it ends.
func (c *cursor) take() int {
	h := c.hunks[0]
	c.hunks, c.shift = c.hunks[1:], h.new.end-h.old.end
	return h.old.end
}

func assemble(texts [3]text, regions []region) []byte {
	base, done := texts[0], 0
	merged := make([]byte, 0, max(len(texts[1].data)+len(texts[2].data)-len(base.data), 0))
	for _, r := range regions {
		merged = append(merged, base.lines(done, r.old.start)...)
		merged = append(merged, texts[r.side].lines(r.new.start, r.new.end)...)
		done = r.old.end
	}
	return append(merged, base.lines(done, len(base.ids))...)
}
