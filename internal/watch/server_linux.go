package watch

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/fsguard"
)

type listener struct {
	*net.UnixListener
	state int // keeps the socket's path good wherever the workspace is moved
	id    identity
}

// listen replaces the socket of a dead watcher. The caller holds the lock.
func listen(state *fsguard.Store) (*listener, error) {
	if err := state.Remove(socketName); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	fd, err := pinFolder(state.Path(""))
	if err != nil {
		return nil, err
	}
	l := &listener{state: fd}
	l.UnixListener, err = net.ListenUnix("unix", &net.UnixAddr{Name: socketPath(fd)})
	if err != nil {
		release(fd)
		return nil, err
	}
	l.SetUnlinkOnClose(false)
	l.id, err = identify(socketPath(fd))
	if err == nil {
		// Private even in a shared repository. Peers are checked in any case.
		err = state.Shared(0).SetPerm(socketName, 0o600)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

// close removes the socket, unless the name is a successor's by now.
func (l *listener) close() {
	if id, _ := identify(socketPath(l.state)); id == l.id {
		_ = unix.Unlinkat(l.state, socketName, 0) // one that stays refuses connections
	}
	_ = l.Close()
	release(l.state)
}

// serve answers clients until the watcher ends.
func (w *Watcher) serve(l *listener, here view) {
	var clients sync.WaitGroup
	defer clients.Wait()
	context.AfterFunc(w.life, func() { _ = l.SetDeadline(time.Unix(1, 0)) })
	for w.life.Err() == nil {
		conn, err := l.AcceptUnix()
		if err == nil {
			clients.Go(func() { w.converse(conn, here) })
		} else if w.life.Err() == nil {
			time.Sleep(heartbeat) // out of descriptors or memory, which may pass
		}
	}
}

func (w *Watcher) converse(conn *net.UnixConn, here view) {
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(w.life, hangUp)()
	if checkPeer(conn, os.Geteuid()) != nil {
		return
	}
	in, out := json.NewDecoder(conn), json.NewEncoder(conn)
	for {
		var req request
		if in.Decode(&req) != nil {
			return
		}
		answered := make(chan reply, 1)
		go func() { answered <- w.answer(req, here) }()
		if out.Encode(w.await(answered, conn)) != nil {
			return
		}
	}
}

// await keeps a client waiting for as long as the tracker makes progress.
func (w *Watcher) await(answered <-chan reply, conn net.Conn) reply {
	for {
		before := w.tracker.progress.Load()
		select {
		case r := <-answered:
			return r
		case <-time.After(heartbeat):
			if w.tracker.progress.Load() != before {
				_, _ = conn.Write([]byte("\n")) // if this fails, so will the reply
			}
		}
	}
}

func (w *Watcher) answer(req request, here view) (r reply) {
	err := here.admit(req.View)
	switch {
	case err != nil:
	case req.Cover:
		err = w.Cover(w.life, req.Folders, req.All)
	default:
		r.Changes, err = w.Since(w.life, req.Token)
	}
	if err != nil {
		return reply{Refusal: err.Error()}
	}
	return r
}
