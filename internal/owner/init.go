package owner

import (
	"context"
	"crypto/rand"
	"fmt"
	"runtime"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// A new repository is built under a name that captures skip.
const initPrefix, initSuffix = ".git-init-", ".staging"

// Init creates an empty repository in root and opens it. If root already has
// a .git, or gains one meanwhile, Init is [Open].
func Init(ctx context.Context, root string) (*Checkout, error) {
	root, err := realFolder(root)
	if err != nil {
		return nil, err
	}
	tree := fsguard.OpenStore(ctx, root)
	if st, err := dotGit(tree); err != nil {
		return nil, err
	} else if st.Kind != fsguard.Missing || isBare(tree) {
		return open(tree, root)
	}

	draft := initPrefix + rand.Text() + initSuffix
	err = populate(tree, draft)
	if err == nil {
		if st, _ := tree.Info(".git"); st.Kind == fsguard.Folder {
			_ = tree.Remove(".git") // only an empty one goes
		}
		err = tree.RenameNoReplace(draft, ".git")
	}
	if err != nil {
		_ = tree.RemoveAll(draft)
		if st, _ := dotGit(tree); st.Kind == fsguard.Missing {
			return nil, err
		}
	}
	if err := tree.SyncDir(""); err != nil {
		return nil, err
	}
	sweepInit(tree)
	return open(tree, root)
}

// SweepInit removes the drafts of a repository from a folder that has one. None
// can win any more, whether its maker is dead or still at work.
func (c *Checkout) SweepInit() { sweepInit(c.Common.At(c.root)) }

func sweepInit(tree *fsguard.Store) {
	names, _ := tree.Names("")
	for _, name := range names {
		if strings.HasPrefix(name, initPrefix) && strings.HasSuffix(name, initSuffix) {
			_ = tree.RemoveAll(name)
		}
	}
}

// populate durably builds a git folder at draft.
func populate(tree *fsguard.Store, draft string) error {
	user, err := loadConfig(tree, nil)
	if err != nil {
		return err
	}
	branch, ok := user.Get("init.defaultBranch")
	if !ok {
		branch = "main"
	}
	if ValidRef(branchPrefix+branch) != nil {
		return badValue("init.defaultBranch", branch, "a branch name")
	}
	git := tree.Sub(draft)
	for _, name := range []string{"info", "objects/info", "objects/pack", "refs/heads", "refs/tags"} {
		if err := git.MakeDirs(name); err != nil {
			return err
		}
	}
	if err := git.WriteFile("HEAD", []byte(symbolicPrefix+" "+branchPrefix+branch+"\n"), 0o666); err != nil {
		return err
	}
	abilities, err := probe(git)
	if err != nil {
		return err
	}
	const config = "[core]\n\trepositoryformatversion = 0\n\tbare = false\n\tlogallrefupdates = true\n\tautocrlf = false\n"
	return git.WriteFile("config", []byte(config+abilities), 0o666)
}

// probe returns the core settings that describe the filesystem under git,
// found by trying things on its HEAD.
func probe(git *fsguard.Store) (string, error) {
	before, err := git.Info("HEAD")
	if err != nil {
		return "", err
	}
	modes := false
	if git.SetPerm("HEAD", before.Perm^0o100) == nil {
		after, err := git.Info("HEAD")
		if err != nil {
			return "", err
		}
		modes = after.Perm != before.Perm && before.Perm&0o100 == 0
		if err := git.SetPerm("HEAD", before.Perm); err != nil {
			return "", err
		}
	}
	settings := fmt.Sprintf("\tfilemode = %t\n", modes)

	if links, err := git.SupportsLinks(); err != nil {
		return "", err
	} else if !links {
		settings += "\tsymlinks = false\n"
	}
	if runtime.GOOS == "darwin" { // git heeds it nowhere else, and every filesystem of Apple's folds Unicode
		settings += "\tprecomposeunicode = true\n"
	}
	folded, err := git.Info("hEaD")
	if folded.Kind != fsguard.Missing {
		settings += "\tignorecase = true\n"
	}
	return settings, err
}
