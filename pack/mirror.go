package pack

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// packParts are the files of a pack that a mirror takes, in the order in which
// they appear there. Readers pass over a pack until it has the last two.
var packParts = []string{".promisor", ".mtimes", ".idx", ".pack"}

// Mirror makes s durably hold every object that from and its alternates hold.
// It takes their packs and loose objects by hard link, or else by copy, and git
// may be at work in from meanwhile. These files are never ours, so only
// [Store.Release] removes them; due says that it has some to remove.
//
// s must be a repository of its own that git does not write to: from now on,
// whatever in it is not ours counts as mirrored.
func (s *Store) Mirror(ctx context.Context, from *Store) (due bool, err error) {
	if ctx == nil {
		return false, errNil("context")
	}
	if err := cmp.Or(s.checkWritable(), from.checkOpen()); err != nil {
		return false, err
	}
	left, err := s.mirror(ctx, from)
	return !left.empty(), err
}

// leftovers are what a mirror has and its source no longer has.
type leftovers struct {
	packs []string
	loose []ID
}

func (l leftovers) empty() bool { return len(l.packs)+len(l.loose) == 0 }

// mirror takes what is new until it has seen the same packs before and after
// the loose objects. git installs an object's new home before it removes the
// old one, and every move is into or out of a pack, so then none was missed.
// A nil from holds nothing.
func (s *Store) mirror(ctx context.Context, from *Store) (leftovers, error) {
	dirs, err := from.folders()
	if err != nil {
		return leftovers{}, err
	}
	for range maxRelists {
		before, err := listPackParts(dirs)
		if err != nil {
			return leftovers{}, err
		}
		left, err := s.mirrorOnce(ctx, dirs, before)
		if err != nil && !errors.Is(err, errVanished) {
			return leftovers{}, err
		}
		whole := err == nil
		dirs, err = from.folders()
		if err != nil {
			return leftovers{}, err
		}
		after, err := listPackParts(dirs)
		if err != nil || whole && maps.EqualFunc(before, after, samePath) {
			return left, err
		}
	}
	return leftovers{}, errKeepsChanging()
}

func samePath(a, b *fsguard.Store) bool { return a.Root() == b.Root() }

// folders returns the objects folder and its alternates. One that has gone
// must not pass for an empty one.
func (s *Store) folders() ([]*fsguard.Store, error) {
	if s == nil {
		return nil, nil
	}
	if _, err := s.objects.Stat(""); errors.Is(err, fs.ErrNotExist) {
		return nil, errs.New(errs.NotFound, "%s is gone", s.objects.Root()).WithHint("open the repository again")
	}
	return withAlternates([]*fsguard.Store{s.objects}, s.objects, maxAlternateDepth)
}

// listPackParts returns the folder of each part of each finished pack.
func listPackParts(dirs []*fsguard.Store) (map[string]*fsguard.Store, error) {
	parts := map[string]*fsguard.Store{}
	for _, dir := range dirs {
		packs := dir.Sub(packDir)
		files, err := packs.Names("")
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			name, ok := strings.CutSuffix(file, ".idx")
			// git repack keeps the old packs until it has renamed its .tmp ones.
			if !ok || !listed(files, name+".pack") || parts[file] != nil || strings.HasPrefix(name, ".tmp-") {
				continue
			}
			for _, part := range packParts {
				if listed(files, name+part) {
					parts[name+part] = packs
				}
			}
		}
	}
	return parts, nil
}

func (s *Store) mirrorOnce(ctx context.Context, dirs []*fsguard.Store, parts map[string]*fsguard.Store) (left leftovers, err error) {
	in := intake{to: s.objects}
	defer in.close()
	left.packs, err = s.takePacks(ctx, &in, parts)
	if err != nil {
		return left, err
	}
	was := s.readStamps()
	stamps := slices.Clone(was)
	left.loose, err = s.takeLoose(ctx, &in, dirs, stamps)
	if err == nil {
		err = in.publish()
	}
	if err != nil {
		return left, err
	}
	return left, s.writeStamps(stamps, was)
}

// takePacks stages the parts that s lacks, and returns the packs left over.
func (s *Store) takePacks(ctx context.Context, in *intake, parts map[string]*fsguard.Store) (left []string, err error) {
	files, err := s.packs.Names("")
	if err != nil {
		return nil, err
	}
	notes, err := s.notes.Names("")
	if err != nil {
		return nil, err
	}
	for _, part := range packParts {
		for file, dir := range parts {
			name, ok := strings.CutSuffix(file, part)
			if !ok || listed(files, file) {
				continue
			}
			// A note that has outlived a pack of this name would make this one ours.
			if part == ".pack" && isOurs(notes, name) {
				err = remove(s.notes, name, name+keeping)
			}
			if err == nil {
				err = in.take(ctx, dir.Path(file), packDir+"/"+file)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	for _, file := range files {
		dot := max(strings.LastIndexByte(file, '.'), 0)
		name, part := file[:dot], file[dot:]
		// A pack that has lost only its index stays: git index-pack can mend it.
		lone := listed(files, name+".pack") && !listed(files, name+".idx")
		if slices.Contains(packParts, part) && parts[name+".idx"] == nil && !isOurs(notes, name) && !lone {
			left = append(left, name)
		}
	}
	if len(left) == 0 {
		return nil, nil
	}
	return s.removable(slices.Compact(left), files)
}

func isOurs(notes []string, pack string) bool {
	return listed(notes, pack) || listed(notes, pack+keeping)
}

// Dissociate has a repository whose alternates have all gone take over what from
// holds, and forget them. It does nothing to any other.
func (s *Store) Dissociate(ctx context.Context, from *Store) error {
	const alternates = "info/alternates"
	if err := s.checkWritable(); err != nil {
		return err
	}
	dirs, err := s.folders()
	if err != nil || len(dirs) > 1 {
		return err
	}
	if st, err := s.objects.Info(alternates); err != nil || st.Size == 0 {
		return err
	}
	if _, err := s.Mirror(ctx, from); err != nil {
		return err
	}
	return errors.Join(s.objects.RemoveAll(stampsFile), s.objects.Remove(alternates), s.objects.SyncDir("info"))
}
