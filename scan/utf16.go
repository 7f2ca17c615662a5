package scan

import (
	"encoding/binary"
	"slices"
)

// searchUTF16 searches the window as two-byte characters, once from even and
// once from odd offsets. That covers both byte orders without guessing, and also
// UTF-16 that was appended to a UTF-8 file or sits inside a binary.
func (p *pass) searchUTF16(window []byte, base, from, to int64) {
	if base == 0 {
		p.bigEndian = window[0] == 0xFE || window[0] == 0
	}
	for skip := range 2 {
		if holdsWideASCII(window[skip:]) {
			p.narrowed = narrow(p.narrowed, window[skip:])
			p.search(text{p.narrowed, base + int64(skip), 2}, from, to)
		}
	}
}

// holdsWideASCII is true of any little-endian text with minToken ASCII
// characters in a row, and false of most binary data.
func holdsWideASCII(b []byte) bool {
	const (
		notASCII = 0xFF80_FF80_FF80_FF80
		toHigh   = 0x0060_0060_0060_0060 // carries into bit 7 from a space upward
		high     = 0x0080_0080_0080_0080
	)
	for ; len(b) >= 8; b = b[8:] {
		if w := binary.LittleEndian.Uint64(b); w&notASCII == 0 && (w+toHigh)&high == high {
			return true
		}
	}
	return false
}

// narrow reuses buf for one byte per little-endian character of b. No rule
// tells one character outside ASCII from another.
func narrow(buf, b []byte) []byte {
	n := (len(b) + 1) / 2
	buf = slices.Grow(buf[:0], n)[:n]
	for i := range len(b) / 2 {
		buf[i] = byte(min(binary.LittleEndian.Uint16(b[2*i:]), 0x80))
	}
	if len(b)%2 == 1 {
		buf[n-1] = b[len(b)-1] // big-endian text, read from its second byte, ends so
	}
	return buf
}
