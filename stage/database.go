package stage

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage/sqlite"
)

// databases is the part of a visit that sees to SQLite's files. The walk passes over
// those it meets, and looks at each database as one when the rest of the folder is done.
type databases struct {
	mu         sync.Mutex
	passedOver map[string]bool

	// The rest holds while one database is looked at.
	together  bool
	set       *sqlite.Set // nil if the files only have a database's names
	setOpened int64       // a time before that, by the filesystem's clock
	torn      bool        // a file of the set changed while it was read
}

// smallestPage divides the size of every database, which spares other files a look.
const smallestPage = 512

// errDeferred ends the reading of a file that proves to be a database.
var errDeferred = errors.New("the file is read with its sidecars")

// deferToSet passes over a file for now, unless its turn has come.
func (d *databases) deferToSet(name string) bool {
	if d.together {
		return false
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.passedOver == nil {
		d.passedOver = map[string]bool{}
	}
	d.passedOver[name] = true
	return true
}

func (at *visit) lstat(name string) (fsguard.Stat, error) {
	switch {
	case at.dir == nil, at.aliases[name]:
		return fsguard.Stat{}, nil
	case at.set != nil:
		return at.set.Lstat(name), nil
	}
	return at.dir.Lstat(name)
}

func (w *walker) lookAtDatabases(at *visit, r *record, folder *entry) error {
	at.together = true
	var mains []string
	for name := range at.passedOver {
		mains = append(mains, sqlite.Main(name))
	}
	slices.Sort(mains)
	for _, db := range slices.Compact(mains) {
		var err error
		if at.dir != nil && !w.namesOnly && sqlite.Found(at.dir.Open, db) {
			err = w.lookAtSet(at, r, folder, db)
		} else {
			err = w.lookAtLookalikes(at, r, db)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lookAtLookalikes looks at what the walk passed over for its name alone.
func (w *walker) lookAtLookalikes(at *visit, r *record, db string) error {
	var wg sync.WaitGroup
	for _, name := range sqlite.Files(db) {
		i, found := r.find(name)
		if found && at.passedOver[name] {
			w.look(at, &r.entries[i], &wg)
		}
	}
	return w.wait(&wg)
}

func (w *walker) lookAtSet(at *visit, r *record, folder *entry, db string) error {
	entryOf := func(name string) *entry {
		i, _ := r.find(name)
		return &r.entries[i]
	}
	before := map[string]entry{}
	for _, name := range sqlite.Files(db) {
		i, found := r.find(name)
		if found {
			before[name] = r.entries[i]
		}
	}
	saved := func(name string, st fsguard.Stat) bool {
		e := before[name]
		leftOut := e.reason != 0 && e.why() != Unreadable || st.Size > maxPrivateFile // most likely again
		return leftOut || e.unchanged(st) && !w.suspect(at.focus.child(name), &e, st)
	}
	main, _ := at.dir.Lstat(db) // reading it meets any error
	at.setOpened = w.outwait(main)
	err := sqlite.Read(w.ctx, at.dir, db, saved, func(set *sqlite.Set) error {
		at.set, at.torn = set, false
		defer func() { at.set = nil }()
		for _, name := range sqlite.Files(db) {
			_, found := r.find(name)
			if !found && set.Lstat(name).Kind == fsguard.Missing {
				continue
			} else if !found {
				r.include([]string{name})
				folder.set(trusted, false)
			}
			e := entryOf(name)
			*e = before[name]
			e.name = name
			var wg sync.WaitGroup
			w.look(at, e, &wg)
			err := w.wait(&wg)
			if err != nil {
				return err
			} else if at.torn {
				return sqlite.ErrChanged
			}
		}
		return nil
	})
	if err == nil || w.ctx.Err() != nil {
		return context.Cause(w.ctx)
	}
	at.changed.Store(true)
	for _, name := range sqlite.Files(db) {
		st, _ := at.dir.Lstat(name)
		_, found := r.find(name)
		if found && st.Kind == fsguard.Missing {
			entryOf(name).clear()
		} else if found {
			entryOf(name).mode = filemode.Regular
			entryOf(name).leaveOut(Unreadable)
		}
	}
	return nil
}

// isWALIndex reports whether e is the shared memory of a database in WAL mode. It is
// judged unread, by its size and its neighbours.
func isWALIndex(at *visit, e *entry, st fsguard.Stat) bool {
	const region, whileMade = 32 << 10, 3
	db, found := strings.CutSuffix(e.name, sqlite.Index)
	if !found || st.Kind != fsguard.File || st.Size%region != 0 && st.Size != whileMade {
		return false
	}
	return e.why() == Temporary || at.onDisk(db) || at.onDisk(db+sqlite.WAL)
}

// withDatabases returns the paths with all the files of each database that has one
// among them.
func (w *walker) withDatabases(paths []fsguard.Address) []fsguard.Address {
	all := slices.Clone(paths)
	for _, a := range paths {
		if db := sqlite.Main(a); w.mayBeDatabase(db) {
			all = append(all, sqlite.Files(db)...)
		}
	}
	return all
}

// mayBeDatabase goes by content. Where there is none, as before a step makes a
// database or a travel brings it back, it goes by the name or by what was there.
func (w *walker) mayBeDatabase(db fsguard.Address) bool {
	st, err := w.Root.Lstat(db)
	switch {
	case err != nil, st.Kind != fsguard.File && st.Kind != fsguard.Missing, fsguard.CheckName(db.Base()+sqlite.Journal, false) != nil:
		return false
	case st.Size%smallestPage == 0 && sqlite.Found(w.Root.Open, db):
		return true
	case st.Size > 0:
		return false
	}
	wal, _ := w.Previous.Node(db + sqlite.WAL) // the walk reports a damaged snapshot
	journal, _ := w.Previous.Node(db + sqlite.Journal)
	return wal.Stored() || journal.Stored() || slices.Contains([]string{".db", ".db3", ".sqlite", ".sqlite3"}, path.Ext(db.Base()))
}
