package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine/upkeep"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/pack"
)

// A past is the timeline and the refs as they will travel.
type past struct {
	stored []ledger.Digest // ascending
	refs   refList
}

// readPast needs no lock. A checkpoint's content and pin are written before
// its record, so what is listed after the ledger was opened covers every
// checkpoint in it. That is checked, since upkeep may be removing some.
func (e *exporter) readPast() (p past, err error) {
	e.m.Records, e.m.Head = e.tx.Log.Len(), e.tx.Log.Head()
	_, noRepository := e.tx.Owner.Repository()
	if noRepository != nil && e.m.Records == 0 {
		return p, nil
	}
	e.m.Plain = noRepository != nil
	if p.refs, err = e.readRefs(); err != nil {
		return p, err
	}
	for digest, err := range e.tx.Log.Content.All() {
		if err != nil {
			return p, err
		}
		if e.lost != nil {
			if _, err := e.tx.Log.Content.Get(digest); errors.Is(err, errs.Corrupt) {
				continue
			}
		}
		p.stored = append(p.stored, digest)
	}
	if err := e.coverCheckpoints(&p); err != nil {
		return p, err
	}
	p.refs.sort()
	if err := p.refs.check(); err != nil {
		return p, errs.New(errs.Precondition, "a ref cannot be exported: %w", err).WithHint("rename or delete it with `git update-ref`")
	}
	e.m.CASObjects, e.m.HistoryRefs = len(p.stored), len(p.refs)
	return p, nil
}

// readRefs returns the owner's refs and the store's pins. A plain folder has the
// HEAD of its store, which names no commit.
func (e *exporter) readRefs() (refs refList, err error) {
	defer func() {
		refs = slices.DeleteFunc(refs, func(ref owner.Ref) bool { return strings.HasPrefix(ref.Name, history.KeptPins) })
	}()
	if e.m.Plain {
		return readRefs(e.tx.Store.Git)
	}
	refs, err = readRefs(e.tx.Owner.Dir())
	if err != nil || e.tx.Store.Kind == store.Git {
		return refs, err
	}
	pins, err := e.tx.Store.Git.Refs(history.Pins)
	owners := refs.byName()
	return append(refs, slices.DeleteFunc(pins, func(pin owner.Ref) bool { return owners[pin.Name].Name != "" })...), err
}

// coverCheckpoints makes sure that p holds all that the ledger's checkpoints
// need. A pin that has been deleted travels all the same.
func (e *exporter) coverCheckpoints(p *past) error {
	pinned, needed, inVault := p.refs.byName(), map[string]bool{}, map[fsguard.Address]bool{}
	vault := upkeep.VaultNeeds{Log: e.tx.Log}
	for c, err := range history.Series[history.Checkpoint](e.tx.Log.View, history.CheckpointKey(""), 0) {
		if err != nil {
			return err
		}
		if c.Pruned {
			continue
		}
		if e.lost[c.ID] {
			e.m.Unavailable = append(e.m.Unavailable, c.ID)
			continue
		}
		needs, err := e.tx.Log.Needs(c)
		for _, digest := range needs.Content {
			if _, stored := slices.BinarySearch(p.stored, ledger.Digest(digest)); !stored && err == nil {
				err = fmt.Errorf("its content %s is missing", digest)
			}
		}
		private, privateErr := vault.Of(c)
		for _, need := range private {
			if !need.Setup {
				inVault[need.Path] = true
			}
		}
		if err := cmp.Or(err, privateErr); err != nil {
			return errs.New(errs.Corrupt, "checkpoint %s is not whole: %w", history.Short(c.ID), err).WithHint(upkeepHint)
		}
		for name, id := range needs.Pins {
			needed[name] = true
			if _, ok := pinned[name]; !ok {
				pinned[name] = owner.Ref{Name: name, ID: id}
				p.refs = append(p.refs, pinned[name])
			}
		}
	}
	if e.lost != nil {
		p.refs = slices.DeleteFunc(p.refs, func(ref owner.Ref) bool { return strings.HasPrefix(ref.Name, history.Pins) && !needed[ref.Name] })
	}
	e.m.InVault = slices.Sorted(maps.Keys(inVault))
	return nil
}

