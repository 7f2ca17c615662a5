package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
)

// folderFile, in a linked worktree's state, has its path. Once git has removed the
// worktree, nothing else leads from the one to the other.
const folderFile = "folder"

// noteFolder brings the [folderFile] up to date.
func (tx *Tx) noteFolder() error {
	if tx.Log.ID == "" {
		return nil
	}
	noted, _ := tx.Log.Folder.ReadFile(folderFile) // what cannot be read is written again
	if string(noted) == tx.Owner.Root() {
		return nil
	}
	return tx.Log.Folder.WriteFile(folderFile, []byte(tx.Owner.Root()), 0o600)
}

// A Removed is a linked worktree that git no longer knows, and whose folder is gone.
type Removed struct {
	Folder string `json:"folder"`
	// Main is the work tree of its repository.
	Main string `json:"main"`
	// Last is the last checkpoint that had the folder.
	Last Summary `json:"last"`
}

func (r *Removed) Error() string { return "git has removed the worktree " + r.Folder }

// removedAt returns an error that wraps a [*Removed], if folder is one, and else nil.
func removedAt(ctx context.Context, folder string) error {
	// A git store is in no list, but is most likely here, above the folder or beside it.
	above := Surviving(folder)
	mains := []string{".", above}
	dir := fsguard.OpenStore(ctx, above)
	names, _ := dir.Names("") // what cannot be listed is not found
	for _, name := range names {
		if st, _ := dir.Info(name + "/.git/sprawling"); st.Kind == fsguard.Folder {
			mains = append(mains, dir.Path(name))
		}
	}
	entries, _ := entriesAndAnnexes(ctx) // a store in git works without a home
	for _, e := range entries {
		mains = append(mains, string(e.Folder))
	}
	var latest *Removed
	for _, main := range slices.Compact(slices.Sorted(slices.Values(mains))) {
		// One that will not open must not hide the others.
		if r, _ := removedFrom(ctx, main, folder); r != nil && (latest == nil || r.Last.Time.After(latest.Last.Time)) {
			latest = r
		}
	}
	if latest == nil {
		return nil
	}
	return errs.New(errs.NotFound, "%w", latest).
		WithHint("checkpoint %s has its files: `sprawlctl recover` with its folder makes it again", history.Short(latest.Last.ID))
}

func removedFrom(ctx context.Context, main, folder string) (latest *Removed, _ error) {
	checkout, err := owner.Find(ctx, main)
	if err != nil {
		return nil, err
	}
	w, err := OpenOwner(ctx, checkout, Options{MustExist: true}, Placing{})
	if err != nil {
		return nil, err
	}
	err = w.View(ctx, func(tx *Tx) error {
		living, err := checkout.Worktrees()
		if err != nil {
			return err
		}
		others, err := tx.Others(ctx)
		for _, other := range others {
			noted, _ := other.Log.Folder.ReadFile(folderFile) // older states have none
			if string(noted) != folder || slices.ContainsFunc(living, func(w owner.Worktree) bool { return w.StateID == other.Log.ID }) {
				continue
			}
			last, err := lastWith(other.Log, hasFolder)
			if err != nil {
				return err
			}
			if last != nil && (latest == nil || last.Time.After(latest.Last.Time)) {
				latest = &Removed{Folder: folder, Main: w.root, Last: SummaryOf(last)}
			}
		}
		return err
	})
	return latest, errors.Join(err, w.Close())
}
