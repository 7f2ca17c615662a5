package stage

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// folder updates e, the entry of the folder at, whose stat is st.
func (w *walker) folder(at *visit, e *entry, st fsguard.Stat) error {
	if err := w.checkDepth(at); err != nil {
		return err
	}
	r, err := w.cache.load(e)
	if err != nil {
		return err
	}
	before, head := *e, r.recordHead
	if !e.entered() {
		*e = entry{name: e.name, mode: filemode.Dir, flags: e.flags & nameVerdicts}
	}
	e.private = reasonIndex(at.private)
	// No cached listing has a .sprawling, or a name with a token in it.
	at.sameNames = e.unchanged(st) && !w.Include.NestedState && !w.relist && w.timesMove(at.addr, st)
	if r.hasSecretName() {
		at.sameNames = false
		at.widen()
	}
	if at.dir != nil {
		e.perm = uint16(st.Perm)
	}
	why, err := w.enter(at, r, e)
	if why != "" {
		e.leaveOut(why)
	}
	if why != "" || err != nil {
		return err
	}
	if before.reason != 0 {
		w.enteredLeftOut.Store(true)
	}
	if !at.sameNames || at.emptyGit {
		// Only a listing vouches for the names: a folder that a scope found gone
		// may come back with the stamp it had.
		e.stamp = stampOf(st)
		e.set(trusted, at.focus.whole && w.settled(st) && !at.emptyGit)
	}
	if err := w.lookAtAll(at, r, at.inFocus(r, e)); err != nil {
		return err
	}
	err = w.lookAtDatabases(at, r, e)
	if err != nil {
		return err
	}
	if at.bulk != nil && at.bulk.over.Load() {
		w.leaveUnsaved(at.parent, e, st, Bulky)
		return nil
	}
	if w.countOnly {
		return nil
	}
	if err := w.keepSparse(at, r); err != nil {
		return err
	}
	if r.git == at.repo.key || r.git == anyGit {
		r.git = at.repo.key
		if !at.repo.asksOfEveryFile() && !r.restsOnGit() {
			r.git = anyGit
		}
	}
	e.set(gitFree, r.git == anyGit)
	sameRecord := !at.changed.Load() && r.recordHead == head
	inCacheFile := before.entered() && before.fresh == nil
	if sameRecord && inCacheFile && e.perm == before.perm && e.private == before.private {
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

// widen takes the whole folder into focus, if the walk may, and reports whether
// it is now.
func (at *visit) widen() bool {
	at.focus.whole = at.focus.whole || !at.focus.confined && at.dir != nil
	return at.focus.whole
}

// enter finds the folder's names and the rules that govern them, or the reason
// to stay out of it.
func (w *walker) enter(at *visit, r *record, e *entry) (Reason, error) {
	has, err := w.names(at, r)
	if err != nil {
		return Unreadable, rootError(at, err)
	}
	if at.parent != nil {
		if why := w.folderExclusion(at, r, e, has); why != "" {
			return why, nil
		}
	}
	w.readRules(at, r, has)
	w.judgePrivacy(at, r)
	at.sameRules, at.sameGit = r.rules == at.rules, r.git == at.repo.key || r.git == anyGit && !at.repo.asksOfEveryFile()
	switch {
	case at.focus.whole:
		r.rules, r.git = at.rules, at.repo.key
		w.noteListed(at.addr)
	case at.sameVerdicts():
	case at.widen():
		return w.enter(at, r, e)
	default:
		// The entries outside the scope keep verdicts from other rules.
		r.rules, r.git = 0, 0
	}
	return "", nil
}

// names returns a test for whether the folder has a name. If all of the folder
// is in focus, it brings r's names up to date.
func (w *walker) names(at *visit, r *record) (has func(name string) bool, err error) {
	if !at.focus.whole {
		return at.onDisk, nil
	}
	hasGit := r.nested
	if !at.sameNames {
		hasGit, err = w.list(at, r)
	}
	return func(name string) bool {
		_, found := r.find(name)
		return found || name == ".git" && hasGit
	}, err
}

func (at *visit) onDisk(name string) bool {
	if at.dir == nil {
		return false
	}
	st, err := at.dir.Lstat(name)
	return err == nil && st.Kind != fsguard.Missing
}

// rootError lets any folder but the root be left out as unreadable.
func rootError(at *visit, err error) error {
	if at.parent == nil {
		return err
	}
	return nil
}

// list gives r an entry for exactly the names on disk.
func (w *walker) list(at *visit, r *record) (hasGit bool, err error) {
	const skipped = 100 // names that do not count, such as .git
	most := int(min(w.Limits.Paths, math.MaxInt32-skipped)) + skipped
	names, err := at.dir.NamesUpTo(most)
	switch {
	case err != nil:
		return false, err
	case len(names) > min(maxPrivateFiles, most-1) && w.tooBulky(at):
		names = nil // the whole folder is about to be left out
	}
	w.noteListing(at.addr, len(names))
	if len(names) == most {
		err = w.checkPaths(int64(len(names)))
		w.check(err)
		return false, err
	}
	slices.Sort(names)
	entries, old := make([]entry, 0, len(names)), r.entries
	for _, name := range names {
		included := w.Include.NestedState && name == ".sprawling" && at.parent != nil
		if fsguard.Skipped(name) && !included {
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

// inFocus returns the positions of the entries to look at, or nil for all.
func (at *visit) inFocus(r *record, e *entry) []int {
	if at.focus.whole {
		return nil
	}
	at.findAliases(r)
	known := len(r.entries)
	r.include(slices.DeleteFunc(slices.Collect(maps.Keys(at.focus.below)), fsguard.Skipped))
	if len(r.entries) > known {
		at.changed.Store(true)
		e.set(trusted, false)
	}
	todo := []int{}
	for i := range r.entries {
		if child := &r.entries[i]; at.focus.below[child.name] != nil || child.is(volatile) && !at.focus.confined {
			todo = append(todo, i)
		}
	}
	return todo
}

// lookAtAll looks at the entries in todo, or at all of them if it is nil.
func (w *walker) lookAtAll(at *visit, r *record, todo []int) error {
	n := len(todo)
	if todo == nil {
		n = len(r.entries)
	}
	if err := errors.Join(context.Cause(w.ctx), w.checkPaths(w.looked.Add(int64(n)))); err != nil {
		return err
	}
	const chunk = 512
	var wg sync.WaitGroup
	span := func(from, to int) {
		var same [chunk]bool
		if todo == nil {
			w.sift(at, r.entries[from:to], same[:])
		}
		for i := from; i < to; i++ {
			e := &r.entries[i]
			if todo != nil {
				e = &r.entries[todo[i]]
			}
			// With the same names, an ignored one is the same kind of thing.
			stillIgnored := e.reason != 0 && e.unwatched() && at.sameNames && at.sameVerdicts() && !w.otherVault
			if !same[i-from] && !stillIgnored {
				w.look(at, e, &wg)
			}
		}
	}
	from := 0
	for ; from+chunk < n; from += chunk {
		start := from
		w.spawn(&wg, func() error {
			span(start, start+chunk)
			return nil
		})
	}
	span(from, n)
	return w.wait(&wg)
}

// buildTree sets e's id to that of r's tree, which it stores if it is new.
func (w *walker) buildTree(at *visit, r *record, e *entry) error {
	tree, previous := r.treeEntries(), e.id
	e.id = (pack.ID{})
	if len(tree) == 0 && at.parent != nil {
		return nil
	}
	data, err := pack.EncodeTree(tree)
	if err != nil {
		return err
	}
	e.id = pack.Hash(plumbing.TreeObject, data)
	if e.id == previous {
		return nil
	}
	if held, err := w.held.hasTree(at, e.id); held || err != nil {
		return err
	}
	w.mu.Lock()
	w.trees[e.id] = tree
	w.mu.Unlock()
	if w.Into == nil {
		return nil
	}
	return w.Into.Add(plumbing.TreeObject, e.id, data)
}
