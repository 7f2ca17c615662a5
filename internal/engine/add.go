package engine

import (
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
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/gitindex"
	"github.com/sprawlctl/sprawl/stage/gitrules"
	"github.com/sprawlctl/sprawl/stage/lfs"
)

// An adder does to the index what `git add -A <scope>` would.
type adder struct {
	*landing
	rules    owner.AddRules
	rootStat fsguard.Stat // its owner is most likely each file's
	added    map[string]gitindex.Entry
	unread   *gitrules.Ignore     // the ignore files that only the index has, which git reads and a survey does not
	deleted  *gitrules.Attributes // those that this commit deletes, which git heeds or not by the order of its work

	// These hold paths by [adder.key].
	attrs  map[fsguard.Address]*gitrules.Attributes
	closed map[fsguard.Address]bool // the index stays as it is here and below
	within stage.Scope
	shared stage.Scope // nested repositories in which the index has files too
}

// addAll returns the entries of the new index.
func (l *landing) addAll(ctx context.Context, items []stage.Item) ([]gitindex.Entry, error) {
	a, err := l.newAdder(ctx)
	if err == nil {
		err = a.respell(items)
	}
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		if !a.isClosed(item.Path) {
			if err := errors.Join(a.add(item), ctx.Err()); err != nil {
				return nil, err
			}
		}
	}
	for e := range l.oldIndex.All() {
		_, replaced := a.added[e.Path]
		switch {
		case replaced:
		case a.outOfReach(e) || a.isClosed(fsguard.Address(e.Path)):
			a.added[e.Path] = e
		case a.onDisk(e):
			return nil, errs.New(errs.Unsupported, "the disk now spells %q another way, which git does not take for a rename", e.Path).
				WithHint("rename it with `git mv`, or " + owner.UseGit)
		}
	}
	entries := slices.AppendSeq(make([]gitindex.Entry, 0, len(a.added)), maps.Values(a.added))
	slices.SortFunc(entries, func(x, y gitindex.Entry) int { return cmp.Compare(x.Path, y.Path) })
	return entries, nil
}

func (l *landing) newAdder(ctx context.Context) (*adder, error) {
	a := &adder{landing: l, added: map[string]gitindex.Entry{}, closed: map[fsguard.Address]bool{}}
	l.copied = map[fsguard.Address]stage.Kind{}
	described, err := l.git.Describe(ctx, l.tx.Head)
	if err != nil {
		return nil, err
	}
	if a.rules, err = l.git.AddRules(); err != nil {
		return nil, err
	}
	for _, path := range l.scope {
		a.within = append(a.within, a.key(path))
	}
	slices.Sort(a.within)
	a.attrs, a.unread = map[fsguard.Address]*gitrules.Attributes{}, gitrules.NewIgnore(a.rules.IgnoreCase)
	a.deleted = gitrules.NewAttributes(nil, a.rules.IgnoreCase)
	a.enter("", described.Attributes)
	a.rootStat, err = l.tx.Root.Lstat("")
	return a, err
}

func (a *adder) inScope(path fsguard.Address) bool { return a.within.Contains(a.key(path)) }

// outOfReach reports whether git keeps an entry whose file has gone.
func (a *adder) outOfReach(e gitindex.Entry) bool {
	path := fsguard.Address(e.Path)
	_, becameFolder := a.attrs[a.key(path)] // on the way to the scope
	return a.first || e.SkipWorktree || e.AssumeValid || a.outsideSparse(e.Path) || !a.inScope(path) && !becameFolder ||
		slices.ContainsFunc(strings.Split(e.Path, "/"), fsguard.Skipped)
}

func (a *adder) outsideSparse(path string) bool {
	return a.rules.Sparse != nil && !a.rules.Sparse.Covers(path)
}

func (a *adder) isShared(path fsguard.Address) bool {
	return slices.ContainsFunc(a.shared, func(folder fsguard.Address) bool { return folder.Contains(a.key(path)) })
}

func (a *adder) isClosed(path fsguard.Address) bool {
	for path = a.key(path); path != "" && len(a.closed) > 0; path = path.Dir() {
		if a.closed[path] {
			return true
		}
	}
	return false
}

