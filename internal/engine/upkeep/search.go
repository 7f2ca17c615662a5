package upkeep

import (
	"errors"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// A sighting is a wanted object, and its path below where the search began.
type sighting struct {
	id   pack.ID
	path fsguard.Address
}

// A search looks for objects in commits, and reads a tree that they share once.
type search struct {
	objects *pack.Store
	wanted  func(pack.ID) bool
	trees   map[pack.ID][]sighting
}

func newSearch(objects *pack.Store, wanted func(pack.ID) bool) *search {
	return &search{objects, wanted, map[pack.ID][]sighting{}}
}

// in looks at a commit and its files, and not at its history.
func (s *search) in(id pack.ID) ([]sighting, error) {
	if s.wanted(id) {
		return []sighting{{id: id}}, nil
	}
	commit, err := s.objects.Commit(id)
	if err != nil {
		return nil, ignoreAbsent(err)
	}
	return s.under(commit.Tree)
}

func (s *search) under(tree pack.ID) (found []sighting, err error) {
	if s.wanted(tree) {
		return []sighting{{id: tree}}, nil
	}
	if found, done := s.trees[tree]; done {
		return found, nil
	}
	entries, err := s.objects.Tree(tree)
	if err != nil {
		return nil, ignoreAbsent(err)
	}
	for _, e := range entries {
		name := fsguard.Address(e.Name)
		if s.wanted(e.ID) {
			found = append(found, sighting{e.ID, name})
		} else if e.Mode == filemode.Dir {
			below, err := s.under(e.ID)
			if err != nil {
				return nil, err
			}
			for _, b := range below {
				found = append(found, sighting{b.id, name + "/" + b.path})
			}
		}
	}
	s.trees[tree] = found
	return found, nil
}

// ignoreAbsent is for an object that a partial clone lacks, or that has been
// pruned meanwhile.
func ignoreAbsent(err error) error {
	if errors.Is(err, errs.NotFound) {
		return nil
	}
	return err
}
