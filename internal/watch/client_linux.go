package watch

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
)

// A Client is a [stage.Watcher] that asks the watcher in another process. After one
// failure it stays unusable, so a stuck watcher costs one time-out.
type Client struct {
	view view
	conn *net.UnixConn

	mu     sync.Mutex
	in     *json.Decoder
	broken error
}

// Dial connects to the watcher of a workspace. It is [errs.NotFound] if this
// user has none running.
func Dial(root string, state *fsguard.Store) (*Client, error) {
	if st, _ := state.Info(socketName); st.Kind != fsguard.Special {
		return nil, errs.New(errs.NotFound, "no watcher is running")
	}
	c, err := connect(root, state)
	if err != nil {
		return nil, errs.New(errs.NotFound, "no watcher can be reached: %w", err)
	}
	return c, nil
}

func connect(root string, state *fsguard.Store) (*Client, error) {
	v, err := viewOf(root)
	if err != nil {
		return nil, err
	}
	fd, err := pinFolder(state.Path(""))
	if err != nil {
		return nil, err
	}
	defer release(fd)
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socketPath(fd)})
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return nil, failed.Err // the path would mean nothing to the reader
	} else if err != nil {
		return nil, err
	}
	if err := checkPeer(conn, os.Geteuid()); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return &Client{view: v, conn: conn, in: json.NewDecoder(impatient{conn})}, nil
}

// impatient gives up on a connection that has gone quiet.
type impatient struct{ conn net.Conn }

func (c impatient) Read(b []byte) (int, error) {
	if err := c.conn.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	return c.conn.Read(b)
}

func (c impatient) Write(b []byte) (int, error) {
	// A megabyte more is allowed the same time again.
	if err := c.conn.SetWriteDeadline(time.Now().Add(patience * time.Duration(1+len(b)>>20))); err != nil {
		return 0, err
	}
	return c.conn.Write(b)
}

func (c *Client) call(ctx context.Context, req request) (stage.Events, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.broken != nil {
		return stage.Events{}, c.broken
	}
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	req.View = c.view
	var r reply
	err := json.NewEncoder(impatient{c.conn}).Encode(req)
	if err == nil {
		err = c.in.Decode(&r)
	}
	switch {
	case ctx.Err() != nil:
		c.broken = ctx.Err()
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.broken = errs.New(errs.Busy, "the watcher does not answer").WithHint("restart it")
	case err != nil:
		c.broken = errs.New(errs.Precondition, "the watcher has stopped")
	case r.Refusal != "":
		c.broken = errs.New(errs.Precondition, "the watcher cannot be used: %s", r.Refusal)
	default:
		return r.Changes, nil
	}
	return stage.Events{}, c.broken
}

// Since implements [stage.Watcher]. A watcher that does not answer knows nothing.
func (c *Client) Since(ctx context.Context, token string) (stage.Events, error) {
	changes, err := c.call(ctx, request{Token: token})
	if err != nil {
		return stage.Events{Why: err.Error()}, ctx.Err()
	}
	return changes, nil
}

// Cover implements [stage.Watcher].
func (c *Client) Cover(ctx context.Context, folders []fsguard.Address, all bool) error {
	_, err := c.call(ctx, request{Cover: true, Folders: folders, All: all})
	return err
}

// Close hangs up. The watcher runs on.
func (c *Client) Close() error { return c.conn.Close() }
