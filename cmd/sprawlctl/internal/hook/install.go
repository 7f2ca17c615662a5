package hook

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path/filepath"
	"runtime"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
)

// A ManualError is a settings file that was left alone, with the JSON that a
// person can merge into it.
type ManualError struct {
	error
	Lines string
}

func (e *ManualError) Unwrap() error { return e.error }

// Install adds hooks that run program to the settings of the workspace at root,
// and clears the host's failures. It reports whether the file changed. One that
// cannot be edited is a [*ManualError].
func (h *Host) Install(ctx context.Context, root, program string) (changed bool, err error) {
	command, err := h.command(program, runtime.GOOS)
	if err != nil {
		return false, err
	}
	w, err := openStoreless(ctx, root)
	if err != nil {
		return false, err
	}
	defer w.Close()
	add := func(d *document) error { return h.add(d, command) }
	if changed, err = h.edit(ctx, root, add); err != nil {
		lines, linesErr := edited(nil, add)
		return false, errors.Join(linesErr, &ManualError{h.leftAlone(err, "merge the printed lines into it yourself"), string(lines)})
	}
	return changed, h.forget(ctx, w)
}

// openStoreless neither needs a store nor makes one: hooks may precede or outlive it.
func openStoreless(ctx context.Context, dir string) (*engine.Workspace, error) {
	o, err := engine.Locate(ctx, dir)
	if err != nil {
		return nil, err
	}
	return engine.OpenOwner(ctx, o, engine.Options{}, engine.Placing{})
}

// Uninstall removes what [Host.Install] added to the workspace that dir is in,
// and clears the host's failures. It reports whether there was anything.
func (h *Host) Uninstall(ctx context.Context, dir string) (changed bool, err error) {
	w, err := openStoreless(ctx, dir)
	if err != nil {
		return false, err
	}
	defer w.Close()
	if changed, err = h.edit(ctx, w.Root(), func(d *document) error { h.drop(d); return nil }); err != nil {
		return false, h.leftAlone(err, "remove the entries that run `sprawlctl hook run` yourself")
	}
	return changed, h.forget(ctx, w)
}

func (h *Host) leftAlone(err error, byHand string) error {
	return errs.New(errs.CodeOf(err), "%s was left alone: %w", h.Settings, err).WithHint("mend that and try again, or %s", byHand)
}

// programs returns what our hooks in the workspace at root run.
func (h *Host) programs(ctx context.Context, root string) []string {
	disk := fsguard.OpenStore(ctx, root)
	if info, err := disk.Stat(h.Settings); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, err := disk.ReadFile(h.Settings)
	if err != nil {
		return nil
	}
	d, err := parseDocument(data)
	if err != nil {
		return nil
	}
	return h.programsIn(d)
}

// edited returns data as change leaves it, or nil if it changes nothing.
func edited(data []byte, change func(*document) error) ([]byte, error) {
	d, err := parseDocument(data)
	if err != nil {
		return nil, errs.New(errs.Invalid, "%w", err)
	}
	before := d.text()
	if err := change(d); err != nil {
		return nil, errs.New(errs.Invalid, "%w", err)
	}
	if after := d.text(); !bytes.Equal(before, after) {
		return after, nil
	}
	return nil, nil
}

// edit replaces the settings atomically, unless someone else has meanwhile.
func (h *Host) edit(ctx context.Context, path string, change func(*document) error) (changed bool, err error) {
	root, err := fsguard.OpenRoot(ctx, path)
	if err != nil {
		return false, err
	}
	defer root.Close()
	file, err := h.locate(ctx, path)
	if err != nil {
		return false, err
	}
	data, was, err := readSettings(root, file)
	if err != nil {
		return false, err
	}
	data, err = edited(data, change)
	if data == nil {
		return false, err
	}
	batch := root.NewBatch()
	defer batch.Abort()
	if string(data) != h.blank() || string(file) != h.Settings {
		err = batch.Write(file, bytes.NewReader(data), was.Perm, was)
	} else if err = batch.Remove(file, was); err == nil {
		_, err = batch.RemoveFolder(file.Dir())
	}
	if err != nil {
		return false, err
	}
	return true, batch.Commit()
}

// locate follows links to the settings, but not out of the workspace: such a
// file serves other projects too, and a cloned link could point at anything.
func (h *Host) locate(ctx context.Context, root string) (fsguard.Address, error) {
	path, err := realPath(ctx, filepath.Join(root, h.Settings))
	if err != nil {
		return "", errs.New(errs.Alias, "it cannot be reached: %v", err)
	}
	file, inside := addressOf(ctx, root, path)
	if !inside {
		return "", errs.New(errs.Alias, "a link leads out of the workspace, to %s", path)
	}
	return file, nil
}

func readSettings(root *fsguard.Root, file fsguard.Address) (data []byte, was fsguard.Stat, err error) {
	was, err = root.Lstat(file)
	if err != nil || was.Kind == fsguard.Missing {
		return nil, fsguard.Stat{Perm: 0o644}, err
	}
	f, err := root.Open(file)
	if err != nil {
		return nil, was, err
	}
	defer f.Close()
	data, err = io.ReadAll(f)
	return data, was, err
}
