// Package stage turns a workspace's files into a git tree and a manifest.
//
// One pipeline serves every kind of checkpoint: walk, compare with the stat
// cache, read what changed, hash, scan, and hand new objects to a [pack.Batch].
// Every path is stored or listed with the [Reason] it is not, and nothing
// enters a tree unscanned. The package writes nothing but its cache; package
// repo makes a capture durable.
package stage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/workspace"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/scan"
)

// Tx is a transaction on a workspace: a *repo.Tx.
type Tx interface{ holder }

type holder = workspace.Holder[workspace.Session]

// A Request says what to capture.
type Request struct {
	Scope Scope
	// Previous is the last checkpoint, which must be pinned, or else HEAD. Its
	// entries are carried outside the scope.
	Previous *Snapshot
	// Held are more pinned trees whose content is not new.
	Held []pack.ID
	// Only, if not nil, is all that the caller has changed since it captured the
	// whole of Previous in this transaction. Nothing else is looked at again.
	Only []fsguard.Address
	// Strict reads files that were withheld before again, so that the result
	// has all that [Result.Refusal] needs.
	Strict bool
	// SkipTemporary leaves out untracked files and folders with the names that
	// programs give their unfinished writes; see [fsguard.Temporary].
	SkipTemporary bool
	// Into receives the new objects. With nil the capture only looks.
	Into *pack.Batch
	// Budget, if set, is the most that Into may grow to.
	Budget   *int64
	Progress func(Progress)
}

// Progress is how far a capture has come.
type Progress struct {
	Files int64 // read and staged
	Bytes int64 // packed
}

// A Result is a capture that is not yet durable.
type Result struct {
	*Snapshot
	// Blobs belong in the content store: the manifest, and whatever it refers
	// to that the previous one did not.
	Blobs [][]byte
	// Findings are the new secrets in the files read, which were left out.
	Findings []scan.Finding
	// Links are the new or changed symbolic and hard links, which were stored.
	Links []fsguard.Address

	cache *cache
	state *fsguard.Store
}

// Capture looks at the workspace. The caller must close the result.
func Capture(ctx context.Context, tx Tx, req Request) (result *Result, err error) {
	err = withWalker(workspace.SessionOf(tx), req, func(w *walker) (err error) {
		result, err = w.capture(ctx)
		return err
	})
	return result, err
}

// withWalker runs work with the stat cache, and again without it if the cache
// proves damaged. If work succeeds, closing the cache is up to it.
func withWalker(s *workspace.Session, req Request, work func(*walker) error) (err error) {
	if req.Scope, err = req.Scope.Spelled(s.Root); err != nil {
		return err
	}
	if req.Scope, err = req.Scope.Masked(s.Scanner); err != nil {
		return err
	}
	head, err := treeOf(s.Objects, s.Head.Commit)
	if err != nil {
		return errs.New(errs.Corrupt, "cannot read the commit at HEAD: %w", err).WithHint("run `git fsck`")
	}
	// Git made its folder under the owner's umask, which makes that a steady
	// guess at the permissions of most files.
	git, err := s.Git.Common.Stat(".")
	umask := Perm(0o022)
	if err == nil {
		umask = 0o777 &^ Perm(git.Mode().Perm())
	}
	var now int64
	if req.Into != nil {
		if now, err = s.DiskTime(); err != nil {
			return err
		}
	}
	var c *cache
	if umask == req.Previous.Manifest.Umask {
		c = openCache(s.Git.State, req.Previous)
	}
	for seeded := c == nil; ; seeded = true {
		if seeded {
			if c, err = seedCache(req.Previous, umask); err != nil {
				return err
			}
		}
		c.beginWalk(s.Root.MountID(), now)
		held := &holdings{objects: s.Objects, previous: req.Previous.Tree, bases: append([]pack.ID{head}, req.Held...)}
		err := work(&walker{Request: req, s: s, cache: c, umask: umask, now: now, held: held})
		if err != nil {
			c.close()
		}
		if seeded || !errors.Is(err, errDamagedCache) {
			return err
		}
	}
}

