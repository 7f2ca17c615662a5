package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/gitindex"
	"github.com/sprawlctl/sprawl/stage/gitrules"
	"github.com/sprawlctl/sprawl/stage/lfs"
)

// An adder does to the index what `git add -A <scope>` would.
type adder struct {
	*landing
	attrs    map[fsguard.Address]*gitrules.Attributes
	rootStat fsguard.Stat // its owner is most likely each file's
	symlinks bool

	added  map[string]gitindex.Entry
	closed map[fsguard.Address]bool // the index stays as it is here and below
}

// addAll returns the entries of the new index.
func (l *landing) addAll(ctx context.Context, items []stage.Item) ([]gitindex.Entry, error) {
	a := &adder{landing: l, added: map[string]gitindex.Entry{}, closed: map[fsguard.Address]bool{}}
	l.copied = map[fsguard.Address]stage.Kind{}
	rules, err := l.git.Describe(ctx, l.tx.Head)
	if err != nil {
		return nil, err
	}
	a.attrs = map[fsguard.Address]*gitrules.Attributes{"": a.push(rules.Attributes, "")}
	if a.rootStat, err = a.tx.Root.Lstat(""); err != nil {
		return nil, err
	}
	if a.symlinks, err = a.git.Config.Bool("core.symlinks", true); err != nil {
		return nil, err
	}
	for _, item := range items {
		if !a.isClosed(item.Path) {
			if err := errors.Join(a.add(item), ctx.Err()); err != nil {
				return nil, err
			}
		}
	}
	for _, e := range l.oldIndex.Entries {
		path := fsguard.Address(e.Path)
		_, replaced := a.added[e.Path]
		if !replaced && (l.first || e.SkipWorktree || e.AssumeValid || a.isClosed(path) || !l.scope.Contains(path) && !a.becameFolder(path) ||
			slices.ContainsFunc(strings.Split(e.Path, "/"), fsguard.Skipped)) {
			a.added[e.Path] = e
		}
	}
	return slices.SortedFunc(maps.Values(a.added), func(x, y gitindex.Entry) int { return cmp.Compare(x.Path, y.Path) }), nil
}

func (a *adder) isClosed(path fsguard.Address) bool {
	for ; path != "" && len(a.closed) > 0; path = path.Dir() {
		if a.closed[path] {
			return true
		}
	}
	return false
}

// becameFolder reports whether the scope leads through what was a file.
func (a *adder) becameFolder(path fsguard.Address) bool {
	_, entered := a.attrs[path]
	return entered
}

func (a *adder) add(item stage.Item) error {
	old, indexed := a.oldIndex.Find(string(item.Path))
	hasFiles := len(a.oldIndex.Under(string(item.Path))) > 0
	staged := a.first && (indexed && !old.IntentToAdd || hasFiles && item.Kind != stage.Folder)
	switch {
	case staged, old.SkipWorktree, old.AssumeValid, item.Kind == stage.Sparse:
	case item.Reason == stage.Nested && !hasFiles:
		if !item.Head.IsZero() && a.scope.Contains(item.Path) {
			a.added[string(item.Path)] = gitindex.Entry{Path: string(item.Path), Mode: filemode.Submodule, ID: item.Head}
		} else if !a.first && !indexed {
			return errs.New(errs.Precondition, "%q is a repository of its own, and can land only whole and with a commit checked out", item.Path).
				WithHint("commit there first, or ignore it")
		}
	case item.Kind == stage.Folder && old.Mode != filemode.Submodule:
		a.attrs[item.Path] = a.push(a.attrs[item.Path.Dir()], item.Path)
		return nil
	case item.Stored():
		if !a.scope.Contains(item.Path) {
			break
		}
		return a.addFile(item, old)
	case a.first:
	case item.Reason == stage.Ignored, item.Reason == stage.Temporary:
		return nil // what the index has here is of another kind, and so is gone
	case item.Reason == stage.Unreadable:
		return errs.New(errs.IO, "cannot read %q, or git refuses its name", item.Path).WithHint("mend it, ignore it, or land other paths")
	case item.Reason == stage.Sensitive:
		before := len(a.findings)
		for _, f := range a.withheld {
			if f.Path == item.Path {
				a.findings = append(a.findings, f)
			}
		}
		if len(a.findings) == before && !asIndexed(item, old) {
			return errs.New(errs.Unsupported, "%q has changed and is under an encrypting filter, which sprawl does not run", item.Path).
				WithHint("commit it with git")
		}
	}
	a.closed[item.Path] = true
	return nil
}

