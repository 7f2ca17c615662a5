package pack

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"runtime"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
)

type mergeOptions struct {
	keep     func(ID) bool // nil keeps all
	thorough bool          // seek deltas whatever it costs
}

// merge replaces packs with one. The new pack is durable before an old one
// goes, and git gc removes only packs that it listed when it began, so at no
// moment is an object that we keep in none.
func (s *Store) merge(ctx context.Context, packs []ownPack, opt mergeOptions) error {
	if len(packs) == 0 {
		return nil
	}
	slices.SortStableFunc(packs, func(a, b ownPack) int { return cmp.Compare(b.modified, a.modified) })
	changed, dropped, err := s.rewrite(ctx, packs, opt)
	if errors.Is(err, errs.NotFound) {
		return errGitAtWork()
	}
	if err != nil || !changed {
		return err
	}
	return s.retire(packs, dropped)
}

// rewrite installs the pack that takes the place of packs, which are newest
// first, unless it would be empty or no better.
func (s *Store) rewrite(ctx context.Context, packs []ownPack, opt mergeOptions) (changed, dropped bool, err error) {
	sources := new(view).retain()
	defer sources.release()
	for _, own := range packs {
		p, err := openPack(s.packs, own.name, 0)
		if err == nil {
			sources.add(p)
			err = p.open()
		}
		if err != nil {
			return false, false, s.giveUp(own.name, err)
		}
	}
	drop, err := s.rejected(sources.packs, opt.keep)
	if err != nil {
		return false, false, err
	}
	var pl plan
	for i, p := range sources.packs {
		if !pl.addPack(p, func(id ID) bool { return !drop[id] }) {
			return false, false, s.giveUp(p.name, corrupt("%s is damaged", p.path()))
		}
		pl.markTried(p.index, packs[i].tried)
	}
	deltas, err := s.findDeltas(ctx, &pl, opt.thorough)
	if err != nil {
		return false, false, err
	}
	dropped = len(drop) > 0
	next := note{reused: lastReuse(packs), tried: pl.triedBits()}
	if len(packs) == 1 && !dropped && deltas == 0 {
		return false, false, s.writeNote(packs[0].name, next)
	}
	if len(pl.items) == 0 {
		return true, dropped, nil
	}
	d := s.newDraft()
	d.records, err = s.writeEntries(ctx, d, pl.items, nil)
	if err == nil {
		err = d.flush()
	}
	name := d.kept
	err = cmp.Or(err, d.close())
	if err == nil {
		err = s.writeNote(name, next)
	}
	return true, dropped, err
}

// giveUp explains why a pack cannot be merged. A damaged one stops being ours,
// so that it stays as it is and holds up no later merge.
func (s *Store) giveUp(name string, cause error) error {
	switch {
	case errors.Is(cause, fs.ErrNotExist):
		return errGitAtWork()
	case errors.Is(cause, errs.Corrupt):
		return cmp.Or(remove(s.notes, name), cause)
	}
	return cause
}

func errGitAtWork() error {
	return errs.New(errs.Busy, "git is using the packs that were to be merged").WithHint("try again once it has finished")
}

func (s *Store) rejected(packs []*packFile, keep func(ID) bool) (map[ID]bool, error) {
	if keep == nil {
		return nil, nil
	}
	var ids []ID
	for _, p := range packs {
		for i := range p.index.count() {
			if id := p.index.id(i); !keep(id) {
				ids = append(ids, id)
			}
		}
	}
	ids, err := s.spareGraphed(ids)
	drop := make(map[ID]bool, len(ids))
	for _, id := range ids {
		drop[id] = true
	}
	return drop, err
}

// retire removes merged packs, after a last look at whether git has taken an
// interest in them meanwhile.
func (s *Store) retire(packs []ownPack, dropped bool) error {
	files, err := s.packs.Names("")
	if err != nil {
		return err
	}
	var names []string
	for _, own := range packs {
		names = append(names, own.name)
		if !dropped {
			continue
		}
		data, err := s.packs.Info(own.name + ".pack")
		if err != nil {
			return err
		}
		if data.Mtime != own.modified {
			return errGitAtWork()
		}
	}
	names, err = s.mergeable(names, files)
	if err != nil {
		return err
	}
	// Windows removes no file that is mapped. One that another process has
	// mapped stays ours, and goes with a later merge.
	if err := s.Close(); err != nil {
		return err
	}
	removed := 0
	for _, name := range names {
		if err := s.removePack(name); err == nil {
			removed++
		} else if runtime.GOOS != "windows" {
			return err
		}
	}
	if removed < len(packs) {
		return errGitAtWork()
	}
	if dropped {
		return s.packs.SyncDir("") // what is reported gone must stay gone
	}
	return nil
}
