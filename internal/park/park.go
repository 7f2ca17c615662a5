// Package park closes a user's file without costing this process its locks on it.
//
// POSIX drops all of a process's record locks on a file when it closes any
// descriptor of that file. A program that embeds sprawl and has a SQLite connection
// to a file in the workspace would then go on unlocked, and could corrupt it. So, as
// SQLite does among its own connections, such a descriptor stays open, and is used
// again, until the process has no other.
//
// A connection that is opened, and takes its lock, between that check and the close
// still loses the lock.
package park

import "io"

// SQLiteMagic is how a SQLite database starts.
const SQLiteMagic = "SQLite format 3\x00"

// IsDatabase reports whether content starts as a SQLite database does.
func IsDatabase(content io.ReaderAt) bool {
	var start [len(SQLiteMagic)]byte
	_, _ = content.ReadAt(start[:], 0) // a short file is none
	return string(start[:]) == SQLiteMagic
}
