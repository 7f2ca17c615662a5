package watch

import (
	"crypto/rand"
	"slices"
	"strconv"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
)

const (
	journalBytes = 8 << 20 // past this the older half is forgotten
	pathOverhead = 64
)

// A journal lists changed paths in order. A token is a position in it.
type journal struct {
	epoch string // in every token that is still good
	ended string // why earlier tokens are not

	paths   []fsguard.Address
	dropped int // paths that came before those
	bytes   int

	// What was listed since the last token, and need not be again.
	fresh map[fsguard.Address]struct{}
}

// restart ends all tokens.
func (j *journal) restart(why string) { *j = journal{epoch: rand.Text(), ended: why} }

func (j *journal) add(a fsguard.Address) {
	if _, ok := j.fresh[a]; ok {
		return
	}
	j.bytes += len(a) + pathOverhead
	if j.bytes > journalBytes {
		half := len(j.paths) / 2
		for _, old := range j.paths[:half] {
			j.bytes -= len(old) + pathOverhead
		}
		j.paths, j.dropped, j.fresh = slices.Delete(j.paths, 0, half), j.dropped+half, nil
	}
	if j.fresh == nil {
		j.fresh = map[fsguard.Address]struct{}{}
	}
	j.fresh[a] = struct{}{}
	j.paths = append(j.paths, a)
}

// since returns the paths listed after token, unsorted, and a new token.
func (j *journal) since(token string) stage.Events {
	end := j.dropped + len(j.paths)
	j.fresh = nil
	c := stage.Events{Token: j.epoch + ":" + strconv.Itoa(end)}
	epoch, digits, _ := strings.Cut(token, ":")
	switch at, err := strconv.Atoi(digits); {
	case token == "":
		c.Why = "no earlier walk was watched"
	case epoch != j.epoch || err != nil || at > end:
		c.Why = j.ended
	case at < j.dropped:
		c.Why = "too many paths have changed"
	default:
		c.Known, c.Paths = true, slices.Clone(j.paths[at-j.dropped:])
	}
	return c
}