// push adds the folder's own attributes file, if it has one.
func (a *adder) push(above *gitrules.Attributes, folder fsguard.Address) *gitrules.Attributes {
	content, err := a.read(folder.Join(".gitattributes"))
	if err != nil {
		return above
	}
	return above.Push(string(folder), content)
}

func (a *adder) read(path fsguard.Address) ([]byte, error) {
	f, err := a.tx.Root.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}

// asIndexed is git's own test for a file that it need not read.
func asIndexed(item stage.Item, e gitindex.Entry) bool {
	return uint32(item.Stat.Size) == uint32(e.Stat.Size) && item.Stat.Mtime == e.Stat.Mtime && item.Stat.Ctime == e.Stat.Ctime
}

func (a *adder) addFile(item stage.Item, old gitindex.Entry) (err error) {
	e := gitindex.Entry{Path: string(item.Path), Mode: filemode.Regular, ID: item.ID, Stat: item.Stat}
	e.Stat.UID, e.Stat.GID, e.Stat.Device = a.rootStat.UID, a.rootStat.GID, a.rootStat.Device
	switch {
	case item.Kind == stage.Link, old.Mode == filemode.Symlink && !a.symlinks:
		e.Mode = filemode.Symlink
	case item.Executable:
		e.Mode = filemode.Executable
	}
	attrs := a.attrs[item.Path.Dir()].Of(e.Path)
	switch {
	case item.ID == old.ID && !old.IntentToAdd:
	case e.Mode == filemode.Symlink || !a.git.MayConvert(attrs):
		err = a.storeRaw(item)
	case asIndexed(item, old) || a.matchesPointer(item, old):
		e.ID = old.ID
	default:
		e.ID, err = a.storeClean(item, attrs, old)
	}
	a.added[e.Path] = e
	return err
}

func (a *adder) matchesPointer(item stage.Item, old gitindex.Entry) bool {
	pointer, ok := lfs.Read(a.tx.Store.Objects, old.ID)
	if !ok {
		return false
	}
	f, err := a.tx.Root.Open(item.Path)
	if err != nil {
		return false
	}
	defer f.Close()
	return pointer.Matches(f)
}

// storeRaw copies the blob that the survey scanned; the batch checks its id.
func (a *adder) storeRaw(item stage.Item) error {
	if a.first {
		return nil
	}
	content, err := a.tx.openLive(item.Path, item.Kind)
	if err != nil {
		return err
	}
	defer content.Close()
	a.copied[item.Path] = item.Kind
	if item.Kind == stage.Link || item.Stat.Size < 1<<20 {
		data, err := a.verified(item, content)
		if err != nil {
			return err
		}
		return a.batch.Add(plumbing.BlobObject, item.ID, data)
	}
	return a.batch.AddStream(item.ID, item.Stat.Size, content)
}

func (a *adder) verified(item stage.Item, content io.Reader) ([]byte, error) {
	data, err := io.ReadAll(content)
	if err == nil && pack.Hash(plumbing.BlobObject, data) != item.ID {
		err = errs.New(errs.Busy, "%q changed while it was being committed", item.Path).WithHint("try again")
	}
	return data, err
}

// storeClean stores the file with its line endings converted as git would.
func (a *adder) storeClean(item stage.Item, attrs gitrules.Attrs, old gitindex.Entry) (pack.ID, error) {
	content, err := a.tx.openLive(item.Path, item.Kind)
	if err != nil {
		return pack.ID{}, err
	}
	defer content.Close()
	raw, err := a.verified(item, content)
	if err != nil {
		return pack.ID{}, err
	}
	clean, err := a.git.Clean(attrs, raw, func() (indexed []byte, err error) {
		if old.Mode.IsFile() && !old.IntentToAdd {
			_, indexed, err = a.tx.Store.Objects.Read(old.ID)
		}
		return indexed, err
	})
	if err != nil {
		return pack.ID{}, errs.New(errs.CodeOf(err), "%q: %w", item.Path, err)
	}
	if a.first && bytes.Equal(clean, raw) {
		return item.ID, nil
	}
	if !a.first {
		a.copied[item.Path] = item.Kind
	}
	id := pack.Hash(plumbing.BlobObject, clean)
	return id, a.batch.Add(plumbing.BlobObject, id, clean)
}
