package vault

import (
	"bytes"
	"context"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
)

// BlockSize is the unit in which a [File] is encrypted, and must be written.
const BlockSize = 64 << 10

// A File is a header and then a record for each block, each ending in a checksum
// so that damage shows without the key.
const (
	fileMagic  = "sprawl encrypted 1\n"
	saltSize   = 32
	headerSize = len(fileMagic) + labelSize + keyIDSize + saltSize + crc32.Size
	labelSize  = 32
	overhead   = 12 + 16 + crc32.Size // nonce, tag and checksum
	recordSize = BlockSize + overhead
)

// ErrDamaged is the error for what is not as it was written.
var ErrDamaged = errors.New("it is damaged")

// A Label tells a [File] from content that merely starts like one.
type Label [labelSize]byte

// Storage is what a [File] lies in.
type Storage interface {
	io.ReaderAt
	io.WriterAt
}

// A File is content that is kept outside the vault, but under its key. Any block can
// be read or written alone, in fixed memory. It does not record its length, so the
// caller must notice lost blocks at the end. It is not safe for concurrent use.
type File struct {
	storage Storage
	aead    cipher.AEAD
	record  []byte
	block   []byte // the last one read
	index   int64  // of that block, or -1
}

// FileSize returns the size of a [File] with that much content.
func FileSize(content int64) int64 {
	return int64(headerSize) + content + (content+BlockSize-1)/BlockSize*overhead
}

// A FileKey is the vault's key, as far as it makes a [File].
type FileKey struct{ key *key }

// LoadFileKey reads the key, which must exist.
func LoadFileKey(ctx context.Context) (FileKey, error) {
	k, err := loadKey(ctx)
	return FileKey{k}, err
}

// Create starts a [File] in empty storage.
func (k FileKey) Create(storage Storage, label Label) (*File, error) {
	salt := make([]byte, saltSize)
	_, _ = rand.Read(salt) // which never fails
	header := addChecksum(slices.Concat([]byte(fileMagic), label[:], []byte(k.key.id), salt))
	if _, err := storage.WriteAt(header, 0); err != nil {
		return nil, err
	}
	return newFile(storage, k.key, header)
}

// IsFile reports whether storage starts as a File with that label does.
func IsFile(storage io.ReaderAt, label Label) (bool, error) {
	want := append([]byte(fileMagic), label[:]...)
	start, err := ReadBlock(storage, make([]byte, len(want)), 0)
	return bytes.Equal(start, want), err
}

// OpenFile opens what [IsFile] has recognised. If the key is missing, malformed or
// another, the error is a [*KeyError].
func OpenFile(ctx context.Context, storage Storage) (*File, error) {
	header, err := ReadBlock(storage, make([]byte, headerSize), 0)
	if err != nil {
		return nil, err
	}
	if len(header) < headerSize || !checksumFits(header) {
		return nil, ErrDamaged
	}
	k, err := loadKey(ctx)
	if errs.CodeOf(err) == errs.IO {
		return nil, err // which may pass
	} else if err != nil {
		return nil, &KeyError{err}
	}
	if id := header[len(fileMagic)+labelSize:][:keyIDSize]; string(id) != k.id {
		return nil, &KeyError{errs.New(errs.NotFound, "the key in %s is not the one that encrypted it", k.path)}
	}
	return newFile(storage, k, header)
}

// A KeyError says why the key of a [File] is not at hand.
type KeyError struct{ error }

func (e *KeyError) Unwrap() error { return e.error }

// newFile gives each File a key of its own, so that no block opens in another.
func newFile(storage Storage, k *key, header []byte) (*File, error) {
	own, err := hkdf.Expand(sha256.New, k.outside[:], string(header), keySize)
	if err != nil {
		return nil, err
	}
	aead, err := newAEAD(own)
	return &File{storage: storage, aead: aead, record: make([]byte, recordSize), index: -1}, err
}

// CheckFile finds accidental damage to a File with that much content, and needs no key.
func CheckFile(ctx context.Context, storage io.ReaderAt, content int64) error {
	buf := make([]byte, recordSize)
	offset := int64(0)
	for size := headerSize; ctx.Err() == nil; size = recordSize {
		part, err := ReadBlock(storage, buf[:size], offset)
		switch {
		case err != nil:
			return err
		case len(part) == 0 && offset == FileSize(content):
			return nil
		case !checksumFits(part):
			return ErrDamaged
		}
		offset += int64(len(part))
	}
	return ctx.Err()
}

// WriteAt writes one block, at a multiple of [BlockSize]. Only the last may be short.
func (f *File) WriteAt(block []byte, offset int64) (int, error) {
	if offset%BlockSize != 0 || len(block) > BlockSize {
		return 0, errs.New(errs.Invalid, "%d bytes at %d are not a block", len(block), offset)
	}
	if len(block) == 0 {
		return 0, nil
	}
	f.index = -1
	index := offset / BlockSize
	record := addChecksum(f.aead.Seal(f.record[:0], nil, block, indexBytes(index)))
	if _, err := f.storage.WriteAt(record, recordOffset(index)); err != nil {
		return 0, err
	}
	return len(block), nil
}

// ReadAt gives only bytes that it has authenticated. A block that was skipped in
// writing is [ErrDamaged].
func (f *File) ReadAt(p []byte, offset int64) (n int, _ error) {
	for n < len(p) {
		at := offset + int64(n)
		if err := f.load(at / BlockSize); err != nil {
			return n, err
		}
		if at%BlockSize >= int64(len(f.block)) {
			return n, io.EOF
		}
		n += copy(p[n:], f.block[at%BlockSize:])
	}
	return n, nil
}

func (f *File) load(index int64) error {
	if index == f.index {
		return nil
	}
	f.index = -1
	record, err := ReadBlock(f.storage, f.record, recordOffset(index))
	switch {
	case err != nil:
		return err
	case len(record) == 0:
		return io.EOF
	case !checksumFits(record):
		return ErrDamaged
	}
	f.block, err = f.aead.Open(f.block[:0], nil, record[:len(record)-crc32.Size], indexBytes(index))
	if err != nil {
		return ErrDamaged
	}
	f.index = index
	return nil
}

func recordOffset(index int64) int64 { return int64(headerSize) + index*recordSize }

// indexBytes is a block's additional data, so that it opens in no other place.
func indexBytes(index int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(index)) }

func addChecksum(data []byte) []byte {
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

func checksumFits(data []byte) bool {
	end := len(data) - crc32.Size
	return end > 0 && binary.BigEndian.Uint32(data[end:]) == crc32.ChecksumIEEE(data[:end])
}

// ReadBlock fills buf, or as much of it as there is.
func ReadBlock(storage io.ReaderAt, buf []byte, offset int64) ([]byte, error) {
	n, err := storage.ReadAt(buf, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return buf[:n], err
}
