package pack

import (
	"slices"
	"time"
)

// When git is about to write an object that a pack already has, it only
// touches the pack, and names the object in an index or a ref afterwards.
// reuseGrace is how long it is given for that.
const reuseGrace = 5 * time.Minute

func (p ownPack) inGrace() bool { return time.Since(time.Unix(0, p.reused)).Abs() < reuseGrace }

// lastReuse returns the grace that packs pass on to the one that replaces them.
func lastReuse(packs []ownPack) (latest int64) {
	for _, p := range packs {
		if p.inGrace() {
			latest = max(latest, p.reused)
		}
	}
	return latest
}

// Reused returns the objects of those packs of ours that git has reused an
// object from in the last five minutes. Nothing tells which one it was.
func (s *Store) Reused() ([]ID, error) {
	packs, err := s.own()
	if err != nil {
		return nil, err
	}
	return s.appendPacked(nil, func(p *packFile) bool {
		return slices.ContainsFunc(packs, func(own ownPack) bool { return own.name == p.name && own.inGrace() })
	})
}
