package plan

import (
	"fmt"

	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// Unseen is the reason for leaving what is saved now, and is or lies in a folder that the
// target left out. Any file there may be older than the target, so none may be removed.
const Unseen stage.Reason = "unseen"

// noteUnseen remembers a goal whose wanted state was left out, if it is [Unseen].
func (p *Plan) noteUnseen(g Goal, live stage.Node) {
	if g.Want.Reason == stage.Worktree {
		return // it has a history of its own
	}
	folder := live.Kind == stage.Folder
	if g.Want.Inside && (folder || live.Stored()) || g.Want.IsFolder && folder {
		p.unseen[g.Path] = g.Want
	}
}

// nameUnseen lists each [Unseen] path that lies in no other.
func (p *Plan) nameUnseen() {
	for path, then := range p.unseen {
		if _, within := p.unseen[path.Dir()]; within {
			continue
		}
		detail := "the checkpoint left this folder out (%s), so whatever was added, changed or deleted in it stays so"
		if then.Inside {
			detail = "the checkpoint left its folder out (%s), so nothing says what was there"
		}
		p.left = append(p.left, history.Left{Path: path, Reason: Unseen, Detail: fmt.Sprintf(detail, then.Reason)})
	}
}
