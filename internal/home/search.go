package home

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// A search for moved folders looks at so many names, and so far below each folder above.
const searchMost, searchDepth = 50_000, 4

// FollowMoved looks for the folders of stores that seem gone, since one that was moved into
// another leaves no trace. It records where each is now, and returns the rest.
func (h *Home) FollowMoved(ctx context.Context, gone []*Entry) (still []*Entry, _ error) {
	s := search{home: h, left: searchMost, listed: map[string][]string{}, seen: map[string]string{}}
	for _, e := range gone {
		folder := s.find(ctx, e)
		if folder == "" {
			still = append(still, e)
		} else if err := e.Follow(ctx, folder); err != nil {
			return nil, err
		}
	}
	return still, ctx.Err()
}

// A search keeps out of hidden folders such as a trash, of work trees and of the root.
type search struct {
	home   *Home
	left   int
	listed map[string][]string // the folders to enter in each
	seen   map[string]string   // folders, by identity
}

// find spreads outward from where the folder was, on its filesystem.
func (s *search) find(ctx context.Context, e *Entry) string {
	device := s.home.device(string(e.Volume))
	for top := filepath.Dir(string(e.Folder)); e.Identity != "" && top != filepath.Dir(top) && within(string(e.Volume), top); top = filepath.Dir(top) {
		level := []string{top}
		for range searchDepth {
			var below []string
			for i := 0; i < len(level) && s.seen[e.Identity] == "" && ctx.Err() == nil; i++ {
				below = append(below, s.list(level[i], device)...)
			}
			level = below
		}
	}
	return s.seen[e.Identity]
}

// list notes the folders in one, and returns those to enter.
func (s *search) list(folder string, device uint64) (below []string) {
	if below, done := s.listed[folder]; done || s.left <= 0 {
		return below
	}
	dir := s.home.root.At(folder)
	names, _ := dir.Names("") // what cannot be listed is not found
	for _, name := range names[:min(len(names), s.left)] {
		st, _ := dir.Info(name)
		if st.Kind != fsguard.Folder || st.Device != device || strings.HasPrefix(name, ".") || name == "node_modules" {
			continue
		}
		path := filepath.Join(folder, name)
		if is := fsguard.Identity(path); is != "" {
			s.seen[is] = path
		}
		if git, _ := dir.Info(name + "/.git"); git.Kind == fsguard.Missing {
			below = append(below, path)
		}
	}
	s.left, s.listed[folder] = s.left-len(names), below
	return below
}
