package repocopy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/vault"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

const (
	// A folder of more entries than these is watched by its own stamp alone. Refs are only
	// replaced by a rename, and a reflog grows only when its ref moves.
	fewRefs  = 8
	fewFiles = 32

	inlineSize = 256      // a ref up to this size lies in its folder's listing
	smallSize  = 64 << 10 // a file up to this size is read whole
)

// A memo spares reading again what went into a copy. It holds no content, and counts
// only while that copy is the previous checkpoint's, which keeps all that it names.
type memo struct {
	Copy           string
	Files, Objects map[string]noted // by path
}

type noted struct {
	Stamps  *owner.Stamps
	Entries []entry // an index may come with a shared one
	Staged  string  // the digest of an index
	Leaf    bool    // a folder has no folders
}

// A walk is one attempt at copying one .git.
type walk struct {
	*capture
	git    *fsguard.Store
	record Record
	batch  *vault.Batch
	pool   *fsguard.Store

	old, memo memo
	signs     signs
	watched   map[string]fsguard.Stat
	objects   []string            // the folders of objects
	packs     map[string][]string // the files of their packs

	room, copied, stored int64
}

func (p *capture) newWalk(git *fsguard.Store, r Record) *walk {
	w := &walk{
		capture: p, git: git, record: r, room: p.Room - p.Added,
		memo:    memo{Files: map[string]noted{}, Objects: map[string]noted{}},
		watched: map[string]fsguard.Stat{}, packs: map[string][]string{},
	}
	w.signs = signs{Record: r, Room: w.room, Stamps: owner.NewStamps(p.Now), Names: map[string]string{}}
	if old := p.memos()[r.Folder]; old.Copy == r.Copy {
		w.old = old
	}
	return w
}

var errChanged = errs.New(errs.Conflict, "git keeps changing it")

// run returns the name of the copy. It reads what names objects before it lists those,
// so even the last attempt, which lets git go on meanwhile, gives a working repository.
func (w *walk) run(ctx context.Context, last bool) (name string, err error) {
	w.batch = w.Vault.NewBatch()
	defer w.batch.Close()
	pools, err := w.pools(ctx, true)
	if err != nil {
		return "", err
	}
	w.pool = pools.Sub(w.record.ID)
	if err := pools.MakeDirs(""); err != nil {
		return "", err
	}
	t, err := w.top(ctx)
	if err != nil {
		return "", err
	}
	if w.sameAsOld(t) {
		// Loose objects that nothing here names, as `git add` makes, can wait.
		w.memo.Objects = w.old.Objects
		return w.old.Copy, nil
	}
	t.objects, err = w.poolObjects(ctx)
	if err != nil {
		return "", err
	}
	if !last && !w.steady() {
		return "", errChanged
	}
	name, err = w.put(encode(t.entries()))
	if err != nil {
		return "", err
	}
	w.stored = w.batch.Size()
	return name, w.batch.Flush()
}

// top copies all but the objects.
func (w *walk) top(ctx context.Context) (top, error) {
	found, err := w.entry(ctx, "", plainRole, true)
	if err != nil || len(found) == 0 {
		return top{}, cmp.Or(err, error(errChanged))
	}
	return top{git: found[0], packs: entry{Kind: inlineKind, Name: "packs", Data: digest(w.packs)}}, nil
}

func (w *walk) sameAsOld(t top) bool {
	if w.old.Copy == "" {
		return false
	}
	old, err := readTop(w.Vault, w.record)
	return err == nil && old.git == t.git && old.packs == t.packs
}

// watch makes a path one of the signs. Call it before reading.
func (w *walk) watch(at string) {
	w.signs.Stamps.Add(w.git, at)
	w.watched[at], _ = w.git.Info(at) // reading it will tell
}

// steady reports whether nothing that is watched has visibly changed during the walk.
func (w *walk) steady() bool {
	for at, was := range w.watched {
		st, _ := w.git.Info(at)
		if st != was {
			return false
		}
	}
	return w.signs.sameNames(w.git)
}

