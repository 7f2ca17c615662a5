package gitstate

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
)

// A setupPart stands for one part of an [owner.Setup], which has items. It is never in
// the clear: it may hold a secret, and one from a bundle could have git run a program.
type setupPart struct {
	digest string // of a config, without its secrets
	saved  pack.ID
}

func (p setupPart) is(other setupPart) bool {
	return p.digest == other.digest && (p.saved == other.saved || p.saved.IsZero() || other.saved.IsZero())
}

// Setup returns the names in the vault of the repository's config, hooks and rules.
func (r *Repo) Setup() (names []pack.ID) {
	for _, part := range keys(r.setup, nil) {
		names = append(names, r.setup[part].saved)
	}
	return slices.DeleteFunc(names, pack.ID.IsZero)
}

func (r *reader) setup(repo *Repo) error {
	setup, err := r.dir.ReadSetup(r.stamps)
	for name, items := range setup {
		// A name is shown in previews, and kept in the ledger.
		maps.DeleteFunc(items, func(item, _ string) bool { return r.hasToken(shownItem(item)) })
		if len(items) == 0 {
			continue
		}
		var part setupPart
		if r.folder != "" || !r.GitStore {
			part.saved = r.save(joinFiles(items))
		}
		if name == owner.SetupConfig {
			masked := map[string]string{}
			for _, key := range keys(items, nil) {
				masked[shownItem(key)] += r.Scanner.MaskKnown(items[key])
			}
			items = masked
		}
		part.digest = fmt.Sprintf("%.8x", sha256.Sum256(joinFiles(items)))
		repo.setup[name] = part
	}
	return err
}

// shownItem leaves out the URL in a key, which may have a password in it.
func shownItem(name string) string {
	first, last := strings.IndexByte(name, '.'), strings.LastIndexByte(name, '.')
	if first < last && strings.ContainsAny(name[first:last], ":@") {
		return name[:first] + ".*" + name[last:]
	}
	return name
}

func diffSetup(was, is *Repo) map[string][]swap[setupPart] {
	changes := map[string][]swap[setupPart]{}
	for _, name := range keys(was.setup, is.setup) {
		if !was.setup[name].is(is.setup[name]) {
			changes[name] = []swap[setupPart]{{before: was.setup[name], after: is.setup[name]}}
		}
	}
	return changes
}

// planSetup takes back each key and file alone. One that has changed since stays, and
// holds up nothing.
func (r *repoPlan) planSetup() {
	if len(r.change.setup) == 0 {
		return
	}
	live, err := r.dir.ReadSetup(&owner.Stamps{})
	if err != nil {
		r.conflict(Unreadable, "%v", err)
		return
	}
	r.edit.Setup = map[string]map[string]owner.Swap{}
	for _, part := range keys(r.change.setup, nil) {
		now := live[part]
		next, err := r.reversedSetup(now, r.change.setup[part])
		if err != nil {
			r.Left = append(r.Left, Conflict{r.folder, Unsaved, "git's " + part + " cannot go back: " + err.Error()})
			continue
		}
		r.edit.Setup[part] = map[string]owner.Swap{}
		for _, name := range keys(now, next) {
			if now[name] == next[name] {
				continue
			}
			r.edit.Setup[part][name] = owner.Swap{Old: now[name], New: next[name]}
			m := Move{Kind: File, Name: name}
			if part == owner.SetupConfig {
				m = Move{Kind: Setting, Name: shownItem(name)}
			}
			if now[name] != "" {
				m.From = present
			}
			if next[name] != "" {
				m.To = present
			}
			r.move(m)
		}
	}
}

func (r *repoPlan) reversedSetup(now map[string]string, steps []swap[setupPart]) (map[string]string, error) {
	next, drifted := maps.Clone(now), map[string]bool{}
	for _, step := range slices.Backward(steps) {
		before, err := r.loadSetup(step.before)
		if err != nil {
			return nil, err
		}
		after, err := r.loadSetup(step.after)
		if err != nil {
			return nil, err
		}
		for _, name := range keys(before, after) {
			switch {
			case before[name] == after[name]:
			case next[name] == after[name], next[name] == before[name]:
				next[name] = before[name]
			default:
				drifted[name] = true
			}
		}
	}
	for _, name := range keys(drifted, nil) {
		r.Left = append(r.Left, Conflict{r.folder, Moved, printable(shownItem(name)) + " has been changed since, and stays"})
	}
	return next, nil
}

func (r *repoPlan) loadSetup(part setupPart) (map[string]string, error) {
	switch {
	case part.digest == "":
		return nil, nil
	case part.saved.IsZero():
		return nil, errNoCopy
	}
	return r.loadFiles(part.saved)
}

var errNoCopy = errors.New("no copy was kept, since the vault was off or full, or this .git holds the store")
