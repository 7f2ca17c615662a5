package upkeep

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/pack"
)

// checkObjects reads every object that a checkpoint reaches, once. Only if some
// are bad does it go back to see whose they are.
func (v *verifier) checkObjects(ctx context.Context) error {
	users := map[pack.ID][]string{} // a pinned commit, to the checkpoints that need it
	for _, pin := range v.strays {
		users[pin.ID] = nil
	}
	for pin, checkpoints := range v.pins {
		users[pin.ID] = checkpoints
	}
	shallow, err := v.Git.Shallow()
	if err != nil {
		return err
	}
	bad := map[pack.ID]string{}
	walk := pack.Walk{
		Tips: slices.Collect(maps.Keys(users)), Shallow: shallow,
		Missing: func(id pack.ID, _ plumbing.ObjectType) { bad[id] = fmt.Sprintf("object %s is missing", id) },
		Damaged: func(id pack.ID, cause error) { bad[id] = cause.Error() },
	}
	sound, err := v.Objects.Reachable(ctx, walk)
	if damaged(err) {
		v.note(inHistory, err.Error())
		return nil
	}
	v.audit.Objects = len(sound)
	if err != nil || len(bad) == 0 {
		return err
	}
	return v.blame(ctx, users, bad, shallow)
}

// blame finds the checkpoints that hold each bad object. The rest lie in the
// commits that checkpoints were made on.
func (v *verifier) blame(ctx context.Context, users map[pack.ID][]string, bad map[pack.ID]string, shallow []pack.ID) error {
	var bases []pack.ID
	for id := range users {
		if commit, err := v.Objects.Commit(id); err == nil {
			bases = append(bases, commit.Parents...)
		}
	}
	if err := v.excusePromised(ctx, bases, bad, shallow); err != nil {
		return err
	}
	search, unplaced := newSearch(v.Objects, func(id pack.ID) bool { return bad[id] != "" }), maps.Clone(bad)
	named, spoilt := map[pack.ID]string{}, map[pack.ID]bool{}
	for _, id := range slices.SortedFunc(maps.Keys(users), func(a, b pack.ID) int { return slices.Compare(a[:], b[:]) }) {
		found, err := search.in(id)
		if err != nil {
			return err
		}
		for _, s := range found {
			if _, first := unplaced[s.id]; first {
				named[s.id] = bad[s.id]
				if s.path != "" && string(s.path) != s.id.String() {
					named[s.id] = fmt.Sprintf("%q: %s", s.path, bad[s.id])
				}
				delete(unplaced, s.id)
			}
			if users[id] != nil {
				v.note(inObject, named[s.id], users[id]...)
			}
		}
		spoilt[id] = len(found) > 0
	}
	for _, pin := range v.strays {
		if spoilt[pin.ID] {
			v.note(inPin, fmt.Sprintf("the ref %s is in no ledger, and what it names is not whole", pin.Name))
		}
	}
	for _, detail := range unplaced {
		v.note(inHistory, detail)
	}
	return ctx.Err()
}

// excusePromised drops from bad what a partial clone lacks by design: objects of
// the owner's history, which git fetches on demand.
func (v *verifier) excusePromised(ctx context.Context, bases []pack.ID, bad map[pack.ID]string, shallow []pack.ID) error {
	partial, err := v.Git.Partial()
	if err != nil || !partial {
		return err
	}
	_, err = v.Objects.Reachable(ctx, pack.Walk{
		Tips: bases, Shallow: shallow, Missing: func(id pack.ID, _ plumbing.ObjectType) { delete(bad, id) },
	})
	if damaged(err) {
		return nil // it is in bad already
	}
	return err
}
