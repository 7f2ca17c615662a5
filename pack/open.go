package pack

import (
	"context"
	"errors"
	"io/fs"
	"regexp"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// Open returns the store in a repository's objects folder. It notes in state
// which packs are ours. Nothing is read until it is needed.
func Open(objects, state *fsguard.Store) *Store {
	if objects == nil || state == nil {
		return new(Store)
	}
	return &Store{objects: objects, packs: objects.Sub(packDir), notes: state.Sub("packs"), tempPrefix: tempPrefix}
}

// Borrowing returns a second store of the same repository, for reading, that also
// has the objects of other. It is closed on its own.
func (s *Store) Borrowing(other *Store) *Store {
	if s.checkOpen() != nil || other.checkOpen() != nil {
		return new(Store)
	}
	return &Store{objects: s.objects, packs: s.packs, notes: s.notes, tempPrefix: s.tempPrefix, borrowed: []*fsguard.Store{other.objects}, sha256: other.sha256}
}

// OpenGitDir returns the store of the SHA-1 repository whose git folder is at
// path: a .git, a bare repository, or what git rev-parse --git-dir prints in a
// linked worktree. It keeps its notes in objects/info, apart from sprawl's, so
// the two can write at the same time and neither merges the other's packs.
// New files follow the umask, not core.sharedRepository.
func OpenGitDir(ctx context.Context, path string) (*Store, error) {
	if ctx == nil {
		return nil, errNil("context")
	}
	git := fsguard.OpenStore(ctx, path)
	if common, err := git.ReadFile("commondir"); err == nil {
		git = git.At(strings.TrimRight(string(common), "\r\n"))
	}
	if info, err := git.Stat("objects"); path == "" || err != nil || !info.IsDir() {
		return nil, errs.New(errs.NotFound, "%q is not a git folder", path).WithHint("give the folder that holds objects and HEAD")
	}
	config, err := git.ReadFile("config")
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if regexp.MustCompile(`(?im)(^|\])\s*objectformat\s*=\s*"?sha256`).Match(config) {
		return nil, errs.New(errs.Unsupported, "%s names its objects by SHA-256", git.Path("")).WithHint("use a SHA-1 repository")
	}
	s := Open(git.Sub("objects"), git.Sub("objects/info/sprawl"))
	s.tempPrefix = "sprawl-guest-"
	return s, nil
}

// checkWritable also refuses one from [OpenSHA256], which has no packs of its own.
func (s *Store) checkWritable() error {
	if err := s.checkOpen(); err != nil {
		return err
	}
	if s.notes == nil {
		return errs.New(errs.Invalid, "a SHA-256 repository's objects can only be read, or written loose")
	}
	return nil
}

// checkOpen refuses a store that has no repository, such as the zero Store.
func (s *Store) checkOpen() error {
	if s == nil || s.objects == nil {
		return errNotOpen()
	}
	return nil
}

func errNotOpen() error {
	return errs.New(errs.Invalid, "the store or batch has no repository").
		WithHint("get a store from OpenGitDir, or from Open with two folders, and a batch from its NewBatch")
}

func errNil(what string) error { return errs.New(errs.Invalid, "the %s is nil", what) }