func (a *adder) add(item stage.Item) error {
	old, indexed := a.oldIndex.Find(string(item.Path))
	hasFiles := a.oldIndex.Under(string(item.Path)).Len() > 0
	staged := a.first && (indexed && !old.IntentToAdd || hasFiles && item.Kind != stage.Folder)
	outside := (indexed || item.Stored()) && a.outsideSparse(string(item.Path))
	switch {
	case staged, old.AssumeValid, item.Kind == stage.Sparse, outside && indexed:
	case old.SkipWorktree && a.rules.Sparse == nil: // a sparse checkout drops the mark from a file that is there
	case outside && a.inScope(item.Path):
		return errs.New(errs.Precondition, "%q is outside the sparse checkout", item.Path).
			WithHint("use `git add --sparse -A && git commit`")
	case !indexed && item.Stored() && a.inScope(item.Path) && a.unread.Covers(string(item.Path)):
		return errs.New(errs.Unsupported, "%q comes under a .gitignore that is in the index and not on disk", item.Path).WithHint(owner.UseGit)
	case !a.first && !indexed && !hasFiles && a.inScope(item.Path) && a.isShared(item.Path):
		return errs.New(errs.Unsupported, "%q is new in a folder that two repositories track, and sprawl has only the inner one's ignore rules", item.Path).
			WithHint("land other paths, or " + owner.UseGit)
	case item.Reason == stage.Nested && indexed && item.Head != old.ID && a.inScope(item.Path) && a.git.IgnoresSubmodule(old.Path):
		return errs.New(errs.Unsupported, "the submodule %q has moved under ignore=all, which older gits commit and newer ones do not", item.Path).
			WithHint("land other paths, or " + owner.UseGit)
	case item.Reason == stage.Nested && !hasFiles:
		if !item.Head.IsZero() && a.inScope(item.Path) {
			a.added[string(item.Path)] = gitindex.Entry{Path: string(item.Path), Mode: filemode.Submodule, ID: item.Head}
		} else if !a.first && !indexed {
			return errs.New(errs.Precondition, "%q is a repository of its own, and can land only whole and with a commit checked out", item.Path).
				WithHint("commit there first, ignore it, or " + owner.UseGit)
		}
	case item.Kind == stage.Folder && old.Mode != filemode.Submodule:
		if item.Reason == stage.Nested {
			a.shared = append(a.shared, a.key(item.Path))
		}
		a.enter(item.Path, a.attrs[a.key(item.Path.Dir())])
		return nil
	case item.Stored():
		if !a.inScope(item.Path) {
			break
		}
		return a.addFile(item, old)
	case a.first:
	case item.Reason == stage.Ignored, item.Reason == stage.Temporary:
		return nil // what the index has here is of another kind, and so is gone
	case item.Reason == stage.Unreadable:
		return errs.New(errs.IO, "cannot read %q, or git refuses its name", item.Path).
			WithHint("mend it, ignore it, land other paths, or " + owner.UseGit)
	case item.Reason == stage.Worktree, item.Reason == stage.Junction, item.Reason == stage.Special && indexed:
		return errs.New(errs.Unsupported, "%q is another worktree, a junction or a special file, which sprawl does not open", item.Path).
			WithHint("ignore it, land other paths, or " + owner.UseGit)
	case item.Reason == stage.Sensitive:
		before := len(a.findings)
		for _, f := range a.withheld {
			if f.Path == item.Path {
				a.findings = append(a.findings, f)
			}
		}
		if len(a.findings) == before && !a.rules.SameStat(a.recorded(item), old.Stat) {
			return errs.New(errs.Unsupported, "%q has changed and is under an encrypting filter, which sprawl does not run", item.Path).
				WithHint(owner.UseGit)
		}
	}
	a.closed[a.key(item.Path)] = true
	return nil
}

// enter takes in the folder's own rules. Git looks in the index for those that the disk lacks.
func (a *adder) enter(folder fsguard.Address, above *gitrules.Attributes) {
	path := folder.Join(".gitattributes")
	attrs, err := a.read(path)
	if e, indexed := a.oldIndex.Find(string(path)); err != nil && indexed {
		_, attrs, _ = a.tx.Store.Objects.Read(e.ID) // git, too, goes on without it
		if !a.outOfReach(e) {
			a.deleted, attrs = a.deleted.Push(string(folder), attrs), nil
		}
	}
	a.attrs[a.key(folder)] = above.Push(string(folder), attrs)
	if e, _ := a.oldIndex.Find(string(folder.Join(".gitignore"))); e.SkipWorktree && !a.onDisk(e) {
		_, rules, _ := a.tx.Store.Objects.Read(e.ID)
		a.unread = a.unread.Push(string(folder), rules)
	}
}

