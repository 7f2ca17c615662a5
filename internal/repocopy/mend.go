package repocopy

import (
	"cmp"
	"compress/zlib"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/sprawlctl/sprawl/fsguard"
)

// Mend gives a living .git those of a record's config, hooks, submodules and objects that
// it lacks. It overwrites only spoilt object files. After a crash, call it again or
// [Copies.Sweep].
func (c Copies) Mend(ctx context.Context, r Record) error {
	s, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	dir, err := c.holder(ctx, r.Folder)
	if err == nil {
		err = c.sweep(dir)
	}
	if err != nil {
		return err
	}
	err = s.build(ctx, dir, r.ID, Staged{})
	if err == nil {
		err = replenish(ctx, dir.Sub(dotGit+"/objects"), s.pool.Sub("objects"), s.files["objects"])
	}
	if err == nil {
		err = adopt(dir, "", "config", "hooks", "modules")
	}
	for _, folder := range [...]string{"hooks", "modules"} {
		names, listErr := dir.Names(newGit + "/" + folder) // none, if they have all just moved
		st, _ := dir.Info(dotGit + "/" + folder)
		err = cmp.Or(err, listErr)
		if err == nil && len(names) > 0 && st.Kind == fsguard.Folder {
			err = adopt(dir, folder, names...)
		}
	}
	return cmp.Or(err, c.sweep(dir))
}

// adopt durably moves names, in the folder at, from the new .git to the living one.
func adopt(dir *fsguard.Store, at string, names ...string) error {
	for _, name := range names {
		err := dir.RenameNoReplace(path.Join(newGit, at, name), path.Join(dotGit, at, name))
		if err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return dir.SyncDir(path.Join(dotGit, at))
}

// spoilt reports whether git has a file of another size than a sound one in the pool. Its name
// fixes its content, so the pool's loses nothing. Packs are checked as a copy is opened.
func spoilt(objects, pool *fsguard.Store, file string) bool {
	live, liveErr := objects.Info(file)
	pooled, pooledErr := pool.Info(file)
	if liveErr != nil || pooledErr != nil || live.Kind != fsguard.File || live.Size == pooled.Size {
		return false
	}
	if path.Dir(file) == packFolder {
		return path.Ext(file) != ".promisor"
	}
	return len(path.Dir(file)) == 2 && inflates(pool, file)
}

func inflates(dir *fsguard.Store, name string) bool {
	file, err := dir.OpenHandle(name, os.O_RDONLY, 0)
	if err != nil {
		return false
	}
	defer file.Close() //nolint:errcheck // only read
	content, err := zlib.NewReader(file)
	if err == nil {
		_, err = io.Copy(io.Discard, content)
	}
	return err == nil
}
