package fsguard

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/sprawlctl/sprawl/errs"
)

// strayByte is added to a byte that is not UTF-8 to give a lone low surrogate,
// which no text contains.
const strayByte = 0xdc00

// MarshalJSON writes a as a string in which each byte that is not UTF-8 is one
// of \udc80 to \udcff. encoding/json does not call it for the keys of a map.
func (a Address) MarshalJSON() ([]byte, error) {
	out := append(make([]byte, 0, len(a)+2), '"')
	for s := string(a); s != ""; {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			out = fmt.Appendf(out, `\u%04x`, strayByte+int(s[0]))
		case r < ' ':
			out = fmt.Appendf(out, `\u%04x`, r)
		case r == '"' || r == '\\':
			out = append(out, '\\', s[0])
		default:
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
	return append(out, '"'), nil
}

// UnmarshalJSON undoes [Address.MarshalJSON]. It does not check the address,
// because a record may name a path that was refused.
func (a *Address) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	if len(data) < 2 || data[0] != '"' || data[len(data)-1] != '"' || !json.Valid(data) {
		return errs.New(errs.Invalid, "a path must be a JSON string")
	}
	body := data[1 : len(data)-1]
	if bytes.IndexByte(body, '\\') < 0 {
		*a = Address(body)
		return nil
	}
	var out []byte
	for len(body) > 0 {
		text, stray, rest := cutStray(body)
		var s string
		if err := json.Unmarshal(fmt.Appendf(nil, `"%s"`, text), &s); err != nil {
			return errs.New(errs.Invalid, "reading a path: %w", err)
		}
		out, body = append(append(out, s...), stray...), rest
	}
	*a = Address(out)
	return nil
}

// cutStray splits the inside of a valid JSON string at the first escape that
// stands for a stray byte, and decodes that escape.
func cutStray(body []byte) (text, stray, rest []byte) {
	const width = len(`\u0000`)
	pairAt := -1 // where the second half of a surrogate pair would start
	for i := 0; i < len(body); i++ {
		if body[i] != '\\' {
			continue
		}
		if body[i+1] == 'u' {
			unit, _ := strconv.ParseUint(string(body[i+2:i+width]), 16, 16) // four hex digits in valid JSON
			switch {
			case unit >= 0xd800 && unit < 0xdc00:
				pairAt = i + width
			case unit >= strayByte+0x80 && unit <= strayByte+0xff && i != pairAt:
				return body[:i], []byte{byte(unit - strayByte)}, body[i+width:]
			}
		}
		i++
	}
	return body, nil, nil
}
