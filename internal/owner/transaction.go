package owner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// A Swap expects Old and leaves New. "" is absent.
type Swap struct{ Old, New string }

// An Edit is a change to one worktree's git state.
type Edit struct {
	// Refs has values by name, HEAD's too. Symbolic refs are not followed. One whose
	// Old is its New is only held in place.
	Refs map[string]Swap
	// OldLogs has, for refs that come back, the reflogs that they had. See [LogsIn].
	OldLogs  map[string]string
	Settings map[string]Swap // see [GitDir.BranchSettings]
	// Setup has items by part and name; see [Setup].
	Setup map[string]map[string]Swap
	// Stash, unless nil, turns the stack as it is under the lock into the next.
	Stash func([]LogEntry) ([]LogEntry, error)
	// Operation, unless nil, does the same for what is under way.
	Operation func(OperationFiles) (OperationFiles, error)
	// Index, unless nil, replaces an index whose entries have the digest Entries.
	Index   *gitindex.File
	Entries string
	Log     Reflog
}

// A Transaction holds all of git's locks that an [Edit] needs. Git gives up on a ref
// after 100 ms, so it should end soon.
type Transaction struct {
	dir     *GitDir
	log     *Reflog
	moves   []refMove
	oldLogs map[string]string
	head    *refMove   // for HEAD's log: the commits that it leads to
	stack   []LogEntry // the next log of the stash, if a move is StashRef's
	parts   []part     // the files and folders of an operation that change
	config  string     // its path from Common, if it changes
	setup   []setupFile

	folder  string             // in draftFolder
	drafts  map[string]newFile // what to write in it, by name
	lockers []*locker
	index   *IndexLock
	write   func() error // the refs
	tidy    func()       // after the locks are gone
}

type newFile struct {
	content string
	perm    uint32 // if it is not the usual
	link    bool
}

type refMove struct {
	name      string
	old, next Ref
	// displaces says that the ref has no room until another has been deleted, as after
	// `git branch -m a a/b`. Meanwhile that one keeps git out.
	displaces bool
}

func (m refMove) deletes() bool { return m.next.Value() == "" }
func (m refMove) stays() bool   { return m.old.Value() == m.next.Value() }

// Prepare takes the locks and writes the drafts for e, and changes nothing that git
// can see. It fails with [errs.Busy] if git holds a lock, or if anything is not as e
// expects. End it with Commit or Abort.
func (d *GitDir) Prepare(ctx context.Context, e Edit) (*Transaction, error) {
	t := &Transaction{dir: d, log: e.Log.tidied(), folder: draftName(), drafts: map[string]newFile{}, tidy: func() {}}
	err := t.prepare(ctx, e)
	if err != nil {
		t.Abort()
		return nil, err
	}
	return t, nil
}

