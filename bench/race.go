package main

import (
	"cmp"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
)

// quickRuns is the default number of repeats for work of under a second.
const quickRuns = 15

// A contestant's turn prepares, does the timed work, and checks the result.
type contestant struct {
	name string
	turn func()
	once bool // too slow to repeat
}

// A race gives its contestants one turn each, round after round, so that a
// drift in the machine's speed reaches all alike. The first contestant is ours.
type race struct {
	title   string
	target  target
	warmups int // rounds that do not count
	runs    int
}

// quick is a race of work that takes under a second. Three rounds fill the
// caches and let a watcher cover its tree.
func quick(title string, want target) race {
	return race{title: title, target: want, warmups: 3, runs: quickRuns}
}

func (b *bench) race(r race, contestants ...contestant) {
	debug.FreeOSMemory()
	costs := make([][]cost, len(contestants))
	runs := cmp.Or(b.runs, r.runs)
	for round := range r.warmups + runs {
		for i := range contestants {
			i = (i + round) % len(contestants) // nobody always goes first
			if contestants[i].once && round != r.warmups {
				continue
			}
			spent := b.measure(contestants[i].turn)
			if b.err != nil {
				return
			}
			if round >= r.warmups {
				costs[i] = append(costs[i], spent)
			}
		}
	}
	results := make([]result, len(contestants))
	for i, c := range contestants {
		results[i] = result{c.name, summarise(costs[i])}
	}
	b.add(compare(r.title, runs, r.target, results[0].cost, results[1:]))
}

// measure returns the cost of a turn's timed work. The disk is flushed first,
// so that nobody pays for what another left unwritten.
func (b *bench) measure(turn func()) cost {
	b.exec(command{argv: []string{"sync"}})
	b.spent = cost{}
	if b.err == nil {
		turn()
	}
	return b.spent
}

// add puts a row in the report, unless the work behind it failed.
func (b *bench) add(r row) {
	if b.err == nil {
		b.report.rows = append(b.report.rows, r)
		fmt.Fprintf(os.Stderr, "  %s: %s %s %s\n", r.work, r.ours, r.ratio, r.verdict)
	}
}

// summarise returns the median time and the highest peak.
func summarise(costs []cost) (sum cost) {
	slices.SortFunc(costs, func(a, b cost) int { return cmp.Compare(a.time, b.time) })
	sum.time = (costs[(len(costs)-1)/2].time + costs[len(costs)/2].time) / 2
	for _, c := range costs {
		sum.peak, sum.floor = max(sum.peak, c.peak), max(sum.floor, c.floor)
	}
	return sum
}
