package stage

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/scan"
	"github.com/sprawlctl/sprawl/stage/gitrules"
)

// A walker brings the cache's records up to date with the disk, on every core.
type walker struct {
	Request
	// read handles a file or link whose content may be new, and admit decides
	// whether what was read enters the tree.
	read  func(at *visit, e *entry, st fsguard.Stat) error
	admit func(at *visit, e, old *entry, c *content, filter filter) error

	blobs BlobScanner
	// namesOnly: no file is read. countOnly: nor is any record kept.
	namesOnly, countOnly bool
	ctx                  context.Context
	fail                 context.CancelCauseFunc
	cache                *cache
	top                  *repository
	head                 *Snapshot
	index                indexState
	held                 *holdings
	umask                Perm

	overrides
	otherVault bool               // than the one that the cache's private entries are in
	wasPrivate map[pack.ID]Reason // by vault name; see [Privacy.Hold]

	committed  lazy[map[fsguard.Address]pack.Entry] // see inPlaceOfSecrets
	lastStaged lazy[[]pack.Entry]                   // see stagedID
	began      time.Time                            // no earlier than Now
	booted     int64
	lastWrite  lazy[int64] // before booted

	folderTimes sync.Map // by device
	relist      bool     // the cache's names were not composed as they are now

	running        atomic.Int32
	looked, reads  atomic.Int64
	counted        lazy[struct{}] // see countAhead
	enteredLeftOut atomic.Bool    // a folder that was left out before
	buffers        chan []byte    // one per core; holding one is the right to read a file

	mu       sync.Mutex
	trees    pack.Trees
	listed   []fsguard.Address // folders walked whole, for the watcher to cover
	listings []listing         // see [limitError]
	findings []scan.Finding
	links    []fsguard.Address
	staged   int64
}

// A visit is a folder being walked.
type visit struct {
	parent *visit
	addr   fsguard.Address
	dir    *fsguard.Dir // nil if the folder is gone and only a scope leads through it
	depth  int64
	repo   *repository
	focus  focus
	privacy
	databases

	ignored    bool // entered only for the tracked files in it
	inOtherVCS bool // likewise
	rules      uint64
	// sameRules and sameGit: the old record's verdicts rest on what holds now.
	sameRules, sameGit bool
	sameNames          bool // as in the old record
	emptyGit           bool // which may be filled with no change to this folder
	changed            atomic.Bool
	aliases            map[string]bool // names that count as missing; see [visit.findAliases]

	hasIgnore, hasAttrs bool // rule files of its own
	ignore              lazy[*gitrules.Ignore]
	attrs               lazy[*gitrules.Attributes]
	attrsSince          lazy[int64]
	bases               lazy[[][]pack.Entry]
}

// sameVerdicts reports whether nothing has changed that the verdicts on the
// folder's entries rest on.
func (at *visit) sameVerdicts() bool { return at.sameRules && at.sameGit }

// check ends the walk on an error.
func (w *walker) check(err error) {
	if err != nil {
		w.fail(err)
	}
}

// spawn runs f on another goroutine if a core may be idle, and otherwise now.
func (w *walker) spawn(wg *sync.WaitGroup, f func() error) {
	if int(w.running.Load()) > cap(w.buffers) {
		w.check(f())
		return
	}
	w.running.Add(1)
	wg.Go(func() {
		defer w.running.Add(-1)
		w.check(f())
	})
}

func (w *walker) wait(wg *sync.WaitGroup) error {
	w.running.Add(-1)
	wg.Wait()
	w.running.Add(1)
	return context.Cause(w.ctx)
}

// walk updates the cache's root.
func (w *walker) walk(ctx context.Context, f focus) error {
	w.ctx, w.fail = context.WithCancelCause(ctx)
	defer w.fail(nil)
	w.running.Store(1)
	w.trees = pack.Trees{}
	if w.Previous.Digest == "" {
		maps.Copy(w.trees, w.Previous.trees) // see copyPrevious
	}
	w.buffers = make(chan []byte, runtime.GOMAXPROCS(0))
	for range cap(w.buffers) {
		w.buffers <- nil
	}
	dir, err := w.Root.OpenDir("")
	if err != nil {
		return err
	}
	defer dir.Close()
	st, err := dir.Stat()
	if err != nil {
		return err
	}
	root := &visit{dir: dir, repo: w.top, focus: f}
	if err := w.folder(root, &w.cache.root, st); err != nil {
		return err
	}
	return cmp.Or(context.Cause(w.ctx), w.checkPaths(w.cache.root.paths))
}

// settled reports whether any later change to a file must change its stamp.
// That is not so within one tick of the filesystem's clock, and such an entry
// stays untrusted until a later walk reads it again, however often the cache
// is rewritten meanwhile: both halves of git's racy-timestamp rule.
func (w *walker) settled(st fsguard.Stat) bool { return st.SettledAt(w.Now) }

// outwait returns the time by which to judge the stamp of a file that is about to be
// read. A large one is worth waiting a tick for, since that spares the next walk a read.
func (w *walker) outwait(st fsguard.Stat) int64 {
	if st.Size <= inMemory || w.Now == 0 || w.settled(st) {
		return w.Now
	}
	time.Sleep(min(time.Duration(st.Ctime-w.Now)+fsguard.Tick-time.Since(w.began), fsguard.Tick) + time.Microsecond)
	return w.Now + int64(time.Since(w.began))
}

func (w *walker) noteListed(a fsguard.Address) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listed = append(w.listed, a)
}

// lazy is a value worked out at most once, by whoever first needs it.
type lazy[T any] struct {
	once  sync.Once
	value T
	err   error
}

func (l *lazy[T]) get(f func() (T, error)) (T, error) {
	l.once.Do(func() { l.value, l.err = f() })
	return l.value, l.err
}
