package pack

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"crypto/sha1"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/fsguard"
)

const (
	// draftBudget is how much of a new pack is held in memory.
	draftBudget = 8 << 20
	// tempPrefix is not git's "tmp_", which git prune would remove under us.
	tempPrefix = "sprawl-part-"
	packPerm   = 0o444
)

// A draft is a pack being written: in memory up to a budget, and from then on
// in a temporary file that is renamed into place. It is not safe for
// concurrent use.
type draft struct {
	store   *Store
	records []record
	buf     []byte // follows what the file holds
	spilled int64
	file    *fsguard.Handle
	temp    string // the temporaries' name, without extension
	kept    string // the pack whose .keep we hold

	writeBack errgroup.Group
}

func (s *Store) newDraft() *draft {
	d := &draft{store: s, buf: packHeader(0)}
	d.writeBack.SetLimit(1)
	return d
}

func (d *draft) size() int64 { return d.spilled + int64(len(d.buf)) }

// Write appends to the pack.
func (d *draft) Write(p []byte) (int, error) {
	if len(d.buf)+len(p) > draftBudget {
		if err := d.spill(d.buf); err != nil {
			return 0, err
		}
		d.buf = d.buf[:0]
		// Syncing as we go leaves little for the last sync to wait for.
		d.writeBack.TryGo(d.file.Sync)
	}
	if len(p) > draftBudget {
		return len(p), d.spill(p)
	}
	if len(d.buf)+len(p) > cap(d.buf) {
		d.buf = slices.Grow(d.buf, min(max(len(p), 3*len(d.buf)), draftBudget-len(d.buf)))
	}
	d.buf = append(d.buf, p...)
	return len(p), nil
}

// ReadAt reads what has been written.
func (d *draft) ReadAt(p []byte, offset int64) (n int, err error) {
	if offset < d.spilled {
		n, err = d.file.ReadAt(p[:min(int64(len(p)), d.spilled-offset)], offset)
		if err != nil || n == len(p) {
			return n, err
		}
	}
	m, err := bytes.NewReader(d.buf).ReadAt(p[n:], offset+int64(n)-d.spilled)
	return n + m, err
}

func (d *draft) spill(p []byte) (err error) {
	if d.file == nil {
		if err := d.nameTemporaries(); err != nil {
			return err
		}
		d.file, err = d.create("-pack")
		if err != nil {
			return err
		}
	}
	if _, err := d.file.WriteAt(p, d.spilled); err != nil {
		return err
	}
	d.spilled += int64(len(p))
	return nil
}

func (d *draft) nameTemporaries() error {
	d.temp = d.store.tempPrefix + rand.Text()
	d.store.inUse.Store(d.temp, nil)
	return d.store.objects.MakeDirs(packDir)
}

func (d *draft) create(suffix string) (*fsguard.Handle, error) {
	return d.store.packs.OpenHandle(d.temp+suffix, os.O_RDWR|os.O_CREATE|os.O_EXCL, packPerm)
}

// truncate takes back what was written from offset on.
func (d *draft) truncate(offset int64) error {
	if offset >= d.spilled {
		d.buf = d.buf[:offset-d.spilled]
		return nil
	}
	d.buf, d.spilled = d.buf[:0], offset
	return d.file.Truncate(offset)
}

// seal completes the header and appends the checksum, under a name that no
// pack has. A running git gc may already have resolved to remove the pack of
// some name, whatever .keep appears later; so in the rare case that the same
// pack exists, a random blob sets ours apart.
func (d *draft) seal() (ID, error) {
	for {
		checksum, err := d.checksum()
		if err != nil {
			return ID{}, err
		}
		twin, err := d.store.packs.Info(packName(checksum) + ".pack")
		if err != nil {
			return ID{}, err
		}
		if twin.Kind == fsguard.Missing {
			return checksum, d.end(checksum)
		}
		salt := []byte(rand.Text())
		entry, err := d.store.encodeBytes(plumbing.BlobObject, salt)
		if err != nil {
			return ID{}, err
		}
		d.records = append(d.records, record{id: Hash(plumbing.BlobObject, salt), crc: crc32.ChecksumIEEE(entry), offset: d.size()})
		if _, err := d.Write(entry); err != nil {
			return ID{}, err
		}
	}
}

// end writes out the rest of the pack, and lets go of its buffer.
func (d *draft) end(checksum ID) error {
	_, err := d.Write(checksum[:])
	if err == nil {
		err = d.spill(d.buf)
	}
	d.buf = nil
	return err
}

