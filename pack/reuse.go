package pack

import (
	"slices"
	"strconv"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
)

// When git is about to write an object that a pack already has, it only
// touches the pack, and names the object in an index or a ref afterwards.
// reuseGrace is how long it is given for that.
const reuseGrace = 5 * time.Minute

// reusedAt returns when git last reused an object of the pack, or 0. We write
// a pack before its index, so one that is newer has been touched. A merged
// pack has the latest such time of its sources in its note.
func (s *Store) reusedAt(name string, data, index fsguard.Stat) int64 {
	if data.Mtime > index.Mtime {
		return data.Mtime
	}
	text, _ := s.notes.ReadFile(name) // mostly empty
	at, _ := strconv.ParseInt(string(text), 10, 64)
	return at
}

func (p ownPack) inGrace() bool { return time.Since(time.Unix(0, p.reused)).Abs() < reuseGrace }

// inherit passes the grace of packs on to the one that replaces them.
func (s *Store) inherit(name string, packs []ownPack) error {
	var latest int64
	for _, p := range packs {
		if p.inGrace() {
			latest = max(latest, p.reused)
		}
	}
	if latest == 0 {
		return nil
	}
	return s.notes.WriteCache(name, strconv.AppendInt(nil, latest, 10))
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
