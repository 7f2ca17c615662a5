package owner

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

const worktreesFolder = "worktrees"

// GitFilePart is what a crash leaves of a .git file being written.
const GitFilePart = "..git.part"

// forkMark is a file in the git folder of a worktree that [GitDir.AddWorktree] made.
const forkMark = "sprawling-fork"

// A Worktree is one checkout of the repository.
type Worktree struct {
	ID      string // git's name for it; "" for the main one
	Root    string // where git last saw it; it may be gone
	StateID string
	Git     *fsguard.Store
}

// IsFork reports whether sprawl made the worktree, and not git.
func (w Worktree) IsFork() bool {
	st, _ := w.Git.Info(forkMark)
	return st.Kind != fsguard.Missing
}

// Worktrees lists the worktrees as git does, the main one first.
func (d *GitDir) Worktrees() ([]Worktree, error) {
	root, err := d.mainRoot()
	if err != nil {
		return nil, err
	}
	ids, err := d.Common.Names(worktreesFolder)
	if err != nil {
		return nil, err
	}
	trees := []Worktree{{Root: root, Git: d.Common}}
	for _, id := range ids {
		git := d.Common.Sub(worktreesFolder + "/" + id)
		dotGit, err := readLine(git, "gitdir")
		if absent(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		state, err := stateID(git)
		if err != nil {
			return nil, err
		}
		trees = append(trees, Worktree{id, realOrSame(filepath.Dir(resolve(git.Root(), dotGit))), state, git})
	}
	return trees, nil
}

// Worktrees knows where this worktree is, even if git has not been told of a move.
func (c *Checkout) Worktrees() ([]Worktree, error) {
	trees, err := c.GitDir.Worktrees()
	for i, w := range trees {
		if w.Git.Root() == c.Git.Root() {
			trees[i].Root = c.root
		}
	}
	return trees, err
}

// mainRoot returns the main work tree or, where git cannot tell or there is
// none, the git folder.
func (d *GitDir) mainRoot() (string, error) {
	common := d.Common.Root()
	local, own, err := d.Main().readOwnConfig()
	if err != nil {
		return "", err
	}
	for _, file := range []configFile{own, local} {
		if path, ok := file.Get("core.worktree"); ok {
			return realOrSame(resolve(common, path)), nil
		}
	}
	if filepath.Base(common) == ".git" {
		return filepath.Dir(common), nil
	}
	return common, nil
}

// AddWorktree registers the empty folder root as a linked worktree on branch,
// a full or short name, and opens it. It makes no branch, index or files.
// Calling it again, after a crash or a success, gives the same result.
func (d *GitDir) AddWorktree(ctx context.Context, root, branch string) (*Checkout, error) {
	if !strings.HasPrefix(branch, branchPrefix) {
		branch = branchPrefix + branch
	}
	if err := ValidRef(branch); err != nil {
		return nil, err
	}
	root, err := realFolder(root)
	if err != nil {
		return nil, err
	}
	tree := fsguard.OpenStore(ctx, root)
	known, err := d.worktreeAt(root)
	if err != nil {
		return nil, err
	}
	id, err := d.pointsAt(tree)
	if err != nil {
		return nil, err
	}
	if known == nil {
		if err := d.register(tree, branch, id != ""); err != nil {
			return nil, err
		}
	} else if head, err := d.seenFrom(known.Git).refs().read("HEAD"); err != nil {
		return nil, err
	} else if head.Target != branch || id != known.ID {
		return nil, errs.New(errs.Conflict, "git already has a worktree at %q", root).
			WithHint("choose another folder or, if that one was deleted, run `git worktree prune`")
	}
	if err := d.Common.SyncDir(worktreesFolder); err != nil {
		return nil, err
	}
	added, err := open(tree, root)
	if err != nil {
		return nil, err
	}
	return added, added.KeepState()
}

// register writes the .git file and then renames a whole git folder into
// place. In the other order `git gc` could prune the folder in between.
func (d *GitDir) register(tree *fsguard.Store, branch string, resumed bool) error {
	names, err := tree.Names("")
	if err != nil {
		return err
	}
	leftover := func(name string) bool {
		return name == ".git" && resumed || name == GitFilePart
	}
	if names = slices.DeleteFunc(names, leftover); len(names) > 0 {
		return errs.New(errs.Conflict, "%q is not empty: it holds %q", tree.Root(), names[0]).WithHint("choose a new or empty folder")
	}
	taken, err := d.Common.Names(worktreesFolder)
	if err != nil {
		return err
	}
	base := plainName(filepath.Base(tree.Root()))
	id := base
	for n := 1; slices.ContainsFunc(taken, func(name string) bool { return strings.EqualFold(name, id) }); n++ {
		id = base + strconv.Itoa(n)
	}
	name, draft := worktreesFolder+"/"+id, draftName()
	defer func() { _ = d.Common.RemoveAll(draft) }()
	if err := d.refs().startWorktree(d.Common.Sub(draft), branch); err != nil {
		return err
	}
	for _, file := range [...]struct{ name, line string }{
		{"commondir", "../.."},
		{forkMark, branch},
		{"gitdir", filepath.ToSlash(tree.Path(".git"))},
	} {
		if err := d.Common.WriteFile(draft+"/"+file.name, []byte(file.line+"\n"), 0o666); err != nil {
			return err
		}
	}
	if err := tree.WriteFile(".git", gitFile(d.Common.Path(name)), 0o666); err != nil {
		return err
	}
	return inFolder(d.Common, name, func() error { return d.Common.RenameNoReplace(draft, name) })
}

// RemoveWorktree unregisters the linked worktree at root, even a half-made
// one, and removes its .git file. Its files and its state stay.
func (d *GitDir) RemoveWorktree(root string) error {
	root = realOrSame(root)
	known, err := d.worktreeAt(root)
	if err != nil {
		return err
	}
	if known != nil {
		// One rename, so that git never sees half of it.
		draft := draftName()
		err := inFolder(d.Common, draft, func() error { return d.Common.Rename(worktreesFolder+"/"+known.ID, draft) })
		if err == nil {
			err = d.Common.SyncDir(worktreesFolder)
		}
		if err == nil {
			err = d.Common.RemoveAll(draft)
		}
		if err != nil {
			return err
		}
	}
	tree := d.Common.At(root)
	if err := tree.Remove(GitFilePart); err != nil && !absent(err) {
		return err
	}
	if id, err := d.pointsAt(tree); id == "" {
		return err
	}
	if err := tree.Remove(".git"); err != nil {
		return err
	}
	return tree.SyncDir("")
}

// worktreeAt returns the linked worktree registered at root, or nil.
func (d *GitDir) worktreeAt(root string) (*Worktree, error) {
	trees, err := d.Worktrees()
	if i := slices.IndexFunc(trees, func(w Worktree) bool { return w.ID != "" && w.Root == root }); i >= 0 {
		return &trees[i], nil
	}
	return nil, err
}

// pointsAt returns the id of the worktree of this repository that tree's .git
// file names, or "". That worktree need not exist.
func (d *GitDir) pointsAt(tree *fsguard.Store) (string, error) {
	if st, err := tree.Info(".git"); st.Kind != fsguard.File {
		return "", err
	}
	target, err := readGitFile(tree)
	if err != nil {
		return "", unusable(tree, err)
	}
	target = resolve(tree.Root(), target)
	parent := filepath.Dir(target)
	if filepath.Base(parent) != worktreesFolder || realOrSame(filepath.Dir(parent)) != d.Common.Root() {
		return "", nil
	}
	return filepath.Base(target), nil
}
