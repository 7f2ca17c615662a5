package vault

import (
	"errors"
	"io"
	"io/fs"

	"github.com/sprawlctl/sprawl/errs"
)

// Open streams a content. Each piece is authenticated before a byte of it is given,
// so a read may fail midway but is never wrong.
func (v *Vault) Open(name Name) (io.ReadCloser, error) {
	o, err := v.objects()
	if err != nil {
		return nil, err
	}
	r := &reader{vault: v, objects: o, codec: codecs.Get().(*codec)}
	kind, body, err := r.codec.unseal(o, filePath(name))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, o.explainAbsence(name)
	case err != nil:
	case kind == list:
		r.chunks, err = parseList(body)
	default:
		r.unread, err = r.codec.content(kind, body)
	}
	if err != nil {
		return nil, o.explain(filePath(name), err)
	}
	return r, nil
}

// Read returns a content whole.
func (v *Vault) Read(name Name) ([]byte, error) {
	r, err := v.Open(name)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	return data, nil
}

// Check reads all of a content.
func (v *Vault) Check(name Name) error {
	r, err := v.Open(name)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.Copy(io.Discard, r)
	return err
}

type reader struct {
	vault   *Vault
	objects objects
	codec   *codec // nil once closed
	unread  []byte
	chunks  []Name // still to come
}

func (r *reader) Read(p []byte) (int, error) {
	if r.codec == nil {
		return 0, fs.ErrClosed
	}
	for len(r.unread) == 0 {
		if err := r.next(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// next never passes over a chunk that it could not read.
func (r *reader) next() error {
	if len(r.chunks) == 0 {
		return io.EOF
	} else if err := r.vault.ctx.Err(); err != nil {
		return err
	}
	path := chunkPath(r.chunks[0])
	kind, body, err := r.codec.unseal(r.objects, path)
	if err == nil {
		r.unread, err = r.codec.content(kind, body)
	}
	if err != nil {
		return r.objects.explain(path, err)
	}
	r.chunks = r.chunks[1:]
	return nil
}

func (r *reader) Close() error {
	if r.codec != nil {
		codecs.Put(r.codec)
		r.codec = nil
	}
	return nil
}

// ErrAbsent matches the failure to read what no key has saved here.
var ErrAbsent = errors.New("it is not in the vault")

const mendHint = "bring the vault back from a backup of sprawl's home, or use another checkpoint"

// absent reads the same with a vault and with none, since a travel makes one after its preview.
func absent() error {
	return errs.New(errs.NotFound, "%w", ErrAbsent).WithHint("no bundle or clone carries private files; if it was saved here, " + mendHint)
}

// explain names the cause of a failure to read an object that should be there.
func (o objects) explain(path string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return errs.New(errs.Corrupt, "the vault's piece %s is missing", o.dir.Path(path)).WithHint(mendHint)
	case errors.Is(err, ErrDamaged):
		return errs.New(errs.Corrupt, "the vault's piece %s is damaged", o.dir.Path(path)).WithHint(mendHint)
	}
	return err
}

func (o objects) explainAbsence(name Name) error {
	id, _ := holder(o.dir.At(".."), name) // it is absent either way
	if id != "" && id != o.key.id {
		return errs.New(errs.Denied, "it was saved under another key (%s) than the one in %s (%s)", id, o.key.path, o.key.id).
			WithHint("name the file of that key in SPRAWL_KEY_FILE")
	}
	return absent()
}
