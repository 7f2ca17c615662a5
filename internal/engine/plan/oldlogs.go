package plan

import (
	"cmp"
	"context"
	"path"
	"slices"
	"sync"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/stage"
)

// oldLogs returns what finds the log that a ref had when the steps first deleted it. Any
// later one is that of another ref of the same name. The ref is worth having back without.
func (p *Plan) oldLogs(ctx context.Context) func(git *fsguard.Store, ref string, move owner.Swap) string {
	type place struct {
		record stage.RepositoryCopy
		inside string
	}
	copies, readers := p.Folder.Copies(), map[place]func(ref string) string{}
	logAt := func(at place, ref string) string {
		if readers[at] == nil {
			readers[at] = owner.LogsIn(func(name string) ([]byte, error) { return copies.ReadFile(at.record, path.Join(at.inside, name)) })
		}
		return readers[at](ref)
	}
	logIn := func(s *stage.Snapshot, git *fsguard.Store, ref string) string {
		record, inside := copies.Holding(s.Manifest.Repositories, git)
		return logAt(place{record, inside}, ref)
	}
	mainCopies := sync.OnceValue(func() []stage.RepositoryCopy { return p.Folder.MainCopies(ctx) })
	return func(git *fsguard.Store, ref string, move owner.Swap) (log string) {
		for _, step := range slices.Backward(p.move.Git) {
			log = cmp.Or(logIn(step.Before, git, ref), log)
			if log != "" && !owner.LogContinues(logIn(step.After, git, ref), log) {
				return log
			}
		}
		if git.Root() == p.Dir.Common.Root() && git.Root() != p.Dir.Git.Root() && move.Old == "" {
			// Only the main worktree copies this .git, and at its own times. A log that ends
			// elsewhere is out of date, or a namesake's.
			for _, record := range mainCopies() {
				log = logAt(place{record: record}, ref)
				if owner.LogEndsAt(log, move.New) {
					return log
				}
			}
			return ""
		}
		if move.Old != "" {
			return "" // whatever its log has lost, the steps did not take
		}
		return log
	}
}
