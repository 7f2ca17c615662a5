// Package ledger keeps a workspace's append-only, hash-chained record of
// events, and the content-addressed store for what is too big for a line.
//
// The ledger is a folder of segments, each a file of JSON lines. A line holds
// the BLAKE3 of the line before it, so the hash of the last one, the head,
// vouches for all of them. A segment that is full is compressed.
//
// The package knows no kinds of record. So that nobody has to replay history,
// a record lists the keys under which it can be found, and those it retires.
// The index from a key to the latest record that set it is a cache: a few
// immutable sorted tables, and a tail of records too recent to be in one,
// which every [View] reads. Each byte of a table is checked before it is
// believed, and a table that fails is replaced by reading the ledger.
//
// Readers take no lock. Writers take turns.
package ledger

import (
	"context"

	"github.com/sprawlctl/sprawl/fsguard"
)

const (
	segmentFolder = "ledger"
	indexFolder   = "cache/ledger"
	lockName      = "ledger.lock"
)

// A Ledger names the records of one workspace. It is safe for concurrent use.
type Ledger struct {
	state *fsguard.Store

	// A segment of this size takes no further records.
	rollAt int64
}

// Open returns the ledger kept below state, which need not exist yet. It does
// no I/O.
func Open(state *fsguard.Store) *Ledger {
	return &Ledger{state: state, rollAt: 1 << 20}
}

// Verify reads every line in a folder of segments and returns their number and
// the head. A torn last line is not counted. Any other break is
// [errs.Corrupt], and a line of a newer format is [errs.Unsupported].
func Verify(ctx context.Context, segments *fsguard.Store) (records uint64, head string, err error) {
	c, err := openChain(segments)
	if err != nil {
		return 0, "", err
	}
	defer c.close()
	var end tip
	for l, err := range c.lines(tip{}, true) {
		if err != nil {
			return 0, "", err
		}
		if err := ctx.Err(); err != nil {
			return 0, "", err
		}
		end = l.tip
	}
	return end.count, end.head.String(), nil
}
