package merge

import "bytes"

// A text is cut into lines. Two lines have the same id if they are equal, or
// if both are fresh.
type text struct {
	data   []byte
	starts []int // of each line, and then the end of data
	ids    []int32
}

// fresh is the id of every line that the base lacks. Such a line is a change
// wherever it stands, so it is never compared with another.
const fresh = 0

func countLines(data []byte) int { return bytes.Count(data, []byte{'\n'}) + 1 }

// cut finds the lines, and leaves them all fresh.
func cut(data []byte) text {
	starts := make([]int, 1, countLines(data)+1)
	end := 0
	for line := range bytes.Lines(data) {
		end += len(line)
		starts = append(starts, end)
	}
	return text{data, starts, make([]int32, len(starts)-1)}
}

func (t *text) lines(start, end int) []byte { return t.data[t.starts[start]:t.starts[end]] }

// An index is the base. A line's id is where it first occurs, counted from 1.
type index struct {
	text
	idOf map[string]int32
}

func newIndex(data []byte) *index {
	x := &index{text: cut(data)}
	x.idOf = make(map[string]int32, len(x.ids))
	all := string(data) // one allocation for all the keys
	for i := range x.ids {
		line := all[x.starts[i]:x.starts[i+1]]
		x.ids[i] = x.idOf[line]
		if x.ids[i] == fresh {
			x.ids[i] = int32(i + 1)
			x.idOf[line] = x.ids[i]
		}
	}
	return x
}

// number cuts an edit of the base into lines and gives them their ids.
func (x *index) number(data []byte) text {
	t := cut(data)
	next := 0 // most lines follow the one that they followed in the base, which saves hashing them
	for i := range t.ids {
		line := t.lines(i, i+1)
		if next < len(x.ids) && bytes.Equal(line, x.lines(next, next+1)) {
			t.ids[i] = x.ids[next]
			next++
			continue
		}
		t.ids[i] = x.idOf[string(line)]
		if t.ids[i] != fresh {
			next = int(t.ids[i])
		}
	}
	return t
}
