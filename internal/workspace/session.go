package workspace

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitdir"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/record"
	"github.com/sprawlctl/sprawl/scan"
)

// Format is the version of the state folder that this code reads and writes.
const Format = 1

const (
	formatFile = "format"
	lockFile   = "lock"
	// lockWait outlasts another writer's first checkpoint of a large tree.
	lockWait = 2 * time.Minute
)

// A Session is one operation's view of a workspace. A writing session holds
// the lock that all sprawl writers of the repository share, so any temporary
// or git lock of ours that it finds belongs to the dead.
type Session struct {
	*Workspace
	Root    *fsguard.Root
	Git     *gitdir.Dir
	Head    gitdir.Head
	Limits  Limits
	Allow   []string // sprawl.allowSecret
	Scanner *scan.Scanner
	Ledger  *ledger.View

	writer    *ledger.Writer
	lock      *fsguard.Lock
	versioned bool // the format file exists
}

// Read starts a session that takes no lock and writes nothing.
func (w *Workspace) Read(ctx context.Context) (*Session, error) {
	return w.start(ctx, func(s *Session) (err error) {
		s.Ledger, err = w.ledger.View()
		return err
	})
}

// Write waits its turn among writers and starts a session.
func (w *Workspace) Write(ctx context.Context) (*Session, error) {
	return w.start(ctx, func(s *Session) (err error) {
		if w.plain {
			return errs.New(errs.NotFound, "%s has no repository", w.Path).WithHint("run `sprawlctl init` there")
		}
		if err := CheckRoot(s.Git); err != nil {
			return err
		}
		if s.lock, err = s.Git.Shared.Lock(ctx, lockFile, lockWait); err != nil {
			return err
		}
		if err := errors.Join(s.Git.SweepLocks(), s.Git.KeepState()); err != nil {
			return err
		}
		if s.writer, err = w.ledger.Begin(ctx); err != nil {
			return err
		}
		s.Ledger = s.writer.View
		return nil
	})
}

func (w *Workspace) start(ctx context.Context, enter func(*Session) error) (_ *Session, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := w.checkOpen(); err != nil {
		return nil, err
	}
	s := &Session{Workspace: w}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	open := gitdir.Open
	if w.plain {
		open = gitdir.Plain
	}
	if s.Git, err = open(ctx, w.Path); err != nil {
		return nil, err
	}
	if s.Limits, err = w.Limits.resolve(s.Git.Config); err != nil {
		return nil, err
	}
	s.Allow = s.Git.Config.All("sprawl.allowSecret")
	if s.Scanner, err = scan.New(scan.Options{Rules: w.Rules, Allow: s.Allow}); err != nil {
		return nil, err
	}
	if err := s.checkFormat(); err != nil {
		return nil, err
	}
	var reserved []string
	if !w.plain {
		reserved = []string{s.Git.Git.Root(), s.Git.Common.Root()}
	}
	if s.Root, err = fsguard.OpenRoot(ctx, w.Path, reserved...); err != nil {
		return nil, err
	}
	if err := enter(s); err != nil {
		return nil, err
	}
	if !w.plain {
		if s.Head, err = s.Git.Head(); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *Session) checkFormat() error {
	data, err := s.Git.State.ReadFile(formatFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	s.versioned = true
	switch version, err := strconv.Atoi(strings.TrimSpace(string(data))); {
	case err != nil:
		return errs.New(errs.Corrupt, "%s does not hold a version number", s.Git.State.Path(formatFile)).
			WithHint("delete that file; the next checkpoint writes it again")
	case version > Format:
		return errs.New(errs.Unsupported, "this workspace's state has format %d, and this sprawl reads up to %d", version, Format).
			WithHint("upgrade sprawl")
	}
	return nil
}

// Close ends the session. Records that were not synced are dropped. What was
// promised is durable by now, so there is nothing left to report.
func (s *Session) Close() {
	if s.writer != nil {
		_ = s.writer.Close()
	} else if s.Ledger != nil {
		_ = s.Ledger.Close()
	}
	if s.lock != nil {
		_ = s.lock.Unlock()
	}
	if s.Root != nil {
		_ = s.Root.Close()
	}
}

// Writing reports whether the session holds the lock.
func (s *Session) Writing() bool { return s.writer != nil }

// Add queues a record, which the session's lookups see at once.
func (s *Session) Add(e ledger.Entry) (ledger.Record, error) {
	if s.writer == nil {
		return ledger.Record{}, errs.New(errs.Invalid, "cannot record %s in a read-only transaction", e.Kind)
	}
	if e.Time.IsZero() {
		e.Time = s.Now()
	}
	return s.writer.Add(e)
}

// Sync makes the queued records durable.
func (s *Session) Sync() error {
	if !s.versioned {
		if s.Path != "" { // a sibling has no files
			gitdir.SweepInit(s.Git.Common.At(s.Path)) // in case the repository's maker died first
		}
		if err := s.Git.State.WriteFile(formatFile, []byte(strconv.Itoa(Format)+"\n"), 0o644); err != nil {
			return err
		}
		s.versioned = true
	}
	return s.writer.Sync()
}

// ID returns the workspace's id. It lives in the ledger, so it follows the
// history through a move or a bundle. The first writer draws it; until then a
// reader gets "".
func (s *Session) ID() (string, error) {
	var data struct {
		ID string `json:"id"`
	}
	if found, err := s.Lookup(record.Workspace, &data); found || err != nil || !s.Writing() {
		return data.ID, err
	}
	var id [16]byte
	_, _ = rand.Read(id[:]) // documented never to fail
	data.ID = hex.EncodeToString(id[:])
	_, err := s.Add(ledger.Entry{
		Run: record.DefaultRun, Who: record.DefaultActor, Kind: record.KindCreated,
		Data: data, Keys: []string{record.Workspace},
	})
	return data.ID, err
}

// Lookup decodes the data of the latest record that set key.
func (s *Session) Lookup(key string, into any) (found bool, err error) {
	r, found, err := s.Ledger.Get(key)
	if !found || err != nil {
		return false, err
	}
	return true, r.Decode(into)
}

// Swapped reports whether the workspace's path names another folder than it
// did when the workspace was opened.
func (s *Session) Swapped() (bool, error) {
	now, err := s.Root.Lstat("")
	if err != nil {
		return false, err
	}
	moved, err := s.Root.Moved()
	return moved || now.Inode != s.opened.Inode || now.Device != s.opened.Device, err
}

// DiskTime returns the filesystem's idea of now, in nanoseconds. File times
// are compared with it, since that clock may be coarse or another machine's.
func (s *Session) DiskTime() (int64, error) {
	if err := s.Git.Shared.Touch(lockFile); err != nil {
		return 0, err
	}
	st, err := s.Git.Shared.Info(lockFile)
	return st.Ctime, err
}
