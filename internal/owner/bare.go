package owner

import (
	"fmt"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
)

// A checkpoint holds whatever lay in the folder, and no git checks it out.
const bareConfig = `[core]
	repositoryformatversion = 0
	bare = true
	sharedRepository = false
[gc]
	auto = 0
[fsck]
	gitmodulesBlob = ignore
	gitmodulesLarge = ignore
	gitmodulesName = ignore
	gitmodulesParse = ignore
	gitmodulesPath = ignore
	gitmodulesSymlink = ignore
	gitmodulesUpdate = ignore
	gitmodulesUrl = ignore
`

// InitBare durably makes a repository to hold checkpoints, in a new folder that
// nobody else knows of yet.
func InitBare(git *fsguard.Store) error {
	for _, name := range []string{"objects", "refs"} {
		if err := git.MakeDirs(name); err != nil {
			return err
		}
	}
	if err := git.WriteFile("HEAD", []byte(symbolicPrefix+" "+branchPrefix+"main\n"), 0o666); err != nil {
		return err
	}
	return git.WriteFile("config", []byte(bareConfig), 0o666)
}

// Promise tells git that a repository from [InitBare] lacks objects by design, as
// the partial clone that it mirrors does.
func (d *GitDir) Promise() error {
	const config = bareConfig + "[remote \"owner\"]\n\tpromisor = true\n"
	if old, err := d.Common.ReadFile("config"); err != nil || string(old) == config {
		return err
	}
	return d.Common.WriteFile("config", []byte(config), 0o666)
}

// SetShallow lists the commits whose parents a repository from [InitBare] lacks.
func (d *GitDir) SetShallow(ids []plumbing.Hash) error {
	if len(ids) == 0 {
		return d.Common.Remove(ShallowFile)
	}
	return d.Common.WriteFile(ShallowFile, shallowText(ids), 0o666)
}

func shallowText(ids []plumbing.Hash) (text []byte) {
	for _, id := range ids {
		text = fmt.Appendln(text, id)
	}
	return text
}
