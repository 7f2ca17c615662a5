package stage

import (
	"context"
	"errors"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/scan"
)

const rereads = 4

// readEntry reads a file or link whose content may be new: hash, scan, store.
func (w *walker) readEntry(at *visit, e *entry, st fsguard.Stat) error {
	return w.readAs(at, e, st, "")
}

// readAs is readEntry, or with a reason puts the content in the vault unseen.
func (w *walker) readAs(at *visit, e *entry, st fsguard.Stat, private Reason) error {
	if err := w.countAhead(); err != nil {
		return err
	}
	buffer := <-w.buffers
	defer func() { w.buffers <- buffer }()
	old := *e
	for range rereads {
		if err := context.Cause(w.ctx); err != nil {
			return err
		}
		*e = entry{name: old.name, flags: old.flags & nameVerdicts}
		err := errUnread
		switch st.Kind {
		case fsguard.Missing:
			e.clear()
			return nil
		case fsguard.Link:
			err = w.readLink(at, e, &old, st, private)
		case fsguard.File:
			err = w.readFile(at, e, &old, &buffer, private)
		}
		switch {
		case errors.Is(err, errDeferred):
			*e = old
			return nil
		case !errors.Is(err, errUnread):
			return errors.Join(err, w.progress())
		case at.set != nil && at.set.Open(e.name) != nil:
			at.torn = true
			return nil
		}
		if st, err = at.lstat(e.name); err != nil {
			break
		}
	}
	e.mode = filemode.Regular
	if st.Kind == fsguard.Folder {
		e.mode = filemode.Dir
	}
	e.leaveOut(Unreadable)
	return nil
}

func (w *walker) readLink(at *visit, e, old *entry, st fsguard.Stat, private Reason) error {
	target, err := at.dir.Readlink(e.name)
	if err != nil {
		return errUnread
	}
	c := &content{st: st, data: []byte(target)}
	c.st.Size = int64(len(target))
	c.hash()
	e.restamp(filemode.Symlink, st, w.Now)
	if private != "" {
		return w.setAside(at, e, old, c, private)
	}
	return w.admit(at, e, old, c, noFilter)
}

func (w *walker) readFile(at *visit, e, old *entry, buffer *[]byte, private Reason) error {
	if at.set != nil && at.set.Open(e.name) != nil {
		c := &content{file: at.set.Open(e.name), st: at.set.Lstat(e.name)}
		e.restamp(w.modeOf(at, old, c.st), c.st, at.setOpened)
		e.set(inDatabase, true)
		return w.readContent(at, e, old, c, buffer, private)
	}
	f, st, err := at.dir.OpenStat(e.name)
	if err != nil {
		return errUnread
	}
	defer f.Close()
	c := &content{file: cancellable{f, w.ctx}, st: st}
	if c.st.Size%smallestPage == 0 && f.IsDatabase() && at.deferToSet(e.name) {
		return errDeferred
	}
	e.restamp(w.modeOf(at, old, c.st), c.st, w.outwait(c.st))
	e.set(trusted, e.is(trusted) && !f.MayChangeUnseen(c.st))
	return w.readContent(at, e, old, c, buffer, private)
}

func (w *walker) readContent(at *visit, e, old *entry, c *content, buffer *[]byte, private Reason) error {
	if w.isProgram(at, e, c, private) && !w.staysSaved(at, old) {
		e.leaveOut(Ignored)
		w.stampOutput(e, c.st)
		return nil
	} else if private != "" {
		return w.setAside(at, e, old, c, private)
	}
	filter := filterOf(at, e.name)
	e.set(underLFS, filter == lfsFilter)
	if e.is(underLFS) {
		if stored, err := w.storePointer(at, e, c.file, c.st); stored || err != nil {
			return err
		}
	}
	if w.tooLarge(c.st) {
		// Only a version of the same size could be this content, so a huge new
		// file is never read.
		versions, err := w.held.versions(at, old)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(versions, func(id pack.ID) bool {
			size, err := w.Objects.Size(id)
			return err == nil && size == c.st.Size
		}) {
			return w.setAside(at, e, old, c, Large)
		}
	}
	// It was read once, to see whether the repository has it already.
	if old.why() == OverBudget && old.stamp == e.stamp && at.sameVerdicts() && w.lacksRoom(c.st) {
		e.leaveOut(OverBudget)
		return nil
	}
	if err := c.load(buffer); err != nil {
		return err
	}
	return w.admit(at, e, old, c, filter)
}

