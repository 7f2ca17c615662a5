// Package pack reads and writes the objects of a git repository, beside a git
// that may be running.
//
// A [Store] reads packs, loose objects and alternates. It maps pack indexes and
// searches them in place, so opening one costs the same whatever the size of
// the history, and it checks what it returns against the id asked for.
//
// New objects gather in a [Batch], which becomes exactly one pack:
//
//	batch := store.NewBatch()
//	defer batch.Close()
//	batch.Add(...) // on every core
//	batch.Flush()  // durable, and hidden from git gc by a .keep
//	               // write the ref that reaches the objects, then Close
//
// Both work with go-git: a Batch is its object storage, and [Store.Storer] is a
// read-only one. [OpenGitDir] opens a store from a path.
//
// A batch's pack is ours: a note says so. [Store.Tidy] and
// [Store.Compact] merge our packs and store older versions as deltas. They
// touch no other pack and no loose object, and leave alone a pack of ours that
// git has come to depend on by name.
//
// [Store.Reachable], [Store.WritePack], [Store.Import] and [Check] move a
// history between repositories, and [Store.CopyTo] between two that are open.
//
// [Store.Mirror] gives a repository that sprawl alone writes to all the objects
// of another, by hard link, and [Store.Release] lets go of them after git has.
//
// Reads need no lock. Of the stores that were opened in the same way on one
// repository, only one may write at a time, because Tidy takes the unfinished
// files of another for the remains of a crash.
package pack
