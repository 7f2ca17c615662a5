package fsguard

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/sprawlctl/sprawl/errs"
)

type lockMode int

const (
	lockWait  lockMode = iota // exclusive, waiting
	lockTry                   // exclusive, at once or not at all
	lockProbe                 // shared, at once or not at all
)

// A Lock is a held lock. The system drops it when the process ends.
type Lock struct{ handle Handle }

// Lock takes an exclusive lock on name, creating the file and its parents. It
// excludes other processes and other goroutines alike, and child processes do
// not inherit it. After wait it gives up with [errs.Busy]; 0 tries once.
func (s *Store) Lock(ctx context.Context, name string, wait time.Duration) (*Lock, error) {
	deadline := time.Now().Add(wait)
	for {
		var h *Handle
		// Later files rely on these folders, and will find them there.
		err := s.withParents(name, true, func() (err error) {
			h, err = s.OpenHandle(name, os.O_RDWR|os.O_CREATE, 0o666)
			return err
		})
		if err != nil {
			return nil, err
		}
		named := false
		err = h.lockBy(ctx, deadline)
		if err == nil {
			// A lock on a file that was removed meanwhile excludes nobody.
			named, err = h.stillNamed()
		}
		if named {
			return &Lock{*h}, nil
		}
		h.release()
		if err != nil {
			return nil, err
		}
	}
}

// lockBy polls, because a wait inside the system cannot be cancelled.
func (h *Handle) lockBy(ctx context.Context, deadline time.Time) error {
	const probeGrace = time.Second
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 4*time.Millisecond) {
		if locked, err := lockFile(h.file, lockTry); locked || err != nil {
			return h.op("lock").failed(err)
		}
		if late := time.Since(deadline); late >= 0 {
			// A passing call of Locked is no holder, and is waited out.
			held, err := h.held()
			if err != nil {
				return err
			}
			if held || late > probeGrace {
				return errs.New(errs.Busy, "%s is locked by another operation", h.path()).
					WithHint("try again when it has finished")
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

// held reports whether another handle has the exclusive lock.
func (h *Handle) held() (bool, error) {
	free, err := lockFile(h.file, lockProbe)
	if err != nil || !free {
		return err == nil, h.op("lock").failed(err)
	}
	return false, h.unlock()
}

// Locked reports whether name is locked now. It creates nothing.
func (s *Store) Locked(name string) (bool, error) {
	h, err := s.OpenHandle(name, os.O_RDONLY, 0)
	if absent(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer h.release()
	return h.held()
}

// Unlock releases the lock. The file stays.
func (l *Lock) Unlock() error {
	// Closing alone would leave the lock with a child between fork and exec.
	return cmp.Or(l.handle.unlock(), l.handle.Close())
}
