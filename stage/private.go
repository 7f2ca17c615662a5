package stage

import (
	"errors"
	"io"
	"math"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage/gitrules"
)

// Privacy says what becomes of the files that must not or should not be in git
// objects: those with a secret, ignored ones and large ones. With the zero value
// they are left out.
type Privacy struct {
	Vault Vault
	// Protect and Skip are lines of a gitignore file. The first has saved what is
	// rebuilt or bulky, and the second keeps anything from the vault.
	Protect, Skip []string
	// Readers are the read bits, of group and others, of those who can read the
	// objects. New content that one of them could not read is private.
	Readers Perm
	// Named are files to save wherever they lie, as those in the scope are.
	Named []fsguard.Address
	// Hold keeps private whatever is so in the previous capture or in Restored,
	// though its rule has gone or it has a new name.
	Hold     bool
	Restored *Snapshot
}

// A Vault takes private files. It is safe for concurrent use.
type Vault interface {
	// Name is what the vault calls the content that has this id in git.
	Name(blob pack.ID) pack.ID
	// Identity changes whenever what was put may no longer be there.
	Identity() string
	// Usable reports whether anything can be put.
	Usable() bool
	// Put returns the content's name. It fails with [errs.Exhausted] if it would
	// add more than room, and with [errs.Conflict] if the content cannot be read.
	Put(content io.ReaderAt, size, room int64) (pack.ID, error)
	// Size is the bytes added so far.
	Size() int64
}

// maxPrivateFile is the largest file that the vault takes unasked.
const maxPrivateFile = 1 << 30

// overrides are the compiled patterns of a [Privacy].
type overrides struct{ protect, skip *gitrules.Ignore }

func (p Privacy) overrides() overrides {
	compile := func(lines []string) *gitrules.Ignore {
		if len(lines) == 0 {
			return nil
		}
		return gitrules.NewIgnore(false).Push("", []byte(strings.Join(lines, "\n")))
	}
	return overrides{compile(p.Protect), compile(p.Skip)}
}

// covers reports whether rules match a path or a folder above it.
func covers(rules *gitrules.Ignore, a fsguard.Address, folder bool) bool {
	for ; rules != nil && a != ""; a, folder = a.Dir(), true {
		if rules.Match(string(a), folder) {
			return true
		}
	}
	return false
}

// mayKeep reports whether the vault would take the file at path.
func (w *walker) mayKeep(path fsguard.Address, size int64) bool {
	switch {
	case w.Vault == nil:
		return false
	case covers(w.protect, path, false):
	case covers(w.skip, path, false), size > maxPrivateFile:
		return false
	}
	return w.Vault.Usable()
}

// setAside keeps content out of the tree: in the vault if it may go there.
func (w *walker) setAside(at *visit, e, old *entry, c *content, why Reason) error {
	if !w.mayKeep(at.addr.Join(e.name), c.st.Size) {
		e.leaveOut(why)
		return nil
	}
	name, err := old.id, error(nil)
	if old.private == 0 || !old.unchanged(c.st) {
		name, err = w.put(c, old.why() == OverBudget && old.stamp == e.stamp || w.Into == nil && old.private == 0)
	}
	if errors.Is(err, errs.Exhausted) {
		e.leaveOut(OverBudget)
		return nil
	}
	e.id, e.private = name, reasonIndex(why)
	return err
}

// put returns the vault's name for c. Only what is new of it needs room, unless
// it is to be judged by its size, unread.
func (w *walker) put(c *content, bySize bool) (name pack.ID, err error) {
	room := int64(math.MaxInt64)
	if w.Budget.yields(c.st) {
		room = w.Budget.Bytes - w.packed()
	}
	switch {
	case bySize && c.st.Size > room:
		return name, errs.Exhausted
	case w.Into != nil:
		name, err = w.Vault.Put(c.reader(), c.st.Size, room)
	case !c.id.IsZero():
		name = w.Vault.Name(c.id)
	default:
		name, err = pack.HashBlob(c.st.Size, c.reader())
		if err != nil {
			return name, errUnread
		}
		name = w.Vault.Name(name)
	}
	if errors.Is(err, errs.Conflict) || err == nil && (!c.steady() && !c.onlyGrew(w.Vault, name) || !c.id.IsZero() && name != w.Vault.Name(c.id)) {
		return name, errUnread
	}
	return name, err
}

// restricted reports whether storing a file would show it to more users.
func (w *walker) restricted(at *visit, st fsguard.Stat) bool {
	return at.restricted || st.Kind == fsguard.File && Perm(st.Perm)&w.Readers != w.Readers
}

// heldPrivate returns why content was private, if it is to stay so.
func (w *walker) heldPrivate(old *entry, c *content) (Reason, error) {
	switch {
	case !w.Hold || w.Vault == nil:
		return "", nil
	case old.private != 0:
		return old.whyPrivate(), nil
	case len(w.wasPrivate) == 0, c.st.Size == 0:
		return "", nil
	}
	why := w.wasPrivate[w.Vault.Name(c.id)]
	if why == "" {
		return "", nil
	}
	public, err := w.held.elsewhere(c.id, c.st.Size, true)
	if public {
		why = ""
	}
	return why, err
}

// listPrivate fills wasPrivate, before the walk changes any record.
func (w *walker) listPrivate() error {
	if !w.Hold || w.Vault == nil {
		return nil
	}
	w.wasPrivate = map[pack.ID]Reason{}
	if w.Restored != nil {
		files, err := w.Restored.Private()
		if err != nil {
			return err
		}
		for _, f := range files {
			w.wasPrivate[f.To.ID] = f.To.Private
		}
	}
	return w.listPrivateIn(&w.cache.root)
}

func (w *walker) listPrivateIn(folder *entry) error {
	if !folder.is(hasPrivate) {
		return nil
	}
	r, err := w.cache.load(folder)
	for i := 0; err == nil && i < len(r.entries); i++ {
		if e := &r.entries[i]; e.entered() {
			err = w.listPrivateIn(e)
		} else if e.private != 0 {
			w.wasPrivate[e.id] = e.whyPrivate()
		}
	}
	return err
}

// privateStands is [walker.verdictStands] for an unchanged private file that no
// rule of names keeps from the tree.
func (w *walker) privateStands(at *visit, e *entry) bool {
	why := e.whyPrivate()
	byContent := why == Large || why == Sensitive || why == Restricted
	switch {
	case w.Vault == nil, w.Strict:
		return false
	case byContent && at.sameVerdicts() && !e.is(lingers):
		return true
	}
	e.linger(w.Hold)
	return w.Hold
}

// vaultIdentity is what the stat cache's private entries rest on.
func (w *walker) vaultIdentity() string {
	if w.Vault == nil {
		return ""
	}
	return "vault " + w.Vault.Identity()
}
