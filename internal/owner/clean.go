package owner

import (
	"bytes"
	"encoding/binary"
	"runtime"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/stage/gitrules"
)

// MayConvert reports whether [Checkout.Clean] could change or refuse a file with
// these attributes.
func (d *Checkout) MayConvert(a gitrules.Attrs) bool {
	return a.Filter != "" || a.Ident || a.Encoding != "" || d.normalizes(a)
}

// normalizes reports whether git may turn CRLF into LF on the way in. Which
// ending eol or core.eol asks for matters only on the way out.
func (d *Checkout) normalizes(a gitrules.Attrs) bool {
	return a.Text != "unset" && (a.Text != "" || a.EOL != "" || d.autoCRLF)
}

// Clean returns what `git add` would store for content, which it does not
// modify. Only if the answer depends on it does it call indexed, for the blob
// that the index holds at that path; a nil function or blob means none.
func (d *Checkout) Clean(a gitrules.Attrs, content []byte, indexed func() ([]byte, error)) ([]byte, error) {
	switch {
	case a.Filter != "":
		return nil, leaveToGit("git would run the file through the filter %q", a.Filter)
	case a.Encoding != "":
		return nil, leaveToGit("git would convert the file from the encoding %q", a.Encoding)
	case a.Ident:
		return nil, leaveToGit("git would rewrite $Id$ in the file, which has the ident attribute")
	case !d.normalizes(a) || !hasCRLF(content):
		return content, nil
	}
	if guesses(a) {
		if looksBinary(content) {
			return content, nil
		}
		if indexed != nil {
			// Text that was committed with CRLF keeps it.
			if old, err := indexed(); err != nil {
				return nil, err
			} else if hasCRLF(old) && !looksBinary(old) {
				return content, nil
			}
		}
	}
	return bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n")), nil
}

// guesses reports whether git converts only what it takes for text.
func guesses(a gitrules.Attrs) bool { return a.Text == "auto" || a.Text == "" && a.EOL == "" }

// CheckRoundTrip applies core.safecrlf to content that was cleaned: a checkout has to
// give its line endings back.
func (d *Checkout) CheckRoundTrip(a gitrules.Attrs, content, clean []byte) error {
	safe, _ := d.Config.Bool("core.safecrlf", false) // "warn" is no boolean, and only warns
	if !safe || !d.normalizes(a) {
		return nil
	}
	expands := d.checksOutCRLF(a) && (!guesses(a) || !hasCRLF(clean) && !looksBinary(clean))
	hasLoneLF := bytes.Count(content, []byte("\n")) > bytes.Count(content, []byte("\r\n"))
	if expands && hasLoneLF || !expands && len(clean) != len(content) {
		return errs.New(errs.Precondition, "a checkout would change its line endings, which core.safecrlf forbids").
			WithHint("convert the file; `git add -A && git commit` refuses it too")
	}
	return nil
}

func (d *Checkout) checksOutCRLF(a gitrules.Attrs) bool {
	always, _ := d.Config.Bool("core.autocrlf", false) // "input" is no boolean
	eol, _ := d.Config.Get("core.eol")
	switch {
	case a.EOL != "":
		return a.EOL == "crlf"
	case d.autoCRLF:
		return always
	}
	return strings.EqualFold(eol, "crlf") || runtime.GOOS == "windows" && !strings.EqualFold(eol, "lf")
}

// Decoded returns a file in a UTF-16 working-tree-encoding as UTF-8, or nil.
func Decoded(a gitrules.Attrs, content []byte) []byte {
	form, isUTF16 := strings.CutPrefix(strings.Replace(strings.ToLower(a.Encoding), "utf-", "utf", 1), "utf16")
	if !isUTF16 || len(content)%2 != 0 {
		return nil
	}
	var order binary.ByteOrder = binary.LittleEndian
	if form == "be" || bytes.HasPrefix(content, []byte("\xfe\xff")) {
		order = binary.BigEndian
	}
	units := make([]uint16, len(content)/2)
	for i := range units {
		units[i] = order.Uint16(content[2*i:])
	}
	runes := utf16.Decode(units)
	text, marked := strings.CutPrefix(string(runes), byteOrderMark)
	if marked == (form == "le" || form == "be") || !slices.Equal(utf16.Encode(runes), units) {
		return nil // git wants a mark just where the name gives no order, and whole pairs
	}
	return []byte(text)
}

func hasCRLF(content []byte) bool { return bytes.Contains(content, []byte("\r\n")) }

// looksBinary is git's guess for line endings: a NUL, a lone CR, or more than
// one control character to 128 printable ones. A final Ctrl-Z does not count.
func looksBinary(content []byte) bool {
	content = bytes.TrimSuffix(content, []byte{0x1a})
	printable, control := 0, 0
	for i, c := range content {
		switch {
		case c == 0, c == '\r' && (i+1 == len(content) || content[i+1] != '\n'):
			return true
		case c == '\r', c == '\n':
		case c >= ' ' && c != 0x7f, c == '\b', c == '\t', c == '\f', c == 0x1b:
			printable++
		default:
			control++
		}
	}
	return printable/128 < control
}
