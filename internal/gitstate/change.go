package gitstate

import (
	"maps"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// A Change is what one or more steps did to each repository. It is empty if they did
// nothing. To leave a repository out of a plan, delete its entry.
type Change map[fsguard.Address]*RepoChange

// A RepoChange is what they did to one.
type RepoChange struct {
	// Created and Deleted say that a step made or removed the repository itself.
	// That is not for this package to take back, and nothing in it moves.
	Created, Deleted bool
	// Damage is that of one step; see [Damage] and [Lost]. The rest moves in spite of it.
	Damage string

	// A step that moved HEAD, its branch or an operation changed what the files and the
	// index mean. It then has an entry for all three, even if one stayed as it was.
	refs      map[string]swap[string]
	operation *swap[operation]

	settings map[string]swap[settings]
	setup    map[string][]swap[setupPart] // for each part, one for each step
	stashes  []swap[stack]                // one for each step
	index    *swap[index]
	remotes  swap[map[string]remote]
	cuts     []string // that a shallow clone had at any of the steps
}

type swap[T any] struct {
	before, after T
	broken        bool // something else changed it between two of the steps
}

func (s swap[T]) inverse() swap[T] { return swap[T]{s.after, s.before, s.broken} }

func (s swap[T]) then(next swap[T], same func(a, b T) bool) swap[T] {
	return swap[T]{s.before, next.after, s.broken || next.broken || !same(s.after, next.before)}
}

// Diff returns what a step did, given the states around it. It passes over
// remote-tracking refs, the work of other worktrees, and a repository that was
// [Repo.Unknown].
func Diff(before, after State) Change {
	change := Change{}
	for _, folder := range keys(before, after) {
		was, is := before[folder], after[folder]
		if was == nil || is == nil {
			change[folder] = &RepoChange{Created: was == nil, Deleted: is == nil}
		} else if c := diffRepo(was, is); c != nil {
			change[folder] = c
		}
	}
	return change
}

// AddedWorktrees returns git's record of each worktree that it linked between two states.
// They are in no [Change], since nothing takes them back.
func AddedWorktrees(before, after State) (added []fsguard.Address) {
	for _, folder := range keys(after, nil) {
		was := before[folder]
		for _, name := range after[folder].worktrees {
			if was != nil && !was.Unknown && !slices.Contains(was.worktrees, name) {
				added = append(added, folder.Join(".git").Join("worktrees").Join(name))
			}
		}
	}
	return added
}

func diffRepo(was, is *Repo) *RepoChange {
	c := &RepoChange{Damage: describeDamage(was, is), refs: map[string]swap[string]{}, settings: map[string]swap[settings]{}}
	switch {
	case was.Unknown:
		return nil
	case is.Unknown:
		return c
	}
	c.cuts = objectsIn(slices.Concat(was.cuts, is.cuts))
	c.remotes = swap[map[string]remote]{before: was.remotes, after: is.remotes}
	standing := append(was.standing(), is.standing()...)
	// A branch that another worktree gave up may have been deleted from here.
	theirs := func(name string) bool {
		return (is.held[name] || was.held[name] && is.refs[name] != "") && !slices.Contains(standing, name)
	}
	refOf := func(name string) swap[string] { return swap[string]{before: was.refs[name], after: is.refs[name]} }

	touched := !was.operation.is(is.operation)
	for _, name := range keys(was.refs, is.refs) {
		if s := refOf(name); s.before != s.after && !theirs(name) {
			c.refs[name], touched = s, touched || slices.Contains(standing, name)
		}
	}
	if touched {
		c.operation = &swap[operation]{before: was.operation, after: is.operation}
		for _, name := range standing {
			c.refs[name] = refOf(name)
		}
	}
	for _, name := range keys(was.settings, is.settings) {
		s := swap[settings]{before: was.settings[name], after: is.settings[name]}
		existed, exists := was.refs[name] != "", is.refs[name] != ""
		if !theirs(name) && (existed != exists || !sameUpstream(s.before, s.after)) {
			c.settings[name] = s
		}
	}
	c.setup = diffSetup(was, is)
	if s := diffStash(was, is); s != nil {
		c.stashes = []swap[stack]{*s}
	}
	if was.index.entries != is.index.entries {
		c.index = &swap[index]{before: was.index, after: is.index}
	}
	if c.MovesNothing() && c.Damage == "" {
		return nil
	}
	return c
}

// MovesNothing reports whether refs, settings, hooks, the stash and the index stayed as they were.
func (c *RepoChange) MovesNothing() bool {
	return len(c.refs)+len(c.settings)+len(c.setup)+len(c.stashes) == 0 && c.index == nil
}

// sameUpstream looks at two settings alone, since editors write others as they please.
func sameUpstream(a, b settings) bool {
	upstream := func(s settings) []string {
		return slices.DeleteFunc(slices.Sorted(strings.Lines(s.text)), func(line string) bool {
			return !strings.HasPrefix(line, "\tremote =") && !strings.HasPrefix(line, "\tmerge =")
		})
	}
	return slices.Equal(upstream(a), upstream(b))
}

// Then returns c and a later change as one. What moved between the two, and in both,
// is a conflict to reverse.
func (c Change) Then(next Change) Change {
	both := Change{}
	maps.Copy(both, c)
	for folder, later := range next {
		if first := c[folder]; first != nil {
			later = first.then(later)
		}
		both[folder] = later
	}
	return both
}

func (c *RepoChange) then(next *RepoChange) *RepoChange {
	setup := map[string][]swap[setupPart]{}
	for _, part := range keys(c.setup, next.setup) {
		setup[part] = slices.Concat(c.setup[part], next.setup[part])
	}
	return &RepoChange{
		Created: c.Created || next.Created, Deleted: c.Deleted || next.Deleted,
		refs:      joinEach(c.refs, next.refs, func(a, b string) bool { return a == b }),
		operation: join(c.operation, next.operation, operation.is),
		settings:  joinEach(c.settings, next.settings, sameUpstream),
		setup:     setup,
		stashes:   slices.Concat(c.stashes, next.stashes),
		cuts:      objectsIn(slices.Concat(c.cuts, next.cuts)),
		// As with the workspace's index, only the last step's must still stand.
		index:   join(c.index, next.index, func(_, _ index) bool { return true }),
		remotes: swap[map[string]remote]{before: c.remotes.before, after: next.remotes.after},
	}
}

func join[T any](first, next *swap[T], same func(a, b T) bool) *swap[T] {
	switch {
	case first == nil:
		return next
	case next == nil:
		return first
	}
	return new(first.then(*next, same))
}

func joinEach[T any](first, next map[string]swap[T], same func(a, b T) bool) map[string]swap[T] {
	both := map[string]swap[T]{}
	maps.Copy(both, first)
	for name, s := range next {
		if earlier, ok := first[name]; ok {
			s = earlier.then(s, same)
		}
		both[name] = s
	}
	return both
}

// Inverse returns what reversing c does. Reversing that is a redo.
func (c Change) Inverse() Change {
	inverse := Change{}
	for folder, r := range c {
		back := &RepoChange{Created: r.Deleted, Deleted: r.Created, refs: invertEach(r.refs), settings: invertEach(r.settings), remotes: r.remotes.inverse(), cuts: r.cuts}
		back.stashes, back.setup = invertSteps(r.stashes), map[string][]swap[setupPart]{}
		for part, steps := range r.setup {
			back.setup[part] = invertSteps(steps)
		}
		if r.operation != nil {
			back.operation = new(r.operation.inverse())
		}
		if r.index != nil {
			back.index = new(r.index.inverse())
		}
		inverse[folder] = back
	}
	return inverse
}

func invertSteps[T any](steps []swap[T]) (inverse []swap[T]) {
	for _, s := range slices.Backward(steps) {
		inverse = append(inverse, s.inverse())
	}
	return inverse
}

func invertEach[T any](swaps map[string]swap[T]) map[string]swap[T] {
	inverse := make(map[string]swap[T], len(swaps))
	for name, s := range swaps {
		inverse[name] = s.inverse()
	}
	return inverse
}
