package stage

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/workspace"
	"github.com/sprawlctl/sprawl/pack"
)

// folder updates e, the entry of the folder at, whose stat is st.
func (w *walker) folder(at *place, e *entry, st fsguard.Stat) error {
	if at.depth > w.s.Limits.Depth {
		return workspace.Exhausted(strconv.Quote(string(at.addr))+" lies too deep", "sprawl.maxDepth", w.s.Limits.Depth)
	}
	r, err := w.cache.load(e)
	if err != nil {
		return err
	}
	before, head := *e, r.recordHead
	if !e.entered() {
		*e = entry{name: e.name, mode: filemode.Dir, flags: e.flags & (matched | asked | tracked)}
	}
	sameNames := e.unchanged(st) && !w.survey.NestedState
	if r.hasSecretName() {
		sameNames, at.whole = false, at.whole || w.watched && at.dir != nil
	}
	if at.dir != nil {
		e.perm = uint16(st.Perm)
	}
	why, err := w.enter(at, r, e, sameNames)
	if why != "" {
		e.leaveOut(why)
	}
	if why != "" || err != nil {
		return err
	}
	if before.reason != 0 {
		w.admitted.Store(true)
	}

	var todo []int
	if !sameNames {
		// Only a listing vouches for the names: a folder that a scope found gone
		// may come back with the stamp it had.
		e.stamp = stampOf(st)
		e.set(trusted, at.whole && w.settled(st))
	}
	if !at.whole {
		todo = w.inFocus(at, r, e)
	}
	if err := w.lookAtAll(at, r, todo, sameNames); err != nil {
		return err
	}
	if err := w.keepSparse(at, r, sameNames); err != nil {
		return err
	}
	if !at.changed.Load() && r.recordHead == head && before.entered() && before.fresh == nil && e.perm == before.perm {
		w.cache.spare.Put(r)
		return nil
	}
	r.entries = slices.DeleteFunc(r.entries, func(e entry) bool { return !e.exists() })
	w.maskNames(at, r)
	if err := w.buildTree(at, r, e); err != nil {
		return err
	}
	return r.summarize(e, at.addr, w.umask)
}

// enter finds the folder's names and the rules that govern them, or the reason
// to stay out of it.
func (w *walker) enter(at *place, r *record, e *entry, sameNames bool) (Reason, error) {
	has := func(name string) bool {
		if at.dir == nil {
			return false
		}
		st, err := at.dir.Lstat(name)
		return err == nil && st.Kind != fsguard.Missing
	}
	if at.whole {
		hasGit := r.nested
		if !sameNames {
			var err error
			if hasGit, err = w.list(at, r); err != nil {
				return Unreadable, rootError(at, err)
			}
		}
		has = func(name string) bool {
			_, found := r.find(name)
			return found || name == ".git" && hasGit
		}
	}
	if at.parent != nil {
		if (has("CACHEDIR.TAG") || has("pyvenv.cfg")) && !w.survey.Generated && !w.tracked(at.parent, e, true) {
			return Generated, nil
		}
		r.nested, r.head, r.operation = false, pack.ID{}, ""
		if has(".git") {
			if why := w.enterNested(at, r); why != "" {
				return why, nil
			}
		}
	}
	w.readRules(at, r, has)
	at.sameRules, at.sameGit = r.rules == at.rules, r.git == at.repo.key
	switch {
	case at.whole:
		r.rules, r.git = at.rules, at.repo.key
		w.noteListed(at.addr)
	case at.sameRules && at.sameGit:
	case w.watched && at.dir != nil:
		at.whole = true
		return w.enter(at, r, e, sameNames)
	default:
		// The entries outside the scope keep verdicts from other rules.
		r.rules, r.git = 0, 0
	}
	return "", nil
}

// rootError lets any folder but the root be left out as unreadable.
func rootError(at *place, err error) error {
	if at.parent == nil {
		return err
	}
	return nil
}

// list gives r an entry for exactly the names on disk.
func (w *walker) list(at *place, r *record) (hasGit bool, err error) {
	names, err := at.dir.Names()
	if err != nil {
		return false, err
	}
	slices.Sort(names)
	entries, old := make([]entry, 0, len(names)), r.entries
	for _, name := range names {
		if fsguard.Skipped(name) && (name != ".sprawling" || at.parent == nil || !w.survey.NestedState) {
			hasGit = hasGit || name == ".git"
			continue
		}
		for len(old) > 0 && old[0].name < name {
			old = old[1:]
		}
		if len(old) > 0 && old[0].name == name && !old[0].is(secretName) {
			entries = append(entries, old[0])
		} else {
			entries = append(entries, entry{name: name})
		}
	}
	if !slices.Equal(entries, r.entries) {
		at.changed.Store(true)
	}
	r.entries = entries
	return hasGit, nil
}

// inFocus returns the positions of the entries that a partial walk looks at.
func (w *walker) inFocus(at *place, r *record, e *entry) []int {
	var names []string
	if at.focus != nil {
		names = slices.DeleteFunc(slices.Collect(maps.Keys(at.focus.below)), fsguard.Skipped)
	}
	known := len(r.entries)
	if r.include(names); len(r.entries) > known {
		at.changed.Store(true)
		e.set(trusted, false)
	}
	todo := []int{}
	for i := range r.entries {
		if child := &r.entries[i]; w.watched && child.is(volatile) || at.focus.child(child.name) != nil {
			todo = append(todo, i)
		}
	}
	return todo
}

// lookAtAll looks at the entries in todo, or at all of them if it is nil.
func (w *walker) lookAtAll(at *place, r *record, todo []int, sameNames bool) error {
	n := len(todo)
	if todo == nil {
		n = len(r.entries)
	}
	if err := errors.Join(context.Cause(w.ctx), w.checkPaths(w.looked.Add(int64(n)))); err != nil {
		return err
	}
	var wg sync.WaitGroup
	span := func(from, to int) error {
		for i := from; i < to; i++ {
			e := &r.entries[i]
			if todo != nil {
				e = &r.entries[todo[i]]
			}
			// With the same names, an ignored one is the same kind of thing.
			if !sameNames || !at.sameRules || !at.sameGit || e.reason == 0 || e.why() != Ignored {
				w.look(at, e, &wg)
			}
		}
		return nil
	}
	const chunk = 512
	from := 0
	for ; from+chunk < n; from += chunk {
		start := from
		w.spawn(&wg, func() error { return span(start, start+chunk) })
	}
	_ = span(from, n)
	return w.wait(&wg)
}

// buildTree sets e's id to that of r's tree, which it stores if it is new.
func (w *walker) buildTree(at *place, r *record, e *entry) error {
	if w.surveying {
		return nil
	}
	tree, previous := r.treeEntries(), e.id
	if e.id = (pack.ID{}); len(tree) == 0 && at.parent != nil {
		return nil
	}
	data, err := pack.EncodeTree(tree)
	if err != nil {
		return err
	}
	if e.id = pack.Hash(plumbing.TreeObject, data); e.id == previous {
		return nil
	}
	w.mu.Lock()
	w.trees[e.id] = tree
	w.mu.Unlock()
	if w.Into == nil {
		return nil
	}
	if held, err := w.held.hasTree(at, e.id); held || err != nil {
		return err
	}
	return w.Into.Add(plumbing.TreeObject, e.id, data)
}
