package owner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// fileRefs are refs in git's files format: a file for each ref and each log,
// and packed-refs beneath them.
type fileRefs struct{ *GitDir }

// Packing writes packed-refs before it removes a loose ref, so reading in the
// opposite order misses nothing.
func (d fileRefs) read(name string) (Ref, error) {
	ref, found, err := readLoose(d.home(name), name)
	if found || err != nil || perWorktree(name) {
		return ref, err
	}
	err = d.withPacked(func(p packedRefs) error {
		ref, err = p.find(name)
		return err
	})
	return ref, err
}

func readLoose(home *fsguard.Store, name string) (ref Ref, found bool, err error) {
	st, err := home.Info(name)
	if absent(err) || err == nil && (st.Kind == fsguard.Missing || st.Kind == fsguard.Folder) {
		return Ref{}, false, nil
	}
	if st.Kind == fsguard.Link { // as core.preferSymlinkRefs makes them
		target, _ := home.Readlink(name)
		if ref, ok := parseLoose(name, symbolicPrefix+filepath.ToSlash(target)); ok {
			return ref, true, nil
		}
	}
	data, err := home.ReadFile(name)
	if absent(err) || errors.Is(err, syscall.EISDIR) {
		return Ref{}, false, nil
	}
	if err != nil {
		return Ref{}, false, err
	}
	ref, ok := parseLoose(name, string(data))
	if !ok {
		return Ref{}, false, damagedRef(home.Path(name), "holds neither an object id nor the name of a ref")
	}
	return ref, true, nil
}

// parseLoose is strict, where go-git reads garbage as the zero id.
func parseLoose(name, text string) (Ref, bool) {
	if target, ok := strings.CutPrefix(text, symbolicPrefix); ok {
		target = strings.Trim(target, blanks)
		return Ref{Name: name, Target: target}, validTarget(target)
	}
	if end := strings.IndexAny(text, blanks); end >= 0 {
		text = text[:end]
	}
	ref, ok := parseID([]byte(text))
	ref.Name = name
	return ref, ok
}

func (d fileRefs) list(prefix string) ([]Ref, error) {
	refs, err := d.looseRefs(prefix)
	if err != nil {
		return nil, err
	}
	loose := make(map[string]bool, len(refs))
	for _, ref := range refs {
		loose[ref.Name] = true
	}
	err = d.withPacked(func(p packedRefs) error {
		return p.each(prefix, func(r packedRef) bool {
			if !loose[r.Name] {
				refs = append(refs, r.Ref)
			}
			return true
		})
	})
	return refs, err
}

