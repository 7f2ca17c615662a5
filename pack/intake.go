package pack

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// intakeDir, in the objects folder, holds files until they are durable. It goes
// only once their final names are too, so one that is found tells of a crash.
const intakeDir = "sprawl-intake"

var errVanished = errors.New("the file has gone")

// An intake brings files of another repository into an objects folder, in two
// rounds of syncs however many they are: the files, then their folders. Links
// need the first as copies do, since git does not sync loose objects.
type intake struct {
	to      *fsguard.Store
	syncer  *fsguard.Syncer // nil until there is work
	staged  []string        // the final name of each file, which is called by its number
	folders []string        // to be synced

	copying func(size int64) error // may refuse a copy; nil allows all
}

// Take durably gives the folder to the files of from that have those names, in that
// order, by hard link or else by copy. copying, unless nil, is told of each copy
// beforehand, and may refuse it. If a file has gone, none is taken and the error
// matches [fs.ErrNotExist].
func Take(ctx context.Context, to, from *fsguard.Store, names []string, copying func(size int64) error) error {
	in := intake{to: to, copying: copying}
	defer in.close()
	for _, name := range names {
		err := in.take(ctx, from.Path(name), name)
		if errors.Is(err, errVanished) {
			return &fs.PathError{Op: "link", Path: from.Path(name), Err: fs.ErrNotExist}
		}
		if err != nil {
			return err
		}
	}
	return in.publish()
}

func stagedName(n int) string { return intakeDir + "/" + strconv.Itoa(n) }

func (in *intake) begin() (err error) {
	if in.syncer != nil {
		return nil
	}
	crashed, err := in.to.Info(intakeDir)
	if err == nil && crashed.Kind != fsguard.Missing {
		in.folders, err = in.to.Names("")
		in.folders = slices.DeleteFunc(in.folders, func(name string) bool { return name != packDir && !isLooseFolder(name) })
	}
	if err == nil {
		err = in.to.MakeDirs("") // or else MkdirAll would make it, and nobody sync its name
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(in.to.MkdirAll(intakeDir, 0o777), in.discard()); err != nil {
		return err
	}
	in.syncer, err = in.to.NewSyncer()
	return err
}

func (in *intake) discard() error {
	names, err := in.to.Names(intakeDir)
	return cmp.Or(err, remove(in.to.Sub(intakeDir), names...))
}

// take stages the file at source, which is to have the name given. It fails
// with errVanished if there is none.
func (in *intake) take(ctx context.Context, source, name string) error {
	from, packed := in.to.At(source), strings.HasPrefix(name, packDir+"/")
	st, err := from.Info("")
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	// A power cut leaves git's unsynced loose objects empty.
	if st.Kind == fsguard.Missing || !packed && st.Size == 0 {
		return errVanished
	}
	if err := in.begin(); err != nil {
		return err
	}
	// git rewrites a .promisor in place. Windows cannot sync a read-only file,
	// so there only packs are linked, which git has synced.
	windows := runtime.GOOS == "windows"
	linkable := st.Kind == fsguard.File && path.Ext(name) != ".promisor" && (packed || !windows)
	temp := stagedName(len(in.staged))
	switch {
	case !linkable || linkIn(in.to, source, temp) != nil:
		if in.copying != nil {
			err = in.copying(st.Size)
		}
		if err == nil {
			err = in.copy(ctx, from, temp)
		}
	case !windows:
		err = in.syncLink(temp)
	}
	if err == nil {
		in.staged = append(in.staged, name)
	}
	return err
}

// linkIn can use a path with "..", since a Store joins names without following links.
func linkIn(dir *fsguard.Store, source, name string) error {
	relative, err := filepath.Rel(dir.Root(), source)
	if err != nil {
		return err
	}
	return dir.Link(relative, name)
}

func (in *intake) syncLink(temp string) error {
	file, err := in.to.OpenHandle(temp, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	return in.syncer.Add(file)
}

func (in *intake) copy(ctx context.Context, from *fsguard.Store, temp string) error {
	source, err := from.OpenHandle("", os.O_RDONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return errVanished
	}
	if err != nil {
		return err
	}
	defer source.Close() //nolint:errcheck // only read
	file, err := in.to.OpenHandle(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, packPerm)
	if err != nil {
		return err
	}
	if err := copyAll(ctx, file, source); err != nil {
		return cmp.Or(err, file.Close())
	}
	return in.syncer.Add(file)
}

// copyAll is io.Copy that stops soon after ctx ends.
func copyAll(ctx context.Context, w io.Writer, r io.Reader) error {
	for ctx.Err() == nil {
		n, err := io.Copy(w, io.LimitReader(r, draftBudget))
		if err != nil || n < draftBudget {
			return err
		}
	}
	return ctx.Err()
}

// publish gives the files their names, in order and durably.
func (in *intake) publish() error {
	st, err := in.to.Info(intakeDir)
	if err != nil || in.syncer == nil && st.Kind == fsguard.Missing {
		return err
	}
	if err := in.begin(); err != nil {
		return err
	}
	if err := in.syncer.Sync(nil); err != nil {
		return err
	}
	for n, name := range in.staged {
		if err := in.to.Rename(stagedName(n), name); err != nil {
			return err
		}
		in.folders = append(in.folders, path.Dir(name), path.Dir(path.Dir(name)))
	}
	in.folders = append(in.folders, ".")
	slices.Sort(in.folders)
	if err := in.syncer.Sync(slices.Compact(in.folders)); err != nil {
		return err
	}
	return in.to.RemoveAll(intakeDir)
}

// close frees the space of what was not published.
func (in *intake) close() {
	if in.syncer != nil {
		in.syncer.Close()
		_ = in.discard() // the next intake tries again
	}
}
