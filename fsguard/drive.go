package fsguard

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/sprawlctl/sprawl/errs"
)

// On macOS a sync only writes a file out to the drive, whose cache may lose or reorder
// it. A flush of that cache takes 5 to 30 ms. A barrier is far cheaper, and keeps what
// was written out ahead of all later writes to that drive, whoever makes them.
//
// So files that are synced together share one flush. Within [Ordered] they share a
// barrier instead, and the drive owes a flush. That is paid at the end, or before any
// change to another drive, which the barrier does not hold back.
type drives struct {
	mu   sync.Mutex
	owed map[uint64]*os.File // by device: a folder on it
	lost int                 // how many flushes have failed
}

// WithDriveCache returns a context in which any system syncs as macOS does. The hook
// of [WithFaults] then sees a barrier or a flush after the syncs that it completes.
func WithDriveCache(ctx context.Context) context.Context {
	f := faultsOf(ctx)
	f.drives = &drives{}
	return context.WithValue(ctx, faultsKey{}, &f)
}

// AlwaysOrdered returns a context for Stores that are changed only within calls of
// [Ordered], and are opened without the context of one.
func AlwaysOrdered(ctx context.Context) context.Context {
	return faultsOf(ctx).ordered(ctx, new(atomic.Bool))
}

func (f faults) ordered(ctx context.Context, ended *atomic.Bool) context.Context {
	f.orderEnded = ended
	return context.WithValue(ctx, faultsKey{}, &f)
}

// Ordered runs work. What that syncs through its context reaches the disk before whatever
// follows, and is durable by the time that Ordered returns. Later syncs are as usual.
func Ordered(ctx context.Context, work func(context.Context) error) error {
	f := faultsOf(ctx)
	d := f.drives
	if d == nil {
		return work(ctx)
	}
	d.mu.Lock()
	lost := d.lost
	d.mu.Unlock()
	var ended atomic.Bool
	workErr := work(f.ordered(ctx, &ended))
	ended.Store(true)
	d.mu.Lock()
	defer d.mu.Unlock()
	var err error
	for device := range d.owed {
		err = cmp.Or(err, d.pay(&f, device))
	}
	if err == nil && d.lost != lost { // what that flush was for may have been ours
		err = errs.New(errs.IO, "a drive failed to store what was written").WithHint("check the drive, and try again")
	}
	return cmp.Or(workErr, err)
}

// pay flushes a drive. The caller has the lock.
func (d *drives) pay(f *faults, device uint64) error {
	folder := d.owed[device]
	delete(d.owed, device)
	defer folder.Close()
	err := f.try(Op{Name: "flush", Path: folder.Name()}, func() error { return flushDrive(folder) })
	if err != nil {
		d.lost++
	}
	return err
}

// before pays what is owed by any drive but the one that op is to change.
func (d *drives) before(f *faults, op Op) error {
	if op.Name == "open" || op.Name == "sync" {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.owed) == 0 {
		return nil
	}
	changed, _ := statPath(filepath.Dir(cmp.Or(op.NewPath, op.Path)), true)
	for device := range d.owed {
		if device != changed.Device && changed.Kind != Missing {
			err := d.pay(f, device)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// secure completes the syncs of h and of all that was written out to its drive before.
func (h *Handle) secure() error {
	f := h.faults
	if !f.cached() {
		return nil
	}
	st, err := h.Stat()
	if err != nil {
		return err
	}
	if f.orderEnded != nil && !f.orderEnded.Load() && f.drives.owe(st, h.path()) {
		return f.try(h.op("barrier"), func() error { return barrier(h.file) })
	}
	return f.try(h.op("flush"), func() error { return flushDrive(h.file) })
}

// owe notes a flush for the drive of what st describes, at path, if it can. It keeps a
// folder open for that, since closing a file would drop the process's locks on it.
func (d *drives) owe(st Stat, path string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.owed[st.Device] != nil {
		return true
	}
	if st.Kind != Folder {
		path = filepath.Dir(path)
	}
	folder, err := openDirPath(path)
	if err != nil {
		return false
	}
	opened, _ := statFile(folder)
	if opened.Device != st.Device {
		_ = folder.Close()
		return false
	}
	if d.owed == nil {
		d.owed = map[uint64]*os.File{}
	}
	d.owed[st.Device] = folder
	return true
}
