package repocopy

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// notePacks notes a folder of objects for later, with its packs. Its loose objects
// are not watched: one matters once something names it.
func (w *walk) notePacks(at string, r role) (err error) {
	w.objects = append(w.objects, at)
	if r == objectsRole {
		w.watch(at + "/" + packFolder)
		w.packs[at], err = w.packFiles(at)
	}
	return err
}

func (w *walk) packFiles(at string) ([]string, error) {
	files, err := w.git.Names(at + "/" + packFolder)
	return partsOf(files, packsIn(files)...), err
}

// poolObjects returns the listings of the folders of objects, which the pool then has.
func (w *walk) poolObjects(ctx context.Context) (folders []entry, _ error) {
	for _, at := range slices.Backward(w.objects) {
		o := objectWalk{walk: w, from: w.git.Sub(at), to: w.pool.Sub(at), base: at}
		name, err := o.run(ctx)
		if err != nil {
			return nil, err
		}
		folders = append(folders, entry{Kind: folderKind, Name: at, Data: name})
	}
	return folders, nil
}

// An objectWalk pools one folder of objects.
type objectWalk struct {
	*walk
	from, to *fsguard.Store
	base     string
	missing  []string // from the pool
	mirrored []string // likewise, but at hand in [Copies.Mirror]
	newPack  bool
	abroad   int64 // the bytes of those that lie on another filesystem
	device   uint64
}

// run misses no object if the packs are the same before and after, since git installs
// an object's new home before it removes the old, and every move is into or out of a pack.
func (o *objectWalk) run(ctx context.Context) (string, error) {
	pools, err := o.pool.Info("..")
	if err != nil {
		return "", err
	}
	o.device = pools.Device
	name, err := o.listing("")
	if err != nil {
		return "", err
	}
	if o.abroad > o.left() {
		return "", errNoRoom()
	}
	copying := func(size int64) error {
		if size > o.left() {
			return errNoRoom()
		}
		o.copied += size
		return nil
	}
	err = pack.Take(ctx, o.to, o.Mirror, o.mirrored, copying)
	if err == nil {
		err = pack.Take(ctx, o.to, o.from, o.missing, copying)
	}
	if err != nil {
		return "", err
	}
	after, err := o.packFiles(o.base)
	if err != nil || !slices.Equal(after, o.packs[o.base]) {
		return "", cmp.Or(err, error(errChanged))
	}
	if o.newPack && (o.Settle == nil || o.Settle() == nil) {
		_ = thin(o.to, o.from) // it only saves space, and the next pack tries again
	}
	return name, nil
}

func errNoRoom() error {
	return errs.New(errs.Exhausted, "its history cannot be hard-linked, and a copy exceeds the budget").
		WithHint("keep sprawl's home on the same filesystem, or raise the budget")
}

// listing returns the name of a folder's listing, and notes what the pool lacks of it.
func (o *objectWalk) listing(at string) (string, error) {
	key := path.Join(o.base, at)
	if n := o.old.Objects[key]; n.Leaf && at != packFolder && n.Stamps.Hold(o.git) {
		o.memo.Objects[key] = n
		return n.Entries[0].Data, nil
	}
	stamps := o.stamp(key)
	names, err := o.from.Names(at)
	if at == packFolder {
		names = o.packs[o.base]
	}
	var entries []entry
	for i := 0; err == nil && i < len(names); i++ {
		var e entry
		e, err = o.object(at, names[i])
		if e.Kind != 0 {
			entries = append(entries, e)
		}
	}
	if err != nil {
		return "", err
	}
	name, err := o.putListing(entries)
	o.memo.Objects[key] = noteFolder(stamps, name, entries)
	return name, err
}

func (o *objectWalk) object(in, name string) (entry, error) {
	at := path.Join(in, name)
	if in != packFolder && at != packFolder && !isHex(name) {
		return entry{}, nil
	}
	st, err := o.from.Info(at)
	if st.Kind == fsguard.Link && in == "" { // the layout of another tool; git follows it
		st = fsguard.Stat{Kind: fsguard.Folder, Perm: 0o755}
	}
	switch {
	case err != nil:
		return entry{}, err
	case st.Kind == fsguard.Folder:
		listing, err := o.listing(at)
		return entry{Kind: folderKind, Perm: st.Perm, Name: name, Data: listing}, err
	case in == packFolder && st.Kind == fsguard.Missing:
		return entry{}, errChanged
	case in != packFolder && (st.Size == 0 || in == ""): // a power cut leaves loose objects empty
		return entry{}, nil
	}
	pooled, err := o.to.Info(at)
	// git repack may write a pack again, and the pool's would then take space of its own.
	rewritten := in == packFolder && pooled.Device == st.Device && pooled.Inode != st.Inode && pooled.Size == st.Size && st.Mtime > pooled.Mtime
	if pooled.Kind == fsguard.Missing || rewritten {
		o.newPack = o.newPack || in == packFolder
		o.noteMissing(at, st)
	}
	return entry{Kind: pooledKind, Name: name}, err
}

func (o *objectWalk) noteMissing(name string, st fsguard.Stat) {
	if st.Device == o.device {
		o.missing = append(o.missing, name)
	} else if o.inMirror(name, st) {
		o.mirrored = append(o.mirrored, name)
	} else {
		o.missing, o.abroad = append(o.missing, name), o.abroad+st.Size
	}
}

// inMirror goes by the name, which for an object or a pack is a hash of what it holds.
func (o *objectWalk) inMirror(name string, st fsguard.Stat) bool {
	if o.Mirror == nil || o.record.Folder != "" || o.base != "objects" {
		return false
	}
	twin, _ := o.Mirror.Info(name) // else it is copied from git
	return twin.Kind == fsguard.File && twin.Size == st.Size && path.Ext(name) != ".promisor"
}
