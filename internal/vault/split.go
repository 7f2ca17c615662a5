package vault

import (
	"bytes"
	"sync"

	"github.com/restic/chunker"

	"github.com/sprawlctl/sprawl/internal/park"
)

const (
	// maxSmall is the most that is kept as a single object.
	maxSmall = 256 << 10
	// Two chunks, a changed page's and the header's, stay well under 2 MiB.
	minChunk, chunkBits, maxChunk = 192 << 10, 17, 768 << 10
	// pageChunk is a multiple of every page size of SQLite, whose pages never shift.
	// Cutting there costs nothing, where a rolling hash costs more than all the rest.
	pageChunk = 256 << 10

	polynomial chunker.Pol = 0x3DA3358B4DC173 // irreducible, as the chunker needs
)

var chunkBuffers = sync.Pool{New: func() any { return bytes.NewBuffer(make([]byte, 0, maxChunk)) }}

// A splitter cuts what is written to it into chunks. emit takes over each buffer.
type splitter struct {
	emit  func(*bytes.Buffer) error
	cut   func([]byte) int // how much of the bytes ends the chunk, or -1
	chunk *bytes.Buffer
}

func (s *splitter) Write(p []byte) (int, error) {
	if s.cut == nil && bytes.HasPrefix(p, []byte(park.SQLiteMagic)) {
		s.cut = s.cutAtPage
	} else if s.cut == nil {
		s.cut = chunker.NewBase(polynomial, chunker.WithBaseBoundaries(minChunk, maxChunk), chunker.WithBaseAverageBits(chunkBits)).NextSplitPoint
	}
	for rest := p; len(rest) > 0; {
		if s.chunk == nil {
			s.chunk = chunkBuffers.Get().(*bytes.Buffer)
			s.chunk.Reset()
		}
		n := s.cut(rest)
		if n < 0 {
			s.chunk.Write(rest)
			break
		}
		s.chunk.Write(rest[:n])
		rest = rest[n:]
		if err := s.flush(); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func (s *splitter) cutAtPage(p []byte) int {
	if lacks := pageChunk - s.chunk.Len(); lacks <= len(p) {
		return lacks
	}
	return -1
}

func (s *splitter) flush() error {
	chunk := s.chunk
	if chunk == nil {
		return nil
	}
	s.chunk = nil
	return s.emit(chunk)
}