// checksum has to read a spilled pack back, since it begins with the count.
func (d *draft) checksum() (ID, error) {
	h, header := sha1.New(), packHeader(len(d.records))
	if d.spilled == 0 {
		copy(d.buf, header)
	} else {
		if _, err := d.file.WriteAt(header, 0); err != nil {
			return ID{}, err
		}
		if _, err := io.CopyBuffer(h, io.NewSectionReader(d.file, 0, d.spilled), make([]byte, 256<<10)); err != nil {
			return ID{}, err
		}
	}
	h.Write(d.buf)
	return sum(h), nil
}

func packName(checksum ID) string { return "pack-" + checksum.String() }

// flush installs the draft as a pack of ours, with a .keep until close.
func (d *draft) flush() error {
	checksum, err := d.seal()
	if err != nil {
		return err
	}
	d.kept = packName(checksum)
	if err := d.store.claim(d.kept); err != nil {
		return err
	}
	return d.install(checksum)
}

// install makes the finished file a durable pack, in two rounds of syncs:
// both files at once, then their folder.
func (d *draft) install(checksum ID) error {
	index, err := d.writeIndex(checksum)
	if err != nil {
		return err
	}
	var round errgroup.Group
	round.Go(index.Sync)
	if err := cmp.Or(d.file.Sync(), round.Wait(), index.Close(), d.closeFile()); err != nil {
		return err
	}
	return d.name(packName(checksum))
}

// name gives the two durable files their names.
func (d *draft) name(name string) error {
	// git finds a pack by its index, so that comes last.
	packs := d.store.packs
	if err := packs.Rename(d.temp+"-pack", name+".pack"); err != nil {
		return err
	}
	if err := packs.Rename(d.temp+"-idx", name+".idx"); err != nil {
		return err
	}
	d.store.inUse.Delete(d.temp)
	d.temp = ""
	return packs.SyncDir("")
}

// link is [draft.flush] for an empty draft that is to be the same as another store's pack.
// Where a hard link will not do, it reports false and the draft stays empty.
func (d *draft) link(p *packFile) (linked bool, _ error) {
	if err := d.nameTemporaries(); err != nil {
		return false, err
	}
	packs := d.store.packs
	twin, err := packs.Info(p.name + ".pack")
	linked = err == nil && twin.Kind == fsguard.Missing && d.couldHaveMade(p) &&
		linkIn(packs, p.path(), d.temp+"-pack") == nil && linkIn(packs, p.dir.Path(p.name+".idx"), d.temp+"-idx") == nil
	if !linked {
		return false, d.removeTemporaries()
	}
	d.kept = p.name
	if err := d.store.claim(d.kept); err != nil {
		return true, err
	}
	return true, d.name(p.name)
}

// couldHaveMade reports whether a pack has the owner, group and mode that a new file gets
// here, which only making one tells.
func (d *draft) couldHaveMade(p *packFile) bool {
	trial, err := d.create("-pack")
	if err != nil {
		return false
	}
	ours, oursErr := trial.Stat()
	theirs, theirsErr := p.dir.Info(p.name + ".pack")
	err = cmp.Or(oursErr, theirsErr, trial.Close(), remove(d.store.packs, d.temp+"-pack"))
	return err == nil && ours.UID == theirs.UID && ours.GID == theirs.GID && ours.Perm == theirs.Perm
}

func (d *draft) removeTemporaries() error {
	err := remove(d.store.packs, d.temp+"-pack", d.temp+"-idx")
	d.store.inUse.Delete(d.temp)
	d.temp = ""
	return err
}

func (d *draft) writeIndex(checksum ID) (*fsguard.Handle, error) {
	index, err := d.create("-idx")
	if err != nil {
		return nil, err
	}
	if err := encodeIndex(index, d.records, checksum); err != nil {
		return nil, cmp.Or(err, index.Close())
	}
	d.records = nil
	return index, nil
}

func (d *draft) closeFile() error {
	if d.file == nil {
		return nil
	}
	err := cmp.Or(d.writeBack.Wait(), d.file.Close())
	d.file = nil
	return err
}

// close removes whatever has not been installed, and the .keep of what has.
func (d *draft) close() (err error) {
	if d.temp != "" {
		_ = d.closeFile() // its content no longer matters
		err = d.removeTemporaries()
	}
	if d.kept != "" {
		err = cmp.Or(err, d.store.unkeep(d.kept))
	}
	d.buf, d.records, d.kept = nil, nil, ""
	return err
}

// remove deletes files in order, if they are there.
func remove(dir *fsguard.Store, names ...string) error {
	for _, name := range names {
		if err := dir.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