func (d fileRefs) looseRefs(prefix string) ([]Ref, error) {
	start := "refs"
	if dir := path.Dir(prefix); strings.HasPrefix(dir, "refs/") {
		start = dir
	}
	var refs []Ref
	for _, home := range d.homes() {
		err := walkFiles(home, start, func(name string, _ fsguard.Stat) error {
			if !strings.HasPrefix(name, prefix) || checkRef(name) != nil || !d.belongsIn(home, name) {
				return nil
			}
			ref, found, err := readLoose(home, name)
			if found {
				refs = append(refs, ref)
			}
			if errors.Is(err, errs.Corrupt) && fsguard.Litter(path.Base(name)) {
				return nil // desktop.ini could be a ref's name, but this one is not
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return refs, nil
}

// As git does, log passes over lines that it cannot read.
func (d fileRefs) log(name string) (entries []LogEntry, err error) {
	data, err := d.home(name).ReadFile("logs/" + name)
	if absent(err) || errors.Is(err, syscall.EISDIR) {
		return nil, nil
	}
	for line := range strings.Lines(string(data)) {
		if log, _, next, ok := parseLogLine(line); ok {
			entries = append(entries, LogEntry{next.Value(), log})
		}
	}
	return entries, err
}

// parseLogLine undoes [Reflog.line].
func parseLogLine(line string) (log Reflog, old, next Ref, ok bool) {
	head, message, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
	oldID, head, _ := strings.Cut(head, " ")
	id, who, _ := strings.Cut(head, " ")
	name, who, _ := strings.Cut(who, "<")
	email, stamp, _ := strings.Cut(who, "> ")
	old, _ = parseID([]byte(oldID)) // all zeros in a first line
	next, ok = parseID([]byte(id))
	when, dated := ParseTime(stamp)
	return Reflog{strings.TrimSuffix(name, " "), email, when, message}, old, next, ok && dated
}

func (d fileRefs) logged() ([]plumbing.Hash, error) { return idsIn(d.Git, "logs") }

func (d fileRefs) update(ctx context.Context, old, next Ref, log *Reflog) error {
	name := next.Name
	// With another ref in the way, there is no place for the lock.
	if err := d.compare(name, old.ID); err != nil {
		return err
	}
	l, err := newLocker(d.Common, fmt.Appendf(nil, "%x\n", next.raw()), time.Time{})
	if err != nil {
		return err
	}
	defer l.close()
	target := d.fromCommon(d.home(name), name)
	if err := l.lock(ctx, target, lockWait); err != nil {
		return err
	}
	if err := d.compare(name, old.ID); err != nil {
		return err
	}
	// Refs that git has deleted or failed to create leave empty folders.
	removeEmptyTree(ctx, d.home(name), name)
	for _, ref := range d.logsOf(name, log) {
		if err := d.appendLog(ctx, ref, log.line(old, next)); err != nil {
			return err
		}
	}
	return l.commit(target)
}

// removeEmptyTree removes the folders at and below dir that hold no file.
func removeEmptyTree(ctx context.Context, s *fsguard.Store, dir string) {
	if st, _ := s.Info(dir); st.Kind != fsguard.Folder {
		return
	}
	names, _ := s.Names(dir)
	for _, name := range names {
		removeEmptyTree(ctx, s, dir+"/"+name)
	}
	removeFolder(ctx, s, dir)
}

// removeFolder removes dir if it is an empty folder. Store.Remove would as
// readily remove a ref that git has just put in the folder's place.
func removeFolder(ctx context.Context, s *fsguard.Store, dir string) bool {
	parent, err := fsguard.OpenRoot(ctx, s.Path(path.Dir(dir)))
	if err != nil {
		return false
	}
	defer func() { _ = parent.Close() }()
	batch := parent.NewBatch()
	defer batch.Abort()
	removed, _ := batch.RemoveFolder(fsguard.Address(path.Base(dir)))
	return removed
}

// ParseTime reads a time as git stores it, such as "1700000000 +0230".
func ParseTime(text string) (time.Time, bool) {
	stamp, zone, _ := strings.Cut(text, " ")
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	hhmm, zoneErr := strconv.ParseInt(zone, 10, 16)
	return time.Unix(seconds, 0).In(time.FixedZone("", int(hhmm/100*3600+hhmm%100*60))), err == nil && zoneErr == nil && seconds >= 0
}

// line takes a log that is tidied.
func (r *Reflog) line(old, next Ref) string {
	return fmt.Sprintf("%x %x %s <%s> %d %s\t%s\n", old.raw(), next.raw(), r.Name, r.Email, r.When.Unix(), r.When.Format("-0700"), r.Message)
}

func (d fileRefs) appendLog(ctx context.Context, name, line string) error {
	home, log := d.home(name), "logs/"+name
	removeEmptyTree(ctx, home, log)
	kept, err := d.keepsLog(name, func() (bool, error) {
		st, err := home.Info(log)
		return st.Kind != fsguard.Missing, err
	})
	if err != nil || !kept {
		return err
	}
	return inFolder(home, log, func() error {
		file, err := home.OpenHandle(log, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
		if err != nil {
			return err
		}
		_, err = file.Write([]byte(line))
		return errors.Join(err, file.Close())
	})
}

// A pin's file is renamed into place, with no lock.
func (d fileRefs) preparePin(ref Ref) (*Pin, error) {
	f, err := newDraft(d.Common, []byte(ref.ID.String()+"\n"), time.Time{})
	if err != nil {
		return nil, err
	}
	return &Pin{abort: f.discard, commit: func() error {
		if err := inFolder(d.Common, ref.Name, func() error { return d.Common.Rename(f.name, ref.Name) }); err != nil {
			f.discard()
			return err
		}
		return syncFolderOf(d.Common, ref.Name)
	}}, nil
}

func (fileRefs) startWorktree(git *fsguard.Store, branch string) error {
	return git.WriteFile("HEAD", fmt.Appendln(nil, symbolicPrefix, branch), 0o666)
}
