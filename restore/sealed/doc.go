// Package sealed changes one file under sealed evidence, so that the change can
// be rolled back. It is for what checkpoints leave out, such as a database that
// a migration is about to alter.
//
// [Apply] makes a verified backup, runs the change once, and writes a receipt.
// [Rollback] puts the backup back, and [Complete] gives that right up; only
// those two free a backup. [Verify], [Lookup] and [List] only read.
//
// The evidence of a change lies in sealed/<name>/ in the state folder:
//
//	intent.json     the file, the command, and what the file held
//	receipt.json    how the change ended, and what the file held then
//	backup/before   the bytes
//	rollback-work/  temporaries of a rollback, and at last its receipt.json
//
// The ledger is the authority. Each stage is recorded there, by compare-and-swap,
// before it can do harm, so after a crash the same call finds where it stood.
// One lock for each change keeps two calls apart. The repository's lock is held
// only to write a record, never while a change runs or a file is copied.
//
// # What is not guaranteed
//
// Modes stop accidents, not the owner of the files. A rollback writes in place,
// so one that is interrupted leaves the file torn until it is called again.
//
// On Unix, closing a file drops every POSIX lock that the process has on it.
// Close your own connections to a database before calling this package, and
// before the change returns.
package sealed
