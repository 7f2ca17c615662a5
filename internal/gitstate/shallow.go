package gitstate

import (
	"context"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
)

// shallowFile lists the commits at which a shallow clone's history is cut.
const shallowFile = "shallow"

func readCuts(dir *owner.GitDir) []string {
	data, _ := dir.Common.ReadFile(shallowFile) // most have none
	return objectsIn(slices.DeleteFunc(strings.Fields(string(data)), func(id string) bool { return !validID(id) }))
}

func (r *reader) cuts(repo *Repo) error {
	r.stamps.Add(r.dir.Common, shallowFile)
	repo.cuts = readCuts(r.dir)
	return nil
}

// recut cuts the history again at each commit that has come back without its parents.
// git gc drops the cut along with the commit.
func (r *repoPlan) recut(ctx context.Context) error {
	if len(r.change.cuts) == 0 {
		return nil
	}
	objects := r.dir.OpenObjects()
	defer func() { _ = objects.Close() }()
	h, now := newHistory(objects), readCuts(r.dir)
	needed := slices.DeleteFunc(slices.Clone(r.change.cuts), func(id string) bool {
		absent := func(parent pack.ID) bool { return h.commit(parent).id == "" }
		return slices.Contains(now, id) || !slices.ContainsFunc(h.commit(keyOf(id)).parents, absent)
	})
	if len(needed) == 0 {
		return nil
	}
	return r.dir.AddCuts(ctx, needed)
}
