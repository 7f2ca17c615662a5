package ledger

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// KindCut is the kind of the one record that the ledger writes by itself, on
// removing a torn last line. Its data is {"bytes": how many}.
const KindCut = "ledger_cut"

const lockWait = 30 * time.Second

// A Writer is a turn at appending. Its View sees added entries at once.
type Writer struct {
	*View
	ledger *Ledger
	lock   *fsguard.Lock
	buffer []byte // the added lines
	synced bool   // the lines that it found are known to be durable
	ended  error  // why nothing more can be written
}

// Begin waits for the ledger's lock, then cuts a torn last line and records
// the cut.
func (l *Ledger) Begin(ctx context.Context) (*Writer, error) {
	lock, err := l.state.Lock(ctx, lockName, lockWait)
	if err != nil {
		return nil, err
	}
	v, err := l.view()
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	v.addedKeys = map[string]extent{}
	w := &Writer{View: v, ledger: l, lock: lock}
	if w.torn > 0 {
		if err := w.recordCut(); err != nil {
			return nil, errors.Join(err, w.Close())
		}
	}
	return w, nil
}

func (w *Writer) recordCut() error {
	// The ledger has no clock, and the tear came no earlier than the line
	// before it.
	e := Entry{Who: "ledger", Kind: KindCut, Time: time.UnixMilli(0), Data: map[string]int64{"bytes": w.torn}}
	if w.stored.count > 0 {
		last, err := w.record(w.stored.last)
		if err != nil {
			return err
		}
		e.Time = last.Time
	}
	if _, err := w.Add(e); err != nil {
		return err
	}
	return w.Sync()
}

// Add appends e in memory and returns it as it will be read back.
func (w *Writer) Add(e Entry) (Record, error) {
	if w.ended != nil {
		return Record{}, w.ended
	}
	prev := w.tip()
	text, err := e.encode(prev)
	if err != nil {
		return Record{}, err
	}
	r, err := parseRecord(text)
	if err != nil {
		return Record{}, err
	}
	l := line{r, prev.then(text, w.target().size+int64(len(w.buffer)))}
	w.buffer = append(append(w.buffer, text...), '\n')
	w.added = append(w.added, l)
	r.indexIn(w.addedKeys, l.tip.last)
	return r, nil
}

// target returns the segment that will take all the added lines. A new one is
// not yet part of the chain.
func (w *Writer) target() *segment {
	if last := w.last(); last != nil && !last.compressed() && (last.size < w.ledger.rollAt || w.torn > 0) {
		return last
	}
	return &segment{name: segmentName(w.stored.count), first: w.stored.count, hasPlainFile: true}
}

func (w *Writer) last() *segment {
	if n := len(w.chain.segments); n > 0 {
		return w.chain.segments[n-1]
	}
	return nil
}

// Sync makes the added entries durable, with one write and one fsync. If it
// fails they are taken back; only a crash, or a disk that refuses that too,
// can leave some of them behind.
//
// It vouches for the earlier lines too, even with nothing added: the caller may
// be acting on one whose writer died before syncing it.
func (w *Writer) Sync() (err error) {
	switch {
	case w.ended != nil:
		return w.ended
	case len(w.added) > 0:
		err = w.write()
	default:
		err = w.SyncFound()
	}
	if err == nil {
		w.synced = true
		for _, l := range w.added {
			w.extend(l)
		}
	}
	w.forget()
	return err
}

func (w *Writer) forget() {
	w.added, w.buffer = nil, w.buffer[:0]
	clear(w.addedKeys)
}

func (w *Writer) write() error {
	s := w.target()
	if s.size == 0 {
		if err := w.create(s); err != nil {
			return err
		}
	}
	f, err := w.chain.folder.OpenHandle(s.name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }() // the sync has the last word
	if w.torn > 0 {
		if err := truncate(f, s.size); err != nil {
			return err
		}
		w.torn = 0
	}
	_, err = f.WriteAt(w.buffer, s.size)
	if err == nil {
		err = f.Sync()
	}
	if err != nil {
		if undo := truncate(f, s.size); undo != nil {
			w.ended = fmt.Errorf("%w; taking the records back: %w", err, undo)
			return w.ended
		}
		return err
	}
	s.size += int64(len(w.buffer))
	return nil
}

// SyncFound makes durable the lines that the writer found, and leaves those added queued.
func (w *Writer) SyncFound() error {
	err := w.syncLast()
	w.synced = err == nil
	return err
}

func (w *Writer) syncLast() error {
	last := w.last()
	if w.synced || last == nil || last.compressed() {
		return nil
	}
	f, err := w.chain.folder.OpenHandle(last.name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func truncate(f *fsguard.Handle, size int64) error {
	if err := f.Truncate(size); err != nil {
		return err
	}
	return f.Sync()
}

// create readies an empty segment, which a writer that died may have begun.
// Once a segment holds a byte, its name and all earlier segments are durable.
func (w *Writer) create(s *segment) error {
	state, folder := w.ledger.state, w.chain.folder
	if s.first == 0 {
		if err := state.MakeDirs(segmentFolder); err != nil {
			return err
		}
		if err := state.SyncDir(""); err != nil {
			return err
		}
	}
	if s != w.last() {
		if err := w.syncLast(); err != nil {
			return err
		}
		f, err := folder.OpenHandle(s.name, os.O_WRONLY|os.O_CREATE, 0o666)
		if err != nil {
			return err
		}
		w.chain.segments = append(w.chain.segments, s)
		if err := errors.Join(f.Close(), s.open(folder)); err != nil {
			return err
		}
	}
	return folder.SyncDir("")
}

// Close drops what was not synced and gives up the lock. Closing again does
// nothing.
func (w *Writer) Close() error {
	if w.lock == nil {
		return nil
	}
	w.forget()
	if w.stored.count-w.tables.end().count >= tailRecords || w.tailSize >= tailBytes {
		w.saveIndex()
	}
	if w.synced {
		_ = w.chain.compressOne()
	}
	err := errors.Join(w.View.Close(), w.lock.Unlock())
	w.lock, w.ended = nil, errs.New(errs.Precondition, "the ledger writer is closed")
	return err
}

// saveIndex turns the tail into a table. Failing to only costs time: the next
// writer tries again.
func (w *Writer) saveIndex() {
	folder := w.ledger.state.Sub(indexFolder)
	if errors.Is(w.tables.save(folder, w.tail, w.stored), errBadTable) && w.abandonTables() == nil {
		_ = w.tables.save(folder, w.tail, w.stored)
	}
}
