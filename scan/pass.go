package scan

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"io"
	"slices"
)

const (
	// A matcher sees this many characters on each side of its keyword.
	lookBehind = 512
	lookAhead  = 64 << 10

	// A chunk is searched with these margins, which suffice for UTF-16 too.
	marginBehind = 2*lookBehind + 2
	marginAhead  = 2*lookAhead + 2
	chunkSize    = 512 << 10

	// A keyword whose matcher read further than this is not tried again inside
	// what it read. So no byte is read more than a fixed number of times.
	longRead = 128
)

// A pass is one scan of one input.
type pass struct {
	keywords *keywords
	report   report
	// command is set for titles and command lines, where masking too much
	// costs little: weak passwords count and allow markers do not.
	command bool
	file    file
	rows    bool // the input is a SQLite database, or its log or journal

	hits      []hit          // in the current chunk
	resume    map[lane]int64 // see longRead
	narrowed  []byte
	bigEndian bool

	// The line ends before the offset counted.
	counted           int64
	newlines, returns int
}

// A text is a stretch of the input with one byte for each character. Character
// i lies at offset base+i*width.
type text struct {
	chars       []byte
	base, width int64
}

func (t text) offset(i int) int64 { return t.base + int64(i)*t.width }

// index returns the first character at or after offset.
func (t text) index(offset int64) int {
	return min(len(t.chars), int((offset-t.base+t.width-1)/t.width))
}

// A lane is one keyword in one way of reading the input.
type lane struct {
	keyword       *keyword
	width, parity int64
}

// A match is a matcher's answer, in indexes of the text it was given.
type match struct {
	rule       string // "" if nothing was found
	start, end int
	secret     []byte // what identifies it, if not all of the range
	read       int    // how far the matcher looked
}

// A hit is a secret, or with no rule an allow marker, at offsets of the input.
type hit struct {
	keyword, start, end int64
	rule                string
	digest              digest
}

func (p *pass) whole(content []byte) {
	for from := 0; from < len(content); from += chunkSize {
		to := min(from+chunkSize, len(content))
		base := max(0, from-marginBehind)
		p.chunk(content[base:min(to+marginAhead, len(content))], int64(base), int64(from), int64(to))
	}
}

func (p *pass) stream(r io.Reader, size int) error {
	var (
		window     bytes.Buffer
		base, from int64
	)
	for {
		to := from + int64(size)
		missing := to + marginAhead - base - int64(window.Len())
		n, err := window.ReadFrom(io.LimitReader(r, missing))
		if err != nil {
			return err
		}
		if n < missing {
			p.chunk(window.Bytes(), base, from, base+int64(window.Len()))
			return nil
		}
		p.chunk(window.Bytes(), base, from, to)
		from = to
		done := max(0, from-marginBehind) - base
		window.Truncate(copy(window.Bytes(), window.Bytes()[done:]))
		base += done
	}
}

// chunk reports the secrets whose keyword lies between the offsets from and to.
// The window starts at offset base and includes the margins.
func (p *pass) chunk(window []byte, base, from, to int64) {
	p.hits = p.hits[:0]
	if base == 0 {
		magics := []string{"SQLite format 3\x00", "\x37\x7f\x06\x82", "\x37\x7f\x06\x83", "\xd9\xd5\x05\xf9\x20\xa1\x63\xd7"}
		p.rows = slices.ContainsFunc(magics, func(magic string) bool { return hasAt(window, 0, magic) })
	}
	p.search(text{window, base, 1}, from, to)
	if bytes.IndexByte(window, 0) >= 0 {
		p.searchUTF16(window, base, from, to)
		slices.SortStableFunc(p.hits, func(a, b hit) int { return cmp.Compare(a.keyword, b.keyword) })
	}
	for _, h := range p.hits {
		line, row := p.place(window, base, h.start)
		if h.rule == "" {
			p.report.allow(row)
			continue
		}
		h.end = min(h.end, base+int64(len(window))) // UTF-16 may be cut in mid-character
		_, lastRow := p.place(window, base, h.end-1)
		p.report.add(Finding{Start: h.start, Length: h.end - h.start, Line: line, Rule: h.rule, digest: h.digest}, row, lastRow)
	}
	if to < base+int64(len(window)) {
		p.place(window, base, to) // before these bytes leave the window
	}
}

// place returns the line of offset, as git counts, and its row. A carriage
// return starts a row too, or one marker would allow all of a file that ends
// its lines so. Counting only on demand spares clean files.
func (p *pass) place(window []byte, base, offset int64) (line, row int) {
	between := window[min(offset, p.counted)-base : max(offset, p.counted)-base]
	direction := cmp.Compare(offset, p.counted)
	p.newlines += direction * bytes.Count(between, []byte{'\n'})
	p.returns += direction * bytes.Count(between, []byte{'\r'})
	p.counted = offset
	return 1 + p.newlines, 1 + p.newlines + p.returns
}

func (p *pass) search(t text, from, to int64) {
	chars := t.chars[:min(len(t.chars), t.index(to)+gramSize-1)]
	for i := p.keywords.next(chars, t.index(from)); i >= 0; i = p.keywords.next(chars, i+1) {
		gram := gramAt(chars, i)
		for k := p.keywords.candidates(gram); k != nil; k = k.next {
			if at := i - k.gramIndex; k.gram == gram && k.mayGoOn(t.chars, at) && k.standsAt(t.chars, at) {
				p.try(k, t, at, t.offset(i))
			}
		}
	}
}

// try runs the matcher of the keyword that starts at character at.
func (p *pass) try(k *keyword, t text, at int, order int64) {
	key := lane{k, t.width, t.base & (t.width - 1)}
	if p.resume != nil && t.offset(at) < p.resume[key] {
		return
	}
	first := max(0, at+k.gramIndex-lookBehind)
	t = text{t.chars[first:min(len(t.chars), at+lookAhead)], t.offset(first), t.width}
	at -= first

	var m match
	switch k.kind {
	case tokenKeyword:
		m = k.shape.match(t.chars, at, p.rows)
	case labelKeyword:
		m = matchLabelled(t.chars, at, at+len(k.text), p.command, &p.file)
	case urlKeyword:
		m = matchURL(t.chars, at+len(k.text), p.command, &p.file)
	case pemKeyword:
		m = matchPEM(t.chars, at, at+len(k.text))
	case puttyKeyword:
		m = matchKeyBody(t.chars, at, at+len(k.text))
	case allowKeyword:
		if !p.command {
			p.hits = append(p.hits, hit{keyword: order, start: t.offset(at)})
		}
	}
	if m.read-at > longRead {
		if p.resume == nil {
			p.resume = make(map[lane]int64)
		}
		p.resume[key] = t.offset(m.read)
	}
	if m.rule == "" {
		return
	}
	if m.secret == nil {
		m.secret = t.chars[m.start:m.end]
	}
	if p.bigEndian && key.parity == 1 {
		t.base-- // a character starts with its high byte
	}
	p.hits = append(p.hits, hit{order, t.offset(m.start), t.offset(m.end), m.rule, sha256.Sum256(m.secret)})
}
