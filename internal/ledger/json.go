package ledger

import (
	"bytes"
	"unicode/utf8"

	"github.com/sprawlctl/sprawl/fsguard"
)

// Every process that looks at the ledger reads its tail, and wants only a few
// members of each line. These functions find them without decoding the rest.
// They are right on valid JSON and harmless on anything else.
//
// They are here for the benchmark of log after 10,000 steps, which takes 15 to
// 20% more CPU time with encoding/json in their place.

// members visits each member of an object and reports whether it is one.
// Names are given as written, without their quotes.
func members(b []byte, visit func(name, value []byte)) bool {
	return elements(b, '{', '}', func(b []byte) ([]byte, bool) {
		name, b := cutValue(b)
		if len(name) < 2 || name[0] != '"' || len(b) == 0 || b[0] != ':' {
			return nil, false
		}
		value, b := cutValue(b[1:])
		if len(value) == 0 {
			return nil, false
		}
		visit(name[1:len(name)-1], value)
		return b, true
	})
}

// stringList returns an array of strings, or nil for a value of another shape.
func stringList(b []byte) []string {
	var list []string
	ok := elements(b, '[', ']', func(b []byte) ([]byte, bool) {
		value, b := cutValue(b)
		s, ok := unquote(value)
		list = append(list, s)
		return b, ok
	})
	if !ok {
		return nil
	}
	return list
}

// elements calls cut on each element between two brackets; cut returns what
// follows the element.
func elements(b []byte, opening, closing byte, cut func([]byte) ([]byte, bool)) bool {
	if len(b) < 2 || b[0] != opening || b[len(b)-1] != closing {
		return false
	}
	b = skipSpace(b[1 : len(b)-1])
	if len(b) == 0 {
		return true
	}
	for {
		rest, ok := cut(b)
		if !ok || len(rest) == 0 {
			return ok
		}
		if rest[0] != ',' {
			return false
		}
		b = rest[1:]
	}
}

// cutValue splits off the first value, dropping the space around it.
func cutValue(b []byte) (value, rest []byte) {
	b = skipSpace(b)
	depth := 0
	for i := 0; i < len(b); i++ {
		switch b[i] {
		case '"':
			i = closingQuote(b, i)
			if i < 0 {
				return nil, nil
			}
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		case ',', ':', ' ', '\t', '\r', '\n':
			if depth == 0 {
				return b[:i:i], skipSpace(b[i:])
			}
		}
	}
	if depth != 0 {
		return nil, nil
	}
	return b[:len(b):len(b)], nil
}

// closingQuote returns where the string that opens at i ends, or -1.
func closingQuote(b []byte, i int) int {
	for {
		n := bytes.IndexByte(b[i+1:], '"')
		if n < 0 {
			return -1
		}
		i += 1 + n
		escapes := 0
		for b[i-1-escapes] == '\\' {
			escapes++
		}
		if escapes%2 == 0 {
			return i
		}
	}
}

func skipSpace(b []byte) []byte {
	for len(b) > 0 && (b[0] == ' ' || b[0] == '\t' || b[0] == '\r' || b[0] == '\n') {
		b = b[1:]
	}
	return b
}

// unquote undoes appendString.
func unquote(b []byte) (string, bool) {
	if len(b) < 2 || b[0] != '"' || b[len(b)-1] != '"' {
		return "", false
	}
	if bytes.IndexByte(b, '\\') < 0 && utf8.Valid(b) {
		return string(b[1 : len(b)-1]), true
	}
	var a fsguard.Address
	err := a.UnmarshalJSON(b)
	return string(a), err == nil
}

// appendString quotes any text as an address is quoted, so that bytes which
// are not UTF-8 survive.
func appendString(b []byte, s string) []byte {
	quoted, _ := fsguard.Address(s).MarshalJSON() // every string has an encoding
	return append(b, quoted...)
}

// withList adds a member to a compact object, unless the list is empty.
func withList(object []byte, name string, list []string) []byte {
	if len(list) == 0 {
		return object
	}
	b := object[:len(object)-1]
	if len(b) > 1 {
		b = append(b, ',')
	}
	b = append(appendString(b, name), ":["...)
	for _, s := range list {
		b = append(appendString(b, s), ',')
	}
	return append(b[:len(b)-1], "]}"...)
}
