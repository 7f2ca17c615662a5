package repocopy

import (
	"errors"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// A packSet has open the whole packs of one pooled folder of objects.
type packSet struct {
	dir   *fsguard.Store // the pack folder
	files []string
	names []string // of the whole packs
	open  map[string]*pack.Contents
}

func openPacks(objects *fsguard.Store) (*packSet, error) {
	s := &packSet{dir: objects.Sub(packFolder), open: map[string]*pack.Contents{}}
	var err error
	s.files, err = s.dir.Names("")
	if err != nil {
		return nil, err
	}
	for _, name := range packsIn(s.files) {
		c, err := pack.OpenContents(s.dir, name)
		if errors.Is(err, errs.Corrupt) {
			continue
		}
		if err != nil {
			s.close()
			return nil, err
		}
		s.open[name] = c
		whole, err := c.Describes(s.dir, name)
		if err != nil {
			s.close()
			return nil, err
		}
		if whole {
			s.names = append(s.names, name)
		}
	}
	return s, nil
}

func (s *packSet) close() {
	for _, c := range s.open {
		_ = c.Close() // only read
	}
	clear(s.open)
}

// cover adds to chosen the packs, among those given, that it takes to have the objects.
// It reports false at the first that none has.
func (s *packSet) cover(ids iter.Seq[pack.ID], among []string, chosen *[]string) bool {
	for id := range ids {
		has := func(name string) bool { return s.open[name].Has(id) }
		if slices.ContainsFunc(*chosen, has) {
			continue
		}
		i := slices.IndexFunc(among, has)
		if i < 0 {
			return false
		}
		*chosen = append(*chosen, among[i])
	}
	return true
}

// coverPack is cover for a pack of which the index may be all that is left.
func (s *packSet) coverPack(name string, among []string, chosen *[]string) bool {
	c, err := pack.OpenContents(s.dir, name)
	if err != nil {
		return false
	}
	defer c.Close() //nolint:errcheck // only read
	return s.cover(c.All(), among, chosen)
}

// coverLoose is cover for a loose object, by its path.
func (s *packSet) coverLoose(at string, among []string, chosen *[]string) bool {
	id := plumbing.NewHash(strings.Replace(at, "/", "", 1)) // which cuts a SHA-256 id to its key
	return s.cover(slices.Values([]pack.ID{id}), among, chosen)
}

// resolve returns the pooled files that hold the objects of those wanted, in an order in
// which git can be given them. lost names some that are not to be had.
func resolve(objects *fsguard.Store, wanted []string) (files, lost []string, _ error) {
	s, err := openPacks(objects)
	if err != nil {
		return nil, nil, err
	}
	defer s.close()
	var chosen, absent []string
	for _, at := range wanted {
		file, packed := strings.CutPrefix(at, packFolder+"/")
		name, isIndex := strings.CutSuffix(file, ".idx")
		switch {
		case packed && !isIndex:
		case packed && slices.Contains(s.names, name):
			chosen = append(chosen, name)
		case packed:
			absent = append(absent, at)
		default:
			st, err := objects.Info(at)
			if err != nil {
				return nil, nil, err
			}
			if st.Size == 0 {
				absent = append(absent, at)
			} else {
				files = append(files, at)
			}
		}
	}
	for _, at := range absent {
		name, packed := strings.CutSuffix(path.Base(at), ".idx")
		if packed && !s.coverPack(name, s.names, &chosen) || !packed && !s.coverLoose(at, s.names, &chosen) {
			lost = append(lost, at)
		}
	}
	if len(lost) > 0 {
		// A reader holds no lock, so a capture may have pooled a pack and thinned out what that covers.
		now, err := s.dir.Names("")
		if err != nil {
			return nil, nil, err
		}
		if !slices.Equal(now, s.files) {
			return resolve(objects, wanted)
		}
	}
	for _, file := range partsOf(s.files, chosen...) {
		files = append(files, packFolder+"/"+file)
	}
	return files, lost, nil
}

// thin removes from a pooled folder of objects what git no longer has, if the packs that it
// does have, and that are durably pooled, hold the same objects.
func thin(objects, live *fsguard.Store) error {
	s, err := openPacks(objects)
	if err != nil {
		return err
	}
	defer s.close()
	liveFiles, err := live.Names(packFolder)
	if err != nil {
		return err
	}
	current := slices.DeleteFunc(slices.Clone(s.names), func(name string) bool { return !listed(liveFiles, name+".pack") })
	var spare []string
	for _, name := range s.names {
		// Only a promisor pack excuses what its objects name and the repository lacks.
		if !slices.Contains(current, name) && !listed(s.files, name+".promisor") && s.coverPack(name, nil, &current) {
			spare = append(spare, packFolder+"/"+name+".pack")
		}
	}
	err = eachFile(objects, "", func(at string) error {
		if len(path.Dir(at)) == 2 && s.coverLoose(at, nil, &current) {
			spare = append(spare, at)
		}
		return nil
	})
	s.close()
	for i := 0; err == nil && i < len(spare); i++ {
		err = objects.Remove(spare[i])
	}
	return err
}

// eachFile calls do with the path of every file below a folder.
func eachFile(dir *fsguard.Store, at string, do func(at string) error) error {
	names, err := dir.Names(at)
	for i := 0; err == nil && i < len(names); i++ {
		child := path.Join(at, names[i])
		var st fsguard.Stat
		st, err = dir.Info(child)
		if st.Kind == fsguard.Folder {
			err = eachFile(dir, child, do)
		} else if err == nil {
			err = do(child)
		}
	}
	return err
}
