package gitstate

import (
	"context"
	"slices"

	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
)

func (r *reader) cuts(repo *Repo) error {
	r.stamps.Add(r.dir.Common, owner.ShallowFile)
	cuts, _ := r.dir.Cuts() // the refs can move without them
	repo.cuts = objectsIn(cuts)
	return nil
}

// recut cuts the history again at each commit that has come back without its parents.
// git gc drops the cut along with the commit.
func (r *repoPlan) recut(ctx context.Context) error {
	if len(r.change.cuts) == 0 {
		return nil
	}
	now, _ := r.dir.Cuts() // if any is needed, adding it will tell
	objects := r.dir.OpenObjects()
	defer func() { _ = objects.Close() }()
	h := newHistory(objects)
	needed := slices.DeleteFunc(slices.Clone(r.change.cuts), func(id string) bool {
		absent := func(parent pack.ID) bool { return h.commit(parent).id == "" }
		return slices.Contains(now, id) || !slices.ContainsFunc(h.commit(keyOf(id)).parents, absent)
	})
	if len(needed) == 0 {
		return nil
	}
	return r.dir.AddCuts(ctx, needed)
}
