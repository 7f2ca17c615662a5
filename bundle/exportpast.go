package bundle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitdir"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/record"
	"github.com/sprawlctl/sprawl/internal/workspace"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

// A past is the timeline and the refs as they will travel.
type past struct {
	segments []ledger.Segment
	stored   []ledger.Digest // ascending
	refs     refList
}

// readPast needs no lock. A checkpoint's content and pin are written before
// its record, so what is listed after the ledger was opened covers every
// checkpoint in it. That is checked, since upkeep may be removing some.
func (e *exporter) readPast() (p past, err error) {
	e.m.Records, e.m.Head, p.segments = e.s.Ledger.Len(), e.s.Ledger.Head(), e.s.Ledger.Segments()
	if e.s.Plain() {
		return p, nil
	}
	if p.refs, err = readRefs(e.s.Git); err != nil {
		return p, err
	}
	for digest, err := range e.s.CAS.All() {
		if err != nil {
			return p, err
		}
		p.stored = append(p.stored, digest)
	}
	if err := e.coverCheckpoints(&p); err != nil {
		return p, err
	}
	p.refs.sort()
	if err := p.refs.check(); err != nil {
		return p, errs.New(errs.Precondition, "a ref cannot travel: %w", err).WithHint("rename or delete it with `git update-ref`")
	}
	e.m.CASObjects, e.m.HistoryRefs = len(p.stored), len(p.refs)
	return p, nil
}

// coverCheckpoints makes sure that p holds all that the ledger's checkpoints
// need. A pin that has been deleted travels all the same.
func (e *exporter) coverCheckpoints(p *past) error {
	pinned := p.refs.byName()
	pin := func(name, id string) {
		if _, ok := pinned[name]; !ok {
			pinned[name] = gitdir.Ref{Name: name, ID: plumbing.NewHash(id)}
			p.refs = append(p.refs, pinned[name])
		}
	}
	covered := map[string]bool{}
	for item, err := range e.s.Ledger.Range(record.Checkpoint(""), "") {
		if err != nil {
			return err
		}
		if item.Record.Kind != record.KindCheckpoint {
			continue
		}
		var c struct{ ID, Manifest string }
		if err := item.Record.Decode(&c); err != nil {
			return err
		}
		if pin(repo.Pin(item.Record.Run, c.ID), c.ID); covered[c.Manifest] {
			continue
		}
		covered[c.Manifest] = true
		m, err := e.checkpointManifest(c.Manifest, p.stored)
		if err != nil {
			return errs.New(errs.Corrupt, "checkpoint %s is not whole: %w", repo.Short(c.ID), err).WithHint(upkeepHint)
		}
		if staged := m.Index.Staged; staged != "" {
			pin(workspace.StagedPin(staged), staged)
		}
	}
	return nil
}

const upkeepHint = "`sprawlctl verify` names the damage, and `sprawlctl prune` drops old checkpoints"

// checkpointManifest reads a manifest that, with all it refers to, is in stored.
func (e *exporter) checkpointManifest(digest string, stored []ledger.Digest) (m stage.Manifest, err error) {
	data, err := e.s.CAS.Get(ledger.Digest(digest))
	if err != nil {
		return m, err
	}
	if err := json.Unmarshal(data, &m); err != nil {
		return m, err
	}
	for _, needed := range append(m.Stored(), digest) {
		if _, ok := slices.BinarySearch(stored, ledger.Digest(needed)); !ok {
			return m, fmt.Errorf("its content %s is missing", needed)
		}
	}
	return m, nil
}

// copyTimeline exports the ledger, as far as it reached, and the content store.
// A state folder lays both out as a bundle does.
func (e *exporter) copyTimeline(ctx context.Context, p past) error {
	e.meter.expectFiles(len(p.segments) + len(p.stored))
	err := inParallel(ctx, len(p.segments)+len(p.stored), func(c *copier, i int) error {
		defer e.meter.fileDone()
		if i < len(p.segments) {
			return e.copyState(ctx, c, File{Path: ledgerFolder.Join(p.segments[i].Name), Size: p.segments[i].Size})
		}
		digest := string(p.stored[i-len(p.segments)])
		return e.copyState(ctx, c, File{Path: casPath(digest), Digest: digest})
	})
	if err != nil {
		return err
	}
	records, head, err := ledger.Verify(ctx, e.site.tree.Sub(string(ledgerFolder)))
	if errors.Is(err, errs.Corrupt) || err == nil && (records != e.m.Records || head != e.m.Head) {
		return e.brokenState(ledgerFolder)
	}
	return err
}

// copyState copies a file of which either the size or the digest is known.
func (e *exporter) copyState(ctx context.Context, c *copier, want File) error {
	f, err := e.s.Git.State.OpenHandle(string(want.Path), os.O_RDONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return e.brokenState(want.Path)
	} else if err != nil {
		return err
	}
	defer f.Close()
	if want.Digest != "" {
		st, err := f.Stat()
		if err != nil {
			return err
		}
		want.Size = st.Size
	}
	return e.put(want.Path, plainPerm, func(w io.Writer) (string, error) {
		got, err := c.pour(ctx, w, f, want.Size)
		if err == nil && want.Digest != "" && got.digest != want.Digest {
			err = e.brokenState(want.Path)
		}
		return got.digest, err
	})
}

func (e *exporter) brokenState(path fsguard.Address) error {
	return errs.New(errs.Corrupt, "%q is damaged or gone", e.s.Git.State.Path(string(path))).WithHint(upkeepHint)
}

// packHistory exports the refs and all that they reach.
func (e *exporter) packHistory(ctx context.Context, refs refList) error {
	shallow, err := e.s.Git.Shallow()
	if err != nil {
		return err
	}
	objects, err := e.s.Objects.Reachable(ctx, pack.Walk{Tips: refs.tips(), Shallow: shallow})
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
	if err := e.putStream(refsFile, writing(refs.encode())); err != nil || len(objects) == 0 {
		return err
	}
	e.m.HistoryPacks = 1
	return e.putStream(packFile, func(w io.Writer) error { return e.s.Objects.WritePack(ctx, w, objects, e.meter.objects) })
}
