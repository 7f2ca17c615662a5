package owner

import (
	"bytes"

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
	const hint = "commit that file with git itself"
	switch {
	case a.Filter != "":
		return nil, errs.New(errs.Unsupported, "git would run the file through the filter %q", a.Filter).WithHint(hint)
	case a.Encoding != "":
		return nil, errs.New(errs.Unsupported, "git would convert the file from the encoding %q", a.Encoding).WithHint(hint)
	case a.Ident:
		return nil, errs.New(errs.Unsupported, "git would rewrite $Id$ in the file, which has the ident attribute").WithHint(hint)
	case !d.normalizes(a) || !hasCRLF(content):
		return content, nil
	}
	if guessing := a.Text == "auto" || a.Text == "" && a.EOL == ""; guessing {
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
