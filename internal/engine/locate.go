package engine

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/home"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/stage"
)

// Locate returns the owner of the workspace that dir is in: a repository, looking
// upward as git does, or else a folder that has a store, or else dir. If dir is gone,
// it is only ever a workspace that went with it.
func Locate(ctx context.Context, dir string) (owner.Owner, error) {
	dir, err := Resolve(ctx, dir)
	if err != nil {
		return nil, err
	}
	if owner.Gone(dir) {
		return locateGone(ctx, dir)
	}
	if owner.Deserted(dir) {
		if worktree := desertedWorktrees(ctx, dir)[dir]; worktree != nil {
			return worktree, nil
		}
	}
	o, err := owner.Locate(ctx, dir, func(folder string) (bool, error) {
		e, err := inHome(ctx, folder)
		if errors.Is(err, home.ErrClosed) {
			err = nil // for whoever needs the store to say
		}
		return e != nil, err
	})
	if err != nil {
		return nil, err
	}
	passOver := len(dir) > len(o.Root()) && refused(o)
	for folder := dir; len(folder) > len(o.Root()); folder = filepath.Dir(folder) {
		if passOver && hasStore(ctx, folder) || standsApart(ctx, folder) {
			return owner.OpenPlain(ctx, folder)
		}
	}
	if passOver {
		return owner.OpenPlain(ctx, dir)
	}
	return o, nil
}

// Resolve is [owner.Resolve], with a deleted workspace's folder as it was spelled. The disk
// can no longer say that, and a shell or an agent may know it in another case.
func Resolve(ctx context.Context, path string) (string, error) {
	path, err := owner.Resolve(path)
	if err != nil || !owner.Gone(path) {
		return path, err
	}
	above := Surviving(path)
	root, err := fsguard.OpenRoot(ctx, above)
	if err != nil {
		return path, nil // it may have been typed rightly
	}
	defer root.Close()
	if root.Unambiguous(fsguard.Address(path[len(above):])) {
		return path, nil
	}
	known := slices.Sorted(maps.Keys(desertedWorktrees(ctx, above)))
	entries, _ := homeEntries(ctx) // for whoever needs the store to say
	for _, e := range entries {
		known = append(known, string(e.Folder))
	}
	for folder := path; folder != above && !slices.Contains(known, folder); folder = filepath.Dir(folder) {
		for _, was := range known {
			if strings.HasPrefix(was, above) && root.Confuses(fsguard.Address(was), fsguard.Address(folder)) {
				return was + path[len(folder):], nil
			}
		}
	}
	return path, nil
}

func locateGone(ctx context.Context, dir string) (owner.Owner, error) {
	above := Surviving(dir)
	worktrees := desertedWorktrees(ctx, above)
	for folder := dir; folder != above; folder = filepath.Dir(folder) {
		if worktree := worktrees[folder]; worktree != nil {
			return worktree, nil
		}
		e, err := inHome(ctx, folder)
		if err != nil {
			return nil, err
		}
		if e != nil {
			return owner.OpenGone(ctx, folder)
		}
	}
	return nil, noFolder(ctx, dir)
}

// Surviving returns path, or if that is gone the nearest folder above.
func Surviving(path string) string {
	for owner.Gone(path) && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return path
}

// desertedWorktrees returns, by folder, those of the repository around near and of
// each that the home knows. Nothing else leads from such a folder to its repository.
// One that will not open must not hide the others.
func desertedWorktrees(ctx context.Context, near string) map[string]*owner.Checkout {
	var repositories []*owner.GitDir
	entries, _ := homeEntries(ctx)
	for _, e := range entries {
		if git := repositoryOf(ctx, string(e.Folder)); git != nil {
			repositories = append(repositories, git)
		}
	}
	around, err := owner.Find(ctx, near)
	if err == nil {
		repositories = append(repositories, around.GitDir)
	}
	byFolder := map[string]*owner.Checkout{}
	for _, git := range repositories {
		worktrees, _ := git.DesertedWorktrees()
		for _, w := range worktrees {
			byFolder[w.Root()] = w
		}
	}
	return byFolder
}

// repositoryOf opens that of a [owner.Owner.MainRoot], or returns nil.
func repositoryOf(ctx context.Context, main string) *owner.GitDir {
	if main == "" {
		return nil
	}
	checkout, err := owner.Open(ctx, main)
	if err == nil {
		return checkout.GitDir
	}
	bare, err := owner.OpenGitDir(ctx, main)
	if err != nil {
		return nil
	}
	return bare
}

// apartFile, in a home store, says that its workspace has been one inside another's
// repository. It stays one without a .git, or the next undo would be the other's.
const apartFile = "apart"

// refused reports whether o may not be a workspace, as a home folder that is a repository
// of dotfiles. The folders in it are then plain ones.
func refused(o owner.Owner) bool { return errors.Is(owner.CheckRoot(o), errs.Exhausted) }

func hasStore(ctx context.Context, folder string) bool {
	e, _ := inHome(ctx, folder) // whoever opens the store says what is wrong with the home
	return e != nil
}

func standsApart(ctx context.Context, folder string) bool {
	e, _ := inHome(ctx, folder) // a store in git works without a home
	if e == nil {
		return false
	}
	st, _ := e.Dir.Info(apartFile)
	return st.Kind == fsguard.File
}

// keepApart writes the [apartFile] if that is due.
func (tx *Tx) keepApart(ctx context.Context) error {
	_, plain := tx.Owner.Repository()
	if tx.place.entry == nil || tx.Owner.StateID() != "" || plain != nil && !tx.Owner.Gone() {
		return nil
	}
	st, err := tx.place.entry.Dir.Info(apartFile)
	if err != nil || st.Kind != fsguard.Missing {
		return err
	}
	_, err = owner.Find(ctx, Surviving(filepath.Dir(tx.Owner.Root())))
	if err != nil {
		return nil // no repository that could take its place
	}
	return tx.place.entry.Dir.WriteFile(apartFile, nil, 0o600)
}

// openAround opens the workspace from which the folder dir was deleted. Its history
// must have that folder, or a mistyped path would reach whatever lies above.
func openAround(ctx context.Context, dir string, opts Options, placing Placing) *Workspace {
	dir, err := Resolve(ctx, dir)
	if err != nil || !owner.Gone(dir) {
		return nil
	}
	opts.MustExist = true
	w, err := Open(ctx, Surviving(dir), opts, placing)
	if err != nil {
		return nil
	}
	inside, _ := filepath.Rel(w.root, dir) // both are absolute
	last, _ := In(ctx, w.View, func(tx *Tx) (*history.Checkpoint, error) {
		return lastWith(tx.Log, func(s *stage.Snapshot) bool {
			spelled, _ := stage.Scope{fsguard.Address(filepath.ToSlash(inside))}.SpelledIn(tx.Root, s) // none, if it is no address
			return len(spelled) > 0 && ownsFolder(s, spelled[0])
		})
	})
	if last == nil {
		_ = w.Close() // only read
		return nil
	}
	return w
}

// ownsFolder reports whether a snapshot has the folder, outside any other workspace.
func ownsFolder(s *stage.Snapshot, folder fsguard.Address) bool {
	nested, _ := s.Nested() // what cannot be read has no node either
	for repository := range nested {
		if repository.Contains(folder) {
			return false
		}
	}
	n, _ := s.Node(folder)
	return n.Kind == stage.Folder || (n.IsFolder || n.Inside) && n.Reason != stage.Worktree
}
