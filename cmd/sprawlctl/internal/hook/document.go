package hook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

const space = " \t\r\n"

// A document is a JSON file, perhaps with comments, in which whatever is not
// edited keeps its bytes. What is added follows the file's own layout.
type document struct {
	value           hujson.Value
	top             *hujson.Object
	mark            string // a byte order mark, or ""
	newline, indent string
	// found has the closing space of each object and array that the file had empty.
	found map[*hujson.Extra]bool
	// emptied is set if the file held nothing but what was removed.
	emptied bool
}

// foundEmpty ends the line before the first item that is added to an object or array that
// the file had empty. By it a removal knows to leave that, with the space it had.
const foundEmpty = " "

func parseDocument(data []byte) (*document, error) {
	d := &document{newline: "\n", indent: "  ", found: map[*hujson.Extra]bool{}}
	data, marked := bytes.CutPrefix(data, []byte(byteOrderMark))
	if marked {
		d.mark = byteOrderMark
	}
	if bytes.Contains(data, []byte("\r\n")) {
		d.newline = "\r\n"
	}
	blank := len(bytes.Trim(data, space)) == 0
	if blank {
		data = []byte("{}" + d.newline)
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, errors.New("it is not UTF-8 text")
	}
	// The added newline ends a comment on the last line; text takes it off again.
	var err error
	if d.value, err = hujson.Parse(slices.Concat(data, []byte("\n"))); err != nil {
		// The rest of the message quotes the file, which may hold a secret.
		where, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
		return nil, fmt.Errorf("it is not valid JSON at %s", where)
	}
	var ok bool
	d.top, ok = d.value.Value.(*hujson.Object)
	if !ok {
		return nil, errors.New("it is not a JSON object")
	}
	if blank {
		return d, nil
	}
	for v := range d.value.All() {
		switch c := v.Value.(type) {
		case *hujson.Object:
			d.found[&c.AfterExtra] = len(c.Members) == 0
		case *hujson.Array:
			d.found[&c.AfterExtra] = len(c.Elements) == 0
		}
	}
	if len(d.top.Members) > 0 {
		before := string(d.top.Members[0].Name.BeforeExtra)
		if i := strings.LastIndexByte(before, '\n'); i >= 0 && strings.Trim(before[i:], space) == "" {
			d.indent = strings.Trim(before[i:], "\r\n")
		}
	}
	return d, nil
}

func (d *document) text() []byte {
	if d.emptied {
		return []byte{}
	}
	return append([]byte(d.mark), bytes.TrimSuffix(d.value.Pack(), []byte("\n"))...)
}

// member returns the value that a JSON reader would see under name, or nil.
func member(v hujson.ValueTrimmed, name string) *hujson.Value {
	if object, ok := v.(*hujson.Object); ok {
		for i, m := range slices.Backward(object.Members) {
			if stringOf(&m.Name) == name {
				return &object.Members[i].Value
			}
		}
	}
	return nil
}

func stringOf(v *hujson.Value) string {
	if v != nil && v.Value.Kind() == '"' {
		return v.Value.(hujson.Literal).String()
	}
	return ""
}

// ensure returns the member called name of an object whose members lie depth
// deep, adding it as fresh if there is none.
func ensure[T hujson.ValueTrimmed](d *document, object *hujson.Object, depth int, name string, fresh T) (T, error) {
	if v := member(object, name); v != nil {
		found, ok := v.Value.(T)
		if !ok {
			return found, fmt.Errorf("%q has the wrong type", name)
		}
		return found, nil
	}
	m := hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: d.makeRoom(&object.AfterExtra, depth, len(object.Members)), Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: fresh},
	}
	if n := len(object.Members); n > 0 {
		m.Value.AfterExtra = trailingComma(object.Members[n-1].Value)
	}
	object.Members = append(object.Members, m)
	return fresh, nil
}