func (w *walk) stamp(at string) *owner.Stamps {
	stamps := owner.NewStamps(w.Now)
	stamps.Add(w.git, at)
	return stamps
}

func (w *walk) left() int64 { return w.room - w.copied - w.batch.Size() }

func (w *walk) put(data []byte) (string, error) {
	name := w.Vault.Name(pack.Hash(plumbing.BlobObject, data))
	if w.ReadOnly || w.Vault.Has(name) {
		return name.String(), nil
	}
	name, err := w.batch.Put(bytes.NewReader(data), int64(len(data)), w.left())
	return name.String(), err
}

// entry copies what is at a path, in a folder of that role. It gives nothing for what has
// gone or is a socket.
func (w *walk) entry(ctx context.Context, at string, in role, watch bool) ([]entry, error) {
	st, err := w.git.Info(at)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	e := entry{Name: path.Base(path.Join(dotGit, at)), Perm: st.Perm}
	if st.Kind == fsguard.Folder {
		r := in.of(w.git, at)
		if at == "" {
			r = gitRole
		}
		e.Kind = folderKind
		e.Data, err = w.folder(ctx, at, r, watch || r == refsRole || in == holderRole)
		return []entry{e}, err
	}
	if watch && !strings.HasSuffix(at, ".sample") { // git never runs those
		w.watch(at)
	}
	var entries []entry
	switch {
	case st.Kind == fsguard.Link:
		e.Kind, e.Perm = linkKind, 0
		e.Data, err = w.git.Readlink(at)
		entries = []entry{e}
	case st.Kind != fsguard.File:
	case in == refsRole && st.Size <= inlineSize:
		var data []byte
		data, err = w.git.ReadFile(at)
		e.Kind, e.Data = inlineKind, string(data)
		entries = []entry{e}
	default:
		entries, err = w.file(at, e, in)
	}
	if errors.Is(err, fs.ErrNotExist) && in == refsRole { // packed, or deleted
		return nil, nil
	}
	return entries, err
}

func (w *walk) file(at string, e entry, in role) (_ []entry, err error) {
	n := w.old.Files[at]
	if !n.Stamps.Hold(w.git) {
		n.Stamps, e.Kind = w.stamp(at), fileKind
		if in != gitRole || e.Name != indexFile || !w.index(at, e, &n) {
			e.Data, err = w.content(at, in == gitRole && e.Name == packedRefs)
			n.Entries, n.Staged = []entry{e}, ""
		}
	}
	w.memo.Files[at] = n
	return n.Entries, err
}

func (w *walk) content(at string, packed bool) (string, error) {
	file, err := w.git.OpenHandle(at, os.O_RDONLY, 0)
	if err != nil {
		return "", err
	}
	defer file.Close() //nolint:errcheck // only read
	st, err := file.Stat()
	if err != nil {
		return "", err
	}
	if large := st.Size > smallSize && !packed; large && w.ReadOnly {
		id, err := pack.HashBlob(st.Size, file)
		return w.Vault.Name(id).String(), err
	} else if large {
		name, err := w.batch.Put(file, st.Size, w.left())
		return name.String(), err
	}
	data, err := io.ReadAll(file)
	if err != nil {
		return "", err
	}
	if packed {
		data = withoutOwnRefs(data)
	}
	return w.put(data)
}

// index leaves n's entries as they are if the same is staged, since `git status` rewrites
// the file. It reports false for an index that has to be kept as mere bytes.
func (w *walk) index(at string, e entry, n *noted) bool {
	dir, err := owner.OpenGitDir(context.Background(), w.git.Path(path.Dir(at)))
	var file gitindex.File
	if err == nil {
		file, err = dir.ReadIndex()
	}
	if err != nil {
		return false
	}
	decoded, err := file.Decode()
	if err != nil {
		return false
	}
	staged := decoded.Digest()
	if staged == n.Staged {
		return true
	}
	e.Mtime = file.SafeTime().UnixNano()
	file, err = file.WithoutCaches() // a later copy may lack the objects that they name
	if err == nil {
		e.Data, err = w.put(file.Data)
	}
	n.Entries, n.Staged = []entry{e}, staged
	if err == nil && file.SharedName != "" {
		e.Name, e.Mtime = file.SharedName, 0
		e.Data, err = w.put(file.Shared)
		n.Entries = append(n.Entries, e)
	}
	return err == nil
}

