package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/merge"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

// Work sums up the changes of one or more steps.
type Work struct {
	tx *Tx
	// Live is set if some of the content may be only on disk.
	Live   bool
	deltas map[fsguard.Address]stage.Delta
	merged map[pack.ID][]byte // content that no checkpoint has
}

// NewWork returns work that has changed nothing yet.
func (tx *Tx) NewWork() *Work {
	return &Work{tx: tx, deltas: map[fsguard.Address]stage.Delta{}, merged: map[pack.ID][]byte{}}
}

// Add adds the next change to a path, which s has after it. If someone else has
// changed the file since the last, only the lines of this change are added. Where lines
// cannot tell the two apart, theirs come along.
func (w *Work) Add(next stage.Delta, s *stage.Snapshot) (err error) {
	sum, seen := w.deltas[next.Path]
	if seen && !s.Same(sum.To, next.From) {
		next.To, err = w.rebase(next, sum.To)
	}
	if seen {
		next.From = sum.From
	}
	w.deltas[next.Path] = next
	if s.Same(next.From, next.To) {
		delete(w.deltas, next.Path)
	}
	return err
}

// rebase returns what a change would have made of onto.
func (w *Work) rebase(d stage.Delta, onto stage.Node) (stage.Node, error) {
	var texts [3][]byte
	for i, n := range [...]stage.Node{d.From, onto, d.To} {
		if !n.Stored() || n.Kind == stage.Link || n.Private != "" || n.LFS {
			return d.To, nil
		}
		text, isText, err := patcher{Tx: w.tx}.text(d.Path, n, w.open)
		if !isText || err != nil {
			return d.To, err
		}
		texts[i] = text
	}
	if d.From.Perm == d.To.Perm {
		d.To.Perm = onto.Perm
	}
	text, ok := merge.Lines(texts[0], texts[1], texts[2])
	if ok {
		d.To.ID = pack.Hash(plumbing.BlobObject, text)
		w.merged[d.To.ID] = text
	}
	return d.To, nil
}

func (w *Work) open(path fsguard.Address, n stage.Node) (io.ReadCloser, error) {
	if text, found := w.merged[n.ID]; found {
		return io.NopCloser(bytes.NewReader(text)), nil
	}
	blob, err := w.tx.openBlob(path, n)
	if w.Live && errors.Is(err, errs.NotFound) {
		return w.tx.openOnDisk(path, n)
	}
	return blob, err
}

// Deltas returns what it did to each path, saved or not, in byte order.
func (w *Work) Deltas() []stage.Delta {
	return slices.SortedFunc(maps.Values(w.deltas), func(a, b stage.Delta) int { return cmp.Compare(a.Path, b.Path) })
}

// Changes lists the files that it changed, in byte order.
func (w *Work) Changes() []Change { return ChangesOf(w.Deltas()) }

// Diff is [Tx.Diff] for those files.
func (w *Work) Diff(ctx context.Context, binary bool, each func(Patch) error) error {
	return patcher{w.tx, w.open, w.open, binary}.each(ctx, w.Deltas(), each)
}
