package stage

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/scan"
)

// inMemory is the size up to which a file is read once, whole. A larger one is
// streamed for each pass, and each pass checks that it saw the same bytes.
const inMemory = 8 << 20

// errUnread is a failure to read one file, which costs only that file.
var errUnread = errors.New("the file changed or failed while it was read")

// A content is one file or link target on its way into the repository.
type content struct {
	id   pack.ID
	st   fsguard.Stat
	data []byte
	file openFile // set instead of data for a file that is large, or not loaded
}

// An openFile is one of the workspace, or a copy of a database's.
type openFile interface {
	io.ReaderAt
	Stat() (fsguard.Stat, error)
}

// A cancellable lets an interrupt end the reading of a huge file.
type cancellable struct {
	openFile
	ctx context.Context
}

func (c cancellable) ReadAt(p []byte, offset int64) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.openFile.ReadAt(p, offset)
}

func (c *content) reader() *io.SectionReader {
	if c.file != nil {
		return io.NewSectionReader(c.file, 0, c.st.Size)
	}
	return io.NewSectionReader(bytes.NewReader(c.data), 0, int64(len(c.data)))
}

// steady reports whether a file that is read in place is still as c describes it.
func (c *content) steady() bool {
	if c.file == nil {
		return true
	}
	now, err := c.file.Stat()
	return err == nil && stampOf(now) == stampOf(c.st)
}

// onlyGrew reports whether a file that is not steady is longer now, as a log is, and
// still starts with what was read, which the vault calls name.
func (c *content) onlyGrew(v Vault, name pack.ID) bool {
	now, err := c.file.Stat()
	if err != nil || now.Size <= c.st.Size {
		return false
	}
	id, err := pack.HashBlob(c.st.Size, c.reader())
	return err == nil && v.Name(id) == name
}

// load reads the open file. It hashes a large one, and leaves the rest to [content.hash].
func (c *content) load(buffer *[]byte) (err error) {
	if c.st.Size > inMemory {
		c.id, err = pack.HashBlob(c.st.Size, c.reader())
	} else {
		if int64(cap(*buffer)) < c.st.Size {
			*buffer = make([]byte, c.st.Size, min(2*c.st.Size+4096, inMemory))
		}
		c.data = (*buffer)[:c.st.Size]
		_, err = io.ReadFull(c.reader(), c.data)
	}
	if err != nil || !c.steady() {
		return errUnread
	}
	if c.st.Size <= inMemory {
		c.file = nil
	}
	return nil
}

// hash gives loaded content its id.
func (c *content) hash() pack.ID {
	if c.id.IsZero() {
		c.id = pack.Hash(plumbing.BlobObject, c.data)
	}
	return c.id
}

func (c *content) scan(scanner *scan.Scanner, path fsguard.Address) ([]scan.Finding, error) {
	if c.file == nil {
		return scanner.Bytes(path, c.data), nil
	}
	pr, pw := io.Pipe()
	hashed := make(chan pack.ID)
	go func() {
		id, _ := pack.HashBlob(c.st.Size, io.TeeReader(c.reader(), pw))
		_ = pw.Close()
		hashed <- id
	}()
	findings, err := scanner.Reader(path, pr)
	_, _ = io.Copy(io.Discard, pr) // a scan may end early; the hash may not
	if id := <-hashed; id != c.id || err != nil {
		return nil, errUnread
	}
	return findings, nil
}

func (w *walker) packed() int64 {
	if w.Into == nil {
		return 0
	}
	if w.Vault != nil {
		return w.Into.Size() + w.Vault.Size()
	}
	return w.Into.Size()
}

// yields reports whether the file gives way to a lenient budget.
func (b *Budget) yields(st fsguard.Stat) bool { return b.Lenient && st.Size > 1<<20 }

// lacksRoom goes by the file's own size, so that the answer costs no compression.
func (w *walker) lacksRoom(st fsguard.Stat) bool {
	return w.Budget.yields(st) && st.Size > w.Budget.Bytes-w.packed()
}

// store adds c to the batch. A large file meets the budget as it is written,
// since others may be taking the room meanwhile.
func (w *walker) store(e *entry, c *content) error {
	if w.Into == nil {
		return nil
	}
	if c.file == nil && !w.Budget.yields(c.st) {
		return w.Into.Add(plumbing.BlobObject, c.id, c.data)
	}
	err := w.Into.AddStreamUpTo(w.Budget.Bytes-w.packed()+w.Into.Size(), c.id, c.st.Size, c.reader())
	switch {
	case errors.Is(err, errs.Conflict):
		return errUnread
	case errors.Is(err, errs.Exhausted) && w.Budget.Lenient:
		e.leaveOut(OverBudget)
		return nil
	case errors.Is(err, errs.Exhausted):
		return w.Budget.refusal()
	}
	return err
}
