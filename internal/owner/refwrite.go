package owner

import (
	"context"
	"crypto/sha256"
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
	return d.update(ctx, name, Ref{ID: old}, Ref{ID: next}, log)
}

// CreateRef is [GitDir.UpdateRef] for a new ref, whose id is text of either hash.
func (d *GitDir) CreateRef(ctx context.Context, name, id string, log *Reflog) error {
	next, _ := parseID([]byte(id)) // zero is refused
	return d.update(ctx, name, d.noID(), next, log)
}

// noID is what a log gives as the old id of a new ref.
func (d *GitDir) noID() Ref {
	if d.SHA256 {
		return fromRaw(make([]byte, sha256.Size))
	}
	return Ref{}
}

func (d *GitDir) update(ctx context.Context, name string, old, next Ref, log *Reflog) (err error) {
	if err := checkWrite(name, next.ID); err != nil {
		return err
	}
	if d.checkHash(next) != nil {
		return errs.New(errs.Invalid, "%s is no id in this repository, which has another hash", next.Tail.Text(next.ID))
	}
	next.Name, _, err = d.follow(name)
	if err != nil {
		return err
	}
	return d.refs().update(ctx, old, next, log.tidied())
}

// compare fails with [errs.Conflict] unless the ref is at old.
func (d *GitDir) compare(name string, old plumbing.Hash) error {
	now, err := d.refs().read(name)
	switch {
	case err != nil:
		return err
	case now.Name == "" && old.IsZero():
		return d.checkRoomFor(name)
	case old.IsZero():
		return errs.New(errs.Conflict, "%s already exists", name).WithHint("choose another name, or try again to build on it")
	case now.ID != old:
		return errs.New(errs.Conflict, "%s is no longer at %s", name, old).WithHint("something else moved it; try again")
	}
	return nil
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
		ref, err = d.refs().read(dir)
		if ref.Name != "" {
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

// tidied returns r with only the characters that git allows in a log.
func (r *Reflog) tidied() *Reflog {
	if r == nil {
		return nil
	}
	oneLine := func(text string) string {
		return strings.Join(strings.FieldsFunc(text, func(c rune) bool { return c <= ' ' }), " ")
	}
	unbracketed := strings.NewReplacer("<", "", ">", "").Replace
	when := time.Unix(max(r.When.Unix(), 1), 0).In(r.When.Location())
	return &Reflog{oneLine(unbracketed(r.Name)), oneLine(unbracketed(r.Email)), when, oneLine(r.Message)}
}

// logsOf names the refs whose logs tell of a move of name.
func (d *GitDir) logsOf(name string, log *Reflog) []string {
	if log == nil {
		return nil
	}
	if branch, _, _ := d.follow("HEAD"); branch == name && name != "HEAD" {
		return []string{name, "HEAD"}
	}
	return []string{name}
}

// keepsLog reports whether git would start a log for the ref, or has one.
func (d *GitDir) keepsLog(name string, exists func() (bool, error)) (bool, error) {
	const key = "core.logAllRefUpdates"
	enabled, err := d.Config.boolOr(key, "always", true)
	mode, _ := d.Config.Get(key)
	usual := name == "HEAD" || strings.HasPrefix(name, branchPrefix) ||
		strings.HasPrefix(name, "refs/remotes/") || strings.HasPrefix(name, "refs/notes/")
	if err != nil || enabled && (usual || strings.EqualFold(mode, "always")) {
		return err == nil, err
	}
	return exists()
}

// DeleteRefs durably removes refs and their logs. An absent one is no error.
func (d *GitDir) DeleteRefs(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := checkRef(name); err != nil {
			return err
		}
		if perWorktree(name) {
			return errs.New(errs.Invalid, "%s belongs to a worktree and cannot be deleted", name)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return d.refs().remove(ctx, names)
}

// RemoveOwnRefFolders removes the empty folders of [OwnRefs], the topmost of which
// [GitDir.DeleteRefs] spares.
func (d *GitDir) RemoveOwnRefFolders(ctx context.Context) {
	removeEmptyTree(ctx, d.Common, strings.TrimSuffix(OwnRefs, "/"))
}

// PackRefs moves the loose refs whose names start with prefix into
// packed-refs. They must not name annotated tags, which are packed with their
// targets.
func (d *GitDir) PackRefs(ctx context.Context, prefix string) error {
	return d.refs().pack(ctx, prefix)
}

// PackDue reports whether the refs under prefix, a folder, should be packed now.
func (d *GitDir) PackDue(prefix string) (bool, error) { return d.refs().packDue(prefix) }

// PinAll durably writes many pins, by name, at once.
func (d *GitDir) PinAll(ctx context.Context, pins map[string]plumbing.Hash) error {
	var refs []Ref
	for name, id := range pins {
		if err := checkWrite(name, id); err != nil {
			return err
		}
		refs = append(refs, Ref{Name: name, ID: id})
	}
	return d.refs().setAll(ctx, refs)
}

// A Pin is a ref named after its value. Every writer of that name writes the
// same bytes, so it is set without comparing.
type Pin struct {
	commit func() error // nil once committed or aborted
	abort  func()       // nil if there is nothing to drop
}

// PreparePin does the slow half of writing a pin, which can overlap with
// syncing the objects that it will name.
func (d *GitDir) PreparePin(name string, id plumbing.Hash) (*Pin, error) {
	if err := checkWrite(name, id); err != nil {
		return nil, err
	}
	return d.refs().preparePin(Ref{Name: name, ID: id})
}

// Commit makes the pin visible and durable.
func (p *Pin) Commit() error {
	commit := p.commit
	if commit == nil {
		return errs.New(errs.Invalid, "the pin was already committed or aborted")
	}
	*p = Pin{}
	return commit()
}

// Abort drops the pin. It is harmless after Commit.
func (p *Pin) Abort() {
	if p.abort != nil {
		p.abort()
	}
	*p = Pin{}
}