func (w *walker) tooLarge(st fsguard.Stat) bool {
	return st.Kind == fsguard.File && st.Size > w.Limits.FileSize && !w.Include.Large
}

// restamp gives e the stamp of a file whose content is read after now.
func (e *entry) restamp(mode filemode.FileMode, st fsguard.Stat, now int64) {
	e.setMode(mode, st)
	e.stamp, e.perm = stampOf(st), uint16(st.Perm)
	e.set(trusted, st.SettledAt(now))
	e.set(volatile, st.Links > 1)
}

// modeOf returns a file's mode in the tree. Where the disk has no executable
// bit to speak of, or no links, git keeps what the index has.
func (w *walker) modeOf(at *visit, old *entry, st fsguard.Stat) filemode.FileMode {
	kept := old.mode
	if (at.repo.NoFileMode || at.repo.NoSymlinks) && (!old.stored() || old.isLink() || !at.sameGit) {
		indexed, _ := at.indexed(old.name)
		kept = indexed.Mode
	}
	switch {
	case at.repo.NoSymlinks && kept == filemode.Symlink:
		return kept
	case at.repo.NoFileMode && kept == filemode.Executable, !at.repo.NoFileMode && st.Perm&0o100 != 0:
		return filemode.Executable
	}
	return filemode.Regular
}

// admitIfClean decides whether content enters the tree. What the repository already
// holds passes; everything else is scanned first.
func (w *walker) admitIfClean(at *visit, e, old *entry, c *content, filter filter) error {
	path := at.addr.Join(e.name)
	e.id = c.hash()
	if held, err := w.held.atPath(at, old, c.id); held || err != nil {
		return err
	}
	if !w.lacksRoom(c.st) && w.committedByKey(at, e.name, c) {
		return w.store(e, c)
	}
	if e.isLink() || c.st.Links > 1 {
		w.report(nil, path)
	}
	if filter == encryptingFilter {
		return w.setAside(at, e, old, c, Sensitive)
	}
	if w.tooLarge(c.st) {
		return w.setAside(at, e, old, c, Large)
	}
	if why, err := w.heldPrivate(old, c); err != nil {
		return err
	} else if why != "" {
		e.linger(true)
		return w.setAside(at, e, old, c, why)
	}
	if w.lacksRoom(c.st) {
		held, err := w.held.elsewhere(c.id, c.st.Size, true)
		if !held {
			e.leaveOut(OverBudget)
		}
		return err
	}
	findings, err := c.scan(w.Scanner, path)
	if err != nil {
		return err
	}
	if held, err := w.held.elsewhere(c.id, c.st.Size, len(findings) > 0); held || err != nil {
		return err
	}
	if len(findings) > 0 && w.Objects.SHA256() {
		if moved, err := w.held.elsewhere(w.key(c), 0, true); err != nil {
			return err
		} else if moved {
			return w.store(e, c)
		}
	}
	if len(findings) > 0 {
		versions, err := w.held.versions(at, old)
		if err != nil {
			return err
		}
		if findings, err = w.blobs.Fresh(path, e.mode, findings, versions...); err != nil {
			return err
		}
	}
	if len(findings) > 0 {
		w.report(findings, "")
		return w.setAside(at, e, old, c, Sensitive)
	}
	if w.restricted(at, c.st) && w.mayKeep(path, c.st.Size) {
		return w.setAside(at, e, old, c, Restricted)
	}
	return w.store(e, c)
}

func (w *walker) report(findings []scan.Finding, link fsguard.Address) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.findings = append(w.findings, findings...)
	if link != "" {
		w.links = append(w.links, link)
	}
}

// progress counts a file, and stops a capture that has outgrown its budget.
func (w *walker) progress() error {
	packed := w.packed()
	if packed > w.Budget.Bytes && !w.Budget.Lenient {
		return w.Budget.refusal()
	}
	if w.Progress != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.staged++
		w.Progress(Progress{Files: w.staged, Bytes: packed})
	}
	return nil
}
