package plan

import (
	"cmp"
	"context"
	"slices"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitstate"
	"github.com/sprawlctl/sprawl/stage"
)

// Recover plans to bring back from target what has gone of a folder, "" for the whole
// workspace: its files and each .git. It removes nothing. It overwrites files only if
// another repository's checkout, such as a fresh clone, has taken the folder's place.
// chosen says that the user named the target, and so may know of a loss that is not seen.
func (in *Planner) Recover(ctx context.Context, target *stage.Snapshot, folder fsguard.Address, chosen bool, resume *stage.Snapshot) (*Plan, error) {
	from := cmp.Or(resume, in.Live)
	deltas, err := stage.Diff(target, from)
	if err != nil {
		return nil, err
	}
	nested, err := from.Nested()
	if err != nil {
		return nil, err
	}
	head, now := nested[folder].Head, from.Manifest.Repository(folder)
	if folder == "" {
		head = from.Manifest.Head
	}
	replaced := head != "" && now.ID != target.Manifest.Repository(folder).ID
	move := Move{Target: target, single: true, Resume: resume}
	move.Goals = slices.DeleteFunc(Reverse(deltas), func(g Goal) bool {
		inside := folder.Contains(g.Path) || g.Path.Contains(folder)
		lost := g.Expect.Kind == stage.Absent || replaced && g.Want.Stored() && g.Expect.Stored()
		return !inside || !lost || g.Want.Kind == stage.Absent
	})
	step := GitStep{Before: target, After: from, Change: gitstate.Change{}}
	for _, was := range target.Manifest.Repositories {
		is := from.Manifest.Repository(was.Folder)
		if folder.Contains(was.Folder) && !was.Broken && (is.ID == "" || is.Broken || was.Folder == folder && is.ID != was.ID) {
			step.Change[was.Folder] = &gitstate.RepoChange{Deleted: true}
		}
	}
	move.Git = []GitStep{step}
	if chosen {
		move.mends = &folder
	}
	return in.Plan(ctx, move)
}

// mendUnseen gives a folder's .git, if that is still the target's, what it lacks of
// it. A loss outside any step has no other remedy.
func (p *Plan) mendUnseen(ctx context.Context, folder fsguard.Address) error {
	want := p.move.Target.Manifest.Repository(folder)
	_, planned := p.replaced[folder]
	st, _ := fsguard.OpenStore(ctx, p.Folder.Path()).Info(string(folder.Join(".git")))
	if planned || p.Strict || st.Kind != fsguard.Folder || want.Copy == "" || want.ID != p.Live.Manifest.Repository(folder).ID {
		return nil
	}
	if err := p.Folder.Copies().Check(ctx, want); err != nil {
		return err
	}
	p.mend(folder, want, "any objects, config and hooks that it has lost")
	return p.planRefills(ctx, folder, p.move.Git)
}