// folder returns the name of a folder's listing.
func (w *walk) folder(ctx context.Context, at string, r role, watch bool) (string, error) {
	switch {
	case r == objectsRole || r == lfsObjectsRole:
		if err := w.notePacks(at, r); err != nil {
			return "", err
		}
	case watch && r != gitRole:
		w.watch(at)
	}
	if n := w.old.Files[at]; r == refsRole && n.Stamps.Hold(w.git) {
		w.memo.Files[at] = n
		return w.knownRefs(ctx, at, n)
	}
	stamps := w.stamp(at)
	names, err := w.names(at, r)
	if err != nil {
		return "", err
	}
	few := len(names) <= fewFiles
	if r == refsRole || r == logsRole {
		few = len(names) <= fewRefs
	}
	var entries []entry
	// Backwards, since git writes packed-refs before it removes what that has from refs.
	for _, name := range slices.Backward(names) {
		found, err := w.entry(ctx, path.Join(at, name), r, r == gitRole || watch && few)
		if err != nil {
			return "", err
		}
		entries = append(entries, found...)
	}
	if r == tablesRole {
		entries, err = w.liveTables(at, entries)
	}
	if err != nil {
		return "", err
	}
	name, err := w.putListing(entries)
	if r == refsRole && !few {
		w.memo.Files[at] = noteFolder(stamps, name, entries)
	}
	return name, err
}

func (w *walk) putListing(entries []entry) (string, error) {
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.Name, b.Name) })
	return w.put(encode(entries))
}

func noteFolder(stamps *owner.Stamps, name string, entries []entry) noted {
	leaf := !slices.ContainsFunc(entries, func(e entry) bool { return e.Kind == folderKind })
	return noted{Stamps: stamps, Entries: []entry{{Kind: folderKind, Data: name}}, Leaf: leaf}
}

func (w *walk) names(at string, r role) ([]string, error) {
	names, err := namesIn(w.git, at, r, w.record.Folder == "")
	if r == gitRole {
		w.signs.Names[at] = digest(names)
		if i, found := slices.BinarySearch(names, packedRefs); !found { // it may be about to come
			names = slices.Insert(names, i, packedRefs)
		}
	}
	return names, err
}

// knownRefs reads no ref of a folder that has not changed, but looks into its folders.
func (w *walk) knownRefs(ctx context.Context, at string, n noted) (string, error) {
	if n.Leaf {
		return n.Entries[0].Data, nil
	}
	entries, err := list(w.Vault, n.Entries[0])
	for i := 0; err == nil && i < len(entries); i++ {
		if entries[i].Kind == folderKind {
			entries[i].Data, err = w.folder(ctx, path.Join(at, entries[i].Name), refsRole, true)
		}
	}
	if err != nil {
		return "", err
	}
	name, err := w.putListing(entries)
	w.memo.Files[at] = noteFolder(n.Stamps, name, entries)
	return name, err
}

// liveTables keeps of a reftable folder's entries those that its list names.
func (w *walk) liveTables(at string, entries []entry) ([]entry, error) {
	data, err := w.git.ReadFile(at + "/" + tablesList)
	if errors.Is(err, fs.ErrNotExist) {
		return entries, nil
	}
	live := append(strings.Fields(string(data)), tablesList)
	name := w.Vault.Name(pack.Hash(plumbing.BlobObject, data)).String()
	entries = slices.DeleteFunc(entries, func(e entry) bool {
		gone := !slices.Contains(live, e.Name) || e.Name == tablesList && e.Data != name
		if gone {
			delete(w.memo.Files, at+"/"+e.Name)
		}
		return gone
	})
	if err == nil && len(entries) != len(live) {
		return nil, errChanged
	}
	return entries, err
}
