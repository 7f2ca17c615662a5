package bundle

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
)

// copyFiles exports the working files. Only bytes that the survey has scanned
// may travel, so a file that has changed since is surveyed again.
func (e *exporter) copyFiles(ctx context.Context) error {
	found := map[fsguard.Address]stage.Item{}
	targets := map[fsguard.Address]string{}
	var scope stage.Scope // all at first, then what has changed
	for attempt := 1; ; attempt++ {
		items, _, err := e.tx.Survey(ctx, surveyable(scope), stage.Include{Ignored: e.opts.IncludeIgnored, Large: true, NestedState: true})
		if err != nil {
			return err
		}
		items = slices.DeleteFunc(items, func(item stage.Item) bool { return !scope.Contains(item.Path) })
		for _, item := range items {
			found[item.Path] = item
		}
		if scope, err = e.copyItems(ctx, items, found, targets); err != nil {
			return err
		}
		if len(scope) == 0 {
			e.describe(found, targets)
			return nil
		}
		if attempt == attempts {
			return changing(string(scope[0]))
		}
		for _, path := range scope {
			delete(found, path)
		}
	}
}

// surveyable widens paths within a nested .sprawling, which no scope may name.
func surveyable(paths stage.Scope) (scope stage.Scope) {
	for _, path := range paths {
		above, _, _ := strings.Cut(string(path+"/"), "/.sprawling/")
		scope = append(scope, fsguard.Address(strings.TrimSuffix(above, "/")))
	}
	return scope
}

// copyItems copies the files and reads the links. It returns those that are no
// longer as they were surveyed.
func (e *exporter) copyItems(ctx context.Context, items []stage.Item, found map[fsguard.Address]stage.Item, targets map[fsguard.Address]string) (stage.Scope, error) {
	var files []stage.Item
	var changed stage.Scope
	for _, item := range items {
		switch {
		case item.Reason == stage.Unreadable:
			if err := e.unreadable(item.Path); err != nil {
				return nil, err
			}
		case item.Kind == stage.File:
			files = append(files, item)
		case item.Kind == stage.Link:
			target, err := e.tx.Root.Readlink(item.Path)
			if err != nil || linkID(target) != item.ID {
				changed = append(changed, item.Path)
			}
			targets[item.Path] = target
		}
	}
	e.meter.expectFiles(len(files))
	var mkdir func(folder fsguard.Address) error // so that a private folder's copy is private
	mkdir = func(folder fsguard.Address) error {
		if folder == "" || e.staging.has(cityFolder.Join(string(folder))) {
			return nil
		}
		return errors.Join(mkdir(folder.Dir()), e.staging.mkdir(cityFolder.Join(string(folder)), found[folder].Perm))
	}
	err := inParallel(ctx, len(files), func(c *copier, i int) error {
		defer e.meter.fileDone()
		if err := mkdir(files[i].Path.Dir()); err != nil {
			return err
		}
		same, err := e.copyFile(ctx, c, files[i])
		if !same {
			e.mu.Lock()
			defer e.mu.Unlock()
			changed = append(changed, files[i].Path)
		}
		return err
	})
	slices.Sort(changed)
	return changed, err
}

// copyFile leaves nothing behind unless the file is the same as was surveyed.
func (e *exporter) copyFile(ctx context.Context, c *copier, item stage.Item) (same bool, err error) {
	f, err := c.open(e.tx.Root, item.Path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, errs.Alias) || errors.Is(err, errs.Precondition) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer f.Close()
	st, err := f.Stat()
	if err != nil || st.Size != item.Stat.Size {
		return false, err
	}
	err = e.put(cityFolder.Join(string(item.Path)), item.Perm&filePermBits, func(w io.Writer) (string, error) {
		got, err := c.pour(ctx, w, f, st.Size)
		same = err == nil && got.id == item.ID
		if !same && (err == nil || errors.Is(err, errs.Conflict)) {
			err = errStale{}
		}
		return got.digest, err
	})
	if errors.Is(err, errStale{}) {
		return false, nil
	}
	return same, err
}

type errStale struct{}

func (errStale) Error() string { return "the file has changed since it was surveyed" }

// unreadable returns the error for a path that the survey could not take in.
// A name such as ".GIT" is none: it is listed, and never travels.
func (e *exporter) unreadable(path fsguard.Address) error {
	if st, err := e.tx.Root.Lstat(path); err == nil && checkName(path, st.Kind) != nil {
		return nil
	}
	return errs.New(errs.IO, "%q cannot be read, or keeps changing, and the bundle would lack it", path).
		WithHint("make it readable or let it settle; to leave it behind, have git ignore it")
}

// describe enters what the surveys found in the manifest.
func (e *exporter) describe(found map[fsguard.Address]stage.Item, targets map[fsguard.Address]string) {
	for _, path := range slices.Sorted(maps.Keys(found)) {
		item := found[path]
		switch item.Kind {
		case stage.File:
			e.m.Files++
		case stage.Folder:
			e.m.Folders = append(e.m.Folders, Folder{path, item.Perm})
		case stage.Link:
			e.m.Links = append(e.m.Links, Link{path, fsguard.Address(targets[path])})
		}
		if item.Reason != "" {
			e.m.Excluded = append(e.m.Excluded, stage.Exclusion{Path: path, Reason: item.Reason, Folder: item.IsFolder || item.Kind == stage.Folder})
		}
	}
}
