package merge

import "slices"

// mayDouble reports whether a line that both sides added might be taken twice.
// Among repeated lines, the two diffs can put one addition at two places; git
// then keeps both, and calls the merge clean.
func mayDouble(texts [3]text, regions []region) bool {
	return freshTwice(texts, regions) || repeatedTwice(texts, regions)
}

// freshTwice reports whether each side added the same fresh line with no
// landmark between the two: a line that all three texts have exactly once.
func freshTwice(texts [3]text, regions []region) bool {
	base := texts[0].ids
	inBase, inOurs, inTheirs := census(base, len(base)), census(texts[1].ids, len(base)), census(texts[2].ids, len(base))
	landmark := func(id int32) bool { return inBase[id] == 1 && inOurs[id] == 1 && inTheirs[id] == 1 }
	for len(regions) > 0 {
		n := 1
		for n < len(regions) && !slices.ContainsFunc(base[regions[n-1].old.end:regions[n].old.start], landmark) {
			n++
		}
		if n > 1 && shareFresh(texts, regions[:n]) {
			return true
		}
		regions = regions[n:]
	}
	return false
}

func shareFresh(texts [3]text, regions []region) bool {
	addedBy := map[string]int{}
	for _, r := range regions {
		t := &texts[r.side]
		for i := r.new.start; i < r.new.end && !r.both; i++ {
			if t.ids[i] != fresh {
				continue
			}
			line := string(t.lines(i, i+1))
			side, seen := addedBy[line]
			if seen && side != r.side {
				return true
			}
			addedBy[line] = r.side
		}
	}
	return false
}

// repeatedTwice reports whether a region of each side is parted from the other
// only by lines of which both added more, as when both add a blank line to a
// row of them, one at its top and one at its bottom.
func repeatedTwice(texts [3]text, regions []region) bool {
	base := texts[0].ids
	gain := make([]int32, len(base)+1)
	tally := func(r region, sign int32) {
		for _, id := range texts[r.side].ids[r.new.start:r.new.end] {
			gain[id] += sign
		}
		for _, id := range base[r.old.start:r.old.end] {
			gain[id] -= sign
		}
	}
	gainsAll := func(r region, ids []int32) bool {
		tally(r, 1)
		defer tally(r, -1)
		return !r.both && !slices.ContainsFunc(ids, func(id int32) bool { return gain[id] <= 0 })
	}
	for i := 1; i < len(regions); i++ {
		above, below := regions[i-1], regions[i]
		between := base[above.old.end:below.old.start]
		if above.side != below.side && gainsAll(above, between) && gainsAll(below, between) {
			return true
		}
	}
	return false
}
