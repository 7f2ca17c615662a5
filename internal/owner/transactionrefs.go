package owner

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner/reftable"
)

// The turns in which loose refs change. HEAD never stands on a branch that is missing,
// unless the two clash.
const (
	setTurn = iota
	headTurn
	deleteTurn
	displaceTurn
	markTurn
	turns
)

func (m refMove) turn() int {
	p, _ := partNamed(m.name)
	switch {
	case p.mark:
		return markTurn
	case m.name == "HEAD":
		return headTurn
	case m.deletes():
		return deleteTurn
	case m.displaces:
		return displaceTurn
	}
	return setTurn
}

// Each lock is an empty file that stays while a draft is renamed onto its ref.
func (d fileRefs) begin(ctx context.Context, t *Transaction) (func() error, error) {
	var byTurn [turns][]int
	var names, deleted []string
	for i, m := range t.moves {
		turn := m.turn()
		byTurn[turn], names = append(byTurn[turn], i), append(names, m.name)
		switch {
		case m.stays():
		case !m.deletes():
			t.drafts[strconv.Itoa(i)] = newFile{content: strings.Replace(m.next.Value(), symbolicPrefix, symbolicPrefix+" ", 1) + "\n"}
		case !perWorktree(m.name):
			deleted = append(deleted, m.name)
		}
	}
	t.eachStash(func(log *Reflog, old, next Ref) {
		t.drafts["stash"] = newFile{content: t.drafts["stash"].content + log.line(old, next)}
	})
	// What is slow comes before the locks that git does not wait for.
	err := t.writeDrafts()
	if err != nil {
		return nil, err
	}
	t.tidy = func() { _ = d.settleRemovals(ctx, names) } // the folders of the locks
	for _, i := range slices.Concat(byTurn[headTurn], byTurn[setTurn], byTurn[deleteTurn], byTurn[markTurn]) {
		err := t.lock(ctx, d.pathOf(names[i]))
		if err != nil { // with another ref in the way, there is no place for the lock
			return nil, cmp.Or(t.compareRef(t.moves[i]), err)
		}
	}
	// This lock is held to the end, or git could pack a loose ref that is about to go.
	if len(deleted) > 0 {
		err = t.lock(ctx, packedName)
	}
	return func() error {
		ctx := context.WithoutCancel(ctx)
		for turn, moves := range byTurn {
			err := d.takeTurn(ctx, t, turn, moves, deleted)
			if err != nil {
				return err
			}
		}
		return nil
	}, err
}

func (d fileRefs) pathOf(name string) string { return d.fromCommon(d.home(name), name) }

// takeTurn durably makes the moves with those numbers.
func (d fileRefs) takeTurn(ctx context.Context, t *Transaction, turn int, moves []int, deleted []string) (err error) {
	switch {
	case turn == headTurn:
		if log, old, next := t.logOf(refMove{name: "HEAD"}); log != nil {
			err = d.appendLog(ctx, "HEAD", log.line(old, next))
		}
	case turn == deleteTurn && len(deleted) > 0:
		err = d.editPacked(deleted, nil) // first, or the packed value would show through
	}
	var names []string
	for _, i := range moves {
		m := t.moves[i]
		if err == nil && turn == displaceTurn {
			err = t.lock(ctx, d.pathOf(m.name))
			if err == nil {
				err = t.compareRef(m)
			}
		}
		if err == nil && m.name == StashRef {
			err = d.replaceStashLog(t)
		}
		if err == nil && !m.stays() {
			names, err = append(names, m.name), d.move(ctx, t, m, t.folder+"/"+strconv.Itoa(i))
		}
	}
	if err != nil {
		return err
	}
	return d.settleRemovals(ctx, names)
}

