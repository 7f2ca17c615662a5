package bundle

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/pack"
)

// A gitHistory is a bundle's refs, and where their objects are. The zero value is
// that of a folder with no repository.
type gitHistory struct {
	refs    refList
	shallow []pack.ID
	copied  *owner.Checkout // with a manifest of version 0; otherwise they are in the pack
}

// wanted tells the owner's history from what only the pins keep.
func (h gitHistory) wanted() pack.History {
	owners, pins := h.refs.split()
	return pack.History{Tips: owners.tips(), Others: pins.tips(), Shallow: h.shallow}
}

// blame names the file of the bundle in which another package found damage.
func blame(path fsguard.Address, err error) error {
	if errs.CodeOf(err) == errs.Corrupt {
		return damaged(path, "is damaged: %w", err)
	}
	return err
}

func (b *source) file(path fsguard.Address) File {
	return b.files[slices.IndexFunc(b.files, func(f File) bool { return f.Path == path })]
}

func (b *source) readHistory(ctx context.Context) error {
	h := &b.history
	if b.copied {
		if err := h.openCopy(ctx, b.store.Path(string(cityFolder))); err != nil {
			return damaged(copiedGit, "will not open as a repository: %w", err)
		}
		return nil
	}
	if b.m.HistoryRefs+b.m.HistoryPacks == 0 {
		return nil
	}
	text, err := readWhole(b.root, refsFile)
	if err != nil {
		return err
	}
	if err := b.checkDigest(b.file(refsFile), string(ledger.Sum(text))); err != nil {
		return err
	}
	if h.refs, err = parseRefs(text); err != nil {
		return damaged(refsFile, "is damaged: %w", err)
	}
	if len(h.refs) != b.m.HistoryRefs {
		return damaged(refsFile, "has %d refs, and %s says %d", len(h.refs), manifestFile, b.m.HistoryRefs)
	}
	if b.m.HistoryPacks == 0 && len(h.refs.tips()) > 0 {
		return damaged(packFile, "is missing")
	}
	if owners, _ := h.refs.split(); b.m.Plain && len(owners.tips()) > 0 {
		return damaged(refsFile, "has a repository's refs, and %s says that the folder is plain", manifestFile)
	}
	for _, id := range b.m.Shallow {
		h.shallow = append(h.shallow, plumbing.NewHash(id))
	}
	return nil
}

func (h *gitHistory) openCopy(ctx context.Context, city string) (err error) {
	if h.copied, err = owner.Open(ctx, city); err != nil {
		return err
	}
	if h.refs, err = readRefs(h.copied.GitDir); err != nil {
		return err
	}
	if h.shallow, err = h.copied.Shallow(); err != nil {
		return err
	}
	return h.refs.check()
}

// checkHistory makes sure that the pack is sound and holds all that the refs
// reach.
func (b *source) checkHistory(ctx context.Context) error {
	if b.copied {
		// There is no pack to check until one is made.
		scratch := fsguard.OpenStore(ctx, os.TempDir()).Sub("sprawl-" + rand.Text())
		if err := scratch.MkdirAll("", 0o700); err != nil {
			return err
		}
		objects := pack.Open(scratch, scratch)
		_, err := b.importHistory(ctx, objects)
		return errors.Join(err, objects.Close(), scratch.RemoveAll(""))
	}
	if b.m.HistoryPacks == 0 {
		return nil
	}
	err := b.readPack(ctx, func(r io.Reader) error {
		_, err := io.Copy(io.Discard, r)
		return err
	})
	if err != nil {
		return err
	}
	return blame(packFile, pack.Check(ctx, b.store, string(packFile), b.history.wanted(), b.meter.objects))
}

// readPack lets use read the pack to its end, and checks its digest.
func (b *source) readPack(ctx context.Context, use func(io.Reader) error) error {
	f, err := b.root.Open(packFile)
	if err != nil {
		return err
	}
	defer f.Close()
	d := newDigester()
	if err := use(io.TeeReader(cancellable{ctx, f}, d)); err != nil {
		return blame(packFile, err)
	}
	return b.checkDigest(b.file(packFile), d.digest())
}

// importHistory is checkHistory that keeps the objects.
func (b *source) importHistory(ctx context.Context, into *pack.Store) (parts pack.Parts, err error) {
	receive := func(r io.Reader) (err error) {
		parts, err = into.Import(ctx, r, b.history.wanted(), b.meter.objects)
		return err
	}
	refsFrom := refsFile
	if b.copied {
		refsFrom = copiedGit
		err = blame(copiedGit, b.history.repack(ctx, receive))
	} else if b.m.HistoryPacks > 0 {
		err = b.readPack(ctx, receive)
	}
	if err != nil {
		return parts, err
	}
	for _, ref := range b.history.refs {
		branch := ref.Name == "HEAD" || strings.HasPrefix(ref.Name, "refs/heads/")
		if kind := parts.Main[ref.ID]; branch && ref.Target == "" && kind != plumbing.CommitObject {
			return parts, damaged(refsFrom, "has %s name a %s, not a commit", ref.Name, kind)
		}
	}
	return parts, nil
}

// repack streams what the refs of a copied repository reach to receive, as the
// pack that a newer bundle would hold.
func (h gitHistory) repack(ctx context.Context, receive func(io.Reader) error) error {
	from := store.Open(h.copied.GitDir, time.Now).Objects
	defer from.Close()
	objects, err := from.Reachable(ctx, pack.Walk{Tips: h.refs.tips(), Shallow: h.shallow})
	if err != nil {
		return err
	}
	r, w := io.Pipe()
	var writer errgroup.Group
	writer.Go(func() error { return w.CloseWithError(from.WritePack(ctx, w, objects, nil)) })
	err = receive(r)
	return errors.Join(err, r.Close(), writer.Wait())
}
