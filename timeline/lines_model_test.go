package timeline_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/timeline"
)

var (
	crewSeeds = flag.Uint64("crew.seeds", 4, "how many histories of two agents and a person to try")
	crewFirst = flag.Uint64("crew.first", 0, "the seed of the first")
)

// A crew is two agents and a person who edit the same files. No two lines are alike,
// so a set of lines says whose work is there.
type crew struct {
	*fixture
	random  *rand.Rand
	open    []*crewStep
	ended   []string // the ids of steps, travels and prompts
	edits   []lineEdit
	serial  int
	history []string
}

type crewStep struct {
	id, run, call, file string // no file is the whole workspace
	open                bool
	lost                bool // its end was never reported
}

// A lineEdit is a line that came or went.
type lineEdit struct {
	file, line string
	added      bool
	author     *crewStep   // nil for the person
	under      []*crewStep // the open steps that covered the file, oldest first
	travel     string
}

var crewFiles = []string{"a", "b", "dir/new"}

func (s *crewStep) covers(file string) bool { return s.file == "" || s.file == file }

// claim ranks a step by what it says of itself once it has ended.
func (s *crewStep) claim() int {
	switch {
	case s.lost:
		return 0
	case s.file == "":
		return 1
	}
	return 2
}

// owners returns the steps that an edit may be put down to.
func (e lineEdit) owners() (best []*crewStep) {
	rank := func(s *crewStep) int {
		if s.open && (s.call != "" || s.file == "") {
			return 0 // it may yet be lost
		}
		return s.claim()
	}
	for _, s := range e.under {
		switch {
		case best == nil, rank(s) > rank(best[0]), rank(s) == 0 && rank(best[0]) == 0 && !s.open:
			best = []*crewStep{s}
		case rank(s) == rank(best[0]):
			best = append(best, s)
		}
	}
	return best
}

func pickFrom[T any](c *crew, from ...T) T { return from[c.random.IntN(len(from))] }

func (c *crew) note(format string, args ...any) {
	c.history = append(c.history, fmt.Sprintf(format, args...))
}

// present returns each line that is there, with its file.
func (c *crew) present() map[string]string {
	all := map[string]string{}
	for file, text := range c.files() {
		for line := range strings.Lines(text) {
			if all[line] != "" {
				c.Fatalf("%q is there twice", line)
			}
			all[line] = file
		}
	}
	return all
}

// look notes which steps the timeline has closed by itself.
func (c *crew) look() {
	still := c.status().Open
	c.open = slices.DeleteFunc(c.open, func(s *crewStep) bool {
		s.open = slices.ContainsFunc(still, func(o timeline.OpenStep) bool { return o.ID == s.id })
		if !s.open {
			equal(c, s.call != "", true)
			s.lost, c.ended = true, append(c.ended, s.id)
		}
		return !s.open
	})
}

func (c *crew) beginStep(run string) *crewStep {
	c.serial++
	s := &crewStep{run: run, open: true, call: pickFrom(c, "", fmt.Sprint(c.serial), fmt.Sprint(c.serial))}
	opts := call(s.call)
	if c.random.IntN(2) == 0 {
		s.file = pickFrom(c, crewFiles...)
		opts.Scope = paths{timeline.Address(s.file)}
	}
	begun, err := c.as(run).tl.Begin(c.ctx, opts)
	if s.call == "" && errors.Is(err, timeline.ErrConflict) {
		return nil
	}
	ok(c, err)
	c.look()
	s.id, c.open = begun.ID, append(c.open, s)
	c.note("begin %+v", *s)
	return s
}

func (c *crew) endStep(s *crewStep) {
	c.note("end %s", s.id)
	c.as(s.run).end(timeline.EndOptions{Step: s.id, Call: s.call})
	s.open, c.ended = false, append(c.ended, s.id)
	c.open = slices.DeleteFunc(c.open, func(other *crewStep) bool { return other == s })
}

// editLine puts a line in, sometimes in place of one that the file began with.
func (c *crew) editLine(author *crewStep) {
	e := lineEdit{file: pickFrom(c, "a", "a", "a", "b", "b", "dir/new"), author: author}
	if author != nil && author.file != "" {
		e.file = author.file
	}
	for _, s := range c.open {
		if s.covers(e.file) {
			e.under = append(e.under, s)
		}
	}
	all := slices.Collect(strings.Lines(c.files()[e.file]))
	at := c.random.IntN(len(all) + 1)
	if at < len(all) && strings.HasPrefix(all[at], "base") && c.random.IntN(2) == 0 {
		e.line = all[at]
		c.edits, all = append(c.edits, e), slices.Delete(all, at, at+1)
	}
	c.serial++
	e.line, e.added = fmt.Sprintln("edit", c.serial), true
	c.edits = append(c.edits, e)
	c.write(tree{e.file: strings.Join(slices.Insert(all, at, e.line), "")})
	c.note("%q in %s at %d by %+v", e.line, e.file, at, author)
}

