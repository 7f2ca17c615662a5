package gitindex

import (
	"encoding/binary"
	"time"
)

// eachEntry visits the bytes of the entries, from their stat data on, without
// decoding them. It passes over a file that is damaged.
func (f File) eachEntry(visit func(entry []byte)) {
	for _, data := range [...][]byte{f.Data, f.Shared} {
		if frame, err := parseFrame(data, f.SHA256); err == nil {
			for _, flags := range frame.flags {
				visit(frame.entries[flags-frame.flagsOffset():])
			}
		}
	}
}

// IntendsToAdd reports whether `git add -N` made any of the entries.
func (f File) IntendsToAdd() (found bool) {
	flagsOffset := idOffset + idSize(f.SHA256)
	f.eachEntry(func(entry []byte) {
		found = found || entry[flagsOffset]&extendedBit != 0 && entry[flagsOffset+2]&intentToAddBit != 0
	})
	return found
}

// SafeTime returns the modification time to give a copy of the index. Git
// compares the content of each file whose entry is no older than the index,
// since it may have changed again unseen. A copy made later must not vouch for
// those, and no entry was made before its file had both of its times.
func (f File) SafeTime() time.Time {
	newest := uint32(1) // git takes 0 for no time at all
	f.eachEntry(func(entry []byte) {
		newest = max(newest, min(binary.BigEndian.Uint32(entry), binary.BigEndian.Uint32(entry[8:])))
	})
	return time.Unix(int64(newest), 0)
}
