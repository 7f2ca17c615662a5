package pack

import (
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// list returns the id of every stored copy of an object. Loose ones come first,
// so that an object which git packs meanwhile is not missed.
func (s *Store) list() (ids []ID, err error) {
	before, err := s.acquire(relisted)
	if err != nil {
		return nil, err
	}
	defer before.release()
	for _, dir := range before.dirs {
		ids, err = appendLoose(ids, dir)
		if err != nil {
			return nil, err
		}
	}
	return s.appendPacked(ids, func(*packFile) bool { return true })
}

func (s *Store) appendPacked(ids []ID, want func(*packFile) bool) ([]ID, error) {
	v, err := s.acquire(relisted)
	if err != nil {
		return nil, err
	}
	defer v.release()
	for _, p := range v.packs {
		if want(p) {
			for i := range p.index.count() {
				ids = append(ids, p.index.id(i))
			}
		}
	}
	return ids, nil
}

// Loose returns the repository's loose objects, which are all git's.
func (s *Store) Loose() ([]ID, error) {
	if err := s.checkOpen(); err != nil {
		return nil, err
	}
	return appendLoose(nil, s.objects)
}

func appendLoose(ids []ID, dir *fsguard.Store) ([]ID, error) {
	folders, err := dir.Names("")
	if err != nil {
		return nil, err
	}
	for _, folder := range folders {
		if !isLooseFolder(folder) {
			continue
		}
		found, err := looseIn(dir, folder)
		if err != nil {
			return nil, err
		}
		ids = append(ids, found...)
	}
	return ids, nil
}

func isLooseFolder(name string) bool {
	return len(name) == 2 && strings.Trim(name, "0123456789abcdef") == ""
}

// looseIn lists one of the 256 folders of loose objects.
func looseIn(dir *fsguard.Store, folder string) (ids []ID, err error) {
	names, err := dir.Names(folder)
	for _, name := range names {
		if id, err := ParseID(folder + name); err == nil {
			ids = append(ids, id)
		}
	}
	return ids, err
}
