package stage

import (
	"encoding/binary"

	"github.com/go-git/go-git/v5/plumbing/filemode"
)

const (
	headSize   = 4*8 + 2 + 2*4 + 2
	entrySize  = 4*8 + 20 + 4 + 3*2 + 2
	folderSize = 3 * 8
)

func (r *record) encodedSize() int {
	size := headSize + len(r.head) + len(r.operation)
	for i := range r.entries {
		size += entrySize + len(r.entries[i].name)
		if r.entries[i].entered() {
			size += folderSize
		}
	}
	return size
}

func (r *record) encode() []byte {
	le, out := binary.LittleEndian, make([]byte, 0, r.encodedSize())
	for _, v := range [...]uint64{r.rules, r.git, r.ruleStamps, r.ruleText} {
		out = le.AppendUint64(out, v)
	}
	for _, on := range [...]bool{r.nested, r.sparse} {
		out = append(out, 0)
		if on {
			out[len(out)-1] = 1
		}
	}
	out = le.AppendUint32(out, uint32(len(r.entries)))
	out = le.AppendUint32(out, 0)
	out = append(out, byte(len(r.head)), byte(len(r.operation)))
	names := len(out)
	out = append(append(out, r.head...), r.operation...)
	for i := range r.entries {
		out = append(out, r.entries[i].name...)
	}
	le.PutUint32(out[names-6:], uint32(len(out)-names))
	for i := range r.entries {
		e := &r.entries[i]
		for _, v := range [...]uint64{uint64(e.stamp.size), uint64(e.stamp.mtime), uint64(e.stamp.ctime), e.stamp.inode} {
			out = le.AppendUint64(out, v)
		}
		out = le.AppendUint32(append(out, e.id[:]...), uint32(e.mode))
		for _, v := range [...]uint16{e.perm, uint16(e.flags), uint16(len(e.name))} {
			out = le.AppendUint16(out, v)
		}
		out = append(out, e.reason, e.private)
		if e.entered() {
			for _, v := range [...]uint64{e.notes, uint64(e.paths), uint64(e.offset)} {
				out = le.AppendUint64(out, v)
			}
		}
	}
	return out
}

func (r *record) decode(b []byte) bool {
	le := binary.LittleEndian
	if len(b) < headSize {
		return false
	}
	r.recordHead = recordHead{
		rules: le.Uint64(b), git: le.Uint64(b[8:]), ruleStamps: le.Uint64(b[16:]), ruleText: le.Uint64(b[24:]),
		nested: b[32] != 0, sparse: b[33] != 0,
	}
	count, nameBytes := int64(le.Uint32(b[34:])), int64(le.Uint32(b[38:]))
	head, operation, b := b[42], int64(b[42])+int64(b[43]), b[headSize:]
	if nameBytes+count*entrySize > int64(len(b)) || operation > nameBytes {
		return false
	}
	r.head, r.operation = string(b[:head]), string(b[head:operation])
	names, b := string(b[operation:nameBytes]), b[nameBytes:]
	r.entries = append(r.entries[:0], make([]entry, count)...)
	for i := range r.entries {
		if len(b) < entrySize {
			return false
		}
		e, length := &r.entries[i], int(le.Uint16(b[60:]))
		e.stamp = stamp{int64(le.Uint64(b)), int64(le.Uint64(b[8:])), int64(le.Uint64(b[16:])), le.Uint64(b[24:])}
		e.id, e.mode = [20]byte(b[32:]), filemode.FileMode(le.Uint32(b[52:]))
		e.perm, e.flags, e.reason, e.private = le.Uint16(b[56:]), flags(le.Uint16(b[58:])), b[62], b[63]
		b = b[entrySize:]
		if length > len(names) || max(e.reason, e.private) >= reasonCount || e.entered() && len(b) < folderSize {
			return false
		}
		e.name, names = names[:length], names[length:]
		if e.entered() {
			e.notes, e.paths, e.offset = le.Uint64(b), int64(le.Uint64(b[8:])), int64(le.Uint64(b[16:]))
			b = b[folderSize:]
		}
	}
	return len(b) == 0
}
