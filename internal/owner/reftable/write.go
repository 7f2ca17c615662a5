package reftable

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

const (
	tableName  = "0x%012x-0x%012x-%08x.ref" // as in git: update indexes, and a random number
	listSuffix = ".list"                    // after a table's name: the list that will install it
	growth     = 2                          // as in git: a table is this many times the size of the next
)

// A Change is a transaction. It has one entry at most for each ref.
type Change struct {
	Refs     []Ref
	Logs     []Log // oldest first
	DropLogs []Log // as [Stack.Logs] returned them
}

// A Lock is git's lock on [ListName].
type Lock interface {
	Lock() error
	Unlock() error
}

// Create durably starts a stack that holds ref, in a folder that git cannot see yet.
func Create(dir *fsguard.Store, idSize int, ref Ref) error {
	h := header{idSize, defaultBlockSize, 1, 1}
	data, err := Change{Refs: []Ref{ref}}.encode(h)
	if err != nil {
		return err
	}
	name := h.newName()
	err = dir.WriteFile(name, data, 0o666)
	if err != nil {
		return err
	}
	return dir.WriteFile(ListName, []byte(name+"\n"), 0o666)
}

func (h header) newName() string { return fmt.Sprintf(tableName, h.first, h.last, rand.Uint32()) }

// Write durably makes the change that plan returns, provided that the stack is
// still as plan saw it; if not, plan is asked again. So a plan that compares and
// then sets is atomic.
//
// Git waits only 100 ms for the lock. So the new table is compacted, written
// and synced first, and the lock is held for little more than a rename. If git
// has written meanwhile, the work is done again under the lock, and compacting
// is left to the next writer.
func Write(dir *fsguard.Store, lock Lock, plan func(*Stack) (Change, error)) error {
	d, err := prepare(dir, plan, true)
	if d == nil {
		return err
	}
	err = lock.Lock()
	if err != nil {
		d.discard()
		return err
	}
	if !d.current() {
		d.discard()
		d, err = prepare(dir, plan, false)
	}
	if d == nil {
		return errors.Join(err, lock.Unlock())
	}
	unlisted := d.unlisted()
	err = errors.Join(dir.Rename(d.name+listSuffix, ListName), lock.Unlock())
	if err == nil {
		err = dir.SyncDir("")
	}
	if err != nil {
		return err
	}
	for _, name := range unlisted {
		_ = dir.Remove(name) // on Windows a reader may hold it; a later writer tries again
	}
	return nil
}

// A draft is a table and a list that ends with it, both durable and not yet in force.
type draft struct {
	dir    *fsguard.Store
	name   string
	update uint64
	before []string // the list that it was made from
	kept   int      // how many of those stay; the table holds the rest
}

// prepare returns nil on failure, and if there is nothing to change.
func prepare(dir *fsguard.Store, plan func(*Stack) (Change, error), compact bool) (*draft, error) {
	s, err := Open(dir)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if len(s.tables) == 0 { // every stack has a HEAD
		return nil, damaged(dir.Path(ListName), "is missing or empty")
	}
	change, err := plan(s)
	if err != nil || len(change.Refs)+len(change.Logs)+len(change.DropLogs) == 0 {
		return nil, err
	}
	// Git cannot compact a record that is too long for its own blocks.
	top := s.tables[len(s.tables)-1]
	h := header{top.idSize, cmp.Or(top.blockSize, defaultBlockSize), top.last + 1, top.last + change.updates()}
	data, err := change.encode(h)
	d := &draft{dir: dir, update: h.last, before: s.names, kept: len(s.names)}
	if err == nil && compact {
		h, data, err = d.compact(s, data)
	}
	if err != nil {
		return nil, err
	}
	d.name = h.newName()
	err = d.write(data)
	if err != nil {
		d.discard()
		return nil, err
	}
	return d, nil
}

// updates returns how many update indexes c takes: one for each entry of a log.
func (c Change) updates() uint64 {
	most, entries := uint64(1), map[string]uint64{}
	for _, log := range c.Logs {
		entries[log.Ref]++
		most = max(most, entries[log.Ref])
	}
	return most
}

