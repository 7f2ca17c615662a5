package vault

import (
	"bytes"
	"io"
	"os"
	"slices"
	"sync"

	"github.com/klauspost/compress/flate"
)

// An object's file is AES-256-GCM of one of these bytes and a body. Its path in the
// key's folder is the additional data, so it opens under no other name.
const (
	plain    byte = iota // content
	deflated             // content, compressed
	list                 // the names of chunks
)

const (
	nameSize = len(Name{})
	// maxObject bounds what a damaged file can make us read. A list of this size
	// stands for 200 GiB or more.
	maxObject = 32 << 20
)

func filePath(name Name) string { return filesFolder + "/" + name.String() }

func chunkPath(name Name) string { return chunksFolder + "/" + name.String() }

// A codec has the buffers for one object at a time. What it returns is valid until
// its next use.
type codec struct {
	sealed   []byte
	body     bytes.Buffer
	deflater *flate.Writer
	inflater io.ReadCloser
}

var codecs = sync.Pool{New: func() any { return new(codec) }}

// seal returns an object's file. Content is compressed if that makes it smaller.
func (c *codec) seal(k *key, path string, kind byte, body []byte) []byte {
	if kind == list || !c.deflate(body) {
		c.body.Reset()
		c.body.WriteByte(kind)
		c.body.Write(body)
	}
	c.sealed = k.aead.Seal(c.sealed[:0], nil, c.body.Bytes(), []byte(path))
	return c.sealed
}

// deflate reports whether it gained anything. Its writes, to memory, cannot fail.
func (c *codec) deflate(content []byte) bool {
	const worthIt = 512 // below which the compressor costs more to set up than it saves
	if len(content) < worthIt {
		return false
	}
	if c.deflater == nil {
		c.deflater, _ = flate.NewWriter(nil, flate.BestSpeed)
	}
	c.body.Reset()
	c.body.WriteByte(deflated)
	c.deflater.Reset(&c.body)
	_, _ = c.deflater.Write(content)
	_ = c.deflater.Close()
	return c.body.Len() < len(content)
}

// unseal reads and authenticates an object.
func (c *codec) unseal(o objects, path string) (kind byte, body []byte, _ error) {
	file, err := o.dir.OpenHandle(path, os.O_RDONLY, 0)
	if err != nil {
		return 0, nil, err
	}
	defer file.Close()
	st, err := file.Stat()
	if err != nil {
		return 0, nil, err
	} else if st.Size > maxObject {
		return 0, nil, ErrDamaged
	}
	c.sealed = slices.Grow(c.sealed[:0], int(st.Size))[:st.Size]
	if _, err := io.ReadFull(file, c.sealed); err != nil {
		return 0, nil, err
	}
	opened, err := o.key.aead.Open(c.sealed[:0], nil, c.sealed, []byte(path))
	if err != nil || len(opened) == 0 {
		return 0, nil, ErrDamaged
	}
	return opened[0], opened[1:], nil
}

// content returns what the body of a small file or a chunk stands for.
func (c *codec) content(kind byte, body []byte) ([]byte, error) {
	if kind == plain {
		return body, nil
	} else if kind != deflated {
		return nil, ErrDamaged
	}
	if c.inflater == nil {
		c.inflater = flate.NewReader(nil)
	}
	_ = c.inflater.(flate.Resetter).Reset(bytes.NewReader(body), nil) // which reads nothing yet
	c.body.Reset()
	n, err := c.body.ReadFrom(io.LimitReader(c.inflater, maxChunk+1))
	if err != nil || n > maxChunk {
		return nil, ErrDamaged
	}
	return c.body.Bytes(), nil
}

func parseList(body []byte) (chunks []Name, _ error) {
	if len(body)%nameSize != 0 {
		return nil, ErrDamaged
	}
	for name := range slices.Chunk(body, nameSize) {
		chunks = append(chunks, Name(name))
	}
	return chunks, nil
}
