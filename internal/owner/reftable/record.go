package reftable

import (
	"encoding/binary"
	"time"
)

// The types of block.
const refBlock, logBlock, indexBlock = 'r', 'g', 'i'

// The kinds of record. A log record is a deletion or plain.
const deletion, plain, peeled, symbolic = 0, 1, 2, 3

// A Ref has an ID or a Target. In a [Change], one with neither is deleted.
type Ref struct {
	Name   string
	ID     string // raw bytes, 20 or 32
	Target string // of a symbolic ref
	// Peeled is what an annotated tag leads to. It is written, and not read back.
	Peeled string
}

// A Log is one entry of a reflog. Git marks a log that exists but is empty with
// an entry whose ids are all zeros.
type Log struct {
	Ref         string
	Old, New    string // raw bytes
	Name, Email string
	When        time.Time
	Message     string // git ends it with a newline

	update uint64
}

// A record is an entry of any block. Its value stays encoded, so that merging
// tables loses nothing, such as the peeled id of a tag.
type record struct {
	key    string
	kind   byte
	number uint64 // a ref's update index, or the position of an indexed block
	value  []byte
}

func (r record) ref() Ref {
	d := decoder{rest: r.value}
	switch r.kind {
	case symbolic:
		return Ref{Name: r.key, Target: string(d.text())}
	case peeled:
		return Ref{Name: r.key, ID: string(r.value[:len(r.value)/2])}
	}
	return Ref{Name: r.key, ID: string(r.value)}
}

func (r Ref) record(update uint64) record {
	switch {
	case r.Target != "":
		return record{r.Name, symbolic, update, appendText(nil, r.Target)}
	case r.Peeled != "":
		return record{r.Name, peeled, update, []byte(r.ID + r.Peeled)}
	case r.ID != "":
		return record{r.Name, plain, update, []byte(r.ID)}
	}
	return record{r.Name, deletion, update, nil}
}

// logKeyTail is what follows the ref's name in the key of a log record: a NUL,
// and the update index inverted so that the newest comes first.
const logKeyTail = 1 + 8

func logKey(ref string, update uint64) string {
	return string(binary.BigEndian.AppendUint64([]byte(ref+"\x00"), ^update))
}

// Git stores a zone as the decimal number that it prints, 230 for +0230, though
// its description of the format says minutes.
func (r record) log(idSize int) Log {
	d, name := decoder{rest: r.value}, len(r.key)-logKeyTail
	l := Log{Ref: r.key[:name], update: ^binary.BigEndian.Uint64([]byte(r.key[name+1:]))}
	l.Old, l.New = string(d.take(uint64(idSize))), string(d.take(uint64(idSize)))
	l.Name, l.Email = string(d.text()), string(d.text())
	seconds, zone := d.varint(), int(int16(bigEndian(d.take(2))))
	l.When = time.Unix(int64(seconds), 0).In(time.FixedZone("", (zone/100*60+zone%100)*60))
	l.Message = string(d.text())
	return l
}

func (l Log) record(update uint64) record {
	_, east := l.When.Zone()
	value := appendText(appendText([]byte(l.Old+l.New), l.Name), l.Email)
	value = appendVarint(value, uint64(max(l.When.Unix(), 0)))
	value = binary.BigEndian.AppendUint16(value, uint16(east/3600*100+east/60%60))
	return record{key: logKey(l.Ref, update), kind: plain, value: appendText(value, l.Message)}
}

// A decoder consumes bytes. Once they run out or make no sense it is bad, and
// returns zero values.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) fail() { d.rest, d.bad = nil, true }

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.fail()
		return nil
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) text() []byte { return d.take(d.varint()) }

// varint reads the encoding that packs use for the offset of a delta.
func (d *decoder) varint() (n uint64) {
	for i, b := range d.rest {
		n |= uint64(b & 0x7f)
		if b < 0x80 {
			d.rest = d.rest[i+1:]
			return n
		}
		if (n+1)>>57 != 0 {
			break
		}
		n = (n + 1) << 7
	}
	d.fail()
	return 0
}

// record reads the record that follows the key prior in a block of t.
func (d *decoder) record(t *table, blockType byte, prior string) (r record) {
	shared, sizeAndKind := d.varint(), d.varint()
	if shared > uint64(len(prior)) {
		d.fail()
		return r
	}
	r.key, r.kind = prior[:shared]+string(d.take(sizeAndKind>>3)), byte(sizeAndKind&7)
	switch blockType {
	case refBlock:
		r.number = t.first + d.varint()
	case indexBlock:
		r.number = d.varint()
	}
	value := d.rest
	switch {
	case r.key <= prior, blockType == logBlock && len(r.key) <= logKeyTail:
		d.fail()
	case r.kind == deletion:
	case blockType == refBlock && r.kind <= peeled:
		d.take(uint64(t.idSize) * uint64(r.kind))
	case blockType == refBlock && r.kind == symbolic:
		d.text()
	case blockType == logBlock && r.kind == plain:
		d.take(2 * uint64(t.idSize))
		_, _, _, _, _ = d.text(), d.text(), d.varint(), d.take(2), d.text()
	default:
		d.fail()
	}
	r.value = value[:len(value)-len(d.rest)]
	return r
}

// appendRecord is the reverse of [decoder.record].
func appendRecord(to []byte, h header, blockType byte, prior string, r record) []byte {
	shared := 0
	for shared < min(len(prior), len(r.key)) && prior[shared] == r.key[shared] {
		shared++
	}
	to = appendVarint(appendVarint(to, uint64(shared)), uint64(len(r.key)-shared)<<3|uint64(r.kind))
	to = append(to, r.key[shared:]...)
	switch blockType {
	case refBlock:
		to = appendVarint(to, r.number-h.first)
	case indexBlock:
		to = appendVarint(to, r.number)
	}
	return append(to, r.value...)
}

func appendVarint(to []byte, n uint64) []byte {
	var buf [10]byte
	i := len(buf) - 1
	buf[i] = byte(n & 0x7f)
	for n >>= 7; n > 0; n >>= 7 {
		n, i = n-1, i-1
		buf[i] = 0x80 | byte(n)
	}
	return append(to, buf[i:]...)
}

func appendText(to []byte, text string) []byte {
	return append(appendVarint(to, uint64(len(text))), text...)
}

func bigEndian(b []byte) (n uint64) {
	for _, digit := range b {
		n = n<<8 | uint64(digit)
	}
	return n
}

func appendUint24(to []byte, n int) []byte { return append(to, byte(n>>16), byte(n>>8), byte(n)) }
