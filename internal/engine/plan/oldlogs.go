package plan

import (
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/stage"
)

// oldLogs returns what finds a ref's log, in the latest copy of its repository that has
// one. The ref is worth having back without.
func (p *Plan) oldLogs() func(folder fsguard.Address, ref string) string {
	readers := map[stage.RepositoryCopy]func(ref string) string{}
	return func(folder fsguard.Address, ref string) string {
		for _, step := range p.move.Git {
			record := step.Before.Manifest.Repository(folder)
			if readers[record] == nil {
				readers[record] = owner.LogsIn(func(name string) ([]byte, error) { return p.Folder.Copies().ReadFile(record, name) })
			}
			if log := readers[record](ref); log != "" {
				return log
			}
		}
		return ""
	}
}