func (d fileRefs) move(ctx context.Context, t *Transaction, m refMove, draft string) error {
	target := d.pathOf(m.name)
	if m.deletes() {
		err := d.removeLoose(m.name)
		if err != nil {
			return err
		}
		return t.unlock(target) // its folder may be in another ref's way
	}
	removeEmptyTree(ctx, d.home(m.name), m.name)
	if log, old, next := t.logOf(m); log != nil && m.name != "HEAD" {
		err := d.restoreLog(ctx, t, m.name)
		if err == nil {
			err = d.appendLog(ctx, m.name, log.line(old, next))
		}
		if err != nil {
			return err
		}
	}
	return d.Common.Rename(draft, target)
}

// replaceStashLog comes before the ref's move, so that the ref alone can be behind.
func (d fileRefs) replaceStashLog(t *Transaction) (err error) {
	const log = "logs/" + StashRef
	if len(t.stack) == 0 {
		err = removeFile(d.Common, log)
	} else {
		err = d.Common.Rename(t.folder+"/stash", log)
	}
	if err != nil {
		return err
	}
	return syncFolderOf(d.Common, log)
}

// heldLock stands for a lock that the transaction holds.
type heldLock struct{}

func (heldLock) Lock() error   { return nil }
func (heldLock) Unlock() error { return nil }

// All that changes in one stack changes at once.
func (d tableRefs) begin(ctx context.Context, t *Transaction) (func() error, error) {
	peeled := d.peel(t.moves)
	err := t.writeDrafts()
	for _, home := range d.homes() {
		if err == nil {
			err = t.lock(ctx, d.fromCommon(home, tablesList))
		}
	}
	return func() (err error) {
		for _, home := range d.homes() {
			if err == nil {
				err = reftable.Write(home.Sub(tablesFolder), heldLock{}, func(s *reftable.Stack) (reftable.Change, error) { return d.change(t, peeled, home, s) })
			}
		}
		return err
	}, err
}

// peel returns what each annotated tag leads to. Git does not look beyond the table.
func (d tableRefs) peel(moves []refMove) map[string]string {
	objects := d.OpenObjects()
	defer func() { _ = objects.Close() }()
	peeled := map[string]string{}
	for _, m := range moves {
		for at, more := m.next, !m.stays() && !m.next.ID.IsZero(); more; {
			kind, content, _ := objects.Read(at.ID)
			line, _, _ := bytes.Cut(content, []byte("\n"))
			at, more = parseID(bytes.TrimPrefix(line, []byte("object ")))
			more = more && kind == plumbing.TagObject
			if more {
				peeled[m.name] = at.raw()
			}
		}
	}
	return peeled
}

// change returns the share of t that belongs in s, the stack of home.
func (d tableRefs) change(t *Transaction, peeled map[string]string, home *fsguard.Store, s *reftable.Stack) (c reftable.Change, err error) {
	addLog := func(m refMove) {
		if log, old, next := t.logOf(m); log != nil && d.belongsIn(home, m.name) {
			err = cmp.Or(err, d.addLog(&c, s, log.record(m.name, old, next)))
		}
	}
	addLog(refMove{name: "HEAD"})
	for _, m := range t.moves {
		if !d.belongsIn(home, m.name) || m.stays() && m.name != StashRef {
			continue
		}
		ref := reftable.Ref{Name: m.name, Target: m.next.Target}
		if !m.next.ID.IsZero() {
			ref.ID, ref.Peeled = m.next.raw(), peeled[m.name]
		}
		c.Refs = append(c.Refs, ref)
		if m.deletes() || m.name == StashRef {
			logs, logErr := s.Logs(m.name)
			c.DropLogs, err = append(c.DropLogs, logs...), cmp.Or(err, logErr)
		}
		if m.name == StashRef {
			t.eachStash(func(log *Reflog, old, next Ref) { c.Logs = append(c.Logs, log.record(StashRef, old, next)) })
		} else if m.name != "HEAD" {
			err = cmp.Or(err, d.restoreLog(t, &c, s, m.name))
			addLog(m)
		}
	}
	return c, err
}
