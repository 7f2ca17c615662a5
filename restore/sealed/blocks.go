package sealed

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"sync"

	"github.com/sprawlctl/sprawl/internal/vault"
)

// blockSize is the size of every buffer, whatever the size of the file.
const blockSize = vault.BlockSize

// A visitor is given each block of a file in turn, and must not change or keep it.
type visitor func(offset int64, block []byte) error

// walk visits the blocks of file. The last one is short, and may be empty.
func walk(ctx context.Context, file io.ReaderAt, visit visitor) error {
	buf := make([]byte, blockSize)
	return walkIn(ctx, file, func() []byte { return buf }, visit)
}

func walkIn(ctx context.Context, file io.ReaderAt, buffer func() []byte, visit visitor) error {
	for offset := int64(0); ; offset += blockSize {
		if err := ctx.Err(); err != nil {
			return err
		}
		block, err := vault.ReadBlock(file, buffer(), offset)
		if err == nil {
			err = visit(offset, block)
		}
		if err != nil || len(block) < blockSize {
			return err
		}
	}
}

// digest hashes file on one core while another reads it and calls visit, which
// may be nil. A ring of buffers lets either run a little ahead.
func digest(ctx context.Context, file io.ReaderAt, visit visitor) (Content, error) {
	const ring = 16
	free, full := make(chan []byte, ring), make(chan []byte, ring)
	hash := sha256.New()
	var hasher sync.WaitGroup
	hasher.Go(func() {
		for block := range full {
			hash.Write(block)
			free <- block[:blockSize]
		}
	})
	var size int64
	buffer := func() []byte {
		if size < ring*blockSize {
			return make([]byte, blockSize)
		}
		return <-free
	}
	err := walkIn(ctx, file, buffer, func(offset int64, block []byte) error {
		size += int64(len(block))
		full <- block
		if visit == nil {
			return nil
		}
		return visit(offset, block)
	})
	close(full)
	hasher.Wait()
	return Content{SHA256: hex.EncodeToString(hash.Sum(nil)), Size: size}, err
}

// writeTo is the visitor that copies.
func writeTo(file io.WriterAt) visitor {
	return func(offset int64, block []byte) error {
		_, err := file.WriteAt(block, offset)
		return err
	}
}

// unlike returns a visitor that calls differs with each block that other does
// not have at the same offset, and with what it has there instead.
func unlike(other io.ReaderAt, differs func(offset int64, ours, theirs []byte) error) visitor {
	buf := make([]byte, blockSize)
	return func(offset int64, ours []byte) error {
		theirs, err := vault.ReadBlock(other, buf, offset)
		if err != nil || bytes.Equal(ours, theirs) {
			return err
		}
		return differs(offset, ours, theirs)
	}
}

// mustEqual returns mismatch unless two files have the same bytes. Once one of
// them has a known digest, this vouches for the other faster than hashing does.
func mustEqual(ctx context.Context, a, b io.ReaderAt, mismatch error) error {
	return walk(ctx, a, unlike(b, func(int64, []byte, []byte) error { return mismatch }))
}

// beside runs two jobs at once, and waits for both. If main fails, side is
// cancelled; main always runs to its end, and its error comes first.
func beside(ctx context.Context, side func(context.Context) error, main func() error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- side(ctx) }()
	err := main()
	if err != nil {
		cancel()
	}
	return cmp.Or(err, <-done)
}