func (c Change) encode(h header) ([]byte, error) {
	var refs, logs []record
	fits, entries := true, map[string]uint64{}
	for _, ref := range c.Refs {
		fits = fits && (ref.ID == "" || len(ref.ID) == h.idSize) && (ref.Peeled == "" || len(ref.Peeled) == len(ref.ID))
		refs = append(refs, ref.record(h.last))
	}
	for _, log := range c.Logs {
		fits = fits && len(log.Old) == h.idSize && len(log.New) == h.idSize
		if len(log.Message) > h.blockSize/2 { // as git cuts it
			log.Message = log.Message[:h.blockSize/2] + "\n"
		}
		logs = append(logs, log.record(h.first+entries[log.Ref]))
		entries[log.Ref]++
	}
	if !fits {
		return nil, errs.New(errs.Invalid, "the refs of this repository take ids of %d bytes", h.idSize)
	}
	for _, log := range c.DropLogs {
		logs = append(logs, record{key: logKey(log.Ref, log.update)})
	}
	return encodeTable(h, sorted(refs), sorted(logs))
}

func sorted(records []record) []record {
	slices.SortFunc(records, func(a, b record) int { return strings.Compare(a.key, b.key) })
	return slices.CompactFunc(records, func(a, b record) bool { return a.key == b.key })
}

// compact merges the new table in data with as many of the latest tables of s
// as it takes to keep their sizes a geometric sequence.
func (d *draft) compact(s *Stack, data []byte) (header, []byte, error) {
	added, err := parseTable(d.dir.Root(), data)
	if err != nil {
		return header{}, nil, err
	}
	above := len(added.data) - added.start
	for i, t := range slices.Backward(s.tables) {
		size := len(t.data) - t.start
		if d.taken(s.names[i]) || size >= growth*above && d.kept == len(s.tables) {
			break
		}
		if size < growth*above {
			d.kept = i
		}
		above += size
	}
	h, tables := added.header, append(slices.Clone(s.tables[d.kept:]), added)
	if len(tables) == 1 {
		return h, data, nil
	}
	for _, t := range tables {
		h.first, h.blockSize = min(h.first, t.first), max(h.blockSize, t.blockSize)
	}
	refs, refsErr := merge(tables, refBlock, "")
	logs, logsErr := merge(tables, logBlock, "")
	if d.kept == 0 { // nothing is left for a deletion to hide
		refs, logs = withoutDeletions(refs), withoutDeletions(logs)
	}
	data, err = encodeTable(h, refs, logs)
	return h, data, cmp.Or(refsErr, logsErr, err)
}

// taken reports whether git has locked a table to compact it. Git does that
// only under the lock on the list, so whoever holds that need not lock tables.
func (d *draft) taken(table string) bool {
	st, err := d.dir.Info(table + ".lock")
	return err != nil || st.Kind != fsguard.Missing
}

func (d *draft) list() []string { return append(slices.Clone(d.before[:d.kept]), d.name) }

func (d *draft) write(table []byte) error {
	err := d.create(d.name, table)
	if err == nil {
		err = d.create(d.name+listSuffix, []byte(strings.Join(d.list(), "\n")+"\n"))
	}
	if err != nil {
		return err
	}
	return d.dir.SyncDir("")
}

func (d *draft) create(name string, data []byte) error {
	file, err := d.dir.OpenHandle(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func (d *draft) discard() {
	_ = d.dir.Remove(d.name + listSuffix)
	_ = d.dir.Remove(d.name)
}

// current reports, under the lock, whether d can still be installed.
func (d *draft) current() bool {
	now, err := readList(d.dir)
	table, _ := d.dir.Info(d.name) // `git pack-refs` removes tables that are not listed
	return err == nil && slices.Equal(now, d.before) && table.Kind == fsguard.File && !slices.ContainsFunc(now[d.kept:], d.taken)
}

// unlisted returns, under the lock, the files that are of no use once d is
// installed: the tables that it replaces, and the drafts of writers that died.
func (d *draft) unlisted() []string {
	names, _ := d.dir.Names("")
	list := append(d.list(), d.name+listSuffix)
	return slices.DeleteFunc(names, func(name string) bool {
		var h header
		var random uint32
		_, err := fmt.Sscanf(name, tableName, &h.first, &h.last, &random)
		stale := err == nil && h.last <= d.update && strings.HasSuffix(strings.TrimSuffix(name, listSuffix), ".ref")
		return slices.Contains(list, name) || !stale && !slices.Contains(d.before, name)
	})
}
