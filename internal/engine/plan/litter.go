package plan

import (
	"slices"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// clearLitter removes what a file manager left in a folder that is to go, if nothing else
// would keep it. Litter that is not saved goes only to make way for a file, and only if it
// is of the kind that is made again.
func (p *Plan) clearLitter(folder fsguard.Address, inside []fsguard.Address) error {
	var litter []stage.Delta
	for _, path := range inside {
		if p.clears(path) {
			continue
		}
		if !fsguard.Litter(path.Base()) || p.use(path) != "" {
			return nil
		}
		live, err := p.Live.Node(path)
		expendable := live.Kind == stage.File || live.Rebuilt() && !live.IsFolder && p.becomesFile(folder)
		if err != nil || !expendable {
			return err
		}
		litter = append(litter, stage.Delta{Path: path, From: live})
	}
	for _, w := range litter {
		p.writes[w.Path], p.ignored[w.Path] = w, stage.Ignored
		p.left = slices.DeleteFunc(p.left, func(l history.Left) bool { return l.Path == w.Path })
	}
	return nil
}

// becomesFile reports whether a file or link is wanted in place of folder, or of one above it.
func (p *Plan) becomesFile(folder fsguard.Address) bool {
	return folder != "" && (p.writes[folder].To.Stored() || p.becomesFile(folder.Dir()))
}
