package ledger

import (
	"bytes"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

const (
	// A tail of this many records or bytes is worth a table.
	tailRecords = 32
	tailBytes   = 64 << 10

	// Each table covers at least this many times the records of the next, so
	// 100,000 records need four or five.
	tableRatio = 8
)

// tables cover the records from 0 on without a gap, oldest first.
type tables []*table

func tableName(from, to uint64) string { return SeriesKey(SeriesKey("", from)+"-", to) }

// openTables returns the longest run of sound tables that it can find. They
// agree with each other, but not necessarily with the ledger.
func openTables(folder *fsguard.Store) tables {
	for attempt := 1; ; attempt++ {
		ts, vanished := listTables(folder)
		if !vanished || attempt == 3 {
			return ts
		}
		ts.close() // a writer has just merged them
	}
}

func listTables(folder *fsguard.Store) (ts tables, vanished bool) {
	names, _ := folder.Names("") // unreadable is as good as absent
	slices.Reverse(names)        // of tables with one start, the longest first
	for more := true; more; {
		more = false
		end := ts.end()
		start := SeriesKey("", end.count) + "-"
		for _, name := range names {
			if !strings.HasPrefix(name, start) {
				continue
			}
			t, err := openTable(folder, name)
			if err != nil {
				vanished = vanished || errors.Is(err, fs.ErrNotExist)
				continue
			}
			more = t.from == end.count && t.before == end.head
			if more {
				ts = append(ts, t)
				break
			}
			t.close()
		}
	}
	return ts, vanished
}

func (ts tables) close() {
	for _, t := range ts {
		t.close()
	}
}

// end returns the tip up to which ts cover the ledger.
func (ts tables) end() tip {
	if len(ts) == 0 {
		return tip{}
	}
	return ts[len(ts)-1].end
}

// find returns where key leads.
func (ts tables) find(key string) (extent, error) {
	for _, t := range slices.Backward(ts) {
		r, ok, err := t.below(key + "\x00")()
		if err != nil || ok && string(r.key) == key {
			return r.at, err
		}
	}
	return extent{}, nil
}

// below merges the rows of ts and of the newer keys, which are also given
// oldest first. Of rows with one key the newest wins. Keys that are less than
// prefix may be left out.
func (ts tables) below(prefix, bound string, newer ...map[string]extent) cursor {
	var cursors []cursor
	for _, t := range ts {
		cursors = append(cursors, t.below(bound))
	}
	for _, keys := range newer {
		cursors = append(cursors, sorted(keys, prefix, bound))
	}
	return merge(cursors)
}

func sorted(keys map[string]extent, prefix, bound string) cursor {
	var rows []row
	for key, at := range keys {
		if key >= prefix && (bound == "" || key < bound) {
			rows = append(rows, row{[]byte(key), at})
		}
	}
	slices.SortFunc(rows, func(a, b row) int { return bytes.Compare(b.key, a.key) })
	return func() (r row, ok bool, _ error) {
		ok = len(rows) > 0
		if ok {
			r, rows = rows[0], rows[1:]
		}
		return r, ok, nil
	}
}

func merge(cursors []cursor) cursor {
	heads := make([]struct {
		row
		ready, ended bool
	}, len(cursors))
	return func() (best row, found bool, _ error) {
		for i := range heads {
			h := &heads[i]
			if !h.ready && !h.ended {
				r, ok, err := cursors[i]()
				if err != nil {
					return row{}, false, err
				}
				h.row, h.ready, h.ended = r, ok, !ok
			}
			if h.ready && bytes.Compare(h.key, best.key) >= 0 {
				best, found = h.row, true
			}
		}
		for i := range heads {
			if bytes.Equal(heads[i].key, best.key) {
				heads[i].ready = false
			}
		}
		return best, found, nil
	}
}

// save indexes the records up to end, whose keys since ts are in tail. It
// writes one table in place of the newest few, then clears the folder of all
// that is not in use. The caller holds the ledger's lock.
func (ts tables) save(folder *fsguard.Store, tail map[string]extent, end tip) error {
	keep := len(ts)
	for ; keep > 0; keep-- {
		t := ts[keep-1]
		if t.end.count-t.from >= tableRatio*(end.count-t.end.count) {
			break
		}
	}
	older := ts[:keep]
	var w tableWriter
	if err := w.addAll(ts[keep:].below("", "", tail), older); err != nil {
		return errors.Join(errBadTable, err)
	}
	start := older.end()
	written := tableName(start.count, end.count)
	if err := folder.WriteCache(written, w.finish(start.count, start.head, end)); err != nil {
		return err
	}
	names, err := folder.Names("")
	for _, name := range names {
		if name != written && !slices.ContainsFunc(older, func(t *table) bool { return t.name == name }) {
			err = errors.Join(err, folder.Remove(name))
		}
	}
	return err
}

// addAll adds the rows of next. It keeps the drop of a key only while an older
// table sets that key, so a range never wades through keys that came and went.
func (w *tableWriter) addAll(next cursor, older tables) error {
	for {
		r, ok, err := next()
		if !ok {
			return err
		}
		if r.at == (extent{}) {
			hidden, err := older.find(string(r.key))
			if err != nil {
				return err
			}
			if hidden == (extent{}) {
				continue
			}
		}
		w.add(r)
	}
}
