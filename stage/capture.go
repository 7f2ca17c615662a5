// Package stage turns a folder into a git tree and a manifest.
//
// One pipeline serves every kind of checkpoint: walk, compare with the stat
// cache, read what changed, hash, scan, and hand new objects to a [pack.Batch].
// Every path is stored, put in a [Vault], or listed with the [Reason] it is not, and
// nothing enters a tree unscanned. All inputs are in the [Request], and the package
// writes nothing but its cache: making a capture durable is up to the caller.
package stage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sort"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/scan"
)

// A Result is a capture that is not yet durable.
type Result struct {
	*Snapshot
	// Blobs belong in the content store: the manifest, and whatever it refers
	// to that the previous one did not.
	Blobs [][]byte
	// Findings are the new secrets in the files read, which the tree lacks.
	Findings []scan.Finding
	// Links are the new or changed symbolic and hard links, which were stored.
	Links []fsguard.Address

	chains   map[string][]string // of the files in Blobs
	previous *Snapshot
	storing  bool
	cache    *cache
	state    *fsguard.Store
}

// Capture looks at the folder. The caller must close the result.
func Capture(ctx context.Context, req Request) (result *Result, err error) {
	err = withinLimits(req, func(req Request) error {
		return withWalker(req, func(w *walker) (err error) {
			result, err = w.capture(ctx)
			return err
		})
	})
	return result, err
}

// withWalker runs work with the stat cache, and again without it if the cache
// proves damaged. If work succeeds, closing the cache is up to it.
func withWalker(req Request, work func(*walker) error) error {
	if err := req.complete(); err != nil {
		return err
	}
	head, err := OfCommit(req.Objects, req.Repository.Head)
	if err != nil {
		return errs.New(errs.Corrupt, "cannot read the commit at HEAD: %w", err).WithHint("run `git fsck`")
	}
	previous := req.Previous.Tree
	if req.Previous.keyed {
		if err := req.copyPrevious(); err != nil {
			return err
		}
	} else if head.Tree == previous {
		head = req.Previous // so that its trees are read once
	}
	umask := 0o777 &^ cmp.Or(req.Repository.GitPerm, 0o755)
	var c *cache
	if umask == req.Previous.Manifest.Umask {
		c = openCache(req.Cache, req.Previous)
	}
	for seeded := c == nil; ; seeded = true {
		if seeded {
			if c, err = req.coldCache(head.Tree, umask); err != nil {
				return err
			}
			// A power cut may be what took the cache, and then git's stamps lie too.
			if req.Previous.Digest != "" {
				c.SuspectAfter = 1
			}
		}
		c.beginWalk(req.Root.MountID(), req.Now)
		w := &walker{Request: req, blobs: BlobScanner{req.Scanner, req.Objects}, head: head, cache: c, umask: umask}
		w.held = &holdings{objects: req.Objects, previous: previous, bases: append([]pack.ID{head.Tree}, req.Held...)}
		w.read, w.admit, w.booted, w.began = w.readUnlessVouched, w.admitIfClean, bootTime(), time.Now()
		w.overrides, w.otherVault = req.overrides(), c.Vault != w.vaultIdentity()
		w.relist = c.Composed != req.Root.Precomposes()
		err := cmp.Or(w.openIndex(), w.listPrivate())
		if err == nil {
			err = work(w)
		}
		if err != nil {
			c.close()
		}
		if seeded || !errors.Is(err, errDamagedCache) {
			return err
		}
	}
}

func (w *walker) capture(ctx context.Context) (_ *Result, err error) {
	w.Scope, err = Scope(w.withDatabases(w.Scope)).Clean()
	if err != nil {
		return nil, err
	}
	if w.index.changed {
		w.index.chain(w.Previous, w.Into != nil)
		defer w.index.chaining.Wait()
	}
	notesBefore := w.cache.root.notes
	switch {
	case len(w.Scope) > 0:
		err = w.walkPart(ctx, focusOnScope(w.Scope))
	case w.Only != nil:
		err = w.walkPart(ctx, focusOnChanges(w.Only))
	default:
		err = w.walkAll(ctx)
		w.cache.SuspectAfter, w.cache.Vault, w.cache.Composed = 0, w.vaultIdentity(), w.Root.Precomposes()
	}
	if err != nil {
		return nil, err
	}

	s, git := newSnapshot(w.Objects, w.cache.root.id), w.Repository
	s.trees, s.content, s.reader, s.VaultName = w.trees, w.Previous.content, w.Previous.reader, w.Previous.VaultName
	if w.Vault != nil {
		s.VaultName = w.Vault.Name
	}
	s.Manifest = Manifest{
		Version: manifestVersion, Workspace: w.Workspace, Scope: w.Scope, Head: git.headText(), Branch: string(w.Scanner.MaskPath(fsguard.Address(git.Branch))),
		Operation: git.Operation, Root: Perm(w.cache.root.perm), Umask: w.umask,
	}
	if w.Missing {
		s.Manifest.Missing, s.Manifest.Root = true, 0
	}
	s.Manifest.Named, err = w.saveNamed(ctx)
	if err != nil {
		return nil, err
	}
	result := &Result{Snapshot: s, cache: w.cache, state: w.Cache, previous: w.Previous, storing: w.Into != nil}
	if err := w.setNotes(result, notesBefore); err != nil {
		return nil, err
	}
	if w.index.changed {
		if err := w.saveIndex(result); err != nil {
			return nil, err
		}
	}
	s.Manifest.Index, s.Manifest.Git, s.gitState = w.index.Index, w.Previous.Manifest.Git, w.Previous.gitState
	if w.Complete != nil {
		if err := w.Complete(result); err != nil {
			return nil, err
		}
	}
	s.Manifest.setChains(result.chains, w.Previous.Manifest.Chains)
	s.Digest, err = result.addManifest(s.Manifest)
	if err != nil {
		return nil, err
	}
	result.Findings, result.Links = sortFindings(w.findings), slices.Compact(slices.Sorted(slices.Values(w.links)))
	return result, nil
}

