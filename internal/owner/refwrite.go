package owner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// A Reflog says who moved a ref, when and why.
type Reflog struct {
	Name, Email string
	When        time.Time
	Message     string
}

// fromCommon returns the path, from Common, of name in home.
func (d *GitDir) fromCommon(home *fsguard.Store, name string) string {
	relative, err := filepath.Rel(d.Common.Root(), home.Path(name))
	if err != nil {
		return home.Path(name)
	}
	return filepath.ToSlash(relative)
}

// UpdateRef durably moves a ref from old to next, or fails with
// [errs.Conflict]. A zero old means that the ref must not exist. As in git, a
// symbolic ref is followed, and log goes to the logs that git would keep.
func (d *GitDir) UpdateRef(ctx context.Context, name string, old, next plumbing.Hash, log *Reflog) error {
	if err := checkWrite(name, next); err != nil {
		return err
	}
	name, _, err := d.follow(name)
	if err != nil {
		return err
	}
	if old.IsZero() {
		if err := d.checkRoomFor(name); err != nil {
			return err
		}
	}
	l, err := newLocker(d.Common, []byte(next.String()+"\n"), time.Time{})
	if err != nil {
		return err
	}
	defer l.close()
	target := d.fromCommon(d.home(name), name)
	if err := l.lock(ctx, target, lockWait); err != nil {
		return err
	}
	if now, err := d.readRef(name); err != nil {
		return err
	} else if now.ID != old || now.Target != "" {
		if old.IsZero() {
			return errs.New(errs.Conflict, "%s already exists", name).WithHint("choose another name, or try again to build on it")
		}
		return errs.New(errs.Conflict, "%s is no longer at %s", name, old).WithHint("something else moved it; try again")
	}
	// Refs that git has deleted or failed to create leave empty folders.
	removeEmptyTree(ctx, d.home(name), name)
	if log != nil {
		removeEmptyTree(ctx, d.home(name), "logs/"+name)
		if err := d.logUpdate(name, log.line(old, next)); err != nil {
			return err
		}
	}
	return l.commit(target)
}

func checkWrite(name string, id plumbing.Hash) error {
	if id.IsZero() {
		return errs.New(errs.Invalid, "%q cannot be set to the zero id", name)
	}
	return checkRef(name)
}

// checkRoomFor refuses a new ref that would be another's folder, or have
// another as its folder.
func (d *GitDir) checkRoomFor(name string) error {
	if name == "HEAD" {
		return nil
	}
	clashes, err := d.Refs(name + "/")
	for dir := path.Dir(name); err == nil && dir != "refs"; dir = path.Dir(dir) {
		var ref Ref
		if ref, err = d.readRef(dir); ref.Name != "" {
			clashes = append(clashes, ref)
		}
	}
	if err != nil {
		return err
	}
	if len(clashes) > 0 {
		return errs.New(errs.Conflict, "%s cannot exist beside %s", name, clashes[0].Name).WithHint("choose another name")
	}
	return nil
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

func (r *Reflog) line(old, next plumbing.Hash) string {
	oneLine := func(text, banned string) string {
		return strings.Join(strings.FieldsFunc(text, func(c rune) bool { return c <= ' ' || strings.ContainsRune(banned, c) }), " ")
	}
	return fmt.Sprintf("%s %s %s <%s> %d %s\t%s\n", old, next, oneLine(r.Name, "<>"), oneLine(r.Email, "<>"),
		max(r.When.Unix(), 1), r.When.Format("-0700"), oneLine(r.Message, ""))
}

func (d *GitDir) logUpdate(name, line string) error {
	if err := d.appendLog(name, line); err != nil || name == "HEAD" {
		return err
	}
	if branch, _, _ := d.follow("HEAD"); branch != name {
		return nil
	}
	return d.appendLog("HEAD", line)
}

// appendLog adds to a log that exists or that git would start.
func (d *GitDir) appendLog(name, line string) error {
	const key = "core.logAllRefUpdates"
	enabled, err := d.Config.boolOr(key, "always", true)
	if err != nil {
		return err
	}
	mode, _ := d.Config.Get(key)
	usual := name == "HEAD" || strings.HasPrefix(name, branchPrefix) ||
		strings.HasPrefix(name, "refs/remotes/") || strings.HasPrefix(name, "refs/notes/")
	home, log := d.home(name), "logs/"+name
	if !enabled || !usual && strings.ToLower(mode) != "always" {
		if st, err := home.Info(log); err != nil || st.Kind == fsguard.Missing {
			return err
		}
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

// A Pin is a ref named after its value. Every writer of that name writes the
// same bytes, so it needs no lock.
type Pin struct {
	draft *draft // nil once committed or aborted
	name  string
}

// PreparePin does the slow half of writing a pin, which can overlap with
// syncing the objects that it will name.
func (d *GitDir) PreparePin(name string, id plumbing.Hash) (*Pin, error) {
	if err := checkWrite(name, id); err != nil {
		return nil, err
	}
	f, err := newDraft(d.Common, []byte(id.String()+"\n"), time.Time{})
	if err != nil {
		return nil, err
	}
	return &Pin{f, name}, nil
}

// Commit makes the pin visible and durable.
func (p *Pin) Commit() error {
	if p.draft == nil {
		return errs.New(errs.Invalid, "the pin %s was already committed or aborted", p.name)
	}
	common := p.draft.common
	if err := inFolder(common, p.name, func() error { return common.Rename(p.draft.name, p.name) }); err != nil {
		p.Abort()
		return err
	}
	p.draft = nil
	return syncFolderOf(common, p.name)
}

// Abort drops the pin. It is harmless after Commit.
func (p *Pin) Abort() {
	if p.draft != nil {
		p.draft.discard()
		p.draft = nil
	}
}
