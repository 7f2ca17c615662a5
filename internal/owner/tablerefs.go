package owner

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner/reftable"
)

const (
	tablesFolder = "reftable"
	tablesList   = tablesFolder + "/" + reftable.ListName
	// stubHead is in the file HEAD, so that an old git still sees a repository.
	stubHead = symbolicPrefix + " " + branchPrefix + ".invalid"
)

// tableRefs are refs in git's reftable format. Each git folder has one stack of
// tables, with the refs and logs that it would otherwise hold as files.
type tableRefs struct{ *GitDir }

func withStack(home *fsguard.Store, use func(*reftable.Stack) error) error {
	s, err := reftable.Open(home.Sub(tablesFolder))
	if err != nil {
		return err
	}
	defer s.Close()
	return use(s)
}

// fromTable is as strict as parseLoose.
func fromTable(r reftable.Ref) (Ref, error) {
	ref := fromRaw(r.ID)
	ref.Name, ref.Target = r.Name, r.Target
	if r.Name != "" && ref.ID.IsZero() && !validTarget(ref.Target) {
		return Ref{}, damagedRef(r.Name, "holds neither an object id nor the name of a ref")
	}
	return ref, nil
}

func (d tableRefs) read(name string) (ref Ref, err error) {
	err = withStack(d.home(name), func(s *reftable.Stack) error {
		found, err := s.Ref(name)
		if err == nil {
			ref, err = fromTable(found)
		}
		return err
	})
	return ref, err
}

func (d tableRefs) list(prefix string) (refs []Ref, err error) {
	for _, home := range d.homes() {
		var found []reftable.Ref
		err := withStack(home, func(s *reftable.Stack) (err error) {
			found, err = s.Refs(prefix)
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, r := range found {
			if !strings.HasPrefix(r.Name, "refs/") || !d.belongsIn(home, r.Name) || checkRef(r.Name) != nil {
				continue
			}
			ref, err := fromTable(r)
			if err != nil {
				return nil, err
			}
			refs = append(refs, ref)
		}
	}
	return refs, nil
}

func (d tableRefs) log(name string) (entries []LogEntry, err error) {
	err = withStack(d.home(name), func(s *reftable.Stack) error {
		logs, err := s.Logs(name)
		for _, l := range slices.Backward(logs) {
			if id := fromRaw(l.New).Value(); id != "" {
				entries = append(entries, LogEntry{id, Reflog{l.Name, l.Email, l.When, strings.TrimSuffix(l.Message, "\n")}})
			}
		}
		return err
	})
	return entries, err
}

// record takes a log that is tidied.
func (r *Reflog) record(name string, old, next Ref) reftable.Log {
	return reftable.Log{Ref: name, Old: old.raw(), New: next.raw(), Name: r.Name, Email: r.Email, When: r.When, Message: r.Message + "\n"}
}

// addLog adds an entry to c, if git would keep one.
func (d tableRefs) addLog(c *reftable.Change, s *reftable.Stack, entry reftable.Log) error {
	kept, err := d.keepsLog(entry.Ref, func() (bool, error) {
		logs, err := s.Logs(entry.Ref)
		return len(logs) > 0, err
	})
	if kept {
		c.Logs = append(c.Logs, entry)
	}
	return err
}

func (d tableRefs) logged() (ids []plumbing.Hash, err error) {
	err = withStack(d.Git, func(s *reftable.Stack) error {
		refs, err := s.Refs("")
		if err != nil {
			return err
		}
		for _, ref := range refs {
			if isNote(ref.Name) {
				ids = append(ids, fromRaw(ref.ID).ID)
			}
		}
		logs, err := s.Logs("")
		for _, log := range logs {
			ids = append(ids, fromRaw(log.Old).ID, fromRaw(log.New).ID)
		}
		return err
	})
	return slices.DeleteFunc(ids, plumbing.Hash.IsZero), err
}

// A listLock is git's lock on a list of tables, taken so that SweepLocks knows it.
type listLock struct {
	*locker
	ctx    context.Context
	target string
}

func (l listLock) Lock() error   { return l.lock(l.ctx, l.target, lockWait) }
func (l listLock) Unlock() error { return l.unlock(l.target) }

// write is [reftable.Write] on the stack of home.
func (d tableRefs) write(ctx context.Context, home *fsguard.Store, plan func(*reftable.Stack) (reftable.Change, error)) error {
	l, err := newLocker(d.Common, nil, time.Time{})
	if err != nil {
		return err
	}
	defer l.close()
	return reftable.Write(home.Sub(tablesFolder), listLock{l, ctx, d.fromCommon(home, tablesList)}, plan)
}

func (d tableRefs) update(ctx context.Context, old, next Ref, log *Reflog) error {
	name := next.Name
	home := d.home(name)
	// addLogs adds the entries that go into s, the stack of one git folder.
	addLogs := func(c *reftable.Change, s *reftable.Stack, folder *fsguard.Store) (err error) {
		for _, ref := range d.logsOf(name, log) {
			if err == nil && d.belongsIn(folder, ref) {
				err = d.addLog(c, s, log.record(ref, old, next))
			}
		}
		return err
	}
	err := d.write(ctx, home, func(s *reftable.Stack) (c reftable.Change, err error) {
		c.Refs = []reftable.Ref{{Name: name, ID: next.raw()}}
		err = d.compare(name, old.ID)
		if err == nil {
			err = addLogs(&c, s, home)
		}
		return c, err
	})
	if err != nil || d.belongsIn(home, "HEAD") {
		return err
	}
	// A linked worktree has HEAD's log in a stack of its own. The ref has moved,
	// and its own log says so, whatever becomes of this.
	_ = d.write(ctx, d.Git, func(s *reftable.Stack) (c reftable.Change, err error) {
		err = addLogs(&c, s, d.Git)
		return c, err
	})
	return nil
}

// A table depends on the one before it, so a pin has no half that can be done early.
func (d tableRefs) preparePin(ref Ref) (*Pin, error) {
	return &Pin{commit: func() error { return d.setAll(context.Background(), []Ref{ref}) }}, nil
}

func (d tableRefs) setAll(ctx context.Context, refs []Ref) error {
	var c reftable.Change
	for _, ref := range refs {
		c.Refs = append(c.Refs, reftable.Ref{Name: ref.Name, ID: ref.raw()})
	}
	return d.write(ctx, d.Common, func(*reftable.Stack) (reftable.Change, error) { return c, nil })
}

func (d tableRefs) remove(ctx context.Context, names []string) error {
	return d.write(ctx, d.Common, func(s *reftable.Stack) (c reftable.Change, err error) {
		for _, name := range names {
			logs, err := s.Logs(name)
			if err != nil {
				return c, err
			}
			c.Refs, c.DropLogs = append(c.Refs, reftable.Ref{Name: name}), append(c.DropLogs, logs...)
		}
		return c, nil
	})
}

// Every write compacts the stack, which leaves nothing to pack.
func (tableRefs) pack(context.Context, string) error { return nil }
func (tableRefs) packDue(string) (bool, error)       { return false, nil }

func (d tableRefs) startWorktree(git *fsguard.Store, branch string) error {
	err := git.WriteFile("HEAD", []byte(stubHead+"\n"), 0o666)
	if err == nil {
		err = git.WriteFile("refs/heads", []byte("this repository uses the reftable format\n"), 0o666)
	}
	if err != nil {
		return err
	}
	return reftable.Create(git.Sub(tablesFolder), len(d.noID().raw()), reftable.Ref{Name: "HEAD", Target: branch})
}
