package merge

import "math/bits"

// A span is the lines from start up to, but without, end.
type span struct{ start, end int }

// A hunk replaces lines of the base with lines of a side. Either may be empty.
type hunk struct{ old, new span }

// diff returns the hunks that turn a, the base, into b, with a kept line
// between each two. ok is false if that takes more than the given steps.
func diff(a, b []int32, steps int) (hunks []hunk, ok bool) {
	head := commonPrefix(a, b)
	tail := commonSuffix(a[head:], b[head:])
	removed, added := make([]bool, len(a)), make([]bool, len(b))
	s := newSearch(
		candidates(a, span{head, len(a) - tail}, census(b, len(a)), removed),
		candidates(b, span{head, len(b) - tail}, census(a, len(a)), added), steps)
	s.compare(span{0, len(s.a.ids)}, span{0, len(s.b.ids)}, false)
	slide(a, removed, added, &s.steps)
	slide(b, added, removed, &s.steps)
	if s.steps < 0 {
		return nil, false
	}
	for i, j := 0, 0; i <= len(a); i, j = i+1, j+1 {
		h := hunk{span{i, runEnd(removed, i)}, span{j, runEnd(added, j)}}
		if h.old.end > i || h.new.end > j {
			hunks = append(hunks, h)
		}
		i, j = h.old.end, h.new.end
	}
	return hunks, true
}

func commonPrefix(a, b []int32) (n int) {
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}

func commonSuffix(a, b []int32) (n int) {
	for n < len(a) && n < len(b) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}

// runEnd returns the first line from i on that is not changed.
func runEnd(changed []bool, i int) int {
	for i < len(changed) && changed[i] {
		i++
	}
	return i
}

// census counts the lines of each id.
func census(ids []int32, maxID int) []int32 {
	counts := make([]int32, maxID+1)
	for _, id := range ids {
		counts[id]++
	}
	return counts
}

// roughRoot returns the least power of two whose square is above n.
func roughRoot(n int) int { return 1 << ((bits.Len(uint(n)) + 1) / 2) }

// A sequence is the lines of a text that a search may pair.
type sequence struct {
	ids     []int32
	lines   []int32 // where each is in the text
	changed []bool  // by line of the text
}

func (q *sequence) mark(s span) {
	for _, line := range q.lines[s.start:s.end] {
		q.changed[line] = true
	}
}

// candidates returns the lines within a span that are worth pairing, and marks
// the rest as changed: those that the other text lacks, and common ones, such as
// braces, that are stranded among those.
func candidates(ids []int32, within span, inOther []int32, changed []bool) sequence {
	const reach = 100 // how far from a common line its company is looked at
	common := int32(min(roughRoot(len(ids)), 1024))
	n := within.end - within.start
	q := sequence{make([]int32, 0, n), make([]int32, 0, n), changed}
	lacking := make([]int32, 1, n+1) // a running count over the present stretch
	for start := within.start; start < within.end; {
		// A stretch ends at a line that the other text has, but seldom.
		lacking = lacking[:1]
		for _, id := range ids[start:within.end] {
			count := lacking[len(lacking)-1]
			if inOther[id] == 0 {
				count++
			} else if inOther[id] < common {
				break
			}
			lacking = append(lacking, count)
		}
		size := len(lacking) - 1
		for i := range size {
			from, to := max(i-reach, 0), min(i+1+reach, size)
			above, below := int(lacking[i]-lacking[from]), int(lacking[to]-lacking[i+1])
			stranded := above > 0 && below > 0 && 4*(above+below) > 3*(to-from+1)
			changed[start+i] = stranded || inOther[ids[start+i]] == 0
		}
		start += size + 1
	}
	for i := within.start; i < within.end; i++ {
		if !changed[i] {
			q.ids, q.lines = append(q.ids, ids[i]), append(q.lines, int32(i))
		}
	}
	return q
}
