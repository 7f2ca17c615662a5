package bundle

import (
	"context"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/stage"
)

// A listing is what lies in a bundle's folder, whatever its manifest says.
type listing struct {
	files    []File   // without the manifest, and without digests
	folders  []Folder // of the workspace, parents first
	restored []File   // of the manifest; see [listing.dropLitter]
	history  bool     // there is a history/
	copied   bool     // there is a city/.git
	// keptModes is false once the bundle has passed through a filesystem or a
	// copy that sets modes of its own, which shows on the manifest.
	keptModes bool
}

// list walks a bundle, and refuses whatever has no place in one.
func list(ctx context.Context, root *fsguard.Root) (*listing, error) {
	top, err := root.OpenDir("")
	if err != nil {
		return nil, err
	}
	l := &listing{}
	return l, l.walk(ctx, top, "")
}

// walk lists and closes dir.
func (l *listing) walk(ctx context.Context, dir *fsguard.Dir, at fsguard.Address) error {
	defer dir.Close()
	if err := ctx.Err(); err != nil {
		return err
	}
	names, err := dir.Names()
	if err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		if _, working := inCity(at.Join(name)); !working && fsguard.Litter(name) {
			continue
		}
		st, err := dir.Lstat(name)
		if err == nil {
			err = l.add(at.Join(name), st)
		}
		if err == nil && st.Kind == fsguard.Folder {
			var inner *fsguard.Dir
			inner, err = dir.OpenDir(name)
			if err == nil {
				err = l.walk(ctx, inner, at.Join(name))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *listing) add(path fsguard.Address, st fsguard.Stat) error {
	folder := st.Kind == fsguard.Folder
	working, isWorking := inCity(path)
	switch {
	case st.Kind == fsguard.Link, st.Kind == fsguard.Junction:
		return errs.New(errs.Alias, "%q in the bundle is a %s, and a bundle holds none", path, st.Kind).WithHint(recopyHint)
	case st.Kind != fsguard.File && !folder:
		return damaged(path, "is neither a file nor a folder")
	case path == manifestFile && !folder:
		l.keptModes = st.Perm == plainPerm && runtime.GOOS != "windows"
		return nil
	case path == copiedGit+"/commondir", path == copiedGit+"/objects/info/alternates":
		return damaged(path, "points to objects or refs outside it")
	case path == copiedGit && folder:
		l.copied = true
	case path != copiedGit && copiedGit.Contains(path) && path.Base() != ".git":
		// Nothing is written under this name, and a branch may have any.
	case isWorking:
		if err := checkName(working, st.Kind); err != nil {
			return err
		}
		if folder {
			l.folders = append(l.folders, Folder{working, stage.Perm(st.Perm)})
		}
	case !hasPlace(path, folder):
		return unlisted(path)
	}
	l.history = l.history || path == historyFolder
	if !folder {
		l.files = append(l.files, File{Path: path, Perm: stage.Perm(st.Perm), Size: st.Size})
	}
	return nil
}

// hasPlace reports whether the layout has this path outside the working files.
func hasPlace(path fsguard.Address, folder bool) bool {
	name := path.Base()
	switch {
	case folder && casFolder.Contains(path):
		return fsguard.CheckName(name, false) == nil
	case folder:
		return path == ledgerFolder || path == cityFolder || path == historyFolder
	case path.Dir() == ledgerFolder:
		first, _ := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(name, "ledger-"), ".jsonl"), 10, 64)
		return name == ledger.SeriesKey("ledger-", first)+".jsonl"
	case len(name) == digestSize:
		return path == casPath(name)
	}
	return path == packFile || path == refsFile
}

func casPath(digest string) fsguard.Address {
	return casFolder.Join("b3/" + digest[:2] + "/" + digest)
}

func unlisted(path fsguard.Address) error {
	return damaged(path, "is not listed in its manifest").WithHint("remove it if it was added on the way, or %s", recopyHint)
}

// compare checks the listing against everything in the manifest that needs no
// file to be read.
func (l *listing) compare(m *Manifest) error {
	if l.copied && (!m.countsOnly() || l.history) {
		return errs.New(errs.Reserved, "%q in the bundle is a repository, which only a bundle of version 0 has, in place of %s/", copiedGit, historyFolder).
			WithHint(recopyHint)
	}
	l.dropLitter(m)
	if !m.countsOnly() {
		if err := l.compareFiles(m.Contents); err != nil {
			return err
		}
	}
	for _, c := range []struct {
		path   fsguard.Address
		stated int
	}{{cityFolder, m.Files}, {casFolder, m.CASObjects}, {packFile, m.HistoryPacks}, {refsFile, min(max(m.HistoryRefs, m.HistoryPacks), 1)}} {
		if found := count(l.files, c.path); found != c.stated {
			return damaged(c.path, "counts %d files, and %s says %d", found, manifestFile, c.stated)
		}
	}
	return nil
}

// dropLitter forgets the litter that is not the workspace's own. Version 0 lists no
// files, so there only their number can tell. What is the workspace's own may have been
// rewritten or cleaned away since, and is restored as it is found.
func (l *listing) dropLitter(m *Manifest) {
	if m.countsOnly() && count(l.files, cityFolder) == m.Files {
		return
	}
	found := map[fsguard.Address]File{}
	l.files = slices.DeleteFunc(l.files, func(f File) bool {
		if isLitter(f.Path) {
			found[f.Path] = f
		}
		return isLitter(f.Path)
	})
	for _, f := range m.Contents {
		now, still := found[f.Path]
		if isLitter(f.Path) {
			l.files, f.Size = append(l.files, f), now.Size
		}
		if still || !isLitter(f.Path) {
			l.restored = append(l.restored, f)
		}
	}
}

func isLitter(path fsguard.Address) bool { return fsguard.Litter(path.Base()) }

func (l *listing) compareFiles(stated []File) error {
	found := make(map[fsguard.Address]File, len(l.files))
	for _, f := range l.files {
		found[f.Path] = f
	}
	for _, want := range stated {
		got, ok := found[want.Path]
		perm := permInBundle(want.Perm)
		switch {
		case !ok:
			return damaged(want.Path, "is missing")
		case got.Size != want.Size:
			return damaged(want.Path, "has %d bytes, and its manifest says %d", got.Size, want.Size)
		case l.keptModes && got.Perm|perm&0o022 != perm: // a plain cp or tar applies the umask
			return damaged(want.Path, "has mode %04o, and its manifest says %04o", got.Perm, perm).
				WithHint("set it back with chmod, or copy the bundle again in a way that keeps modes")
		}
		delete(found, want.Path)
	}
	for _, f := range l.files {
		if _, extra := found[f.Path]; extra {
			return unlisted(f.Path)
		}
	}
	return nil
}

// permInBundle is the mode of a file's copy, which its owner must be able to read.
func permInBundle(perm stage.Perm) stage.Perm { return perm&0o777 | 0o400 }

// count returns how many files lie at or below path.
func count(files []File, path fsguard.Address) (n int) {
	for _, f := range files {
		if path.Contains(f.Path) {
			n++
		}
	}
	return n
}
