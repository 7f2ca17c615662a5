package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/home"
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

// dismissedFile, in a linked worktree's state, says that it was removed on purpose.
const dismissedFile = "dismissed"

// Dismiss keeps a removed worktree off the list of what is lost. Its folder still leads to it.
func (tx *Tx) Dismiss(id string) error {
	return tx.Store.Folder(id).WriteFile(dismissedFile, nil, 0o600)
}

// A Removed is a linked worktree that git no longer knows, and whose folder is gone.
type Removed struct {
	Folder string `json:"folder"`
	// Main is the work tree of its repository.
	Main string `json:"main"`
	// Last is the last checkpoint that had the folder.
	Last Summary `json:"last"`

	dismissed bool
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
	var all []*Removed
	for _, main := range slices.Compact(slices.Sorted(slices.Values(mains))) {
		// One that will not open must not hide the others.
		removed, _ := removedFrom(ctx, main, func(noted string) bool { return noted == folder })
		all = append(all, removed...)
	}
	if len(all) == 0 {
		return nil
	}
	latest := slices.MinFunc(all, newestFirst)
	return errs.New(errs.NotFound, "%w", latest).
		WithHint("checkpoint %s has its files: `sprawlctl recover` with its folder makes it again", history.Short(latest.Last.ID))
}

// removedFrom returns the removed worktrees of the repository at main whose
// folders are wanted. It opens no other's ledger.
func removedFrom(ctx context.Context, main string, wanted func(folder string) bool) (all []*Removed, err error) {
	checkout, err := owner.Find(ctx, main)
	if err != nil {
		return nil, err
	}
	w, err := OpenOwner(ctx, checkout, Options{MustExist: true}, Placing{})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	at, err := w.find(ctx, checkout)
	if err != nil {
		return nil, err
	}
	tx := at.Read(ctx)
	defer tx.End()
	ids, idsErr := tx.IDs()
	living, livingErr := checkout.Worktrees()
	if err := errors.Join(idsErr, livingErr); err != nil {
		return nil, err
	}
	for _, id := range ids {
		noted, _ := tx.Folder(id).ReadFile(folderFile) // older states have none
		if len(noted) == 0 || !wanted(string(noted)) || slices.ContainsFunc(living, func(w owner.Worktree) bool { return w.StateID == id }) {
			continue
		}
		var last *history.Checkpoint
		log, failed := tx.Log(ctx, id)
		if failed == nil {
			last, failed = lastWith(log, hasFolder)
		}
		if last != nil {
			mark, _ := tx.Folder(id).Info(dismissedFile) // in doubt, it is listed
			all = append(all, &Removed{Folder: string(noted), Main: w.root, Last: SummaryOf(last), dismissed: mark.Kind == fsguard.File})
		}
		err = errors.Join(err, failed)
	}
	return all, err
}

func newestFirst(a, b *Removed) int { return b.Last.Time.Compare(a.Last.Time) }

// listRemoved adds to a list the removed worktrees of an entry's repository, each folder once.
func listRemoved(ctx context.Context, all []Lost, e *home.Entry) ([]Lost, error) {
	main, state := e.Locate()
	if state != home.Present || repositoryOf(ctx, main) == nil {
		return all, nil
	}
	removed, err := removedFrom(ctx, main, owner.Gone)
	slices.SortFunc(removed, newestFirst)
	entry := sync.OnceValue(func() HomeEntry { return describeEntry(ctx, e) })
	seen := map[string]bool{} // a folder leads only to the latest worktree that it had
	for _, r := range removed {
		latest := !seen[r.Folder]
		seen[r.Folder] = true
		if latest && !r.dismissed && !slices.ContainsFunc(all, func(l Lost) bool { return l.Folder == r.Folder }) {
			lost := Lost{HomeEntry: entry(), Removed: true, Last: r.Last}
			lost.Folder, lost.State = r.Folder, home.Gone
			all = append(all, lost)
		}
	}
	return all, err
}
