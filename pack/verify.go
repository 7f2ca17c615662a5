package pack

import (
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/parallel"
)

// A verifier works out the index of a pack that it does not trust. go-git's
// parser is serial, and accepts a missing trailer and duplicate objects.
type verifier struct {
	pack      *packFile
	inflaters inflaters
	cache     baseCache
	records   []record
	whole     []int         // the objects that are no delta
	onOffset  map[int][]int // the offset deltas on each object
	onID      map[ID][]int  // the ref deltas
	total     int
	progress  Progress
	census    census

	mu    sync.Mutex
	known int
}

// verified is what a sound pack holds.
type verified struct {
	Parts
	records  []record
	checksum ID
}

func verify(ctx context.Context, data []byte, h History, progress Progress) (verified, error) {
	count, ok := parsePackHeader(data)
	if !ok || count > int64(len(data)) {
		return verified{}, errBadPack(errors.New("it has no valid header"))
	}
	data, checksum := data[:len(data)-idSize], ID(data[len(data)-idSize:])
	v := &verifier{total: int(count), progress: progress, onOffset: map[int][]int{}, onID: map[ID][]int{}}
	v.pack = &packFile{data: data, locate: v.census.locate}

	var trailer errgroup.Group
	trailer.Go(parallel.Guarded(func() error {
		if sha1.Sum(data) != checksum {
			return errors.New("its checksum does not match")
		}
		return nil
	}))
	err := parallel.Guarded(func() error { return v.scan(ctx) })()
	if mismatch := trailer.Wait(); mismatch != nil {
		err = mismatch
	}
	if err == nil {
		err = parallel.Each(ctx, len(v.whole), func(i int) error { return v.resolve(ctx, v.whole[i]) })
	}
	if err == nil && v.known < v.total {
		err = fmt.Errorf("%d of its deltas have no base in it", v.total-v.known)
	}
	var parts Parts
	if err == nil {
		z := v.inflaters.get()
		parts, err = v.census.part(ctx, h, func(offset int64) (object, error) { return v.pack.unpack(z, &v.cache, offset) })
	}
	switch {
	case ctx.Err() != nil:
		return verified{}, ctx.Err()
	case err != nil && !errors.Is(err, errs.Exhausted) && !errors.Is(err, errs.IO):
		return verified{}, errBadPack(err)
	}
	return verified{parts, v.records, checksum}, err
}

func errBadPack(cause error) error {
	return errs.New(errs.Corrupt, "the pack is not sound: %v", cause).WithHint("copy it again from its source")
}

// scan is serial, because only inflating an entry shows where it ends.
func (v *verifier) scan(ctx context.Context) error {
	z, buf := v.inflaters.get(), make([]byte, 32<<10)
	data, offset := v.pack.data, int64(packHeaderSize)
	for i := range v.total {
		if err := ctx.Err(); err != nil {
			return err
		}
		v.records = append(v.records, record{offset: offset})
		if err := v.scanEntry(z, buf, i); err != nil {
			return fmt.Errorf("at byte %d: %w", offset, err)
		}
		end := int64(len(data) - z.mapped.Len())
		v.records[i].crc, offset = crc32.ChecksumIEEE(data[offset:end]), end
	}
	if offset != int64(len(data)) {
		return errors.New("there is more after its last object")
	}
	return nil
}

func (v *verifier) scanEntry(z *inflater, buf []byte, i int) error {
	h, err := parseEntry(v.pack.data, v.records[i].offset)
	if err != nil {
		return err
	}
	switch h.kind {
	case plumbing.REFDeltaObject:
		v.onID[h.baseID] = append(v.onID[h.baseID], i)
		return v.skim(z, h, io.Discard, buf)
	case plumbing.OFSDeltaObject:
		if base, ok := recordAt(v.records, h.base); ok {
			v.onOffset[base] = append(v.onOffset[base], i)
		}
		return v.skim(z, h, io.Discard, buf)
	case plumbing.BlobObject:
		v.whole = append(v.whole, i)
		hash := newHash(h.kind, h.size)
		if err := v.skim(z, h, hash, buf); err != nil {
			return err
		}
		return v.know(i, sum(hash), object{kind: h.kind})
	default:
		v.whole = append(v.whole, i)
		content, err := v.pack.inflate(z, h)
		if err != nil {
			return err
		}
		return v.accept(i, object{kind: h.kind, content: content})
	}
}

// skim inflates an entry into w.
func (v *verifier) skim(z *inflater, h entryHeader, w io.Writer, buf []byte) error {
	if err := z.startBytes(v.pack.data[h.body:]); err != nil {
		return err
	}
	n, err := io.CopyBuffer(w, io.LimitReader(z, h.size+1), buf)
	if err == nil && n != h.size {
		return errWrongSize()
	}
	return err
}

// resolve builds every delta that descends from one object. It goes depth
// first, so the base of the next is nearly always in the cache.
func (v *verifier) resolve(ctx context.Context, root int) error {
	z := v.inflaters.get()
	defer v.inflaters.put(z)
	for stack := v.deltasOn(nil, root); len(stack) > 0; {
		if err := ctx.Err(); err != nil {
			return err
		}
		i := stack[len(stack)-1]
		o, err := v.pack.unpack(z, &v.cache, v.records[i].offset)
		if err == nil {
			err = v.accept(i, o)
		}
		if err != nil {
			return fmt.Errorf("at byte %d: %w", v.records[i].offset, err)
		}
		stack = v.deltasOn(stack[:len(stack)-1], i)
	}
	return nil
}

func (v *verifier) deltasOn(stack []int, i int) []int {
	return append(append(stack, v.onOffset[i]...), v.onID[v.records[i].id]...)
}

func (v *verifier) accept(i int, o object) error {
	id := Hash(o.kind, o.content)
	if err := checkNames(id, o); err != nil {
		return err
	}
	return v.know(i, id, o)
}

// checkNames refuses a tree that git fsck would.
func checkNames(id ID, o object) error {
	if o.kind != plumbing.TreeObject {
		return nil
	}
	entries, err := decodeTree(id, o.content)
	if err != nil {
		return err
	}
	if err := checkEntries(entries); err != nil {
		return fmt.Errorf("tree %s: %w", id, err)
	}
	return nil
}

func (v *verifier) know(i int, id ID, o object) error {
	if err := v.census.note(id, o, v.records[i].offset); err != nil {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.records[i].id = id
	v.known++
	v.progress.report(v.known, v.total)
	return nil
}
