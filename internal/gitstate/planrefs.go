package gitstate

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/internal/owner"
)

func (r *repoPlan) planRefs() {
	var moving []string
	next := maps.Clone(r.live.refs) // as the travel leaves them
	for _, name := range keys(r.change.refs, nil) {
		s, now := r.change.refs[name], r.live.refs[name]
		switch {
		case name == head && (s.before == "" || s.after == "" || now == ""):
			r.conflict(Unsaved, "HEAD is or was on a branch with a secret in its name, which is not recorded")
		case s.broken:
			r.conflict(Moved, "%s was moved between the steps, by something else", short(name))
		case now == s.before && now == "":
		case now == s.before:
			r.edit.Refs[name] = owner.Swap{Old: now, New: now}
		case now == s.after:
			r.edit.Refs[name] = owner.Swap{Old: now, New: s.before}
			moving, next[name] = append(moving, name), s.before
		case now == "":
			r.conflict(Moved, "%s has been deleted since", short(name))
		case s.after == "":
			r.conflict(Moved, "another %s has been made since, at %s", short(name), short(now))
		default:
			r.conflict(Moved, "%s has moved since, from %s to %s", short(name), short(s.after), short(now))
		}
	}
	if len(moving) == 0 {
		return
	}
	// Git must not switch to a branch while it moves.
	if _, ok := r.edit.Refs[head]; !ok && r.live.refs[head] != "" {
		r.edit.Refs[head] = owner.Swap{Old: r.live.refs[head], New: r.live.refs[head]}
	}
	r.checkWorktrees(moving)
	r.checkNames(moving, next)
	var staying []string // the branches that are left, and HEAD
	for name, value := range next {
		if name == head || strings.HasPrefix(name, branchPrefix) {
			staying = append(staying, value)
		}
	}
	staying = objectsIn(staying)
	for _, name := range moving {
		m := refMove(r.folder, name, r.live.refs[name], next[name])
		if m.Kind == Branch && validID(m.From) {
			r.weigh(&m, staying)
		}
		r.move(m, next[name])
	}
}

// checkWorktrees refuses to move a branch from under files that will not move with it.
func (r *repoPlan) checkWorktrees(moving []string) {
	held, err := r.dir.Held(nil)
	if err != nil {
		r.conflict(Unreadable, "%v", err)
	}
	var here []string
	if r.change.operation == nil { // else the steps' own files go with it
		here = append(r.dir.Branches(), r.live.standing()...)
	}
	for _, name := range moving {
		if name == head {
			name = targetOf(r.edit.Refs[head].New)
		}
		if root, ok := held[name]; ok {
			r.conflict(CheckedOut, "branch %s is in use in the worktree %q", short(name), root)
		} else if slices.Contains(here, name) {
			r.conflict(CheckedOut, "branch %s has been checked out since; switch to another first", short(name))
		}
	}
}

// checkNames refuses a ref that would be another's folder, or have another as its folder.
func (r *repoPlan) checkNames(moving []string, next map[string]string) {
	for _, name := range keys(next, nil) {
		for dir := path.Dir(name); next[name] != "" && dir != "."; dir = path.Dir(dir) {
			if next[dir] != "" && (slices.Contains(moving, name) || slices.Contains(moving, dir)) {
				r.conflict(NameClash, "%s cannot exist beside %s", printable(name), printable(dir))
			}
		}
	}
}

// weigh counts the commits that a branch loses and gains, and refuses to lose a pushed
// one. A deleted branch loses those that no other has.
func (r *repoPlan) weigh(m *Move, staying []string) {
	stops := []string{m.To}
	if !validID(m.To) {
		stops = staying
	}
	leave, whole := r.history.between(m.From, stops, shortWalk)
	back, wholeBack := r.history.between(m.To, []string{m.From}, shortWalk)
	if whole && wholeBack && (m.To == "" || r.history.commit(keyOf(m.To)).id != "") {
		m.Leave, m.Return = len(leave), len(back)
	}
	if (len(leave) > 0 || !whole) && r.published(m, stops) {
		r.conflict(Published, "a commit that would leave %s has been pushed; `git revert` takes it back for everyone", short(m.Name))
	}
}

// published reports whether a commit that leaves has been pushed, in the steps or since.
// One that a remote had before them, or that they fetched, is no work of theirs.
func (r *repoPlan) published(m *Move, stops []string) bool {
	before, after := r.change.remotes.before, r.change.remotes.after
	var pushed, fetched, now []string
	known := slices.Clone(stops)
	for _, was := range before {
		known = append(known, was.id)
	}
	for name, then := range after {
		fetched = append(fetched, then.id)
		if then.pushed != before[name].pushed {
			pushed = append(pushed, then.pushed)
		}
	}
	for name, is := range r.live.remotes {
		now = append(now, is.id)
		// Pushing this very branch publishes even what the remote had on another.
		_, branch, _ := strings.Cut(strings.TrimPrefix(name, remotePrefix), "/")
		was, existed := before[name]
		if !existed || m.To == "" || branchPrefix+branch != m.Name || is.pushed == was.pushed {
			continue
		}
		if after[name].pushed == was.pushed {
			was = after[name]
		}
		if r.history.shares(m.From, []string{m.To, was.id}, []string{is.pushed}) {
			return true
		}
	}
	return r.history.shares(m.From, known, pushed) || r.history.shares(m.From, append(fetched, known...), now)
}
