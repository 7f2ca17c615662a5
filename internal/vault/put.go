package vault

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/pack"
)

// A put is the writing of one content.
type put struct {
	batch *Batch

	mu     sync.Mutex
	room   int64 // that is left
	seen   map[string]bool
	drafts drafts
}

func (p *put) file(content *io.SectionReader) (Name, error) {
	if content.Size() > maxSmall {
		return p.large(content)
	}
	data := make([]byte, content.Size())
	_, err := io.ReadFull(content, data)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return Name{}, errs.New(errs.Conflict, "content changed while it was being read").WithHint("try again once it is no longer being written")
	} else if err != nil {
		return Name{}, err
	}
	name := p.batch.objects.key.fileName(pack.Hash(plumbing.BlobObject, data))
	return name, p.object(filePath(name), plain, data)
}

// large reads, hashes and cuts on one core, while others name and seal the chunks.
func (p *put) large(content *io.SectionReader) (Name, error) {
	k, slots := p.batch.objects.key, p.batch.slots
	group, ctx := errgroup.WithContext(p.batch.vault.ctx)
	var chunks []*Name
	split := splitter{emit: func(chunk *bytes.Buffer) error {
		name := new(Name)
		chunks = append(chunks, name)
		slots <- struct{}{}
		group.Go(func() error {
			defer func() { <-slots }()
			defer chunkBuffers.Put(chunk)
			*name = k.chunkName(chunk.Bytes())
			return p.object(chunkPath(*name), plain, chunk.Bytes())
		})
		return ctx.Err()
	}}
	blob, err := pack.HashBlob(content.Size(), io.TeeReader(content, &split))
	if err == nil {
		err = split.flush()
	}
	if err := cmp.Or(group.Wait(), err); err != nil {
		return Name{}, err
	}
	body := make([]byte, 0, len(chunks)*nameSize)
	for _, chunk := range chunks {
		body = append(body, chunk[:]...)
	}
	name := k.fileName(blob)
	return name, p.object(filePath(name), list, body)
}

// object drafts one, unless the vault has it in good order.
func (p *put) object(path string, kind byte, body []byte) error {
	o := p.batch.objects
	if p.batch.drafted(path) || !p.claim(path) {
		return nil
	}
	c := codecs.Get().(*codec)
	defer codecs.Put(c)
	// A list that was cut in another way may name chunks that we have not checked.
	if _, has, err := c.unseal(o, path); err == nil && (kind != list || bytes.Equal(has, body)) {
		return nil
	}
	sealed := c.seal(o.key, path, kind, body)
	d := draft{newDraftPath(), int64(len(sealed))}
	if err := p.add(path, d); err != nil {
		return err
	}
	file, err := o.dir.OpenHandle(d.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err := file.Write(sealed); err != nil {
		return errors.Join(err, file.Close())
	}
	return p.batch.syncer.Add(file)
}

// claim reports whether the caller is the first to see to an object, of which a
// content may have many alike.
func (p *put) claim(path string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	first := !p.seen[path]
	p.seen[path] = true
	return first
}

func (p *put) add(path string, d draft) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if d.size > p.room || d.size > maxObject {
		return errs.New(errs.Exhausted, "the vault has no room for it").WithHint("raise sprawl.maxBytes, or free space with `sprawlctl prune`")
	}
	p.room -= d.size
	p.drafts[path] = d
	return nil
}
