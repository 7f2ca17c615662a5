package hook

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"unicode/utf8"
)

// An event carries whole files and whatever a command printed, and little of it is needed.
const (
	maxString  = 256 << 10
	maxMember  = 1 << 20
	maxPayload = 8 << 20

	cutMark = "…"
)

// readPayload returns one JSON object from r in bounded memory, which encoding/json
// cannot do. A long string is cut, and ends in cutMark. A member of the object that is
// still too long becomes null. Checking the syntax is left to the caller.
func readPayload(r io.Reader) ([]byte, error) {
	in := bufio.NewReaderSize(r, 64<<10)
	var out []byte
	depth, value := 0, 0 // value is where the current member's name or value starts
	for len(out) < maxPayload {
		c, err := in.ReadByte()
		if err != nil {
			return nil, err
		}
		if depth == 0 && c != '{' {
			if !strings.Contains(space+byteOrderMark, string([]byte{c})) { // Cursor on Windows sends the mark
				return nil, errors.New("it is not a JSON object")
			}
			continue
		}
		if depth == 1 && (c == ',' || c == '}') && len(out) > value+maxMember {
			out = append(out[:value], "null"...)
		}
		out = append(out, c)
		switch c {
		case '"':
			out, err = appendString(out, in)
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case ':', ',':
			if depth == 1 {
				value = len(out)
			}
		}
		if depth == 0 || err != nil {
			return out, err
		}
		out = out[:min(len(out), value+maxMember+1)]
	}
	return nil, errors.New("it has too many members")
}

// appendString copies the rest of a string, or its start, with the closing quote.
func appendString(out []byte, in *bufio.Reader) ([]byte, error) {
	limit, cut := len(out)+maxString, false
	escaped, digits := false, 0 // after a backslash; still to come in \uXXXX
	for {
		c, err := in.ReadByte()
		if err != nil {
			return nil, err
		}
		if c == '"' && !escaped {
			return append(out, c), nil
		}
		if !cut && len(out) >= limit && !escaped && digits == 0 && utf8.RuneStart(c) {
			out, cut = append(out, cutMark...), true
		}
		if !cut {
			out = append(out, c)
		}
		digits = max(digits-1, 0)
		if escaped && c == 'u' {
			digits = 4
		}
		escaped = c == '\\' && !escaped
	}
}
