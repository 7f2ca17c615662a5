// Package sqlite reads the files of a SQLite database as one, while programs write
// to it. It never writes to any of them.
//
// A database is its main file with the sidecars that SQLite pairs it with, by name
// alone: a WAL holds commits that the file lacks, and a hot journal undoes a
// transaction that the file holds in part.
package sqlite

import (
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// The suffixes of the sidecars, and of the WAL's index, which SQLite makes again.
const (
	WAL     = "-wal"
	Journal = "-journal"
	Index   = "-shm"
)

// Main returns the database whose sidecar a name or path would be, or else itself.
func Main[Name ~string](name Name) Name {
	for _, suffix := range [...]string{WAL, Journal} {
		db, found := strings.CutSuffix(string(name), suffix)
		if found && db != "" && !strings.HasSuffix(db, "/") {
			return Name(db)
		}
	}
	return name
}

// Files returns a database's main file and sidecars, in that order.
func Files[Name ~string](db Name) []Name { return []Name{db, db + WAL, db + Journal} }

// MagicSize is how much of a file [Magic] needs.
const MagicSize = 16

// Magic reports whether start is that of a database or of a live sidecar. An
// encrypted database is known only by the latter.
func Magic(start []byte) bool {
	s := string(start)
	return strings.HasPrefix(s, MainMagic) || strings.HasPrefix(s, WALMagic) || strings.HasPrefix(s, JournalMagic)
}

// What a database, a live WAL and a hot journal start with.
const (
	MainMagic    = "SQLite format 3\x00"
	WALMagic     = "\x37\x7f\x06" // and a byte that gives the byte order
	JournalMagic = "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7"
)

// Found reports whether the files on disk at db are a database's, by their content.
func Found[Name ~string](open func(Name) (*fsguard.Handle, error), db Name) bool {
	for _, name := range Files(db) {
		f, err := open(name)
		if err != nil {
			continue
		}
		start := head(f, MagicSize)
		_ = f.Close() // only read
		if Magic([]byte(start)) && (name == db) == (start == MainMagic) {
			return true
		}
	}
	return false
}

// head returns the first n bytes of f, or as many as can be read.
func head(f *fsguard.Handle, n int) string {
	start := make([]byte, n)
	n, _ = f.ReadAt(start, 0)
	return string(start[:n])
}
