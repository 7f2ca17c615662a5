package reftable

import (
	"bytes"
	"compress/zlib"
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/sprawlctl/sprawl/errs"
)

const (
	defaultBlockSize = 4096 // as in git
	restartInterval  = 16   // as in git
	// Git reads no more than a block's size of deflated data, so a block leaves
	// room for records that deflate makes longer.
	deflateSlack = 32
)

// An encoder builds a table. It writes no object blocks, which are optional.
type encoder struct {
	header
	out     []byte
	padding int // owed by the last block, unless logs or the footer follow it
	deflate *zlib.Writer
}

// encodeTable takes records in the order of their keys.
func encodeTable(h header, refs, logs []record) ([]byte, error) {
	head := appendUint24([]byte(magic+"\x01"), h.blockSize)
	head = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(head, h.first), h.last)
	if h.idSize == sha256.Size {
		head[len(magic)] = 2
		head = append(head, "s256"...)
	}
	e := encoder{header: h, out: bytes.Clone(head)}
	refSection, err := e.section(refBlock, refs)
	if err != nil {
		return nil, err
	}
	e.padding = 0
	logSection, err := e.section(logBlock, logs)
	if err != nil {
		return nil, err
	}
	footer := head
	for _, position := range []uint64{refSection.index, 0, 0, logSection.at, logSection.index} {
		footer = binary.BigEndian.AppendUint64(footer, position)
	}
	return binary.BigEndian.AppendUint32(append(e.out, footer...), crc32.ChecksumIEEE(footer)), nil
}

// section writes records, and then levels of index for as long as they shrink.
func (e *encoder) section(blockType byte, records []record) (s section, err error) {
	index, err := e.blocks(blockType, records)
	if err != nil || len(index) == 0 {
		return s, err
	}
	s.at = index[0].number
	for below := math.MaxInt; len(index) > 1 && len(index) < below; {
		below = len(index)
		index, err = e.blocks(indexBlock, index)
		if err != nil {
			return s, err
		}
		s.index = index[0].number
	}
	return s, nil
}

// blocks writes records, and returns the last key and the position of each block.
func (e *encoder) blocks(blockType byte, records []record) (index []record, err error) {
	for len(records) > 0 {
		e.out = append(e.out, make([]byte, e.padding)...)
		at := len(e.out)
		if at <= headerSize+4 {
			at = 0
		}
		n := e.block(at, blockType, records)
		if n == 0 {
			return nil, errs.New(errs.Invalid, "the entry for %.80q does not fit in a block of %d bytes", records[0].key, e.blockSize).
				WithHint("choose a shorter name")
		}
		index = append(index, record{key: records[n-1].key, number: uint64(at)})
		records = records[n:]
	}
	return index, nil
}

// block writes as many records as fit, and returns their number.
func (e *encoder) block(at int, blockType byte, records []record) (n int) {
	e.out = append(e.out, blockType, 0, 0, 0)
	start, room := len(e.out), e.blockSize
	var restarts []byte
	for ; n < len(records) && n < restartInterval*math.MaxUint16; n, room = n+1, e.blockSize-deflateSlack {
		prior, withThis := "", restarts
		if n%restartInterval == 0 {
			withThis = appendUint24(restarts, len(e.out)-at)
		} else {
			prior = records[n-1].key
		}
		longer := appendRecord(e.out, e.header, blockType, prior, records[n])
		if len(longer)-at+len(withThis)+2 > room {
			break
		}
		e.out, restarts = longer, withThis
	}
	e.out = binary.BigEndian.AppendUint16(append(e.out, restarts...), uint16(len(restarts)/3))
	copy(e.out[start-3:], appendUint24(nil, len(e.out)-at))
	e.padding = e.blockSize - (len(e.out) - at)
	if blockType == logBlock {
		e.out, e.padding = append(e.out[:start], e.deflated(e.out[start:])...), 0
	}
	return n
}

func (e *encoder) deflated(data []byte) []byte {
	var out bytes.Buffer
	if e.deflate == nil {
		e.deflate = zlib.NewWriter(nil)
	}
	e.deflate.Reset(&out)
	_, _ = e.deflate.Write(data) // a Buffer does not fail
	_ = e.deflate.Close()
	return out.Bytes()
}