func (a *adder) read(path fsguard.Address) ([]byte, error) {
	f, err := a.tx.Root.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}

// recorded returns the stat data that git would give the item's entry.
func (a *adder) recorded(item stage.Item) fsguard.Stat {
	st := item.Stat
	st.UID, st.GID, st.Device = a.rootStat.UID, a.rootStat.GID, a.rootStat.Device
	return a.git.Recorded(item.Path, st)
}

func (a *adder) mode(item stage.Item, old gitindex.Entry) filemode.FileMode {
	switch {
	case item.Kind == stage.Link, old.Mode == filemode.Symlink && !a.rules.Symlinks:
		return filemode.Symlink
	case a.rules.FileMode && item.Executable, !a.rules.FileMode && old.Mode == filemode.Executable:
		return filemode.Executable
	}
	return filemode.Regular
}

func (a *adder) addFile(item stage.Item, old gitindex.Entry) (err error) {
	e := gitindex.Entry{Path: string(item.Path), Mode: a.mode(item, old), ID: item.ID, Stat: a.recorded(item)}
	attrs := a.attrs[a.key(item.Path.Dir())].Of(e.Path)
	sameBytes := item.ID == old.ID && !old.IntentToAdd
	switch {
	case e.Mode == old.Mode && a.rules.SameStat(e.Stat, old.Stat):
		e.ID = old.ID // git does not read it, whatever has become of the rules that it was added under
	case a.deleted.Of(e.Path) != gitrules.Attrs{} && !sameBytes:
		return errs.New(errs.Unsupported, "%q has changed, and comes under a .gitattributes that is being deleted", item.Path).
			WithHint("`git rm` that file first, or " + owner.UseGit)
	case e.Mode == filemode.Symlink || !a.git.MayConvert(attrs):
		if !sameBytes {
			err = a.storeRaw(item)
		}
	case attrs.Filter != "" && a.filtersTo(item, attrs.Filter, old):
		e.ID = old.ID
	default:
		e.ID, err = a.storeClean(item, attrs, old)
	}
	a.added[e.Path] = e
	return err
}

// filtersTo reports whether a filter is known to make old of the file.
func (a *adder) filtersTo(item stage.Item, driver string, old gitindex.Entry) bool {
	pointer, ok := lfs.Read(a.tx.Store.Objects, old.ID)
	if item.ID == old.ID && !old.IntentToAdd {
		return ok || !a.git.Filters(driver)
	}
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
	indexed := func() (indexed []byte, err error) {
		if old.Mode.IsFile() && !old.IntentToAdd {
			_, indexed, err = a.tx.Store.Objects.Read(old.ID)
		}
		return indexed, err
	}
	// Only an unchanged file is decoded: a changed one would have to be scanned in that form.
	if text := owner.Decoded(attrs, raw); text != nil && !old.IntentToAdd {
		plain := attrs
		plain.Encoding = ""
		clean, err := a.git.Clean(plain, text, indexed)
		if err == nil && pack.Hash(plumbing.BlobObject, clean) == old.ID && a.git.CheckRoundTrip(plain, text, clean) == nil {
			return old.ID, nil
		}
	}
	clean, err := a.git.Clean(attrs, raw, indexed)
	if err == nil {
		err = a.git.CheckRoundTrip(attrs, raw, clean)
	}
	if err != nil {
		return pack.ID{}, errs.New(errs.CodeOf(err), "%q: %w", item.Path, err).WithHint("%s", errs.HintOf(err))
	}
	id := pack.Hash(plumbing.BlobObject, clean)
	if id == old.ID && !old.IntentToAdd || a.first && id == item.ID {
		return id, nil
	}
	if !a.first {
		a.copied[item.Path] = item.Kind
	}
	return id, a.batch.Add(plumbing.BlobObject, id, clean)
}
