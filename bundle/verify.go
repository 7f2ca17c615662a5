package bundle

import (
	"context"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/ledger"
)

// VerifyOptions adjust a [Verify].
type VerifyOptions struct {
	Progress func(Progress)
}

// Verify reads the whole bundle in dir and returns its manifest if it is
// sound. An error names the file at fault.
func Verify(ctx context.Context, dir string, opts VerifyOptions) (*Manifest, error) {
	b, err := open(ctx, dir, opts.Progress)
	if err != nil {
		return nil, err
	}
	defer b.close()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return b.checkLedger(ctx) })
	group.Go(func() error { return b.checkHistory(ctx) })
	group.Go(func() error {
		return b.eachFile(ctx, func(_ File, read func(io.Writer) (sums, error)) error {
			_, err := read(io.Discard)
			return err
		})
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return b.m, nil
}

// A source is a bundle being read, whose listing agrees with its manifest.
type source struct {
	root  *fsguard.Root
	store *fsguard.Store // the same folder, known to hold no link
	m     *Manifest
	meter meter

	// What to restore: as the manifest has it or, if that has only counts, as found.
	files   []File
	folders []Folder
	copied  bool // the history is a repository at city/.git
	history gitHistory
}

func open(ctx context.Context, dir string, progress func(Progress)) (_ *source, err error) {
	b := &source{store: fsguard.OpenStore(ctx, dir), meter: meter{report: progress}}
	if b.root, err = openBundle(ctx, dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			b.close()
		}
	}()
	var found *listing
	var listErr error
	listed := make(chan struct{})
	walk, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		defer close(listed)
		found, listErr = list(walk, b.root)
	}()
	if b.m, err = readManifest(b.root); err != nil {
		stop()
	}
	<-listed
	if err != nil {
		return nil, err
	} else if listErr != nil {
		return nil, listErr
	}
	if err := found.compare(b.m); err != nil {
		return nil, err
	}
	b.files, b.folders, b.copied = found.restored, b.m.Folders, found.copied
	if b.m.countsOnly() {
		b.files, b.folders = found.files, found.folders
	}
	return b, b.readHistory(ctx)
}

func (b *source) close() { _ = b.root.Close() } // only read

// eachFile calls use, on every core, for the files of the timeline and of the
// workspace. read copies the file, and fails if it is not as it should be.
func (b *source) eachFile(ctx context.Context, use func(f File, read func(io.Writer) (sums, error)) error) error {
	files := slices.DeleteFunc(slices.Clone(b.files), func(f File) bool {
		return historyFolder.Contains(f.Path) || copiedGit.Contains(f.Path)
	})
	b.meter.expectFiles(len(files))
	return inParallel(ctx, len(files), func(c *copier, i int) error {
		defer b.meter.fileDone()
		f := files[i]
		from, err := c.open(b.root, f.Path)
		if err != nil {
			return err
		}
		defer from.Close()
		return use(f, func(to io.Writer) (sums, error) {
			got, err := c.pour(ctx, to, from, f.Size)
			if err == nil {
				err = b.checkDigest(f, got.digest)
			}
			return got, err
		})
	})
}

func (b *source) checkDigest(f File, digest string) error {
	if !b.m.countsOnly() && digest != f.Digest && !isLitter(f.Path) || casFolder.Contains(f.Path) && digest != f.Path.Base() {
		return damaged(f.Path, "does not match its digest")
	}
	return nil
}

// checkLedger follows the chain to the head that the manifest states.
func (b *source) checkLedger(ctx context.Context) error {
	records, head, err := ledger.Verify(ctx, b.store.Sub(string(ledgerFolder)))
	if err != nil {
		return blame(ledgerFolder, err)
	}
	last := File{Path: ledgerFolder}
	for _, f := range b.files {
		if ledgerFolder.Contains(f.Path) && f.Path > last.Path {
			last = f
		}
	}
	if records != b.m.Records || head != b.m.Head {
		return damaged(last.Path, "ends after %d records at %s, and %s says %d and %s", records, head, manifestFile, b.m.Records, b.m.Head)
	}
	if last.Size == 0 {
		return nil
	}
	// A ledger in use may end in a torn line. One that was exported may not.
	f, err := b.root.Open(last.Path)
	if err != nil {
		return err
	}
	defer f.Close()
	var end [1]byte
	if _, err := f.ReadAt(end[:], last.Size-1); err != nil {
		return fmt.Errorf("reading %s: %w", last.Path, err)
	}
	if end[0] != '\n' {
		return damaged(last.Path, "ends in the middle of a line")
	}
	return nil
}
