package owner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// planStash returns the stack as it is.
func (t *Transaction) planStash(change func([]LogEntry) ([]LogEntry, error)) ([]LogEntry, error) {
	stack, err := t.dir.Stash()
	if err != nil {
		return nil, err
	}
	next, err := change(slices.Clone(stack))
	var top Swap
	if len(stack) > 0 {
		top.Old = stack[len(stack)-1].ID
	}
	for _, entry := range next {
		_, idErr := t.dir.parseValue(StashRef, entry.ID)
		top.New, err = entry.ID, cmp.Or(err, idErr)
		if entry.Logged() {
			t.stack = append(t.stack, entry)
		}
	}
	return stack, cmp.Or(err, t.addRef(StashRef, top))
}

// eachStash visits the entries of the stash's next log.
func (t *Transaction) eachStash(visit func(log *Reflog, old, next Ref)) {
	old := t.dir.noID()
	for _, entry := range t.stack {
		next, _ := ParseValue(entry.ID)
		log := entry.tidied()
		log.Message = strings.ReplaceAll(entry.Message, "\n", " ")
		visit(log, old, next)
		old = next
	}
}

// planHeadLog finds whether HEAD, or the branch that it is on, moves.
func (t *Transaction) planHeadLog() error {
	branch, was, err := t.dir.follow("HEAD")
	if err != nil {
		return err
	}
	will, last := Ref{Target: "HEAD"}, "HEAD"
	for i := 0; i < maxSymbolic && will.Target != "" && err == nil; i++ {
		last = will.Target
		at := slices.IndexFunc(t.moves, func(m refMove) bool { return m.name == last })
		if at >= 0 {
			will = t.moves[at].next
		} else {
			will, err = t.dir.refs().read(last)
		}
	}
	if (last != branch || will.ID != was.ID) && !(will.ID.IsZero() && was.ID.IsZero()) {
		// Git reads this form for `git switch -`, and to say where HEAD is detached.
		name := func(branch string, at Ref) string {
			if branch == "HEAD" {
				return at.Value()
			}
			return strings.TrimPrefix(branch, branchPrefix)
		}
		t.head = &refMove{old: was, next: will}
		if last != branch {
			t.head.name = fmt.Sprintf("checkout: moving from %s to %s", name(branch, was), name(last, will))
		}
	}
	return err
}

// logOf returns the entry that tells of m in its own log, or nil.
func (t *Transaction) logOf(m refMove) (log *Reflog, old, next Ref) {
	entry := *t.log
	switch {
	case m.name == "HEAD" && t.head != nil:
		m, entry.Message = *t.head, cmp.Or(t.head.name, entry.Message)
	case m.stays(), m.next.ID.IsZero(), m.name == StashRef, !strings.HasPrefix(m.name, "refs/"):
		return nil, old, next
	}
	orZero := func(r Ref) Ref {
		if r.ID.IsZero() {
			return t.dir.noID()
		}
		return r
	}
	return &entry, orZero(m.old), orZero(m.next)
}