const upkeepHint = "`sprawlctl verify` names the damage, and `sprawlctl prune` drops old checkpoints"

// copyTimeline exports the ledger, as far as it reached, and the content store.
func (e *exporter) copyTimeline(ctx context.Context, p past) error {
	e.meter.expectFiles(len(p.stored))
	err := inParallel(ctx, 1+len(p.stored), func(c *copier, i int) error {
		if i == 0 {
			return e.copyLedger(ctx)
		}
		defer e.meter.fileDone()
		return e.copyContent(ctx, c, string(p.stored[i-1]))
	})
	if err != nil {
		return err
	}
	records, head, err := ledger.Verify(ctx, e.staging.tree.Sub(string(ledgerFolder)))
	if errors.Is(err, errs.Corrupt) || err == nil && (records != e.m.Records || head != e.m.Head) {
		return e.brokenState(ledgerFolder)
	}
	return err
}

func (e *exporter) copyLedger(ctx context.Context) error {
	return e.tx.Log.Segments(func(s ledger.Segment) error {
		e.meter.expectFiles(1)
		defer e.meter.fileDone()
		return e.putStream(ledgerFolder.Join(s.Name), func(w io.Writer) error {
			_, err := io.Copy(w, cancellable{ctx, s.Lines})
			return err
		})
	})
}

// copyContent relies on a state folder laying out its content store as a bundle does.
func (e *exporter) copyContent(ctx context.Context, c *copier, digest string) error {
	path := casPath(digest)
	f, err := e.tx.Log.Folder.OpenHandle(string(path), os.O_RDONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return e.brokenState(path)
	} else if err != nil {
		return err
	}
	defer f.Close()
	st, err := f.Stat()
	if err != nil {
		return err
	}
	return e.put(path, plainPerm, func(w io.Writer) (string, error) {
		got, err := c.pour(ctx, w, f, st.Size)
		if err == nil && got.digest != digest {
			err = e.brokenState(path)
		}
		return got.digest, err
	})
}

func (e *exporter) brokenState(path fsguard.Address) error {
	return errs.New(errs.Corrupt, "%q is damaged or gone", e.tx.Log.Folder.Path(string(path))).WithHint(upkeepHint)
}

// shallow returns where the owner's history is cut, and the store's. A cut of the
// store's is out of date once the owner has fetched past it.
func (e *exporter) shallow() ([]pack.ID, error) {
	cuts, err := e.tx.Store.Git.Shallow()
	if err != nil {
		return nil, err
	}
	objects := e.tx.Store.Objects
	cuts = slices.DeleteFunc(cuts, func(id pack.ID) bool {
		c, err := objects.Commit(id)
		return err == nil && !slices.ContainsFunc(c.Parents, func(parent pack.ID) bool {
			has, _ := objects.Has(parent) // in doubt, the cut stays
			return !has
		})
	})
	owners, err := e.tx.Owner.Dir().Shallow()
	return append(cuts, owners...), err
}

// packHistory exports the refs and all that they reach.
func (e *exporter) packHistory(ctx context.Context, refs refList) error {
	shallow, err := e.shallow()
	if err != nil {
		return err
	}
	objects, err := e.tx.Store.Objects.Reachable(ctx, pack.Walk{Tips: refs.tips(), Shallow: shallow})
	if errors.Is(err, errs.Corrupt) {
		return errs.New(errs.Corrupt, "the history is not whole: %w", err).
			WithHint("in a partial clone, fetch the rest with `git fetch --refetch --no-filter`; otherwise `git fsck` and `sprawlctl verify` name the damage")
	} else if err != nil {
		return err
	}
	for _, id := range shallow {
		if objects.Has(id) {
			e.m.Shallow = append(e.m.Shallow, id.String())
		}
	}
	slices.Sort(e.m.Shallow)
	e.m.Shallow = slices.Compact(e.m.Shallow)
	if err := e.putStream(refsFile, writing(refs.encode())); err != nil || len(objects) == 0 {
		return err
	}
	e.m.HistoryPacks = 1
	return e.putStream(packFile, func(w io.Writer) error { return e.tx.Store.Objects.WritePack(ctx, w, objects, e.meter.objects) })
}