func (w *walker) capture(ctx context.Context) (*Result, error) {
	previous, notesBefore := w.Previous.Manifest, w.cache.root.notes
	index, err := w.openTop(previous)
	if err != nil {
		return nil, err
	}
	if paths := w.Scope; len(paths) > 0 || w.Only != nil {
		if w.watched = len(paths) == 0; w.watched {
			paths = w.Only
		}
		err = w.walk(ctx, focusOn(paths))
		if w.admitted.Load() {
			w.cache.Token = "" // no watcher covers that folder, and no event will say so
		}
	} else {
		err = w.walkWatched(ctx)
		w.cache.Doubt = 0
	}
	if err != nil {
		return nil, err
	}

	s := newSnapshot(w.s.Workspace, w.cache.root.id, w.trees)
	result := &Result{Snapshot: s, cache: w.cache, state: w.s.Git.State}
	s.Manifest = Manifest{Version: manifestVersion, Scope: w.Scope, Head: headText(w.s.Head), Branch: w.s.Head.Branch, Umask: w.umask}
	operation, err := w.s.Git.Operation()
	if err != nil {
		return nil, err
	}
	s.Manifest.Root, s.Manifest.Operation = Perm(w.cache.root.perm), operation.String()
	if s.Manifest.Workspace, err = w.s.ID(); err != nil {
		return nil, err
	}
	if err := w.setNotes(result, notesBefore); err != nil {
		return nil, err
	}
	if index.changed {
		blobs, err := w.saveIndex(&index, s)
		if err != nil {
			return nil, err
		}
		result.Blobs = append(result.Blobs, blobs...)
	}
	s.Manifest.Index = index.Index
	if s.Digest, err = result.addJSON(s.Manifest); err != nil {
		return nil, err
	}
	result.Findings, result.Links = sortFindings(w.findings), slices.Compact(slices.Sorted(slices.Values(w.links)))
	return result, nil
}

// setNotes gives the result its notes. before is the fingerprint they had.
func (w *walker) setNotes(r *Result, before uint64) error {
	notes, previous := w.cache.root.notes, w.Previous
	same := notes == before && previous.Manifest.Umask == w.umask && previous.Digest != ""
	if same {
		r.Manifest.Notes, r.notes = previous.Manifest.Notes, previous.notes
	}
	// After a whole walk the records yield them faster than the stored JSON would.
	if notes == 0 || same && (w.watched || len(w.Scope) > 0) {
		return nil
	}
	list, err := w.allNotes(nil, &w.cache.root, "")
	if err != nil {
		return err
	}
	slices.SortFunc(list, func(a, b note) int { return cmp.Compare(a.Path, b.Path) })
	if r.notes = func() (noteList, error) { return list, nil }; !same {
		r.Manifest.Notes, err = r.addJSON(list)
	}
	return err
}

func sortFindings(findings []scan.Finding) []scan.Finding {
	slices.SortFunc(findings, func(a, b scan.Finding) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Start, b.Start))
	})
	return slices.Compact(findings)
}

func (r *Result) addJSON(v any) (digest string, err error) {
	data, err := json.Marshal(v)
	r.Blobs = append(r.Blobs, data)
	return string(ledger.Sum(data)), err
}

// Landed amends the manifest for a capture that is about to be followed by
// the first commit, head, with the given index file and digest of its entries.
func (r *Result) Landed(head string, index []byte, entries string) (err error) {
	r.Manifest.Head, r.Manifest.Index = head, Index{Entries: entries, Raw: string(ledger.Sum(index))}
	r.Blobs[len(r.Blobs)-1] = index // in place of the old manifest
	r.cache.Index = 0
	r.Digest, err = r.addJSON(r.Manifest)
	return err
}

// Refusal returns the error with which the strict policy refuses the capture,
// or nil if it has no objection.
func (r *Result) Refusal() error {
	switch {
	case len(r.Findings) > 0:
		return scan.Refusal(r.Findings)
	case len(r.Links) > 0:
		return errs.New(errs.Alias, "%q is a new or changed link, which the strict policy refuses", r.Links[0]).
			WithHint("replace it with a copy, commit it, or capture without the strict policy")
	}
	return nil
}

// Remember saves the stat cache. It is used only while this capture is the
// previous checkpoint, so it may be saved before that is certain.
func (r *Result) Remember() error {
	r.cache.Tree, r.cache.Manifest = r.Tree.String(), r.Digest
	return r.cache.save(r.state)
}

// Close releases the stat cache. The snapshot stays usable.
func (r *Result) Close() { r.cache.close() }
