package pack

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// A pack is ours if a file of its name, a note, is in the state folder.
// The note is made before the pack and removed after it. It is never synced:
// a pack that has lost its note is merely left to git gc.
//
// While we hold the pack's .keep, the note's name ends in keeping. That tells
// our .keep from anyone else's even after a power cut, which would have
// emptied any mark written inside it.
const keeping = ".keeping"

// claim notes a pack that is about to be installed, and gives it a .keep.
func (s *Store) claim(name string) error {
	s.inUse.Store(name, nil)
	err := touch(s.notes, name+keeping)
	if errors.Is(err, fs.ErrNotExist) {
		err = s.notes.MakeDirs("")
		if err == nil {
			err = touch(s.notes, name+keeping)
		}
	}
	if err != nil {
		return err
	}
	return touch(s.packs, name+".keep")
}

// unkeep ends a claim. A pack that got as far as its index stays, since git
// may be counting on it; one that did not is removed.
func (s *Store) unkeep(name string) error {
	defer s.inUse.Delete(name)
	index, err := s.packs.Info(name + ".idx")
	if err != nil {
		return err
	}
	if index.Kind == fsguard.Missing {
		if err := remove(s.packs, name+".pack", name+".keep"); err != nil {
			return err
		}
		return remove(s.notes, name+keeping)
	}
	if err := remove(s.packs, name+".keep"); err != nil {
		return err
	}
	if err := s.notes.Rename(name+keeping, name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func touch(dir *fsguard.Store, name string) error { return overwrite(dir, name, nil) }

// overwrite writes a note that never shrinks. It does so in place, which leaves
// no temporary to sweep and, unlike a rename, does not make ext4 flush it.
func overwrite(dir *fsguard.Store, name string, data []byte) error {
	f, err := dir.OpenHandle(name, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	if len(data) > 0 {
		_, err = f.Write(data)
	}
	return cmp.Or(err, f.Close())
}

// noted returns the pack that a file in the notes folder stands for.
func noted(note string) (name string, kept, ok bool) {
	name, kept = strings.CutSuffix(note, keeping)
	checksum, err := ParseID(strings.TrimPrefix(name, "pack-"))
	return name, kept, err == nil && name == packName(checksum)
}

// Usage returns the bytes that our packs and their indexes take, and how many
// packs there are. Objects that git gc has moved to its own pack do not count.
func (s *Store) Usage() (bytes int64, packs int, err error) {
	if err := s.checkWritable(); err != nil {
		return 0, 0, err
	}
	notes, err := s.notes.Names("")
	if err != nil {
		return 0, 0, err
	}
	for _, note := range notes {
		name, _, ok := noted(note)
		if !ok {
			continue
		}
		data, index, err := s.stat(name)
		if err != nil {
			return 0, 0, err
		}
		bytes += data.Size + index.Size
		if index.Kind != fsguard.Missing {
			packs++
		}
	}
	return bytes, packs, nil
}

// owns reports whether a pack is ours, and so is known to have been synced.
func (s *Store) owns(p *packFile) bool {
	if s.notes == nil || p.dir.Root() != s.packs.Root() {
		return false
	}
	notes, _ := s.notes.Names("") // in doubt, it is not
	return isOurs(notes, p.name)
}

func (s *Store) stat(name string) (data, index fsguard.Stat, err error) {
	data, err = s.packs.Info(name + ".pack")
	if err == nil {
		index, err = s.packs.Info(name + ".idx")
	}
	return data, index, err
}

// sweep removes what a crash or git gc left of ours. It returns our packs,
// and the files that were in the pack folder.
func (s *Store) sweep() (ours, files []string, err error) {
	if err := s.checkWritable(); err != nil {
		return nil, nil, err
	}
	notes, err := s.notes.Names("")
	if err != nil {
		return nil, nil, err
	}
	files, err = s.packs.Names("")
	if err != nil {
		return nil, nil, err
	}
	for _, file := range files {
		if !strings.HasPrefix(file, s.tempPrefix) || s.using(file[:strings.LastIndexByte(file, '-')]) {
			continue
		}
		if err := remove(s.packs, file); err != nil {
			return nil, nil, err
		}
	}
	for _, note := range notes {
		name, kept, ok := noted(note)
		if !ok || s.using(name) {
			continue
		}
		if kept {
			if err := s.unkeep(name); err != nil {
				return nil, nil, err
			}
			files = slices.DeleteFunc(files, func(file string) bool { return file == name+".keep" })
		}
		// A pack that has lost only its index stays: git index-pack can mend it.
		switch data, index := listed(files, name+".pack"), listed(files, name+".idx"); {
		case data && index:
			ours = append(ours, name)
		case index:
			err = s.removePack(name)
		case !data:
			err = remove(s.notes, name)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return slices.Compact(ours), files, nil
}

func (s *Store) using(name string) bool {
	_, ok := s.inUse.Load(name)
	return ok
}

func (s *Store) removePack(name string) error {
	if err := remove(s.packs, name+".rev", name+".pack", name+".idx"); err != nil {
		return err
	}
	return remove(s.notes, name)
}
