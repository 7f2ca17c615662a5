package pack

import (
	"bytes"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// pieceSize is how much of an entry an encoder holds before passing it on.
const pieceSize = 4 << 20

// An encoder turns one object at a time into a pack entry. go-git's encoder
// writes only whole packs, serially, so each core has it write packs of one
// object and cuts off their header and trailer.
type encoder struct {
	pack   *packfile.Encoder
	object lazyObject
	buf    []byte
	start  int // of the entry in buf
	emit   func([]byte) error
}

// encoders keeps one where every core finds it, since the first use of an
// encoder's tables costs more than deflating a small file does.
type encoders struct {
	first atomic.Pointer[encoder]
	more  sync.Pool
}

func (p *encoders) get() *encoder {
	e := p.first.Swap(nil)
	if e == nil {
		e, _ = p.more.Get().(*encoder)
	}
	if e == nil {
		e = new(encoder)
		only := func(ID) (*lazyObject, error) { return &e.object, nil }
		e.pack = packfile.NewEncoder(e, readOnly{find: only}, false)
	}
	return e
}

func (p *encoders) put(e *encoder) {
	if !p.first.CompareAndSwap(nil, e) {
		p.more.Put(e)
	}
}

func (e *encoder) Write(p []byte) (int, error) {
	e.buf = append(e.buf, p...)
	if len(e.buf) < pieceSize {
		return len(p), nil
	}
	return len(p), e.drain()
}

// drain emits all but the bytes that may turn out to be the trailer.
func (e *encoder) drain() error {
	end := len(e.buf) - idSize
	err := e.emit(e.buf[e.start:end])
	e.buf, e.start = append(e.buf[:0], e.buf[end:]...), 0
	return err
}

// encode passes an object's entry to emit, in one piece unless it is large.
// emit must not keep the piece.
func (s *Store) encode(kind plumbing.ObjectType, size int64, content io.Reader, emit func([]byte) error) error {
	e := s.encoders.get()
	e.object = lazyObject{kind: kind, size: size, open: func() (io.ReadCloser, error) { return io.NopCloser(content), nil }}
	e.buf, e.start, e.emit = e.buf[:0], packHeaderSize, emit
	if _, err := e.pack.Encode([]ID{{}}, 0); err != nil {
		return err
	}
	err := e.drain()
	e.object.open, e.emit = nil, nil
	s.encoders.put(e)
	return err
}

// warmEncoder deflates enough noise to touch every page of an encoder's tables.
func (s *Store) warmEncoder() {
	const size = 4 << 10
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it cannot fail
	for i := range noise {
		noise[i] &= 7 // deflate skips ahead in what does not compress
	}
	_ = s.encode(plumbing.BlobObject, size, bytes.NewReader(noise), func([]byte) error { return nil })
}

// encodeBytes returns an object's entry.
func (s *Store) encodeBytes(kind plumbing.ObjectType, content []byte) (entry []byte, err error) {
	err = s.encode(kind, int64(len(content)), bytes.NewReader(content), func(piece []byte) error {
		entry = append(entry, piece...)
		return nil
	})
	return entry, err
}
