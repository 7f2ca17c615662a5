package watch

import (
	"errors"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
)

// A client writes a request as JSON and reads a reply, any number of times.
// While a long request is getting somewhere, the watcher sends blank lines, so
// a client can be short of patience and still wait for a large Cover.
const (
	socketName = "watch.sock"
	protocol   = 1

	heartbeat = 50 * time.Millisecond
	patience  = 500 * time.Millisecond
)

// A view is what a process means by "the workspace". A copy made of hard links
// shares the socket, and a sandbox may have other things mounted inside.
type view struct {
	Protocol     int
	Root, Mounts identity
}

func viewOf(root string) (v view, err error) {
	v.Protocol = protocol
	v.Root, err = identify(root)
	if err == nil {
		v.Mounts, err = identify("/proc/self/ns/mnt")
	}
	return v, err
}

// admit says why a watcher with the view v cannot answer for other.
func (v view) admit(other view) error {
	switch {
	case other.Protocol != v.Protocol:
		return errors.New("it is of another version")
	case other.Root != v.Root:
		return errors.New("it watches another copy of the workspace")
	case other.Mounts != v.Mounts:
		return errors.New("it runs in another mount namespace")
	}
	return nil
}

type request struct {
	View    view
	Cover   bool // or else Since
	Token   string
	Folders []fsguard.Address
	All     bool
}

type reply struct {
	Changes stage.Events
	Refusal string
}

// socketPath fits in a socket address, however deep the state folder lies.
func socketPath(state int) string { return pathOf(state) + "/" + socketName }

// checkPeer refuses a connection whose other end is not run by the user uid.
func checkPeer(conn *net.UnixConn, uid int) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var peer *unix.Ucred
	if closed := raw.Control(func(fd uintptr) {
		peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	}); closed != nil {
		return closed
	}
	if err != nil {
		return os.NewSyscallError("getsockopt", err)
	}
	if peer.Uid != uint32(uid) {
		return errs.New(errs.Denied, "it belongs to user %d", peer.Uid)
	}
	return nil
}
