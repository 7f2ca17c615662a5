package upkeep

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
)

// A Remnant is a place where forgotten bytes still are, or would come back from.
type Remnant struct {
	Path  fsguard.Address `json:"path"`
	Where string          `json:"where"`
	Fix   string          `json:"fix"` // what to do about it
}

// Quote makes text one word of a command that is shown to a person.
func Quote[T ~string](text T) string {
	if strings.Trim(string(text), "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/") == "" {
		return string(text)
	}
	return "'" + strings.ReplaceAll(string(text), "'", `'\''`) + "'"
}

func splitRefs(refs []owner.Ref) (pins, owners []owner.Ref) {
	for _, ref := range refs {
		if strings.HasPrefix(ref.Name, history.Pins) {
			pins = append(pins, ref)
		} else {
			owners = append(owners, ref)
		}
	}
	return pins, owners
}

// remains says what keeps each purged version that is still in the repository.
func (w *rewriter) remains(ctx context.Context) (left []Remnant, err error) {
	blobs := w.blobs()
	for id := range blobs {
		if has, err := w.Objects.Has(id); err != nil {
			return nil, err
		} else if !has {
			delete(blobs, id)
		}
	}
	if len(blobs) == 0 {
		return nil, nil
	}
	roots, err := w.Roots()
	if err != nil {
		return nil, err
	}
	pins, _ := splitRefs(roots.Refs)
	isKeeper := func(pin owner.Ref) bool { return strings.HasPrefix(pin.Name, history.KeptPins) }
	keepers := slices.DeleteFunc(slices.Clone(pins), func(pin owner.Ref) bool { return !isKeeper(pin) })
	kept, err := w.Reach(ctx, owner.Tips(keepers), slices.Collect(maps.Keys(w.ownedCommits())))
	if err != nil {
		return nil, err
	}
	left, pinned, err := w.stillPinned(ctx, slices.DeleteFunc(pins, isKeeper), blobs)
	if err != nil {
		return nil, err
	}
	staged, err := w.Reach(ctx, roots.Staged, nil)
	if err != nil {
		return nil, err
	}
	logged, err := w.Reach(ctx, slices.DeleteFunc(roots.Logged, w.owned.Has), slices.Collect(maps.Keys(w.ownedCommits())))
	if err != nil {
		return nil, err
	}
	for id, path := range blobs {
		r := Remnant{Path: path}
		switch {
		case w.owned.Has(id):
			r.Where, r.Fix = "a branch, tag or stash of yours has a version of it", "if that version must go too, rewrite the history, as with `git filter-repo --invert-paths --path "+Quote(path)+"`"
		case staged.Has(id):
			r.Where, r.Fix = "it is staged", "run `git rm --cached -f -- "+Quote(path)+"` in the worktree that has it staged"
		case pinned[id]:
			continue
		case kept.Has(id):
			r.Where, r.Fix = "a commit or stash that undo can bring back has a version of it", "run `sprawlctl prune` to drop the checkpoints from that time"
		case logged.Has(id):
			r.Where, r.Fix = "a reflog reaches it", "run `git reflog expire --expire-unreachable=now --all`, which also drops all stashes but the last, and `git gc --prune=now`"
		default:
			r.Where, r.Fix = "it is among the objects that only git may remove", "run `git gc --prune=now`"
		}
		left = append(left, r)
	}
	return ordered(left), nil
}

func ordered(left []Remnant) []Remnant {
	slices.SortFunc(left, func(a, b Remnant) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Where, b.Where)) })
	return slices.Compact(left)
}

// noteKeys gives each version found the key that a SHA-256 owner would have for
// it, while its bytes can still be read.
func (w *rewriter) noteKeys() error {
	if !w.Owned.SHA256() {
		return nil
	}
	for _, v := range slices.Collect(maps.Keys(w.found)) {
		key, err := w.Objects.Rehash(plumbing.NewHash(v.Blob), pack.BlobKey)
		if err == nil {
			delete(w.found, v)
			v.Key = key.String()
			w.found[v] = true
		} else if ignoreAbsent(err) != nil {
			return err
		}
	}
	return nil
}

// remainsByKey finds the purged versions that a SHA-256 owner has.
func (w *rewriter) remainsByKey() (left []Remnant, err error) {
	for v := range w.found {
		if v.Key == "" || !w.Owned.SHA256() || v.Blob == pack.Hash(plumbing.BlobObject, nil).String() {
			continue
		}
		if has, err := w.Owned.Has(plumbing.NewHash(v.Key)); err != nil {
			return nil, err
		} else if has {
			left = append(left, Remnant{v.Path, "your repository has a version of it", "unstage it and run `git gc --prune=now`; if it was committed, " +
				"first rewrite the history, as with `git filter-repo --invert-paths --path " + Quote(v.Path) + "`"})
		}
	}
	return ordered(left), nil
}

// ownedCommits are where a walk may stop, as all beneath them is owned.
func (w *rewriter) ownedCommits() pack.Set {
	commits := maps.Clone(w.owned)
	maps.DeleteFunc(commits, func(_ pack.ID, kind plumbing.ObjectType) bool { return kind != plumbing.CommitObject })
	return commits
}

// stillPinned finds the blobs that checkpoints have under another name, or that
// a pin holds which no ledger knows.
func (w *rewriter) stillPinned(ctx context.Context, pins []owner.Ref, blobs map[pack.ID]fsguard.Address) (left []Remnant, pinned map[pack.ID]bool, err error) {
	all, err := readCatalogs(ctx, w.Tx, w.own)
	if err != nil {
		return nil, nil, err
	}
	wanted := func(id pack.ID) bool { return blobs[id] != "" && !w.owned.Has(id) }
	pinned = map[pack.ID]bool{}
	seen := map[Remnant]bool{}
	note := func(id pack.ID, where, fix string) { pinned[id], seen[Remnant{blobs[id], where, fix}] = true, true }
	noteCopy := func(id pack.ID, path fsguard.Address) { pinned[id], seen[copied(blobs[id], path)] = true, true }
	search, inStagedPin := newSearch(w.Objects, wanted), map[string]bool{}
	for _, pin := range pins {
		found, err := search.in(pin.ID)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, nil, err
		}
		_, live := all.lookUp(pin.ID.String())
		for _, s := range found {
			if live {
				noteCopy(s.id, s.path)
			} else if pin.Name == history.StagedPin(pin.ID.String()) {
				inStagedPin[pin.ID.String()] = true
			} else {
				note(s.id, "a checkpoint that is in no ledger holds it", "run `git --git-dir "+Quote(w.Path())+" update-ref -d "+Quote(pin.Name)+"`")
			}
		}
	}
	for _, b := range all {
		for i := 0; i < len(b.checkpoints) && len(inStagedPin) > 0; i++ {
			s, err := b.Snapshot(b.checkpoints[i].Checkpoint)
			if err != nil {
				return nil, nil, err
			}
			if !inStagedPin[s.Manifest.Index.Staged] {
				continue
			}
			delete(inStagedPin, s.Manifest.Index.Staged)
			st, err := readStaging(w.Objects, s)
			if err != nil {
				return nil, nil, err
			}
			for e := range st.index.All() {
				if wanted(st.blob(e.ID)) {
					noteCopy(st.blob(e.ID), fsguard.Address(e.Path))
				}
			}
		}
	}
	return slices.Collect(maps.Keys(seen)), pinned, nil
}
