package pack

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
)

// When git is about to write an object that a pack already has, it only
// touches the pack, and names the object in an index or a ref afterwards.
// ReuseGrace is how long it is given for that.
const ReuseGrace = 5 * time.Minute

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

func (p ownPack) inGrace() bool { return time.Since(time.Unix(0, p.reused)).Abs() < ReuseGrace }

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
// object from within [ReuseGrace]. Nothing tells which one it was.
func (s *Store) Reused() ([]ID, error) {
	packs, err := s.own()
	if err != nil {
		return nil, err
	}
	v, err := s.acquire(relisted)
	if err != nil {
		return nil, err
	}
	defer v.release()
	var ids []ID
	for _, p := range v.packs {
		if slices.ContainsFunc(packs, func(own ownPack) bool { return own.name == p.name && own.inGrace() }) {
			for i := range p.index.count() {
				ids = append(ids, p.index.id(i))
			}
		}
	}
	return ids, nil
}

// Loose returns the repository's loose objects, which are all git's.
func (s *Store) Loose() ([]ID, error) {
	folders, err := s.objects.Names("")
	if err != nil {
		return nil, err
	}
	var ids []ID
	for _, folder := range folders {
		if len(folder) != 2 || strings.Trim(folder, "0123456789abcdef") != "" {
			continue
		}
		names, err := s.objects.Names(folder)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if id, err := ParseID(folder + name); err == nil {
				ids = append(ids, id)
			}
		}
	}
	return ids, nil
}
