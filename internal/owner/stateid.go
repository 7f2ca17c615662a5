package owner

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// stateIDName is the file, in a linked worktree's git folder, that names its
// state. It goes when the worktree does, while the state stays.
const stateIDName = "sprawling-id"

// stateID names a linked worktree's state without writing anything. Git reuses
// the name of a removed worktree, so the name alone will not do. It writes
// commondir once, and not on a move or a repair, so that file's time tells one
// life of a name from the next.
func stateID(git *fsguard.Store) (string, error) {
	id, err := readLine(git, stateIDName)
	if absent(err) {
		st, err := git.Info("commondir")
		name := filepath.Base(git.Root())
		sum := sha256.Sum256(fmt.Appendf(nil, "%s %d", name, st.Mtime))
		return fmt.Sprintf("%s-%x", plainName(name), sum[:6]), err
	}
	if err == nil && !ValidStateID(id) {
		return "", errs.New(errs.Corrupt, "%q does not name a state folder", git.Path(stateIDName)).
			WithHint("write the name of this worktree's folder in .git/sprawling/worktrees into it, or remove it")
	}
	return id, err
}

// plainName returns a short likeness of name that is valid in a ref and on
// every filesystem.
func plainName(name string) string {
	const longest = 64
	plain := []byte(name[:min(len(name), longest)])
	for i := range plain {
		if wordLength(name[i:i+1], "-") == 0 {
			plain[i] = '_'
		}
	}
	return string(plain)
}

// KeepState records which state is this worktree's, so that it is found even
// after a copy of the repository that loses file times. A writer calls it
// before it writes that state. In the main worktree it costs nothing.
func (d *Checkout) KeepState() error {
	if !d.linked {
		return nil
	}
	if st, err := d.Git.Info(stateIDName); err != nil || st.Kind != fsguard.Missing {
		return err
	}
	return d.Git.WriteFile(stateIDName, []byte(d.stateID+"\n"), 0o666)
}

// ValidStateID reports whether a linked worktree can have that id.
func ValidStateID(id string) bool { return id != "" && wordLength(id, "-_") == len(id) }

// CheckOriginal refuses a copy of a linked worktree. Git takes the two for one, so
// they would share a history, and an undo in one would reverse a step of the other.
func (d *Checkout) CheckOriginal() error {
	if !d.linked {
		return nil
	}
	dotGit, _ := readLine(d.Git, "gitdir") // without one, there is no other
	known := d.Git.At(filepath.Dir(resolve(d.Git.Root(), dotGit)))
	there, thereErr := known.Stat("")
	here, hereErr := known.At(d.root).Stat("")
	if thereErr != nil || hereErr != nil || os.SameFile(here, there) {
		return hereErr
	}
	if git, _ := gitFolder(known); git == nil || git.Root() != d.Git.Root() {
		return nil
	}
	return errs.New(errs.Unsupported, "%q is a copy of the worktree %q, and shares its HEAD and index", d.root, known.Root()).
		WithHint("delete the copy's .git file to make it a plain folder, or make a worktree with `git worktree add`")
}
