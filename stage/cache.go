package stage

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"sync"
	"time"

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
const cacheVersion = 7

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

// A frameWriter keeps any error for Flush to return.
type frameWriter struct {
	*bufio.Writer
	offset int64
}

// frame writes a payload, and returns the offset by which [cache.frame] finds it.
func (w *frameWriter) frame(payload []byte) (offset int64) {
	le := binary.LittleEndian
	_, _ = w.Write(le.AppendUint32(le.AppendUint32(w.AvailableBuffer(), uint32(len(payload))), crc32.ChecksumIEEE(payload)))
	_, _ = w.Write(payload)
	offset, w.offset = w.offset, w.offset+8+int64(len(payload))
	return offset
}

// An unsaved is a record that the file lacks. It waits encoded, which takes half the
// memory and gives the collector nothing to follow.
type unsaved struct {
	data    []byte
	folders []*unsaved // the fresh of each entry that is entered
}

func (r *record) toUnsaved() *unsaved {
	u := &unsaved{data: r.encode()}
	for i := range r.entries {
		if e := &r.entries[i]; e.entered() {
			u.folders = append(u.folders, e.fresh)
		}
	}
	return u
}

// load returns the record of e for the caller to change; an empty one if e was
// not an entered folder.
func (c *cache) load(e *entry) (*record, error) {
	if e.fresh == nil && !e.entered() {
		return &record{}, nil
	}
	u := e.fresh
	if u == nil {
		u = &unsaved{data: c.frame(e.offset)}
	}
	r, _ := c.spare.Get().(*record)
	if r == nil {
		r = &record{}
	}
	if !r.decode(u.data) {
		return nil, errDamagedCache
	}
	for i, folders := 0, u.folders; len(folders) > 0; i++ {
		if e := &r.entries[i]; e.entered() {
			e.fresh, folders = folders[0], folders[1:]
		}
	}
	return r, nil
}

// save appends what changed, or rewrites the file once half of it is dead.
func (c *cache) save(state *fsguard.Store) error {
	if len(c.data) == 0 || len(c.data) > 2*c.Compact+1<<20 {
		return state.StreamCache(cacheFile, func(file io.Writer) error { return c.writeTo(file, 0) })
	}
	f, err := state.OpenHandle(cacheFile, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	end := int64(len(c.data))
	return errors.Join(c.writeTo(io.NewOffsetWriter(f, end), end), f.Close())
}

// writeTo writes the frames that follow those up to offset, and closes the cache:
// Windows cannot replace a mapped file.
func (c *cache) writeTo(file io.Writer, offset int64) error {
	defer c.close()
	out := &frameWriter{Writer: bufio.NewWriterSize(file, 64<<10), offset: offset}
	if err := c.write(out, &c.root, offset == 0); err != nil {
		return err
	}
	if offset == 0 {
		c.Compact = int(out.offset)
	}
	c.Version, c.Root = cacheVersion, (&record{entries: []entry{c.root}}).encode()
	header, err := json.Marshal(c.cacheHeader)
	if err != nil {
		return err
	}
	_, _ = out.Write(binary.LittleEndian.AppendUint64(nil, uint64(out.frame(header))))
	return out.Flush()
}

// write adds the records of e and below that the file lacks, or all of them.
func (c *cache) write(out *frameWriter, e *entry, all bool) error {
	if !e.entered() || e.fresh == nil && !all {
		return nil
	}
	if e.fresh != nil && len(e.fresh.folders) == 0 {
		e.fresh, e.offset = nil, out.frame(e.fresh.data)
		return nil
	}
	r, err := c.load(e)
	if err != nil {
		return err
	}
	defer c.spare.Put(r)
	for i := range r.entries {
		if err := c.write(out, &r.entries[i], all); err != nil {
			return err
		}
	}
	e.fresh, e.offset = nil, out.frame(r.encode())
	return nil
}