// walkPart walks without the watcher's knowledge.
func (w *walker) walkPart(ctx context.Context, f focus) error {
	err := w.walk(ctx, f)
	if w.enteredLeftOut.Load() {
		w.cache.Token = "" // no watcher covers that folder, and no event will say so
	}
	return err
}

// setNotes gives the result its notes. before is the fingerprint they had.
func (w *walker) setNotes(r *Result, before uint64) error {
	notes, previous := w.cache.root.notes, w.Previous
	same := notes == before && previous.Manifest.Umask == w.umask && previous.Digest != ""
	if same {
		r.Manifest.Notes, r.notes = previous.Manifest.Notes, previous.notes
	}
	// A stored note takes as long to decode as eight entries of a record. A seeded cache
	// has yet to count them.
	if notes == 0 || same && w.cache.Notes > 0 && int64(w.cache.Notes)*8 < w.cache.root.paths {
		return nil
	}
	list, err := w.allNotes(make(noteList, 0, w.cache.Notes+64), &w.cache.root, "")
	if err != nil {
		return err
	}
	sort.Slice(list, func(i, j int) bool { return list[i].Path < list[j].Path }) // a note is too large to pass by value
	w.cache.Notes = len(list)
	r.notes = func() (noteList, error) { return list, nil }
	if same { // so the checkpoints that have them need not decode them
		_, err := previous.reader.notes.get(previous.notesKey(), func() ([]note, error) { return list, nil })
		return err
	}
	data, err := json.Marshal(list)
	r.Manifest.Notes = r.addFile(data, previous.Manifest.Notes)
	return err
}

// SetGitState replaces the previous capture's. It is for [Request.Complete].
func (r *Result) SetGitState(data []byte) {
	r.gitState = func() ([]byte, error) { return data, nil }
	if len(data) == 0 {
		r.Manifest.Git = ""
	} else {
		r.Manifest.Git = r.addFile(data, r.Manifest.Git)
	}
}

// addFile adds one of [Manifest.Files] to the result, as the change from the
// previous checkpoint's file with the digest like. It returns the file's digest.
func (r *Result) addFile(data []byte, like string) string {
	return r.add(r.previous.chainOn(like, data, r.storing))
}

// add notes how a file is stored, and returns its digest.
func (r *Result) add(f chained) string {
	if f.pieces != nil {
		if r.chains == nil {
			r.chains = map[string][]string{}
		}
		r.chains[f.digest], r.Blobs = f.pieces, append(r.Blobs, f.piece)
	}
	return f.digest
}

func sortFindings(findings []scan.Finding) []scan.Finding {
	slices.SortFunc(findings, func(a, b scan.Finding) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Start, b.Start))
	})
	return slices.Compact(findings)
}

func (r *Result) addManifest(m Manifest) (digest string, err error) {
	data, err := json.Marshal(m)
	r.Blobs = append(r.Blobs, data)
	return sum(data), err
}

// Landed amends the manifest for a capture that is about to be followed by
// the first commit, head, with the given index file and digest of its entries.
func (r *Result) Landed(head string, index []byte, entries string) (err error) {
	r.Manifest.Head, r.Manifest.Index = head, Index{Entries: entries, Raw: sum(index)}
	r.Blobs[len(r.Blobs)-1] = index // in place of the old manifest
	r.cache.Index = 0
	r.Manifest.setChains(map[string][]string{r.Manifest.Index.Raw: nil}, r.Manifest.Chains)
	r.Digest, err = r.addManifest(r.Manifest)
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
	if r.state == nil {
		return nil
	}
	r.cache.Tree, r.cache.Manifest = r.Tree.String(), r.Digest
	return r.cache.save(r.state)
}

// Close releases the stat cache. The snapshot stays usable.
func (r *Result) Close() { r.cache.close() }
