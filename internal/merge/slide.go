package merge

// A run is changed lines in a row. It can move down if its first line equals
// the one below it, and up likewise, and still mean the same.
type run struct {
	span
	kept    int // how many unchanged lines are above it
	ids     []int32
	changed []bool
}

// up moves the run by a line if it can, and joins any run that it then touches.
func (r *run) up() bool {
	if r.start == 0 || r.ids[r.start-1] != r.ids[r.end-1] {
		return false
	}
	r.start, r.end, r.kept = r.start-1, r.end-1, r.kept-1
	r.changed[r.start], r.changed[r.end] = true, false
	for r.start > 0 && r.changed[r.start-1] {
		r.start--
	}
	return true
}

func (r *run) down() bool {
	if r.end == len(r.ids) || r.ids[r.start] != r.ids[r.end] {
		return false
	}
	r.changed[r.start], r.changed[r.end] = false, true
	r.start, r.end, r.kept = r.start+1, runEnd(r.changed, r.end), r.kept+1
	return true
}

// slide joins the runs of a text that can reach each other. It leaves each at
// the lowest place where it faces a run of the other text, so that the two make
// one hunk, or else as low as it goes.
func slide(ids []int32, changed, otherChanged []bool, steps *int) {
	faces := make([]bool, len(otherChanged)+1) // by the number of unchanged lines above
	kept := 0
	for _, c := range otherChanged {
		if c {
			faces[kept] = true
		} else {
			kept++
		}
	}
	r := run{ids: ids, changed: changed}
	for ; r.start < len(ids) && *steps >= 0; r.start, r.kept = r.end+1, r.kept+1 {
		r.end = runEnd(changed, r.start)
		facing := -1
		for size := 0; size != r.end-r.start && *steps >= 0; { // a run that has grown may reach further
			size, facing = r.end-r.start, -1
			for r.up() {
			}
			*steps -= r.end - r.start
			for moved := true; moved; moved = r.down() {
				*steps -= 2
				if faces[r.kept] {
					facing = r.kept
				}
			}
		}
		for facing >= 0 && r.kept > facing && r.up() {
		}
	}
}
