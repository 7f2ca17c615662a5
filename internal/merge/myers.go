package merge

import "slices"

// Where git stops looking for the shortest diff.
const (
	patience  = 256 // edits that are always searched in full
	longMatch = 20  // equal lines in a row that are unlikely to be chance
)

// A search pairs the lines of two sequences in linear space, after Myers, "An
// O(ND) Difference Algorithm and Its Variations". The point (x, y) stands for
// x lines of a and y of b, and lies on the diagonal x-y.
type search struct {
	a, b              sequence
	backA, backB      []int32 // reversed, so that one loop serves both directions
	forward, backward frontier
	maxEdits          int // for one split
	steps             int // that are left
}

func newSearch(a, b sequence, steps int) *search {
	s := &search{a: a, b: b, backA: slices.Clone(a.ids), backB: slices.Clone(b.ids), steps: steps}
	slices.Reverse(s.backA)
	slices.Reverse(s.backB)
	s.maxEdits = max(roughRoot(len(a.ids)+len(b.ids)+3), patience)
	s.backward.reversed = true
	return s
}

// compare marks the lines of the two spans that find no partner. exact says
// that a short diff is known to exist, so that no shortcut is needed.
func (s *search) compare(a, b span, exact bool) {
	for s.steps >= 0 {
		head := commonPrefix(s.a.ids[a.start:a.end], s.b.ids[b.start:b.end])
		a.start, b.start = a.start+head, b.start+head
		tail := commonSuffix(s.a.ids[a.start:a.end], s.b.ids[b.start:b.end])
		a.end, b.end = a.end-tail, b.end-tail
		if a.start == a.end || b.start == b.end {
			s.a.mark(a)
			s.b.mark(b)
			return
		}
		at, from, met := s.split(a, b, exact)
		x, y := a.start+at.x, b.start+at.y
		if from.reversed {
			x, y = a.end-at.x, b.end-at.y
		}
		exact = met || from.reversed
		s.compare(span{a.start, x}, span{b.start, y}, met || !from.reversed)
		a.start, b.start = x, y
	}
}

type point struct{ x, y int }

// split searches from both ends for a point at which to divide the work, and
// returns it as seen by the frontier that reached it. If the two have not met,
// it is only a good guess.
func (s *search) split(a, b span, exact bool) (at point, from *frontier, met bool) {
	f, r := &s.forward, &s.backward
	n, m := len(s.backA), len(s.backB)
	f.reset(s.a.ids[a.start:a.end], s.b.ids[b.start:b.end])
	r.reset(s.backA[n-a.end:n-a.start], s.backB[m-b.end:m-b.start])
	for edits := 1; ; edits++ {
		promising := false
		for _, pair := range [2][2]*frontier{{f, r}, {r, f}} {
			longest, steps := pair[0].advance()
			s.steps -= steps
			promising = promising || longest > longMatch
			at, met = pair[0].meet(pair[1])
			if met {
				return at, pair[0], true
			}
		}
		if !exact && promising && edits > patience {
			for _, from = range [2]*frontier{f, r} {
				at = from.afterLongMatch(4 * edits)
				if at.x > 0 {
					return at, from, false
				}
			}
		}
		if !exact && edits >= s.maxEdits || s.steps < 0 {
			p, q := f.furthest(), r.furthest()
			if p.x+p.y > q.x+q.y {
				return p, f, false
			}
			return q, r, false
		}
	}
}

// A frontier is how far some number of edits reach on every second diagonal.
type frontier struct {
	a, b     []int32
	reversed bool
	low      int     // the first diagonal
	xs       []int32 // for low, low+2 and so on
	spare    []int32
	matches  []int
}

func (f *frontier) reset(a, b []int32) { f.a, f.b, f.low, f.xs = a, b, 0, append(f.xs[:0], 0) }

func (f *frontier) high() int { return f.low + 2*(len(f.xs)-1) }

func (f *frontier) on(diagonal int) point {
	x := int(f.xs[(diagonal-f.low)>>1])
	return point{x, x - diagonal}
}

// nth returns the diagonals from low to high in the order in which git breaks
// ties: first the one that has the most of a above it.
func (f *frontier) nth(i, low, high int) int {
	if f.reversed {
		return low + 2*i
	}
	return high - 2*i
}

// advance allows one more edit, and returns the longest match that followed it.
func (f *frontier) advance() (longest, steps int) {
	a, b := f.a, f.b
	// Each new diagonal lies between two old ones; -1 stands for one not reached.
	rights, left, low := f.xs, int32(-1), f.low-1
	if f.high() < len(a) {
		rights = append(rights, -1)
		f.xs = rights
	}
	if low < -len(b) {
		rights, left, low = rights[1:], rights[0], low+2
	}
	xs := slices.Grow(f.spare[:0], len(rights))[:len(rights)]
	f.low, f.xs, f.spare = low, xs, f.xs
	for i, right := range rights {
		xs[i], left = max(left+1, right), right
	}
	f.matches = slices.Grow(f.matches[:0], len(xs))[:len(xs)]
	for _, i := range findMatches(f.matches, a, b, xs, low) {
		x := int(xs[i]) + 1
		for y := x - low - 2*i; uint(x) < uint(len(a)) && uint(y) < uint(len(b)) && a[x] == b[y]; y++ {
			x++
		}
		n := x - int(xs[i])
		xs[i], longest, steps = int32(x), max(longest, n), steps+n
	}
	return longest, steps + len(xs)
}

// findMatches lists, in found, the points of a frontier that stand before equal
// lines. In repetitive text that cannot be predicted, so a pass of its own,
// which compiles to no branch on it, is much the faster. Inlined, it runs
// short of registers.
//
//go:noinline
func findMatches(found []int, a, b, xs []int32, diagonal int) []int {
	n := 0
	for i, x := range xs {
		y := int(x) - diagonal - 2*i
		if uint(x) < uint(len(a)) && uint(y) < uint(len(b)) {
			found[n] = i
			equal := 0
			if a[x] == b[y] {
				equal = 1
			}
			n += equal
		}
	}
	return found[:n]
}

// meet returns a point of f that the opposite frontier has passed.
func (f *frontier) meet(opposite *frontier) (at point, met bool) {
	last := len(f.a) - len(f.b) // the diagonal from which the other started
	if (last-opposite.low-f.low)&1 != 0 {
		return point{}, false
	}
	low, high := max(f.low, last-opposite.high()), min(f.high(), last-opposite.low)
	for i := range (high-low)/2 + 1 {
		diagonal := f.nth(i, low, high)
		at = f.on(diagonal)
		if at.x+opposite.on(last-diagonal).x >= len(f.a) {
			return at, true
		}
	}
	return point{}, false
}

// afterLongMatch returns the point that ends a long match and has passed the
// most lines of both texts, if that is more than least; or else the origin.
func (f *frontier) afterLongMatch(least int) (best point) {
	for i := range f.xs {
		p := f.on(f.nth(i, f.low, f.high()))
		both := min(p.x, p.y)
		if 2*both > least && p.x < len(f.a) && p.y < len(f.b) && slices.Equal(f.a[p.x-longMatch:p.x], f.b[p.y-longMatch:p.y]) {
			best, least = p, 2*both
		}
	}
	return best
}

// furthest returns the point that has passed the most lines.
func (f *frontier) furthest() (best point) {
	for i := range f.xs {
		p := f.on(f.nth(i, f.low, f.high()))
		beyond := max(p.x-len(f.a), p.y-len(f.b), 0)
		p = point{p.x - beyond, p.y - beyond}
		if p.x+p.y > best.x+best.y {
			best = p
		}
	}
	return best
}
