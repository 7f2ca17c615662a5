package hook

import (
	"context"
	"errors"
	"os"
	"os/exec"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/owner"
)

// A ManualError is a settings file that was left alone, with the lines that a
// person can merge into it.
type ManualError struct {
	error
	Lines string
}

func (e *ManualError) Unwrap() error { return e.error }

// Install adds hooks that run program to the settings of the workspace at root, keeps
// that file from git's sight, and clears the host's failures. It reports whether the
// file changed. One that cannot be edited is a [*ManualError].
func (h *Host) Install(ctx context.Context, root, program string) (changed bool, err error) {
	o, err := owner.OpenAt(ctx, root)
	if err == nil {
		err = owner.CheckRoot(o) // there, a project's settings may be the user's own
	}
	if err != nil {
		return false, err
	}
	s := h.inProject(root)
	changed, err = s.install(ctx, program)
	if err != nil {
		return false, err
	}
	return changed, errors.Join(s.exclude(ctx), Forget(ctx, root, h))
}

// Uninstall removes what [Host.Install] added to the workspace that dir is in,
// and clears the host's failures. It reports whether there was anything.
func (h *Host) Uninstall(ctx context.Context, dir string) (changed bool, err error) {
	o, err := engine.Locate(ctx, dir)
	if err != nil {
		return false, err
	}
	s := h.inProject(o.Root())
	changed, err = s.uninstall(ctx)
	if err != nil {
		return false, err
	}
	return changed, errors.Join(s.unexclude(ctx), Forget(ctx, dir, h))
}

// InstallForUser is [Host.Install] for every folder. It returns the settings' path.
func (h *Host) InstallForUser(ctx context.Context, program string) (path string, changed bool, err error) {
	s, err := h.ofUser()
	if err == nil {
		changed, err = s.install(ctx, program)
	}
	return s.shown, changed, err
}

// UninstallForUser removes what [Host.InstallForUser] added.
func (h *Host) UninstallForUser(ctx context.Context) (path string, changed bool, err error) {
	s, err := h.ofUser()
	if err == nil {
		changed, err = s.uninstall(ctx)
	}
	// An empty folder is one that install made, and would pass for the host. One that a
	// variable names has to exist.
	own := fsguard.OpenStore(ctx, s.root)
	if st, _ := own.Info(""); changed && st.Kind == fsguard.Folder && (os.Getenv(h.user.variable) == "" || h.user.below != "") {
		_ = own.Remove("") // which fails if it holds anything
	}
	return s.shown, changed, err
}

// Found reports whether the user has the host: its program, or its folder of settings.
func (h *Host) Found(ctx context.Context) bool {
	if _, err := exec.LookPath(h.Name); err == nil {
		return true
	}
	s, err := h.ofUser()
	if err == nil {
		_, err = fsguard.OpenStore(ctx, s.root).Stat("")
	}
	return err == nil
}

// coversAll reports whether the user's own settings have our hooks.
func (h *Host) coversAll(ctx context.Context) bool {
	s, err := h.ofUser()
	return err == nil && s.programs(ctx) != nil
}

func (h *Host) covers(ctx context.Context, root string) bool {
	return h.inProject(root).programs(ctx) != nil || h.coversAll(ctx)
}

func (s settingsFile) install(ctx context.Context, program string) (changed bool, err error) {
	lines, err := s.host.with(nil, program)
	if err != nil {
		return false, err
	}
	changed, err = s.edit(ctx, func(data []byte) ([]byte, error) { return s.host.with(data, program) })
	if err != nil {
		return false, &ManualError{s.leftAlone(err, "merge the printed lines into it yourself"), string(lines)}
	}
	return changed, nil
}

func (s settingsFile) uninstall(ctx context.Context) (changed bool, err error) {
	changed, err = s.edit(ctx, s.host.without)
	if err != nil {
		return false, s.leftAlone(err, "remove the entries that run `sprawlctl hook run` yourself")
	}
	return changed, nil
}

func (s settingsFile) leftAlone(err error, byHand string) error {
	return errs.New(errs.CodeOf(err), "%s was left alone: %w", s.shown, err).WithHint("mend that and try again, or %s", byHand)
}
