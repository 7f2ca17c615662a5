// Package history declares each kind of ledger record once: its data, and the
// keys by which it is found again without replaying the ledger.
package history

import (
	"iter"

	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/stage"
)

// What stands in a record for which no caller named anyone.
const (
	DefaultRun   = "main"
	DefaultActor = stage.Actor
)

// A Record is the data of one kind of record.
type Record interface {
	// entry gives the kind, and the keys that every such record sets and drops.
	entry() ledger.Entry
}

// Entry returns r as who adds it for a run, with any further keys.
func Entry(run, who string, r Record, keys ...string) ledger.Entry {
	e := r.entry()
	e.Run, e.Who, e.Data, e.Keys = run, who, r, append(e.Keys, keys...)
	return e
}

// Decode reads a record's data.
func Decode[T any](r ledger.Record) (*T, error) {
	data := new(T)
	err := r.Decode(data)
	if rest, ok := any(data).(interface{ complete(ledger.Record) }); ok {
		rest.complete(r)
	}
	return data, err
}

// Get returns the data of the latest record that set key, or nil.
func Get[T any](view *ledger.View, key string) (*T, error) {
	r, found, err := view.Get(key)
	if !found || err != nil {
		return nil, err
	}
	return Decode[T](r)
}

// Series yields the records whose keys start with prefix, last key first. Unless
// before is 0, a series starts below that seq.
func Series[T any](view *ledger.View, prefix string, before uint64) iter.Seq2[*T, error] {
	below := ""
	if before > 0 {
		below = ledger.SeriesKey(prefix, before)
	}
	return func(yield func(*T, error) bool) {
		for item, err := range view.Range(prefix, below) {
			var data *T
			if err == nil {
				data, err = Decode[T](item.Record)
			}
			if !yield(data, err) || err != nil {
				return
			}
		}
	}
}

// Short abbreviates an id for people.
func Short(id string) string { return id[:min(len(id), 12)] }
