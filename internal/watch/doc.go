// Package watch tells a walk which paths may have changed since an earlier
// one. It may name too many, or say that it does not know; it never names too
// few. It knows no ignore rules: the walk says which folders it entered.
//
//	changes, err := source.Since(ctx, token)
//	// Walk changes.Paths, or everything unless changes.Known.
//	err = source.Cover(ctx, entered, !changes.Known)
//	token = changes.Token
//
// On Linux the answer rests on four facts.
//
//   - inotify queues an event before the call that caused it returns, so
//     emptying the queue is all the synchronisation there is to do.
//   - A watch on a file reports changes made under any of its names. One on its
//     folder does not, so every file is watched as well.
//   - A write through a mapping has no event, but needs the file open for
//     writing, and the kernel refuses a read lease on such a file. So a file
//     that was opened is probed with a lease, and counts as changed from then
//     until the event that reports its last close.
//   - A change to the mount table can be polled for.
//
// Whatever casts doubt on these ends all tokens. Changes that bypass the
// kernel's file layer, such as writes to the block device, are not seen.
//
// A walk also looks at everything just after the watcher starts, after about 8 MiB of
// changed paths, and if the watcher is silent for half a second. Other processes ask
// through a socket that only the same user can use, and only paths cross.
package watch
