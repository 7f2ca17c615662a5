package pack

import (
	"cmp"
	"context"
	"io"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/parallel"
)

// Import installs the pack that r holds, durably and byte for byte, if it is
// sound: its checksum matches, every object inflates and parses, none occurs
// twice, no delta needs another pack, no tree has a name that git refuses, and it holds
// all of h. Otherwise it fails with [errs.Corrupt] and leaves nothing behind.
//
// The pack becomes the owner's, not ours, and nothing shields it from git gc
// until a ref reaches it.
func (s *Store) Import(ctx context.Context, r io.Reader, h History, progress Progress) (_ Parts, err error) {
	if err := s.checkWritable(); err != nil {
		return Parts{}, err
	}
	if ctx == nil || r == nil {
		return Parts{}, errNil("context or reader")
	}
	d := s.newDraft()
	defer func() { err = cmp.Or(err, d.close()) }()
	d.buf = nil // the pack brings its own header
	if err := copyAll(ctx, d, r); err != nil {
		return Parts{}, err
	}
	if err := d.spill(d.buf); err != nil {
		return Parts{}, err
	}
	d.buf = nil
	d.writeBack.TryGo(d.file.Sync)

	v, err := verifyFile(ctx, s.packs, d.temp+"-pack", h, progress)
	if err != nil || len(v.records) == 0 {
		return Parts{}, err
	}
	d.records = v.records
	return v.Parts, d.install(v.checksum)
}

// Check makes the checks of [Store.Import] on the pack file name in dir. It writes nothing.
func Check(ctx context.Context, dir *fsguard.Store, name string, h History, progress Progress) error {
	if ctx == nil || dir == nil {
		return errNil("context or folder")
	}
	_, err := verifyFile(ctx, dir, name, h, progress)
	return err
}

func verifyFile(ctx context.Context, dir *fsguard.Store, name string, h History, progress Progress) (v verified, err error) {
	m, err := dir.Map(name)
	if err != nil {
		return v, err
	}
	err = parallel.Guarded(func() (err error) {
		v, err = verify(ctx, m.Bytes(), h, progress)
		return err
	})()
	return v, cmp.Or(err, m.Close())
}
