package pack

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/zlib"

	"github.com/sprawlctl/sprawl/errs"
)

// maxInMemory bounds an object that is read whole, so that a damaged size
// cannot exhaust memory. git stores no delta of a blob half as large.
const maxInMemory = 1 << 30

// An inflater is a reusable zlib reader. It consumes no byte past the stream.
type inflater struct {
	zlib   io.ReadCloser // nil until the first start
	mapped bytes.Reader
	file   *bufio.Reader
}

type inflaters struct{ pool sync.Pool }

func (p *inflaters) get() *inflater {
	if z, ok := p.pool.Get().(*inflater); ok {
		return z
	}
	return new(inflater)
}

func (p *inflaters) put(z *inflater) { p.pool.Put(z) }

func (z *inflater) startBytes(data []byte) error {
	z.mapped.Reset(data)
	return z.start(&z.mapped)
}

func (z *inflater) startFile(r io.Reader) error { return z.start(z.buffer(r)) }

func (z *inflater) buffer(r io.Reader) *bufio.Reader {
	if z.file == nil {
		z.file = bufio.NewReaderSize(nil, 16<<10)
	}
	z.file.Reset(r)
	return z.file
}

func (z *inflater) start(r io.Reader) (err error) {
	if used, ok := z.zlib.(zlib.Resetter); ok {
		return used.Reset(r, nil)
	}
	z.zlib, err = zlib.NewReader(r)
	return err
}

func (z *inflater) Read(p []byte) (int, error) { return z.zlib.Read(p) }

// readSized returns the rest of a stream, which must be size bytes long.
func readSized(r io.Reader, size int64) ([]byte, error) {
	if err := checkInMemory(uint64(size)); err != nil {
		return nil, err
	}
	content := make([]byte, size+1) // the spare byte reaches the stream's checksum
	n := 0
	for n < len(content) {
		m, err := r.Read(content[n:])
		n += m
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
	}
	if int64(n) != size {
		return nil, errWrongSize()
	}
	return content[:n], nil
}

func errWrongSize() error { return errors.New("content is not of its declared size") }

func checkInMemory(size uint64) error {
	if size > maxInMemory {
		return errs.New(errs.Exhausted, "an object of %d bytes is too large to hold in memory", size).
			WithHint("run git fsck; if it finds no damage, run git repack -adf to store large files whole")
	}
	return nil
}
