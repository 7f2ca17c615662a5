package watch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"iter"
	"os"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/errs"
)

const (
	nameEvents   = unix.IN_CREATE | unix.IN_DELETE | unix.IN_MOVED_FROM | unix.IN_MOVED_TO
	folderEvents = nameEvents | unix.IN_ATTRIB | unix.IN_MOVE_SELF | unix.IN_DELETE_SELF
	fileEvents   = unix.IN_OPEN | unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB
)

var errNoWatches = errors.New("there are too few inotify watches; raise the sysctl fs.inotify.max_user_watches")

// A queue is an inotify instance.
type queue struct {
	fd     int
	file   *os.File // fd, known to the runtime's poller
	buffer []byte
}

type event struct {
	watch int32
	mask  uint32
	name  string // of an entry in a watched folder, or ""
}

func openQueue() (*queue, error) {
	fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
	if err != nil {
		return nil, errs.New(errs.Exhausted, "cannot start inotify: %w", err).
			WithHint("raise the sysctl fs.inotify.max_user_instances")
	}
	return &queue{fd, os.NewFile(uintptr(fd), "inotify"), make([]byte, 64<<10)}, nil
}

// add watches what path names. Asked twice for one inode, it gives one answer.
func (q *queue) add(path string, mask uint32) (int32, error) {
	watch, err := unix.InotifyAddWatch(q.fd, path, mask|unix.IN_MASK_ADD)
	if errors.Is(err, unix.ENOSPC) {
		return 0, errNoWatches
	}
	return int32(watch), os.NewSyscallError("inotify_add_watch", err)
}

func (q *queue) remove(watch int32) {
	_, _ = unix.InotifyRmWatch(q.fd, uint32(watch)) // fails if it went with its inode
}

// wait returns when there is an event to read, or with an error once the queue
// is closed. It alone may run beside the other methods.
func (q *queue) wait() error {
	conn, err := q.file.SyscallConn()
	if err != nil {
		return err
	}
	return conn.Read(func(fd uintptr) bool {
		n, err := unix.IoctlGetUint32(int(fd), unix.TIOCINQ)
		return n > 0 || err != nil
	})
}

// read handles every event that was queued before the call. It ends however
// fast new ones come.
func (q *queue) read(handle func(event)) error {
	queued, err := unix.IoctlGetUint32(q.fd, unix.TIOCINQ)
	for left := int(queued); left > 0 && err == nil; {
		var n int
		n, err = unix.Read(q.fd, q.buffer)
		if err == nil {
			for e := range events(q.buffer[:n]) {
				handle(e)
			}
			left -= n
		}
	}
	return os.NewSyscallError("read inotify", err)
}

func events(b []byte) iter.Seq[event] {
	return func(yield func(event) bool) {
		const header = unix.SizeofInotifyEvent
		for len(b) >= header {
			word := binary.NativeEndian.Uint32
			end := header + int(min(word(b[12:]), uint32(len(b)-header)))
			if !yield(event{int32(word(b)), word(b[4:]), string(bytes.TrimRight(b[header:end], "\x00"))}) {
				return
			}
			b = b[end:]
		}
	}
}