func (c *crew) randomTravel() (req timeline.Travel) {
	req = pickFrom(c, anUndo, anUndo, aTurn, timeline.Travel{Kind: timeline.Redo}, timeline.Travel{Kind: timeline.Revert})
	if req.Kind == timeline.Revert {
		req.Target = pickFrom(c, c.ended[max(0, len(c.ended)-8):]...)
	}
	switch file := (paths{timeline.Address(pickFrom(c, crewFiles...))}); c.random.IntN(6) {
	case 0:
		req.Paths = file
	case 1:
		req.Keep = file
	}
	return req
}

// tryTravel reports whether the travel changed anything.
func (c *crew) tryTravel(run string, req timeline.Travel) bool {
	before, tl := c.present(), c.as(run).tl
	foretold, previewErr := tl.Preview(c.ctx, req)
	trip, err := tl.Travel(c.ctx, req)
	c.note("%s: %s %s turn=%v only=%v keep=%v: %v", run, req.Kind, req.Target, req.Turn, req.Paths, req.Keep, err)
	c.look()
	after := c.present()
	if err != nil {
		if !errors.Is(err, timeline.ErrConflict) && !errors.Is(err, timeline.ErrNotFound) {
			c.Fatal(err)
		}
		equal(c, previewErr != nil || foretold.ConflictCount > 0, true)
		equal(c, after, before)
		return false
	}
	ok(c, previewErr)
	equal(c, trip.Preview, foretold.Preview)
	steps := trip.Steps
	if trip.Subject != nil {
		steps = []string{trip.Subject.ID}
	}
	c.note("  step %s was for %v", trip.Step, steps)
	forward := req.Kind == timeline.Redo && trip.Subject.Kind != timeline.Undo
	equal(c, after, c.expected(before, req, steps, forward))
	for line, file := range before {
		if after[line] == "" {
			c.edits = append(c.edits, lineEdit{file: file, line: line, travel: trip.Step})
		}
	}
	for line, file := range after {
		if before[line] == "" {
			c.edits = append(c.edits, lineEdit{file: file, line: line, travel: trip.Step, added: true})
		}
	}
	c.ended = append(c.ended, trip.Step)
	return !maps.Equal(before, after)
}

// expected returns the lines once the steps' own edits are reversed or made again.
func (c *crew) expected(before map[string]string, req timeline.Travel, steps []string, forward bool) map[string]string {
	want, edits := maps.Clone(before), slices.Clone(c.edits)
	if !forward {
		slices.Reverse(edits)
	}
	chosen := func(s *crewStep) bool { return slices.Contains(steps, s.id) }
	for _, e := range edits {
		file, owners := timeline.Address(e.file), e.owners()
		owner := slices.IndexFunc(owners, chosen)
		if slices.Contains(req.Keep, file) || req.Paths != nil && req.Paths[0] != file || owner < 0 && !slices.Contains(steps, e.travel) {
			continue
		}
		if e.added == forward {
			want[e.line] = e.file
		} else {
			delete(want, e.line)
		}
		// Only the person can say that what two steps have equal claim to is one's.
		a := e.author
		if a != nil && !chosen(a) && !a.lost && a.claim() >= owners[owner].claim() && req.Paths == nil && c.present()[e.line] != before[e.line] {
			c.Fatalf("%q was written by step %s", e.line, a.id)
		}
	}
	return want
}

func (c *crew) act() (travelled bool) {
	run := pickFrom(c, "one", "two")
	switch n := c.random.IntN(20); {
	case n < 4:
		if s := c.beginStep(run); s != nil {
			c.editLine(s)
			c.editLine(s)
			c.endStep(s)
		}
	case n < 6:
		c.beginStep(run)
	case n < 9 && len(c.open) > 0:
		c.editLine(pickFrom(c, c.open...))
	case n < 11 && len(c.open) > 0:
		c.endStep(pickFrom(c, c.open...))
	case n < 13:
		c.editLine(nil)
	case n < 14:
		prompt, err := c.as(run).tl.Prompt(c.ctx, fmt.Sprint("prompt ", len(c.history)))
		if !errors.Is(err, timeline.ErrConflict) {
			ok(c, err)
			c.note("%s: prompt %s", run, prompt.ID)
			c.ended = append(c.ended, prompt.ID)
			c.look()
		}
	default:
		return c.tryTravel(run, c.randomTravel())
	}
	return false
}

func TestNoTravelLosesAnothersLineAndEachTakesBackAllItsOwn(t *testing.T) {
	for seed := *crewFirst; seed < *crewFirst+tried(*crewSeeds); seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			base := tree{}
			for n := range 60 {
				base[crewFiles[n%2]] += fmt.Sprintln("base", n)
			}
			c := &crew{fixture: start(t, base), random: rand.New(rand.NewPCG(seed, 18))}
			defer func() {
				if t.Failed() {
					t.Log(strings.Join(c.history, "\n"))
				}
			}()
			c.ended = []string{c.as("one").prompt("one"), c.as("two").prompt("two")}
			for travels := 0; travels < 8; {
				if c.act() {
					travels++
				}
				if len(c.history) > 1500 {
					t.Fatal("nearly every travel is refused")
				}
			}
		})
	}
}
