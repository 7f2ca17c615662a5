package pack

import (
	"bytes"
	"cmp"
	"errors"
	"hash"
	"io"
	"io/fs"

	"github.com/go-git/go-billy/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// streamAbove is the size past which a blob is not read whole.
const streamAbove = 1 << 20

// Size returns the size of an object's content.
func (s *Store) Size(id ID) (size int64, err error) {
	err = s.withCopy(id, func(c *source) (err error) {
		size, err = c.contentSize()
		return err
	})
	return size, err
}

// find reads only as far as an object's type and size.
func (s *Store) find(id ID) (*lazyObject, error) {
	o := &lazyObject{id: id, kind: plumbing.TreeObject, open: func() (io.ReadCloser, error) { return s.openContent(id) }}
	if string(id[:]) == emptyTree {
		return o, nil
	}
	return o, s.withCopy(id, func(c *source) (err error) {
		o.kind = c.kind
		o.size, err = c.contentSize()
		if err == nil && c.kind.IsDelta() {
			o.kind, err = c.pack.kind(c.entryHeader)
		}
		return err
	})
}

// Read returns an object, checked against its id. It fails with
// [errs.NotFound] if there is none and [errs.Corrupt] if it is damaged.
func (s *Store) Read(id ID) (plumbing.ObjectType, []byte, error) {
	o, err := s.read(id)
	if o.shared {
		o.content = bytes.Clone(o.content)
	}
	return o.kind, o.content, err
}

func (s *Store) read(id ID) (o object, err error) {
	if string(id[:]) == emptyTree {
		return object{kind: plumbing.TreeObject}, nil // git knows it without storing it
	}
	err = s.withCopy(id, func(c *source) (err error) {
		o, err = c.readAll()
		return err
	})
	return o, err
}

func (s *Store) readAs(want plumbing.ObjectType, id ID) ([]byte, error) {
	o, err := s.read(id)
	if err == nil && o.kind != want {
		return nil, errWrongType(id, o.kind, want)
	}
	if o.sha256 && want != plumbing.BlobObject {
		return o.withKeys()
	}
	return o.content, err
}

func errWrongType(id ID, kind, want plumbing.ObjectType) error {
	return errs.New(errs.Invalid, "object %s is a %s, not a %s", id, kind, want)
}

// OpenBlob returns a blob's content and size. A large blob is streamed, so
// damage may show only as an [errs.Corrupt] in place of io.EOF.
func (s *Store) OpenBlob(id ID) (io.ReadCloser, int64, error) {
	o, large, err := s.open(id)
	switch {
	case err != nil:
		return nil, 0, err
	case large != nil:
		return large, large.size, nil
	case o.kind != plumbing.BlobObject:
		return nil, 0, errWrongType(id, o.kind, plumbing.BlobObject)
	}
	return io.NopCloser(bytes.NewReader(o.content)), int64(len(o.content)), nil
}

// openContent is OpenBlob for an object of any type.
func (s *Store) openContent(id ID) (io.ReadCloser, error) {
	o, large, err := s.open(id)
	if large != nil {
		return large, nil
	}
	return io.NopCloser(bytes.NewReader(o.content)), err
}

// open returns a stream for a large blob that is stored whole, and any other
// object in memory.
func (s *Store) open(id ID) (o object, large *stream, err error) {
	if string(id[:]) == emptyTree {
		o, err = s.read(id)
		return o, nil, err
	}
	err = s.withCopy(id, func(c *source) (err error) {
		if c.kind == plumbing.BlobObject && c.size > streamAbove {
			large, err = c.stream()
		} else {
			o, err = c.readAll()
		}
		return err
	})
	return o, large, err
}

// withCopy offers use each stored copy of an object until one serves.
func (s *Store) withCopy(id ID, use func(*source) error) error {
	var failure error
	err := s.retry(relisted, func(v *view) bool {
		failure = nil
		try := func(c source, start func(*source) error) bool {
			c.store, c.view, c.id, c.z = s, v.retain(), id, s.inflaters.get()
			err := start(&c)
			if err == nil {
				err = use(&c)
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				failure = cmp.Or(failure, c.explain(err))
			}
			if !c.streaming {
				c.close()
			}
			return err == nil
		}
		for _, p := range v.packs {
			if offset, ok := p.locate(id); ok && try(source{pack: p, offset: offset}, (*source).startPacked) {
				failure = nil
				return true
			}
		}
		for _, dir := range v.dirs {
			if try(source{dir: dir}, (*source).startLoose) {
				failure = nil
				return true
			}
		}
		failure = cmp.Or(failure, v.errMissing(id))
		return false
	})
	return cmp.Or(err, failure)
}

func (v *view) errMissing(id ID) error {
	if v.damaged != nil {
		return corrupt("object %s cannot be found: %w", id, v.damaged)
	}
	return errs.New(errs.NotFound, "object %s is not in the repository", id)
}

// A source is one stored copy of an object, with its header read.
type source struct {
	entryHeader
	store     *Store
	view      *view
	id        ID
	z         *inflater
	sha256    bool
	streaming bool // a stream will close it

	pack   *packFile // if packed
	offset int64

	dir   *fsguard.Store // if loose
	loose *objfile.Reader

	file billy.File // if loose or streamed
}

func (c *source) startPacked() (err error) {
	if err := c.pack.open(); err != nil {
		return err
	}
	c.entryHeader, err = c.pack.entryAt(c.offset)
	c.sha256 = c.pack.index.tail > 0
	return err
}

func (c *source) startLoose() (err error) {
	name, err := c.store.findLoose(c.dir, c.id)
	if err != nil {
		return err
	}
	c.sha256 = c.store.tailIn(c.dir) > 0
	c.file, err = c.dir.Filesystem().Open(name)
	if err != nil {
		return err
	}
	// objfile would report a failure of the first read as damage.
	buffered := c.z.buffer(c.file)
	if _, err := buffered.Peek(1); err != nil {
		return err
	}
	c.loose, err = objfile.NewReader(buffered)
	if err != nil {
		return err
	}
	c.kind, c.size, err = c.loose.Header()
	if err == nil && (c.size < 0 || c.kind.IsDelta()) {
		return objfile.ErrHeader // which objfile lets through
	}
	return err
}

func (c *source) contentSize() (int64, error) {
	if c.kind.IsDelta() {
		return c.pack.deltaSize(c.z, c.entryHeader)
	}
	return c.size, nil
}

func (c *source) readAll() (o object, err error) {
	if c.pack != nil {
		o, err = c.pack.unpack(c.z, &c.store.cache, c.offset)
	} else {
		o.kind = c.kind
		o.content, err = readSized(c.loose, c.size)
	}
	if err != nil {
		return object{}, err
	}
	h := c.newHash(o.kind, int64(len(o.content)))
	h.Write(o.content)
	if sum(h) != c.id {
		return object{}, errWrongHash()
	}
	o.sha256 = c.sha256
	return o, nil
}

func (c *source) newHash(t plumbing.ObjectType, size int64) hash.Hash {
	if c.sha256 {
		return newSHA256(t, size)
	}
	return newHash(t, size)
}

func errWrongHash() error { return errors.New("content does not match its id") }

// explain calls a failure damage, unless it is the system's or has a code.
func (c *source) explain(err error) error {
	if errs.CodeOf(err) != errs.Other {
		return err
	}
	if c.pack != nil {
		return corrupt("object %s in %s is damaged: %v", c.id, c.pack.path(), err)
	}
	return corrupt("object %s in %s is damaged: %v", c.id, c.dir.Path(looseName(c.id)), err)
}

func (c *source) close() {
	if c.loose != nil {
		_ = c.loose.Close() // it cannot fail
	}
	if c.file != nil {
		_ = c.file.Close() // only read
	}
	c.store.inflaters.put(c.z)
	c.view.release()
}

// A stream inflates a large blob as it is read.
type stream struct {
	source  *source
	content io.Reader
	size    int64
}

func (c *source) stream() (*stream, error) {
	var content io.Reader = c.loose
	if c.pack != nil {
		content = c.z
		// Read through the mapping, all of it would become resident. That is the
		// only way left, though, if git gc has just removed the pack.
		var err error
		c.file, _ = c.pack.dir.Filesystem().Open(c.pack.name + ".pack")
		if c.file != nil {
			err = c.z.startFile(io.NewSectionReader(c.file, c.body, int64(len(c.pack.data))-c.body))
		} else {
			err = c.z.startBytes(c.pack.data[c.body:])
		}
		if err != nil {
			return nil, err
		}
	}
	c.streaming = true
	checked := &checkedReader{r: content, id: c.id, left: c.size, hash: c.newHash(c.kind, c.size), mismatch: errWrongHash}
	return &stream{source: c, size: c.size, content: checked}, nil
}

func (r *stream) Read(p []byte) (int, error) {
	if r.source == nil {
		return 0, fs.ErrClosed
	}
	n, err := r.content.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = r.source.explain(err)
	}
	return n, err
}

func (r *stream) Close() error {
	if r.source != nil {
		r.source.close()
		r.source = nil
	}
	return nil
}
