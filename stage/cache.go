package stage

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
)

// The stat cache is one file of frames: folder records, which point at those
// of their subfolders, and last a header, which points at the root's. A
// capture appends the records that changed and a new header, so it reads and
// writes only the folders it visits. Nothing is synced: each frame has a
// checksum, and a damaged cache is rebuilt from the previous checkpoint.
const cacheFile = "stat-1"

var errDamagedCache = errors.New("the stat cache is damaged")

type cache struct {
	cacheHeader
	root    entry
	mapping *fsguard.Mapping
	data    []byte
	spare   sync.Pool // of *record
}

// cacheVersion rises when records, or the rules by which they are made, change.
const cacheVersion = 6

type cacheHeader struct {
	Version int
	// Tree and Manifest name the checkpoint that the records describe. While it
	// is pinned, every id in them is in the repository and has been scanned.
	Tree, Manifest string
	Index          uint64 // fingerprint of the index file's stamp and the settings
	Sparse         bool   // the index has skip-worktree entries
	Token          string // the watcher's, from before the last whole capture
	Vault          string // see [walker.vaultIdentity]; as of the last whole capture
	Composed       bool   // see [fsguard.Root.Precompose]; likewise
	Compact        int    // the file's size when it was last written afresh
	Notes          int    // how many there were, to make room for them at once
	Root           []byte // a record with the root as its one entry
	// Mounting and Walked tell of the last walk: see [cache.beginWalk]. Files with
	// a ctime after SuspectAfter, unless that is 0, are read whatever their stamps say.
	Mounting             string
	Walked, SuspectAfter int64
}

// writeBack is how long written bytes may wait in memory, with a wide margin.
const writeBack = 5 * time.Minute

// beginWalk guards against a power cut since the last walk. That can keep a
// file's new stamp and lose its new bytes, so once the filesystem has been
// mounted anew, what was written shortly before is suspect until a whole
// capture has read it again.
func (c *cache) beginWalk(mounting string, now int64) {
	if c.Mounting != mounting && c.Walked != 0 && c.SuspectAfter == 0 {
		c.SuspectAfter = c.Walked - writeBack.Nanoseconds()
	}
	c.Mounting, c.Walked = mounting, now
}

func (c *cache) suspects(st fsguard.Stat) bool {
	return c.SuspectAfter != 0 && st.Ctime > c.SuspectAfter && st.Kind == fsguard.File
}

// openCache returns the cache if it describes previous, and otherwise nil.
func openCache(state *fsguard.Store, previous *Snapshot) *cache {
	if state == nil {
		return nil
	}
	mapping, err := state.Map(cacheFile)
	if err != nil {
		return nil
	}
	c := &cache{mapping: mapping, data: mapping.Bytes()}
	var top record
	if end := len(c.data) - 8; end < 0 ||
		json.Unmarshal(c.frame(int64(binary.LittleEndian.Uint64(c.data[end:]))), &c.cacheHeader) != nil ||
		c.Version != cacheVersion || c.Tree != previous.Tree.String() || c.Manifest != previous.Digest ||
		!top.decode(c.Root) || len(top.entries) != 1 {
		c.close()
		return nil
	}
	c.root = top.entries[0]
	return c
}

func (c *cache) close() {
	if c.mapping != nil {
		_ = c.mapping.Close()
		c.mapping, c.data = nil, nil
	}
}

// frame returns the payload at offset, or nil if it is damaged.
func (c *cache) frame(offset int64) []byte {
	if offset < 0 || offset > int64(len(c.data))-8 {
		return nil
	}
	head, rest := c.data[offset:], c.data[offset+8:]
	size := int64(binary.LittleEndian.Uint32(head))
	if size > int64(len(rest)) || crc32.ChecksumIEEE(rest[:size]) != binary.LittleEndian.Uint32(head[4:]) {
		return nil
	}
	return rest[:size]
}

func appendFrame(out []byte, payload func([]byte) []byte) []byte {
	start := len(out)
	out = payload(append(out, make([]byte, 8)...))
	binary.LittleEndian.PutUint32(out[start:], uint32(len(out)-start-8))
	binary.LittleEndian.PutUint32(out[start+4:], crc32.ChecksumIEEE(out[start+8:]))
	return out
}

// load returns the record of e for the caller to change; an empty one if e was
// not an entered folder.
func (c *cache) load(e *entry) (*record, error) {
	switch {
	case e.fresh != nil:
		return e.fresh, nil
	case !e.entered():
		return &record{}, nil
	}
	r, _ := c.spare.Get().(*record)
	if r == nil {
		r = &record{}
	}
	if !r.decode(c.frame(e.offset)) {
		return nil, errDamagedCache
	}
	return r, nil
}

// save appends what changed, or rewrites the file once half of it is dead.
func (c *cache) save(state *fsguard.Store) error {
	afresh := len(c.data) == 0 || len(c.data) > 2*c.Compact+1<<20
	base := int64(len(c.data))
	var out []byte
	if afresh {
		base, out = 0, make([]byte, 0, c.root.paths*(entrySize+2*usualName))
	}
	out, err := c.write(out, base, &c.root, afresh)
	if err != nil {
		return err
	}
	if afresh {
		c.Compact = len(out)
	}
	c.Version = cacheVersion
	c.Root = (&record{entries: []entry{c.root}}).encode(nil)
	header, err := json.Marshal(c.cacheHeader)
	if err != nil {
		return err
	}
	at := base + int64(len(out))
	out = appendFrame(out, func(b []byte) []byte { return append(b, header...) })
	out = binary.LittleEndian.AppendUint64(out, uint64(at))
	c.close() // Windows cannot replace a mapped file
	if afresh {
		return state.WriteCache(cacheFile, out)
	}
	f, err := state.OpenHandle(cacheFile, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(out, base)
	return errors.Join(err, f.Close())
}

// write appends the records of e and below that the file lacks, or all of them.
func (c *cache) write(out []byte, base int64, e *entry, all bool) ([]byte, error) {
	if !e.entered() || e.fresh == nil && !all {
		return out, nil
	}
	r, err := c.load(e)
	if err != nil {
		return nil, err
	}
	for i := range r.entries {
		if out, err = c.write(out, base, &r.entries[i], all); err != nil {
			return nil, err
		}
	}
	e.fresh, e.offset = nil, base+int64(len(out))
	return appendFrame(out, r.encode), nil
}

const (
	headSize   = 4*8 + 2 + 2*4 + 2
	entrySize  = 4*8 + 20 + 4 + 3*2 + 2
	folderSize = 3 * 8
	usualName  = 24
)

func (r *record) encode(out []byte) []byte {
	le := binary.LittleEndian
	out = slices.Grow(out, headSize+len(r.entries)*(entrySize+usualName))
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