func (t *Transaction) prepare(ctx context.Context, e Edit) (err error) {
	d := t.dir
	for _, name := range slices.Sorted(maps.Keys(e.Refs)) {
		if name == "HEAD" && e.Refs[name].New == "" || name == StashRef {
			return errs.New(errs.Invalid, "%s cannot be set to %q", name, e.Refs[name].New)
		}
		err = cmp.Or(checkRef(name), t.addRef(name, e.Refs[name]))
		if err != nil {
			return err
		}
	}
	// What is read here, before the locks, is read again under them.
	var stack []LogEntry
	if e.Stash != nil {
		stack, err = t.planStash(e.Stash)
		if err != nil {
			return err
		}
	}
	var files OperationFiles
	if e.Operation != nil {
		_, files, err = d.ReadOperation(&Stamps{})
		if err != nil {
			return err
		}
		next, err := e.Operation(files)
		if err == nil {
			err = t.planOperation(next)
		}
		if err != nil {
			return err
		}
	}
	t.findDisplacing()
	t.oldLogs = d.soundLogs(e.OldLogs)
	steps := []func() error{
		t.checkObjects,
		t.planHeadLog,
		func() error { return t.lockIndex(ctx, e) },
		func() error { return t.lockConfig(ctx, e) },
		func() error { return t.planSetupFiles(e.Setup) },
		func() (err error) { t.write, err = d.refs().begin(ctx, t); return err },
		func() error { return t.compare(e, stack, files) },
	}
	for _, step := range steps {
		err := step()
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Transaction) addRef(name string, s Swap) error {
	old, oldErr := t.dir.parseValue(name, s.Old)
	next, err := t.dir.parseValue(name, s.New)
	t.moves = append(t.moves, refMove{name: name, old: old, next: next})
	return cmp.Or(oldErr, err)
}

// checkObjects refuses a ref that would lead nowhere, which breaks fetch and gc.
func (t *Transaction) checkObjects() error {
	objects := t.dir.OpenObjects()
	defer func() { _ = objects.Close() }()
	var refs []Ref
	t.eachStash(func(_ *Reflog, _, next Ref) { refs = append(refs, next) })
	for _, m := range t.moves {
		if !m.stays() && !m.next.ID.IsZero() && Readable(m.name) {
			refs = append(refs, m.next)
		}
	}
	for _, ref := range refs {
		has, err := objects.Has(ref.ID)
		if !has {
			return cmp.Or[error](err, errs.New(errs.Precondition, "git no longer has %s, for %s", ref.Value(), cmp.Or(ref.Name, StashRef)).
				WithHint("fetch it; TravelOptions.FilesOnly leaves git as it is"))
		}
	}
	return nil
}

// compare checks, under the locks, that all is as it was when it was planned for.
func (t *Transaction) compare(e Edit, stack []LogEntry, files OperationFiles) error {
	d := t.dir
	held, err := d.Held(nil)
	if err != nil {
		return err
	}
	for _, m := range t.moves {
		for _, branch := range [...]string{m.name, m.next.Target} {
			if root, ok := held[branch]; ok && !m.stays() && (m.name == branch || m.name == "HEAD") {
				return ChangedMeanwhile(fmt.Sprintf("the branch of the worktree %q", root))
			}
		}
		if !m.displaces {
			err = cmp.Or(err, t.compareRef(m))
		}
	}
	if err == nil && e.Stash != nil {
		now, readErr := d.Stash()
		if readErr != nil || !slices.EqualFunc(now, stack, func(a, b LogEntry) bool { return a.ID == b.ID }) {
			err = cmp.Or(readErr, ChangedMeanwhile("the stash"))
		}
	}
	if err == nil && e.Operation != nil {
		_, now, readErr := d.ReadOperation(&Stamps{})
		if readErr != nil || !maps.Equal(now, files) {
			err = cmp.Or(readErr, ChangedMeanwhile("the operation under way"))
		}
	}
	return err
}

func (t *Transaction) compareRef(m refMove) error {
	value, err := t.dir.value(m.name)
	switch {
	case err != nil:
		return err
	case value != m.old.Value():
		return ChangedMeanwhile(m.name)
	case value == "" && !m.deletes() && strings.HasPrefix(m.name, "refs/"):
		return t.dir.checkRoomFor(m.name)
	}
	return nil
}

// findDisplacing sets [refMove.displaces]. The filesystem may ignore case.
func (t *Transaction) findDisplacing() {
	gone, folders := map[string]bool{}, map[string]bool{}
	for _, m := range t.moves {
		if m.deletes() && !m.stays() {
			gone[strings.ToLower(m.name)] = true
			for dir := strings.ToLower(m.name); dir != "."; dir = path.Dir(dir) {
				folders[dir] = true
			}
		}
	}
	for i, m := range t.moves {
		clash := folders[strings.ToLower(m.name)]
		for dir := strings.ToLower(m.name); dir != "."; dir = path.Dir(dir) {
			clash = clash || gone[dir]
		}
		t.moves[i].displaces = clash && m.old.Value() == "" && !m.stays()
	}
}

// Commit makes the change durable and frees the locks. At every point on the way git
// works, and each ref and each part of an operation is either old or new. The marks of
// an operation go last, so that one that is half gone or half there is seen as such.
func (t *Transaction) Commit() error {
	if t.write == nil {
		return errs.New(errs.Invalid, "the transaction was already committed or aborted")
	}
	defer t.Abort()
	var err error
	if t.index != nil {
		err = t.index.Commit()
	}
	if err == nil && t.config != "" {
		err = t.dir.Common.Rename(t.folder+"/"+configName, t.config)
		if err == nil {
			err = syncFolderOf(t.dir.Common, t.config)
		}
	}
	if err == nil {
		err = t.swapSetupFiles()
	}
	if err == nil {
		err = t.swapParts(false)
	}
	if err == nil {
		err = t.write()
	}
	if err == nil {
		err = t.swapParts(true)
	}
	for _, l := range t.lockers {
		for target := range l.held {
			err = cmp.Or(err, l.unlock(target))
		}
	}
	return err
}

// Abort frees the locks. It is harmless after Commit.
func (t *Transaction) Abort() {
	if t.index != nil {
		t.index.Abort()
	}
	for _, l := range t.lockers {
		l.close()
	}
	t.tidy()
	_ = t.dir.Common.RemoveAll(t.folder) // SweepLocks makes up for a failure
	t.lockers, t.write, t.tidy = nil, nil, func() {}
}
