package store

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"strconv"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/stage"
)

// Format is the version of the state folder that this code writes. It reads every earlier one.
const Format = 2

const formatFile = "format"

// A Log is one workspace's part of the store, for as long as its transaction.
type Log struct {
	*ledger.View
	ID      string
	Folder  *fsguard.Store
	Content *ledger.CAS

	tx        *Tx
	writer    *ledger.Writer
	reader    *stage.Reader
	manifests map[string]func() (stage.Manifest, error)
	versioned bool // the format file is up to date
}

// Log opens the ledger and content store of a workspace, whose files may be gone.
func (tx *Tx) Log(ctx context.Context, id string) (l *Log, err error) {
	if l := tx.logs[id]; l != nil {
		return l, nil
	}
	l = &Log{ID: id, Folder: tx.Folder(id), Content: ledger.OpenCAS(tx.Folder(id)), tx: tx}
	l.reader = stage.NewReader(tx.Objects, l.Read)
	l.manifests = map[string]func() (stage.Manifest, error){}
	if l.versioned, err = checkFormat(l.Folder); err != nil {
		return nil, err
	}
	if !tx.Writing() {
		l.View, err = ledger.Open(l.Folder).View()
	} else if l.writer, err = ledger.Open(l.Folder).Begin(ctx); err == nil {
		l.View = l.writer.View
	}
	if err != nil {
		return nil, err
	}
	tx.logs[id] = l
	return l, nil
}

func checkFormat(folder *fsguard.Store) (versioned bool, err error) {
	data, err := folder.ReadFile(formatFile)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	version, err := strconv.Atoi(strings.TrimSpace(string(data)))
	switch {
	case err != nil:
		return false, errs.New(errs.Corrupt, "%s does not hold a version number", folder.Path(formatFile)).
			WithHint("delete that file; the next checkpoint writes it again")
	case version > Format:
		return false, errs.New(errs.Unsupported, "this workspace's state has format %d, and this sprawl reads up to %d", version, Format).
			WithHint("upgrade sprawl")
	}
	return version == Format, nil
}

func (l *Log) close() {
	if l.writer != nil {
		_ = l.writer.Close()
	} else {
		_ = l.Close()
	}
}

// Add queues a record, which the log's lookups see at once.
func (l *Log) Add(run, who string, r history.Record, keys ...string) (ledger.Record, error) {
	e := history.Entry(run, who, r, keys...)
	if l.writer == nil {
		return ledger.Record{}, errs.New(errs.Invalid, "cannot record %s in a read-only transaction", e.Kind)
	}
	e.Time = l.tx.now()
	return l.writer.Add(e)
}

// Sync makes the queued records durable.
func (l *Log) Sync() error {
	if !l.versioned {
		if err := l.Folder.WriteFile(formatFile, []byte(strconv.Itoa(Format)+"\n"), 0o644); err != nil {
			return err
		}
		l.versioned = true
	}
	return l.writer.Sync()
}

// SyncFound makes durable what earlier writers recorded, one of whom may have died first.
func (l *Log) SyncFound() error { return l.writer.SyncFound() }

// WorkspaceID returns the id that manifests give. The first writer draws it; until
// then a reader gets "".
func (l *Log) WorkspaceID() (string, error) {
	created, err := history.Get[history.Created](l.View, history.CreatedKey)
	if created != nil {
		return created.ID, err
	} else if err != nil || l.writer == nil {
		return "", err
	}
	var id [16]byte
	_, _ = rand.Read(id[:]) // documented never to fail
	_, err = l.Add(history.DefaultRun, history.DefaultActor, history.Created{ID: hex.EncodeToString(id[:])})
	return hex.EncodeToString(id[:]), err
}

// Cache returns the folder for what can be rebuilt.
func (l *Log) Cache() *fsguard.Store { return l.Folder.Sub("cache") }

// Read returns what the content store has under digest, having checked it.
func (l *Log) Read(digest string) ([]byte, error) { return l.Content.Get(ledger.Digest(digest)) }

// Snapshot opens a checkpoint's files.
func (l *Log) Snapshot(c *history.Checkpoint) (*stage.Snapshot, error) {
	s, err := l.reader.Load(plumbing.NewHash(c.Tree), c.Manifest)
	if err == nil {
		s.VaultName = l.tx.Vault.Name
	}
	return s, err
}

// Needs is [history.Needs]. With a manifest that cannot be read, it is what the
// record alone tells, beside the error.
func (l *Log) Needs(c *history.Checkpoint) (history.Needed, error) {
	m, err := l.Manifest(c)
	return history.Needs(c, m), err
}

// Manifest reads each one once.
func (l *Log) Manifest(c *history.Checkpoint) (stage.Manifest, error) {
	if l.manifests[c.Manifest] == nil {
		digest := c.Manifest
		l.manifests[digest] = sync.OnceValues(func() (stage.Manifest, error) { return stage.ReadManifest(l.Read, digest) })
	}
	return l.manifests[c.Manifest]()
}
