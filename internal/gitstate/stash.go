package gitstate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/internal/owner"
)

// A stack is the stash, oldest first.
type stack []stashed

type stashed struct {
	owner.LogEntry
	key string // the same for as long as the entry is on the stack
}

// stackOf tells entries apart by time too, since `git stash store` can add a commit twice.
func stackOf(entries []owner.LogEntry) (s stack) {
	times := map[string]int{}
	for _, e := range entries {
		key := fmt.Sprint(e.ID, " ", e.When.Unix(), " ")
		s = append(s, stashed{e, fmt.Sprint(key, times[key])})
		times[key]++
	}
	return s
}

func (s stack) find(e stashed) int {
	return slices.IndexFunc(s, func(other stashed) bool { return other.key == e.key })
}

// without returns the entries that other lacks.
func (s stack) without(other stack) stack {
	return slices.DeleteFunc(slices.Clone(s), func(e stashed) bool { return other.find(e) >= 0 })
}

func (s stack) is(other stack) bool {
	return slices.EqualFunc(s, other, func(a, b stashed) bool { return a.key == b.key })
}

// diffStash returns nil if the step left the stash alone. All worktrees share the stack,
// and a new entry says on which branch it was made.
func diffStash(was, is *Repo) *swap[stack] {
	before := stackOf(was.stash)
	after := slices.DeleteFunc(stackOf(is.stash), func(e stashed) bool {
		on, _, _ := strings.Cut(e.Message, ":")
		branch := branchPrefix + on[strings.LastIndexByte(on, ' ')+1:]
		return is.held[branch] && !slices.Contains(append(was.standing(), is.standing()...), branch) && before.find(e) < 0
	})
	if before.is(after) {
		return nil
	}
	return &swap[stack]{before: before, after: after}
}

// reversed returns s without the entries that the steps pushed, and with those that
// they dropped, each just above the entry that it lay on.
func (s stack) reversed(steps []swap[stack]) stack {
	// A crash can leave the ref behind its log, on an entry that is accounted for.
	if top := len(s) - 1; top >= 0 && !s[top].Logged() {
		logged := func(e stashed) bool { return e.ID == s[top].ID && e.Logged() }
		if slices.ContainsFunc(s, logged) || slices.ContainsFunc(steps, func(step swap[stack]) bool {
			return slices.ContainsFunc(step.after, logged) && step.before.find(s[top]) < 0
		}) {
			s = s[:top]
		}
	}
	for _, step := range slices.Backward(steps) {
		pushed := step.after.without(step.before)
		s = slices.DeleteFunc(s.without(pushed), func(e stashed) bool {
			// Its line of the log may have expired since.
			return !e.Logged() && slices.ContainsFunc(pushed, func(p stashed) bool { return p.ID == e.ID })
		})
		next := 0
		for _, e := range step.before {
			if at := s.find(e); at >= 0 {
				next = at + 1
			} else if step.after.find(e) < 0 {
				s, next = slices.Insert(s, next, e), next+1
			}
		}
	}
	// Only the ref can stand for an entry that is not in the log.
	var kept stack
	for i, e := range s {
		if e.Logged() || i == len(s)-1 {
			kept = append(kept, e)
		}
	}
	return kept
}
