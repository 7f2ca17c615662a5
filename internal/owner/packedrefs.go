package owner

import (
	"bytes"
	"maps"
	"slices"
	"strings"
)

const (
	packedName   = "packed-refs"
	packedHeader = "# pack-refs with:"
)

// packedRefs is the content of packed-refs, searched where it lies.
type packedRefs struct {
	traits  []string
	records []byte // sorted by name; ends with a newline
}

type packedRef struct {
	Ref
	text []byte // its line, and the "^" line of an annotated tag
}

// withPacked lends the present packed-refs to use. Git only ever replaces the
// file, so a mapping of it is a snapshot.
func (d fileRefs) withPacked(use func(packedRefs) error) error {
	mapping, err := d.Common.Map(packedName)
	if absent(err) {
		return use(packedRefs{traits: []string{"peeled", "fully-peeled", "sorted"}})
	}
	if err != nil {
		return err
	}
	defer func() { _ = mapping.Close() }()
	packed, err := parsePacked(mapping.Bytes())
	if err != nil {
		return err
	}
	return use(packed)
}

func parsePacked(data []byte) (packedRefs, error) {
	if len(data) > 0 && data[len(data)-1] != '\n' {
		return packedRefs{}, damagedRef(packedName, "is cut short")
	}
	p := packedRefs{records: data}
	if rest, ok := bytes.CutPrefix(data, []byte(packedHeader)); ok {
		traits, records, _ := bytes.Cut(rest, []byte("\n"))
		p = packedRefs{strings.Fields(string(traits)), records}
	}
	if slices.Contains(p.traits, "sorted") {
		return p, nil
	}
	all, err := p.all()
	return packedRefs{append(p.traits, "sorted"), joinPacked(all)}, err
}

// at parses the record that starts at offset.
func (p packedRefs) at(offset int) (packedRef, error) {
	text := p.records[offset:]
	end := bytes.IndexByte(text, '\n') + 1
	hex, name, _ := bytes.Cut(text[:end-1], []byte(" "))
	ref, ok := parseID(hex)
	if !ok || !bytes.HasPrefix(name, []byte("refs/")) || bytes.ContainsAny(name, "\r\x00") {
		return packedRef{}, damagedRef(packedName, "has a line that is no ref")
	}
	if end < len(text) && text[end] == '^' {
		end += bytes.IndexByte(text[end:], '\n') + 1
	}
	ref.Name = string(name)
	return packedRef{ref, text[:end]}, nil
}

// seek returns the offset of the first record whose name is not below name.
func (p packedRefs) seek(name string) (int, error) {
	low, high := 0, len(p.records)
	lineStart := func(i int) int { return low + bytes.LastIndexByte(p.records[low:i], '\n') + 1 }
	for low < high && name != "" {
		start := lineStart(low + (high-low)/2)
		if start > low && p.records[start] == '^' {
			start = lineStart(start - 1)
		}
		record, err := p.at(start)
		if err != nil {
			return 0, err
		}
		if record.Name < name {
			low = start + len(record.text)
		} else {
			high = start
		}
	}
	return low, nil
}

// each visits the records whose names start with prefix, while visit wants more.
func (p packedRefs) each(prefix string, visit func(packedRef) bool) error {
	offset, err := p.seek(prefix)
	for err == nil && offset < len(p.records) {
		var record packedRef
		if record, err = p.at(offset); err != nil || !strings.HasPrefix(record.Name, prefix) || !visit(record) {
			break
		}
		offset += len(record.text)
	}
	return err
}

// find returns the zero Ref if name is not packed.
func (p packedRefs) find(name string) (ref Ref, err error) {
	err = p.each(name, func(first packedRef) bool {
		if first.Name == name {
			ref = first.Ref
		}
		return false
	})
	return ref, err
}

func (p packedRefs) all() (records []packedRef, err error) {
	err = p.each("", func(r packedRef) bool {
		records = append(records, r)
		return true
	})
	return records, err
}

// edited returns the file with the refs in drop removed and those in add set,
// or nil if that changes nothing.
// What lies between them is copied unparsed.
func (p packedRefs) edited(drop []string, add []Ref) ([]byte, error) {
	lines := make(map[string]string, len(drop)+len(add))
	for _, name := range drop {
		lines[name] = ""
	}
	for _, ref := range add {
		lines[ref.Name] = ref.Tail.Text(ref.ID) + " " + ref.Name + "\n"
	}
	file := []byte(packedHeader + " " + strings.Join(p.traits, " ") + " \n")
	header, rest := len(file), p
	file = slices.Grow(file, len(p.records)+128*len(add))
	for _, name := range slices.Sorted(maps.Keys(lines)) {
		offset, err := rest.seek(name)
		if err != nil {
			return nil, err
		}
		file = append(append(file, rest.records[:offset]...), lines[name]...)
		if offset < len(rest.records) {
			if old, err := rest.at(offset); err != nil {
				return nil, err
			} else if old.Name == name {
				offset += len(old.text)
			}
		}
		rest.records = rest.records[offset:]
	}
	if file = append(file, rest.records...); bytes.Equal(file[header:], p.records) {
		return nil, nil
	}
	return file, nil
}

func joinPacked(records []packedRef) []byte {
	slices.SortFunc(records, func(a, b packedRef) int { return strings.Compare(a.Name, b.Name) })
	var text []byte
	for _, record := range records {
		text = append(text, record.text...)
	}
	return text
}
