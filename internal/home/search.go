package home

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// searchMost is how many names a search for moved folders looks at.
const searchMost = 50_000

// FollowMoved looks for the folders of stores that seem gone, since one that was moved into
// another leaves no trace. It records where each is now, and returns the rest.
func (h *Home) FollowMoved(ctx context.Context, gone []*Entry) (still []*Entry, _ error) {
	found := h.search(ctx, gone)
	for _, e := range gone {
		if found[e.Identity] == "" {
			still = append(still, e)
		} else if err := e.Follow(ctx, found[e.Identity]); err != nil {
			return nil, err
		}
	}
	return still, ctx.Err()
}

// search returns folders by identity. It spreads outward from where they were, on their
// filesystems, and keeps out of hidden folders such as a trash, of work trees and of the root.
func (h *Home) search(ctx context.Context, gone []*Entry) map[string]string {
	type place struct {
		path   string
		device uint64
		above  bool // it was reached from below
	}
	var queue []place
	wanted, found, seen := map[string]bool{}, map[string]string{}, map[string]bool{}
	add := func(p place) {
		if !seen[p.path] && p.path != filepath.Dir(p.path) {
			seen[p.path], queue = true, append(queue, p)
		}
	}
	for _, e := range gone {
		if e.Identity != "" {
			wanted[e.Identity] = true
			add(place{filepath.Dir(string(e.Folder)), h.device(string(e.Volume)), true})
		}
	}
	for left := searchMost; len(queue) > 0 && left > 0 && len(found) < len(wanted) && ctx.Err() == nil; queue = queue[1:] {
		at := queue[0]
		dir := h.root.At(at.path)
		if st, _ := dir.Info(""); st.Kind != fsguard.Missing && st.Device != at.device {
			continue
		}
		if is := fsguard.Identity(at.path); wanted[is] {
			found[is] = at.path
		}
		if at.above {
			add(place{filepath.Dir(at.path), at.device, true})
		} else if st, _ := dir.Info(".git"); st.Kind != fsguard.Missing {
			continue
		}
		names, _ := dir.Names("") // what cannot be listed is not found
		for _, name := range names[:min(len(names), left)] {
			if st, _ := dir.Info(name); st.Kind == fsguard.Folder && !strings.HasPrefix(name, ".") && name != "node_modules" {
				add(place{filepath.Join(at.path, name), at.device, false})
			}
		}
		left -= len(names)
	}
	return found
}
