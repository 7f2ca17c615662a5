package pack

import (
	"bytes"
	"cmp"
	"context"
	"io"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/parallel"
)

// Import installs the pack that r holds, durably and byte for byte, if it is
// sound: its checksum matches, every object inflates and parses, none occurs
// twice, no delta needs another pack, and no tree has a name that git refuses.
// Otherwise it fails with [errs.Corrupt] and leaves nothing behind.
//
// The pack becomes the owner's, not ours, and nothing shields it from git gc
// until a ref reaches it. Whether a history is whole is for [Store.Reachable].
func (s *Store) Import(ctx context.Context, r io.Reader, progress Progress) (err error) {
	if err := s.checkWritable(); err != nil {
		return err
	}
	if ctx == nil || r == nil {
		return errNil("context or reader")
	}
	d := s.newDraft()
	defer func() { err = cmp.Or(err, d.close()) }()
	d.buf = nil // the pack brings its own header
	if err := copyAll(ctx, d, r); err != nil {
		return err
	}
	if err := d.spill(d.buf); err != nil {
		return err
	}
	d.buf = nil
	d.writeBack.TryGo(d.file.Sync)

	m, err := s.packs.Map(d.temp + "-pack")
	if err != nil {
		return err
	}
	var checksum ID
	d.records, checksum, err = verify(ctx, m.Bytes(), progress)
	if err := cmp.Or(err, m.Close()); err != nil || len(d.records) == 0 {
		return err
	}
	return d.install(checksum)
}

// Check makes the checks of [Store.Import] on the pack file name in dir, and
// then those of [Store.Reachable] with that pack alone. It writes nothing.
func Check(ctx context.Context, dir *fsguard.Store, name string, walk Walk) error {
	if ctx == nil || dir == nil {
		return errNil("context or folder")
	}
	m, err := dir.Map(name)
	if err != nil {
		return err
	}
	defer m.Close() //nolint:errcheck // only read
	return parallel.Guarded(func() error { return checkMapped(ctx, dir, name, m.Bytes(), walk) })()
}

func checkMapped(ctx context.Context, dir *fsguard.Store, name string, data []byte, walk Walk) error {
	records, checksum, err := verify(ctx, data, walk.Progress)
	if err != nil {
		return err
	}
	var content bytes.Buffer
	if err := encodeIndex(&content, records, checksum); err != nil {
		return err
	}
	p := &packFile{dir: dir, name: name, data: data[:len(data)-idSize]}
	p.index, err = parseIndex(content.Bytes(), 0)
	if err != nil {
		return err
	}
	p.locate = p.index.locate
	alone := &Store{objects: dir, fixed: true, view: (&view{packs: []*packFile{p}}).retain()}
	walk.Progress = nil
	_, err = alone.Reachable(ctx, walk)
	return err
}
