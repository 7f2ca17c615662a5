// Package sealed changes one file under sealed evidence, so that the change can
// be rolled back. It is for a change, such as a database's migration, that must
// run only once, and for a file that must keep its inode or that checkpoints leave out.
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
// Where checkpoints use the vault, the backup and the temporaries of a file that
// holds a secret are encrypted under the vault's key, which only [Rollback] needs
// afterwards. Under the strict policy, that of [repo.Open], they are plain.
//
// The ledger is the authority. Each stage is recorded there, by compare-and-swap,
// before it can do harm, so after a crash the same call finds where it stood.
// One lock for each change keeps two calls apart. The repository's lock is held
// only to write a record, never while a change runs or a file is copied.
//
// # A name runs once
//
// What a repeated [Apply] does depends on the change's state:
//
//	preparing, abandoned       the command has not started, so it starts afresh
//	running                    it may have started, and is recorded as interrupted
//	applied, completed         its outcome is reported again
//	rolling_back, rolled_back  it is refused
//
// In a workspace restored from a bundle, it runs if the file has the bytes from
// before, and reports success if it has those from after. After a store is moved
// or copied, [Verify] reports the backup's new inode, and a rollback still works.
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
