package sqlite

import (
	"context"
	"errors"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
)

// ErrChanged says that the files were written while they were read.
var ErrChanged = errors.New("the database changed while it was read")

// The bytes that SQLite locks.
const (
	sharedFirst, sharedSize = 1<<30 + 2, 510 // of the main file
	lastReadLock            = 127            // of the WAL's index
)

const (
	// patience is how long to look for a gap between a rollback writer's commits.
	patience = time.Second
	// tries bounds the attempts that a reader's locks should have made succeed.
	tries = 200
)

// Read calls use with the files of the database db in dir, as a crash at one moment
// would have left them: SQLite opens that as a committed state. It may call use
// again, and only the last call counts. use returns [ErrChanged] if it finds a file
// changed, and so does Read if it gives up.
//
// saved reports whether the caller expects not to read the file that st describes,
// which is then not copied.
//
// Files at rest are read in place, and others are copied first. Only when no copy
// comes out whole does Read take a reader's locks, and only while it copies. In WAL
// mode those hold up no writer. In rollback mode a commit has to wait for them.
func Read(ctx context.Context, dir *fsguard.Dir, db string, saved func(name string, st fsguard.Stat) bool, use func(*Set) error) error {
	r := &reader{dir: dir, db: db, saved: saved, use: use, began: time.Now()}
	defer r.unlock()
	err := r.try((*Set).atRest)
	for n := 0; errors.Is(err, ErrChanged) && r.failures < tries; n++ {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if n > 0 {
			time.Sleep(time.Millisecond)
		}
		if n > 1 && r.wal || time.Since(r.began) > patience {
			r.lock()
			r.failures++
		}
		err = r.try((*Set).copyOut)
	}
	return err
}

type reader struct {
	dir   *fsguard.Dir
	db    string
	saved func(string, fsguard.Stat) bool
	use   func(*Set) error

	began    time.Time
	wal      bool // the database was last seen in WAL mode
	failures int
	locks    [2]*fsguard.Handle // on the main file and on the WAL's index
}

// try opens the files, has prepare make them readable, and uses them.
func (r *reader) try(prepare func(*Set) error) error {
	s, err := open(r.dir, r.db, r.saved)
	defer s.close()
	if err != nil {
		return err
	}
	r.wal = s.inWALMode()
	err = prepare(s)
	if err != nil {
		return err
	}
	r.unlock()
	err = r.use(s)
	if err == nil && !s.stillInPlace() {
		err = ErrChanged
	}
	if errors.Is(err, ErrChanged) {
		// What use made of the files is void, and the next use relies on copies alone.
		r.saved = func(string, fsguard.Stat) bool { return false }
		r.failures += tries / 4
	}
	return err
}

// lock takes those of a reader's locks that it can. The first keeps a rollback
// writer from the main file, and the last connection from deleting the WAL. The
// second keeps the WAL from starting over.
func (r *reader) lock() {
	r.share(&r.locks[0], r.db, sharedFirst, sharedSize)
	r.share(&r.locks[1], r.db+Index, lastReadLock, 1)
}

func (r *reader) share(held **fsguard.Handle, name string, off, n int64) {
	if *held != nil {
		return
	}
	f, err := r.dir.Open(name)
	switch {
	case err != nil:
	case f.TryShareBytes(off, n):
		*held = f
	default:
		_ = f.Close() // only read
	}
}

func (r *reader) unlock() {
	for i, f := range r.locks {
		if f != nil {
			_ = f.Close() // only read
		}
		r.locks[i] = nil
	}
}
