// Package home is the user's private folder of stores, and knows which workspace
// each belongs to. Nothing is written in a workspace to mark it. It is found by
// the identity of its folder, which follows a rename, or else by its path, which
// outlives the folder.
//
// Each store has a record that names its folder. Two indexes lead to the records,
// and an entry of theirs counts only while the record agrees. Readers take no lock.
package home

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

const (
	storesFolder  = "workspaces"
	annexesFolder = "annexes"
	lockFile      = ".lock"
	lockWait      = time.Minute
	private       = 0o700
)

// ErrUnusable marks a home that is nowhere, may not be written, or lies in the
// workspace. A full one is not unusable, since that passes.
var ErrUnusable = errors.New("sprawl's home cannot be used")

// ErrClosed marks a home that is there, or is meant to be, and cannot be read. It
// may well hold the workspace's store.
var ErrClosed = errors.New("sprawl's home cannot be read")

// A Home is safe for concurrent use. It need not exist.
type Home struct{ root, stores *fsguard.Store }

// Open returns the home that the environment names.
func Open(ctx context.Context) (*Home, error) {
	path, err := location()
	if err != nil {
		return nil, err
	}
	root := fsguard.OpenStore(ctx, path)
	if link, _ := root.Info(""); link.Kind == fsguard.Link {
		if _, err := root.Stat(""); err != nil {
			return nil, closed(err)
		}
	}
	return &Home{root, root.Sub(storesFolder)}, nil
}

func closed(cause error) error {
	return errs.New(errs.Denied, "%w: %w", ErrClosed, cause).WithHint("mend that, or set SPRAWL_HOME to another folder")
}

// unreadable explains a failure to read. Where not even the home's folder can be
// seen, as below another user's, there is no reason to think that it is ours.
func (h *Home) unreadable(err error) error {
	if _, unseen := h.root.Stat(""); errors.Is(err, fs.ErrPermission) && unseen == nil {
		return closed(err)
	}
	return Explain(err)
}

func location() (string, error) {
	if path := os.Getenv("SPRAWL_HOME"); filepath.IsAbs(path) {
		return path, nil
	} else if path != "" {
		return "", errs.New(errs.Invalid, "SPRAWL_HOME is %q, which would be another folder in every workspace", path).WithHint("give an absolute path")
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "sprawl"), nil
	}
	base, below := os.UserHomeDir, ".local/state/sprawl"
	switch runtime.GOOS {
	case "darwin":
		below = "Library/Application Support/sprawl"
	case "windows":
		base, below = os.UserCacheDir, "sprawl" // %LocalAppData%
	}
	path, err := base()
	if err == nil && !filepath.IsAbs(path) {
		err = errors.New("your home folder is not an absolute path")
	}
	if err != nil {
		return "", unusable(err)
	}
	return filepath.Join(path, below), nil
}

func unusable(cause error) error {
	return errs.New(errs.Denied, "%w: %w", ErrUnusable, cause).
		WithHint("set SPRAWL_HOME to a folder that you can write, outside the workspace")
}

// Explain marks an error that shows the home to be closed to us.
func Explain(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.ENOTDIR) {
		return unusable(err)
	}
	return err
}

// Annexes returns the other half of the home. Its entries hold only what a store in
// git keeps private.
func (h *Home) Annexes() *Home { return &Home{h.root, h.root.Sub(annexesFolder)} }

// Path returns the home's folder.
func (h *Home) Path() string { return h.root.Root() }

// locked makes the home if need be, and runs f with the sole right to change its
// records.
func (h *Home) locked(ctx context.Context, f func() error) error {
	if err := h.create(); err != nil {
		return Explain(err)
	}
	lock, err := h.stores.Lock(ctx, lockFile, lockWait)
	if err != nil {
		return Explain(err)
	}
	return errors.Join(f(), lock.Unlock())
}

// create leaves alone the mode of a home that the user made. The folder of the
// stores is ours, and keeps them private either way.
func (h *Home) create() error {
	if _, err := h.root.Stat(""); err != nil {
		if err := h.root.MakeDirs(""); err != nil {
			return err
		}
		if err := h.root.SetPerm("", private); err != nil {
			return err
		}
	}
	if err := h.stores.MakeDirs(""); err != nil {
		return err
	}
	if info, err := h.stores.Stat(""); err != nil {
		return err
	} else if info.Mode().Perm()&^private != 0 {
		if err := h.stores.SetPerm("", private); err != nil {
			return err
		}
	}
	// For a home that lies in some repository, as one of dotfiles.
	if st, err := h.stores.Info(".gitignore"); err != nil || st.Kind != fsguard.Missing {
		return err
	}
	return h.stores.WriteFile(".gitignore", []byte("*\n"), 0o600)
}

// CheckOutside refuses a home that a step in folder could delete.
func (h *Home) CheckOutside(folder string) error {
	for path := h.Path(); path != filepath.Dir(path); path = filepath.Dir(path) {
		if real, err := fsguard.RealPath(path); err == nil {
			if _, inside := fsguard.Below(folder, real); inside || within(folder, h.Path()) {
				return unusable(errors.New(h.Path() + " lies inside the workspace"))
			}
			break
		}
	}
	return nil
}
