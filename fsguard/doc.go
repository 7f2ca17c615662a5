// Package fsguard is sprawl's one door to the disk.
//
// A [Root] is a workspace. It is reached by [Address], one component at a time
// from an open folder, so no path is resolved twice and no link below the root
// is followed, even if the tree changes during the call. The root itself may
// lie under a link. Writes go through a [Batch], which refuses a link in any
// component, a hard-linked target, and .git and .sprawling under every
// spelling and by file identity. A file is written beside its target, synced,
// and renamed into place, so a crash leaves the old bytes or the new ones.
//
// A [Store] is a folder whose layout the owner chose, such as the git folder.
// It follows links, and has durable writes and locks. [Store.Filesystem] hands
// it to go-git.
//
// [WithFaults] is the seam at which tests make any of this fail.
//
// # What is not guaranteed
//
// No operating system can compare and rename in one step: a change made
// between a batch's last look at a file and the next system call is not seen.
// A folder that is moved while a call has it open takes that call's write
// with it. Mount points are crossed like any folder.
package fsguard
