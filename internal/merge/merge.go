// Package merge merges two edits of a text by line, as git merge-file does.
//
// Two texts have many shortest diffs, and which one is chosen decides whether
// two changes touch. So the package has its own diff, which makes git's choices:
// text.go numbers the lines, diff.go sets aside those not worth a search,
// myers.go pairs the rest, and slide.go settles the changes that fit in several
// places.
package merge

import (
	"bytes"
	"slices"
)

// These bound memory, and time to a few seconds, whatever the input.
const (
	maxLines = 1 << 21 // of each text
	maxSteps = 1 << 29 // of each diff
)

// Lines merges what ours and theirs each changed of base. A change that both
// made is taken once. A line includes its end, so no byte is ever converted.
//
// ok is false if two changes overlap or have no line between them, if any of
// the three is binary, or if they are too long or too unlike to compare in a few
// seconds. merged is then nil: it never holds a conflict marker. It shares no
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
	old := newIndex(base)
	sides := [2]side{{text: old.number(ours)}, {text: old.number(theirs)}}
	for i := range sides {
		sides[i].hunks, ok = diff(old.ids, sides[i].ids, maxSteps)
		if !ok {
			return nil, false
		}
	}
	return combine(old.text, sides[0], sides[1])
}

// binary is git's test.
func binary(data []byte) bool { return slices.Contains(data[:min(len(data), 8000)], 0) }

// A side is an edited text, read from the top.
type side struct {
	text
	hunks []hunk // those not yet taken
	shift int    // how many lines the taken ones have added
}

// next returns the line of the base at which the next hunk starts.
func (s *side) next() int {
	if len(s.hunks) == 0 {
		return maxLines + 1
	}
	return s.hunks[0].old.start
}

// take passes the next hunk, and returns the line of the base at which it ends.
func (s *side) take() int {
	h := s.hunks[0]
	s.hunks, s.shift = s.hunks[1:], h.new.end-h.old.end
	return h.old.end
}

// combine cuts the base into regions of hunks that touch. A region may be
// changed by one side, or to the same lines by both.
func combine(base text, ours, theirs side) (merged []byte, ok bool) {
	merged = make([]byte, 0, max(len(ours.data), len(theirs.data), len(ours.data)+len(theirs.data)-len(base.data)))
	end := 0
	for len(ours.hunks)+len(theirs.hunks) > 0 {
		start := min(ours.next(), theirs.next())
		merged = append(merged, base.lines(end, start)...)
		ourStart, theirStart := start+ours.shift, start+theirs.shift
		var byUs, byThem bool
		for end = start; min(ours.next(), theirs.next()) <= end; {
			if ours.next() <= end {
				end, byUs = max(end, ours.take()), true
			} else {
				end, byThem = max(end, theirs.take()), true
			}
		}
		our, their := ours.lines(ourStart, end+ours.shift), theirs.lines(theirStart, end+theirs.shift)
		switch {
		case !byUs:
			merged = append(merged, their...)
		case !byThem || bytes.Equal(our, their):
			merged = append(merged, our...)
		default:
			return nil, false
		}
	}
	return append(merged, base.lines(end, len(base.ids))...), true
}
