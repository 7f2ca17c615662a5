package plan

import (
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/repocopy"
	"github.com/sprawlctl/sprawl/stage"
)

// unpacked reports whether the .git in a folder is the one that the steps worked in, though
// it has another id by now, as one from a backup or a bundle does. Equal refs would not show that, since
// a clone has those too. But no clone has the lines of HEAD's reflog. A bundle carries no
// reflog, so for its steps any .git passes, and only the check of each ref's value is left.
func (p *Plan) unpacked(ctx context.Context, folder fsguard.Address, steps []GitStep) bool {
	now := p.Live.Manifest.Repository(folder)
	var others []stage.RepositoryCopy
	carried := false
	for _, step := range steps {
		if c := step.Change[folder]; whole(c) || c.Damage != "" {
			return false
		}
		if step.Carried && folder == "" {
			carried = true
		} else {
			others = append(others, step.Before.Manifest.Repository(folder), step.After.Manifest.Repository(folder))
		}
	}
	others = slices.DeleteFunc(slices.Compact(others), func(r stage.RepositoryCopy) bool { return r.ID == now.ID })
	switch {
	case now.ID == "", now.Broken:
		return false
	case len(others) == 0:
		return carried
	}
	copies, present := p.Folder.Copies(), p.presentHeadLog(ctx, folder)
	return !slices.ContainsFunc(others, func(r stage.RepositoryCopy) bool {
		if r.Reason == repocopy.HoldsStore {
			return now.Reason != repocopy.HoldsStore // no other .git would have the record of the steps
		}
		then := owner.LogsIn(func(name string) ([]byte, error) { return copies.ReadFile(r, name) })("HEAD")
		return !owner.LogContinues(present, then)
	})
}

func (p *Plan) presentHeadLog(ctx context.Context, folder fsguard.Address) string {
	git := fsguard.OpenStore(ctx, p.pathOf(folder.Join(".git")))
	return owner.LogsIn(func(name string) ([]byte, error) {
		data, err := git.ReadFile(name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		return data, err
	})("HEAD")
}
