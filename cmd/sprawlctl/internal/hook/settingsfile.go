package hook

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
)

// A settingsFile is where a host reads hooks: name, in a workspace or in the host's
// own folder at root.
type settingsFile struct {
	host              *Host
	root, name, shown string
	user              bool
}

func (h *Host) inProject(root string) settingsFile {
	return settingsFile{host: h, root: root, name: h.Settings, shown: h.Settings}
}

func (h *Host) ofUser() (settingsFile, error) {
	base, below := os.Getenv(h.user.variable), h.user.below
	if base == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return settingsFile{}, errs.New(errs.NotFound, "%s's settings have no place: %w", h.Name, err)
		}
		base, below = home, h.user.folder
	}
	root, err := filepath.Abs(filepath.Join(base, below))
	return settingsFile{h, root, h.user.file, filepath.Join(root, h.user.file), true}, err
}

// levels returns the files whose hooks run in the workspace at root.
func (h *Host) levels(root string) []settingsFile {
	own := h.inProject(root)
	user, err := h.ofUser()
	switch {
	case err != nil:
		return []settingsFile{own}
	case user.shown == filepath.Join(root, own.name): // the workspace is the user's home
		return []settingsFile{user}
	}
	return []settingsFile{user, own}
}

// installer is the command that writes the file.
func (s settingsFile) installer() string {
	if s.user {
		return "sprawlctl hook install --user " + s.host.Name
	}
	return "sprawlctl hook install " + s.host.Name
}

// read returns nothing of a file that cannot be read, as the host would.
func (s settingsFile) read(ctx context.Context) []byte {
	disk := fsguard.OpenStore(ctx, s.root)
	if info, err := disk.Stat(s.name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, _ := disk.ReadFile(s.name)
	return data
}

// programs returns what our hooks in the file run.
func (s settingsFile) programs(ctx context.Context) []string { return s.host.programsIn(s.read(ctx)) }

// edit replaces the file atomically, unless someone else has meanwhile. A change that
// returns nil leaves it as it is, and one that returns no bytes removes it.
func (s settingsFile) edit(ctx context.Context, change func([]byte) ([]byte, error)) (changed bool, err error) {
	folder, file, err := s.locate(ctx)
	if err != nil {
		return false, err
	}
	root, err := fsguard.OpenRoot(ctx, folder)
	if err != nil {
		return false, err
	}
	defer root.Close()
	data, was, err := readSettings(root, file)
	if err != nil {
		return false, err
	}
	data, err = change(data)
	if data == nil {
		return false, err
	}
	batch := root.NewBatch()
	defer batch.Abort()
	// Removing the target of a link would leave the link dangling.
	if link, _ := fsguard.OpenStore(ctx, s.root).Info(s.name); len(data) == 0 && link.Kind == fsguard.Link {
		data = []byte("{}\n")
	}
	if len(data) > 0 {
		err = batch.Write(file, bytes.NewReader(data), was.Perm, was)
	} else {
		err = batch.Remove(file, was)
		for dir, empty := file.Dir(), string(file) == s.name; dir != "" && empty && err == nil; dir = dir.Dir() {
			empty, err = batch.RemoveFolder(dir)
		}
	}
	if err != nil {
		return false, err
	}
	return true, batch.Commit()
}

// locate follows links to the file, and returns it as an address in a folder that exists.
// The user's own may lead anywhere, as into a repository of dotfiles. A project's may
// not leave it: such a file serves other projects too, and a cloned link could point
// at anything.
func (s settingsFile) locate(ctx context.Context) (folder string, file fsguard.Address, err error) {
	path, err := realPath(ctx, filepath.Join(s.root, s.name))
	if err != nil {
		return "", "", errs.New(errs.Alias, "it cannot be reached: %v", err)
	}
	folder = s.root
	file, inside := addressOf(folder, path)
	if s.user && (!inside || engine.Surviving(folder) != folder) {
		folder = engine.Surviving(filepath.Dir(path))
		file, inside = addressOf(folder, path)
	}
	if !inside {
		return "", "", errs.New(errs.Alias, "a link leads out of the workspace, to %s", path)
	}
	folder, err = fsguard.RealPath(folder)
	return folder, file, err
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