// push adds content to an array whose elements lie depth deep.
func (d *document) push(array *hujson.Array, depth int, content any) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(strings.Repeat(d.indent, depth), d.indent)
	if err := encoder.Encode(content); err != nil {
		return err
	}
	v, err := hujson.Parse(bytes.ReplaceAll(bytes.TrimSpace(text.Bytes()), []byte("\n"), []byte(d.newline)))
	if err != nil {
		return err
	}
	v.BeforeExtra = d.makeRoom(&array.AfterExtra, depth, len(array.Elements))
	if n := len(array.Elements); n > 0 {
		v.AfterExtra = trailingComma(array.Elements[n-1])
	}
	array.Elements = append(array.Elements, v)
	return nil
}

// trailingComma returns the AfterExtra of an item that takes last's place.
// hujson writes a comma after the last item unless that is nil.
func trailingComma(last hujson.Value) hujson.Extra { return last.AfterExtra[:0:0] }

// makeRoom returns what goes before a new last item. It takes over the comments
// in closing, which are about the items that were there.
func (d *document) makeRoom(closing *hujson.Extra, depth, items int) hujson.Extra {
	kept := bytes.TrimRight(*closing, space)
	rest := (*closing)[len(kept):]
	if items == 0 && len(kept) == 0 && d.found[closing] {
		kept, rest = slices.Concat(rest, []byte(foundEmpty)), nil
	}
	if items == 0 && !bytes.Contains(rest, []byte("\n")) {
		rest = hujson.Extra(d.newline + strings.Repeat(d.indent, depth-1))
	}
	*closing = rest
	return slices.Concat(kept, []byte(d.newline+strings.Repeat(d.indent, depth)))
}

// removeElements and removeMembers report whether they took out the last thing
// that the container held, counting comments, and it was not [foundEmpty].
func removeElements(array *hujson.Array, doomed func(*hujson.Value) bool) (emptied bool) {
	return remove(&array.Elements, &array.AfterExtra, doomed, func(v *hujson.Value) (first, last *hujson.Value) { return v, v })
}

func removeMembers(object *hujson.Object, doomed func(*hujson.Value) bool) (emptied bool) {
	return remove(&object.Members, &object.AfterExtra, doomed, func(m *hujson.ObjectMember) (first, last *hujson.Value) { return &m.Name, &m.Value })
}

// remove hands the comments around each item that it removes to what follows.
func remove[T any](items *[]T, closing *hujson.Extra, doomed func(*hujson.Value) bool, ends func(*T) (first, last *hujson.Value)) (emptied bool) {
	for i := len(*items) - 1; i >= 0; i-- {
		first, last := ends(&(*items)[i])
		if !doomed(last) {
			continue
		}
		next := closing
		if i+1 < len(*items) {
			following, _ := ends(&(*items)[i+1])
			next = &following.BeforeExtra
		} else if i > 0 {
			_, previous := ends(&(*items)[i-1])
			first.BeforeExtra, previous.AfterExtra = slices.Concat(previous.AfterExtra, first.BeforeExtra), trailingComma(*last)
		}
		*next = keepComments(first.BeforeExtra, keepComments(last.AfterExtra, *next))
		had, found := bytes.CutSuffix(withoutLastLine(first.BeforeExtra), []byte(foundEmpty))
		*items = slices.Delete(*items, i, i+1)
		emptied = len(*items) == 0 && len(bytes.Trim(*closing, space)) == 0
		if emptied && found {
			*closing, emptied = had, false
		} else if emptied {
			*closing = nil
		}
	}
	return emptied
}

func withoutLastLine(text []byte) []byte {
	return bytes.TrimSuffix(text[:max(bytes.LastIndexByte(text, '\n'), 0)], []byte("\r"))
}

// keepComments puts the comments of gone before next.
func keepComments(gone, next hujson.Extra) hujson.Extra {
	comments := bytes.TrimRight(gone, space)
	if len(comments) > 0 && !bytes.HasPrefix(bytes.TrimLeft(next, " \t\r"), []byte("\n")) {
		comments = gone // with the newline that ends a line comment
	}
	return slices.Concat(comments, next)
}
