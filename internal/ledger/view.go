package ledger

import (
	"iter"
	"strings"
)

// A View is the ledger as it stood at one moment, which may include records
// that a writer has written and is about to sync. It belongs to one goroutine.
type View struct {
	chain  *chain
	tables tables
	tail   map[string]extent // the keys set or dropped since the tables
	stored tip

	torn     int64 // bytes after the last whole line
	tailSize int64

	// What a Writer has added and not yet synced.
	added     []line
	addedKeys map[string]extent
}

// View returns a snapshot. It takes no lock, writes nothing, and ignores a
// torn last line.
func (l *Ledger) View() (*View, error) {
	v, err := l.view()
	if err != nil {
		// A writer cutting a torn line can show us half of each version.
		return l.view()
	}
	return v, nil
}

func (l *Ledger) view() (*View, error) {
	// Tables are written after the records they cover, so are read before.
	ts := openTables(l.state.Sub(indexFolder))
	c, err := openChain(l.state.Sub(segmentFolder))
	if err != nil {
		ts.close()
		return nil, err
	}
	for len(ts) > 0 && !c.reaches(ts.end()) {
		ts[len(ts)-1].close()
		ts = ts[:len(ts)-1]
	}
	v := &View{chain: c, tables: ts, tail: map[string]extent{}, stored: ts.end()}
	for l, err := range c.lines(v.stored, false) {
		if err != nil {
			_ = v.Close()
			return nil, err
		}
		v.extend(l)
	}
	if n := len(c.segments); n > 0 {
		last, whole := c.segments[n-1], int64(0)
		if v.stored.count > last.first {
			whole = v.stored.end()
		}
		v.torn, last.size = last.size-whole, whole
	}
	return v, nil
}

// extend takes in the next stored line.
func (v *View) extend(l line) {
	l.record.indexIn(v.tail, l.tip.last)
	v.tailSize += l.tip.last.length
	v.stored = l.tip
}

// abandonTables indexes every stored record afresh, in memory. It follows any
// failed lookup: if the fault lies in the ledger instead, this finds it.
func (v *View) abandonTables() error {
	keys := map[string]extent{}
	for l, err := range v.chain.lines(tip{}, false) {
		if err != nil {
			return err
		}
		l.record.indexIn(keys, l.tip.last)
	}
	v.tables.close()
	v.tables, v.tail = nil, keys
	return nil
}

// Close releases the view's files. Records taken from it stay valid.
func (v *View) Close() error {
	v.tables.close()
	v.tables = nil
	v.chain.close()
	return nil
}

func (v *View) tip() tip {
	if n := len(v.added); n > 0 {
		return v.added[n-1].tip
	}
	return v.stored
}

// Len returns the number of records, which is also the next seq.
func (v *View) Len() uint64 { return v.tip().count }

// Head returns the hash of the last line, or 64 zeros if there is none.
func (v *View) Head() string { return v.tip().head.String() }

// Get returns the latest record that set key, unless a later one dropped it.
func (v *View) Get(key string) (Record, bool, error) {
	r, ok, err := v.get(key)
	if err != nil && len(v.tables) > 0 {
		err = v.abandonTables()
		if err == nil {
			return v.get(key)
		}
	}
	return r, ok, err
}

func (v *View) get(key string) (_ Record, _ bool, err error) {
	at, ok := v.addedKeys[key]
	if !ok {
		at, ok = v.tail[key]
	}
	if !ok {
		at, err = v.tables.find(key)
	}
	if err != nil || at == (extent{}) {
		return Record{}, false, err
	}
	r, err := v.record(at)
	return r, err == nil, err
}

// An Item is a key and the record to which it leads.
type Item struct {
	Key    string
	Record Record
}

// Range yields, in descending order, the keys that have the prefix and, unless
// below is "", are less than below. It reads no further than it is asked to.
// Entries added to a Writer meanwhile may or may not be seen.
func (v *View) Range(prefix, below string) iter.Seq2[Item, error] {
	return v.items(prefix, below, v.record)
}

// Keys returns the keys that have the prefix, in descending order, and reads no record.
func (v *View) Keys(prefix string) (keys []string, err error) {
	for item, err := range v.items(prefix, "", func(extent) (Record, error) { return Record{}, nil }) {
		if err != nil {
			return nil, err
		}
		keys = append(keys, item.Key)
	}
	return keys, nil
}

func (v *View) items(prefix, below string, read func(extent) (Record, error)) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		bound := successor(prefix)
		if below != "" && (bound == "" || below < bound) {
			bound = below
		}
		resumable := func(item Item) bool {
			bound = item.Key
			return yield(item, nil) && item.Key != prefix
		}
		indexed := len(v.tables) > 0
		err := v.scan(prefix, bound, read, resumable)
		if err != nil && indexed {
			err = v.abandonTables()
			if err == nil {
				err = v.scan(prefix, bound, read, resumable)
			}
		}
		if err != nil {
			yield(Item{}, err)
		}
	}
}

func (v *View) scan(prefix, bound string, read func(extent) (Record, error), yield func(Item) bool) error {
	next := v.tables.below(prefix, bound, v.tail, v.addedKeys)
	for {
		r, ok, err := next()
		key := string(r.key)
		if !ok || !strings.HasPrefix(key, prefix) {
			return err
		}
		if r.at == (extent{}) {
			continue
		}
		record, err := read(r.at)
		if err != nil || !yield(Item{key, record}) {
			return err
		}
	}
}

func (v *View) record(p extent) (Record, error) {
	if p.seq >= v.stored.count && p.seq < v.Len() {
		return v.added[p.seq-v.stored.count].record, nil
	}
	text, err := v.chain.read(p)
	if err != nil {
		return Record{}, err
	}
	return parseRecord(text)
}

// successor returns the least string above all that have the prefix, or "" if
// there is none.
func successor(prefix string) string {
	b := []byte(prefix)
	for ; len(b) > 0; b = b[:len(b)-1] {
		b[len(b)-1]++
		if b[len(b)-1] != 0 {
			break
		}
	}
	return string(b)
}

// All yields every record from seq 0 on, verifying the chain.
func (v *View) All() iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		for l, err := range v.chain.lines(tip{}, true) {
			if !yield(l.record, err) || err != nil {
				return
			}
		}
		for _, l := range v.added {
			if !yield(l.record, nil) {
				return
			}
		}
	}
}
