package stage

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitdir"
	"github.com/sprawlctl/sprawl/internal/workspace"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/scan"
)

// A walker brings the cache's records up to date with the disk, on every core.
type walker struct {
	Request
	survey      SurveyOptions
	surveying   bool
	foldersOnly bool
	s           *workspace.Session
	ctx         context.Context
	fail        context.CancelCauseFunc
	cache       *cache
	top         *repository
	held        *holdings
	umask       Perm
	now         int64 // the filesystem's time before the walk; 0 if the cache will not be saved
	// watched: the focus is all that has changed, and not a scope.
	watched bool

	committed lazy[map[fsguard.Address]pack.Entry] // see inPlaceOfSecrets

	running  atomic.Int32
	looked   atomic.Int64
	admitted atomic.Bool // it entered a folder that was left out before
	buffers  chan []byte // one per core; holding one is the right to read a file

	mu       sync.Mutex
	trees    workspace.Trees
	listed   []fsguard.Address // folders walked whole, for the watcher to cover
	findings []scan.Finding
	links    []fsguard.Address
	staged   int64
}

// A place is a folder being walked.
type place struct {
	parent *place
	addr   fsguard.Address
	dir    *fsguard.Dir // nil if the folder is gone and only a scope leads through it
	depth  int64
	repo   *repository
	focus  *focus

	whole   bool // look at every name, not only those in focus
	ignored bool // entered only for the tracked files in it
	rules   uint64
	// sameRules and sameGit: the old record's verdicts rest on what holds now.
	sameRules, sameGit bool
	changed            atomic.Bool

	hasIgnore, hasAttrs bool // rule files of its own
	ignore              lazy[*gitdir.Ignore]
	attrs               lazy[*gitdir.Attributes]
	bases               lazy[[][]pack.Entry]
}

// spawn runs f on another goroutine if a core may be idle, and otherwise now.
func (w *walker) spawn(wg *sync.WaitGroup, f func() error) {
	run := func() {
		if err := f(); err != nil {
			w.fail(err)
		}
	}
	if int(w.running.Load()) > cap(w.buffers) {
		run()
		return
	}
	w.running.Add(1)
	wg.Go(func() {
		defer w.running.Add(-1)
		run()
	})
}

func (w *walker) wait(wg *sync.WaitGroup) error {
	w.running.Add(-1)
	wg.Wait()
	w.running.Add(1)
	return context.Cause(w.ctx)
}

// walk updates the cache's root.
func (w *walker) walk(ctx context.Context, f *focus) error {
	w.ctx, w.fail = context.WithCancelCause(ctx)
	defer w.fail(nil)
	w.running.Store(1)
	w.trees = workspace.Trees{}
	w.buffers = make(chan []byte, runtime.GOMAXPROCS(0))
	for range cap(w.buffers) {
		w.buffers <- nil
	}
	dir, err := w.s.Root.OpenDir("")
	if err != nil {
		return err
	}
	defer dir.Close()
	st, err := dir.Stat()
	if err != nil {
		return err
	}
	root := &place{dir: dir, repo: w.top, focus: f, whole: f == nil || f.named}
	if err := w.folder(root, &w.cache.root, st); err != nil {
		return err
	}
	return cmp.Or(context.Cause(w.ctx), w.checkPaths(w.cache.root.paths))
}

func (w *walker) checkPaths(n int64) error {
	if n > w.s.Limits.Paths {
		return workspace.Exhausted("the workspace has too many paths", "sprawl.maxPaths", w.s.Limits.Paths)
	}
	return nil
}

// settled reports whether any later change to a file must change its stamp.
// That is not so within one tick of the filesystem's clock, and such an entry
// stays untrusted until a later walk reads it again, however often the cache
// is rewritten meanwhile: both halves of git's racy-timestamp rule.
func (w *walker) settled(st fsguard.Stat) bool {
	const second = 1_000_000_000
	tick := int64(second / 50)
	if st.Mtime%second == 0 && st.Ctime%second == 0 {
		tick = 2 * second
	}
	recent := w.now - tick
	return st.Ctime < recent && (st.Mtime < recent || st.Mtime > w.now+3600*second)
}

func (w *walker) noteListed(a fsguard.Address) {
	if w.watched {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.listed = append(w.listed, a)
	}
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
