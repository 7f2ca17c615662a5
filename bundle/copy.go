package bundle

import (
	"context"
	"encoding/hex"
	"errors"
	"io"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/zeebo/blake3"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/parallel"
	"github.com/sprawlctl/sprawl/pack"
)

// A copier is one core's buffer, and the folder that it last read from.
type copier struct {
	buffer []byte
	dir    *fsguard.Dir
	at     fsguard.Address
}

// sums are what one pass over a file yields.
type sums struct {
	digest string  // for the manifest
	id     pack.ID // for git
}

// inParallel calls do for 0 to n-1, with a copier for each core.
func inParallel(ctx context.Context, n int, do func(c *copier, i int) error) error {
	return parallel.EachWith(ctx, n, (*copier).leave, func(c *copier, i int) error {
		if c.buffer == nil {
			c.buffer = make([]byte, 1<<20)
		}
		return do(c, i)
	})
}

// open is root.Open, without a descent for each file. root must always be the
// same.
func (c *copier) open(root *fsguard.Root, path fsguard.Address) (_ *fsguard.Handle, err error) {
	if c.dir == nil || c.at != path.Dir() {
		c.leave()
		if c.dir, err = root.OpenDir(path.Dir()); err != nil {
			return nil, err
		}
		c.at = path.Dir()
	}
	return c.dir.Open(path.Base())
}

func (c *copier) leave() {
	if c.dir != nil {
		_ = c.dir.Close() // only read
		c.dir = nil
	}
}

// pour copies size bytes, hashing them on the way. If there are fewer it fails
// with errs.Conflict.
func (c *copier) pour(ctx context.Context, to io.Writer, from *fsguard.Handle, size int64) (sums, error) {
	if size > int64(len(c.buffer)) {
		d := newDigester()
		id, err := pack.HashBlob(size, io.TeeReader(cancellable{ctx, io.LimitReader(from, size)}, io.MultiWriter(to, d)))
		return sums{d.digest(), id}, err
	}
	data := c.buffer[:size]
	if _, err := io.ReadFull(from, data); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return sums{}, changing(from.Name())
	} else if err != nil {
		return sums{}, err
	}
	_, err := to.Write(data)
	return sums{string(ledger.Sum(data)), pack.Hash(plumbing.BlobObject, data)}, err
}

func changing(name string) error {
	return errs.New(errs.Conflict, "%q changed while it was being read", name).WithHint("try again once it is no longer being written")
}

// cancellable lets an interrupt end the copy of a huge file.
type cancellable struct {
	ctx context.Context
	r   io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

// A digester is ledger.Sum for a stream.
type digester struct{ *blake3.Hasher }

func newDigester() digester       { return digester{blake3.New()} }
func (d digester) digest() string { return hex.EncodeToString(d.Sum(nil)) }
