package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitstate"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// planMending plans to put back what the steps deleted inside a .git. It reports true for
// one that they made unreadable, which has to be replaced whole.
func (p *Plan) planMending(ctx context.Context, folder fsguard.Address, steps []GitStep) (wrecked bool, _ error) {
	from := steps[len(steps)-1].Before
	want, now := from.Manifest.Repository(folder), p.Live.Manifest.Repository(folder)
	damaged := func(s GitStep) bool { return s.Change[folder].Damage != "" }
	if p.move.FilesOnly || p.Strict || want.ID != now.ID || !slices.ContainsFunc(steps, damaged) {
		return false, nil
	}
	before, beforeErr := GitState(from)
	live, liveErr := GitState(cmp.Or(p.move.Resume, p.Live)) // half mended, it would look whole
	damage := gitstate.Damage(before[folder], live[folder])
	if damage == "" {
		return false, errors.Join(beforeErr, liveErr)
	}
	obstacle := p.Folder.Copies().Check(ctx, want)
	switch {
	case unread(obstacle):
		return false, obstacle
	case obstacle != nil:
	case !live[folder].Unknown:
		p.mend(folder, want, "what it lost ("+damage+")")
		return false, nil
	case now.Copy == steps[0].After.Manifest.Repository(folder).Copy && p.Folder.Copies().Matches(ctx, now):
		return true, nil
	default: // and nothing tells whose work that is
		obstacle = errors.New("it has changed since")
	}
	p.left = append(p.left, history.Left{Path: folder.Join(".git"), Reason: stage.Nested, Lost: true, Detail: damage + ", and " + obstacle.Error()})
	return false, nil
}

func (p *Plan) mend(folder fsguard.Address, want stage.RepositoryCopy, what string) {
	p.replaced[folder] = replacement{RepositoryCopy: want, mend: true}
	move := gitstate.Move{Repo: folder, Kind: gitstate.Repository, From: want.ID, To: want.ID}
	p.Git = append(p.Git, GitMove{move, string(folder.Join(".git")) + " gets back " + what})
}

// mendRepositories comes before the refs move, which may need what it brings.
func (p *Plan) mendRepositories(ctx context.Context) (err error) {
	for _, r := range p.replaced {
		if r.mend {
			err = errors.Join(err, p.Folder.Copies().Mend(ctx, r.RepositoryCopy))
		}
	}
	for _, r := range p.refills {
		err = errors.Join(err, p.refill(ctx, r))
	}
	return err
}
