package repocopy

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/vault"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// A source is a copy that has all its objects.
type source struct {
	top
	vault *vault.Vault
	pool  *fsguard.Store
	files map[string][]string // the pooled ones, for each folder of objects
}

func (c Copies) open(ctx context.Context, r Record) (*source, error) {
	if r.Copy == "" || c.Vault == nil {
		return nil, errs.New(errs.Precondition, "no copy of %s was kept (%s)", r.Folder.Join(dotGit), cmp.Or(r.Reason, NoVault)).
			WithHint("clone the repository again, or bring back the files alone")
	}
	t, err := readTop(c.Vault, r)
	if err != nil {
		return nil, err
	}
	pools, err := c.pools(ctx, false)
	if pools == nil || err != nil {
		return nil, cmp.Or(err, errDamaged("the store's private folder is missing"))
	}
	s := &source{top: t, vault: c.Vault, pool: pools.Sub(r.ID), files: map[string][]string{}}
	for _, objects := range t.objects {
		var wanted, lost []string
		err = visit(c.Vault, "", objects, func(at string, e entry) error {
			if e.Kind == pooledKind {
				wanted = append(wanted, at)
			}
			return ctx.Err()
		})
		if err == nil {
			s.files[objects.Name], lost, err = resolve(s.pool.Sub(objects.Name), wanted)
		}
		if err != nil {
			return nil, err
		}
		if len(lost) > 0 {
			return nil, errDamaged("%s is missing or cut short", s.pool.Path(objects.Name+"/"+lost[0]))
		}
	}
	return s, nil
}

// Check reports why a record could not be rebuilt. It reads all that is in the vault, but
// no object, and writes nothing.
func (c Copies) Check(ctx context.Context, r Record) error {
	s, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	return visit(c.Vault, "", s.git, func(_ string, e entry) error {
		if e.Kind == fileKind {
			return c.Vault.Check(e.vaultName())
		}
		return ctx.Err()
	})
}

// CheckPool is the part of [Copies.Check] that finds a pooled file missing or cut short.
// It passes a copy that is not in the vault.
func (c Copies) CheckPool(ctx context.Context, r Record) (err error) {
	if c.inVault(r) {
		_, err = c.open(ctx, r)
	}
	return err
}

// Staged is the index for the workspace's own repository, which no copy has.
type Staged struct {
	Index gitindex.File // none, if it has no data
	// Objects, unless nil, supplies the SHA-1 objects that were staged after the copy was made.
	Objects *pack.Store
	// Give, unless nil, first adds those that are kept elsewhere.
	Give func(to *pack.Store) error
}

// Rebuild durably puts a .git back as of a record, in r.Folder, which must exist. One that
// stands there is removed, unless it holds a store. After a crash, call it again or [Copies.Sweep].
func (c Copies) Rebuild(ctx context.Context, r Record, staged Staged) error {
	s, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	dir, err := c.clear(ctx, r.Folder)
	if err != nil {
		return err
	}
	err = s.build(ctx, dir, r.ID, staged)
	if err == nil {
		err = swap(dir)
	}
	return cmp.Or(err, c.sweep(dir))
}

// build makes the new .git beside its place. Links come last, so that no write passes through one.
func (s *source) build(ctx context.Context, dir *fsguard.Store, id string, staged Staged) error {
	syncer, err := dir.NewSyncer()
	if err != nil {
		return err
	}
	defer syncer.Close()
	b := builder{vault: s.vault, dir: dir, syncer: syncer}
	err = visit(s.vault, newGit, s.git, func(at string, e entry) error { return cmp.Or(ctx.Err(), b.add(at, e)) })
	for i := 0; err == nil && i < len(s.objects); i++ {
		name := s.objects[i].Name
		at := path.Join(newGit, name)
		err = visit(s.vault, at, s.objects[i], func(child string, e entry) error {
			if child == at {
				return nil
			}
			return b.add(child, e)
		})
		if err == nil {
			err = pack.Take(ctx, dir.Sub(at), s.pool.Sub(name), s.files[name], nil)
		}
	}
	if err == nil && s.git.Kind == folderKind {
		err = b.addIndex(ctx, staged)
	}
	if err == nil {
		err = b.finish(id)
	}
	return err
}

type builder struct {
	vault   *vault.Vault
	dir     *fsguard.Store
	syncer  *fsguard.Syncer
	folders []entry // these two are named by their paths
	links   []entry
}

func (b *builder) add(at string, e entry) error {
	e.Name = at
	switch e.Kind {
	case folderKind:
		b.folders = append(b.folders, e)
		return b.dir.MkdirAll(at, 0o700)
	case linkKind:
		b.links = append(b.links, e)
	case inlineKind:
		return b.write(e, strings.NewReader(e.Data))
	case fileKind:
		content, err := b.vault.Open(e.vaultName())
		if err != nil {
			return err
		}
		return cmp.Or(b.write(e, content), content.Close())
	}
	return nil
}

func (b *builder) write(e entry, content io.Reader) error {
	file, err := b.dir.OpenHandle(e.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	if err == nil {
		err = file.Chmod(e.Perm)
	}
	if err == nil && e.Mtime != 0 {
		err = file.SetModified(time.Unix(0, e.Mtime))
	}
	if err != nil {
		return errors.Join(err, file.Close())
	}
	return b.syncer.Add(file)
}

// addOwn writes a file that the copy lacks, as open to others as the git folder is.
func (b *builder) addOwn(name string, data []byte, mtime int64) error {
	return b.add(newGit+"/"+name, entry{Kind: inlineKind, Perm: b.folders[0].Perm&0o666 | 0o600, Mtime: mtime, Data: string(data)})
}

func (b *builder) addIndex(ctx context.Context, staged Staged) error {
	if len(staged.Index.Data) == 0 {
		return nil
	}
	index, err := staged.Index.WithoutCaches()
	if err == nil {
		err = b.addOwn(indexFile, index.Data, staged.Index.SafeTime().UnixNano())
	}
	if err == nil && index.SharedName != "" {
		err = b.addOwn(index.SharedName, index.Shared, 0)
	}
	linked := slices.ContainsFunc(b.links, func(e entry) bool { return e.Name == newGit+"/objects" })
	if err != nil || staged.Objects == nil || index.SHA256 || linked {
		return err
	}
	ids, err := index.Objects()
	if err != nil {
		return err
	}
	notes := b.dir.Sub(newGit + "/.notes.staging") // without them the pack is git's
	rebuilt := pack.Open(b.dir.Sub(newGit+"/objects"), notes)
	defer rebuilt.Close() //nolint:errcheck // what it wrote is durable
	if err := rebuilt.Dissociate(ctx, staged.Objects); err != nil {
		return err
	}
	if staged.Give != nil {
		if err := staged.Give(rebuilt); err != nil {
			return err
		}
	}
	lacking, _ := rebuilt.Lacking(ids) // in doubt, it is given
	ids = slices.DeleteFunc(ids, func(id pack.ID) bool {
		if !lacking[id] {
			return true
		}
		has, _ := staged.Objects.Has(id) // a partial clone may lack it
		return !has
	})
	if len(ids) == 0 {
		return notes.RemoveAll("")
	}
	objects, err := staged.Objects.Reachable(ctx, pack.Walk{Tips: ids, Missing: func(pack.ID, plumbing.ObjectType) {}})
	if err != nil {
		return err
	}
	return cmp.Or(staged.Objects.CopyTo(ctx, rebuilt, objects, nil), notes.RemoveAll(""))
}

func (b *builder) finish(id string) error {
	for _, link := range b.links {
		if link.Name != newGit && !b.made(path.Dir(link.Name)) {
			return errDamaged("%s is in no folder", link.Name)
		}
		if err := b.dir.Filesystem().Symlink(link.Data, link.Name); err != nil {
			return err
		}
	}
	if len(b.folders) > 0 {
		born, _, err := identify(b.dir.Sub(newGit))
		if err == nil {
			err = b.addOwn(idFile, []byte(born+" "+id+"\n"), 0)
		}
		if err != nil {
			return err
		}
	}
	folders := []string{""}
	for _, folder := range slices.Backward(b.folders) {
		if err := b.dir.SetPerm(folder.Name, folder.Perm); err != nil {
			return err
		}
		folders = append(folders, folder.Name)
	}
	return b.syncer.Sync(folders)
}

func (b *builder) made(folder string) bool {
	return slices.ContainsFunc(b.folders, func(e entry) bool { return e.Name == folder })
}

// Replenish gives a living repository the object files of a record that it lacks, or has
// spoilt. objects is its folder of objects: in the record's .git, or in that of a submodule or a
// main worktree below it. All those files then look new, so that a `git gc` which has a grace
// period spares them.
func (c Copies) Replenish(ctx context.Context, r Record, objects *fsguard.Store) error {
	s, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	dir, err := c.holder(ctx, r.Folder)
	if err != nil {
		return err
	}
	holder, err := fsguard.RealPath(dir.Root())
	if err != nil {
		return err
	}
	real, err := fsguard.RealPath(objects.Root())
	if err != nil {
		return err
	}
	for name, files := range s.files {
		if real == dir.At(holder).Path(dotGit+"/"+name) {
			return replenish(ctx, objects.In(ctx), s.pool.Sub(name), files)
		}
	}
	return errs.New(errs.NotFound, "the copy of %s does not have %s", r.Folder.Join(dotGit), objects.Root()).WithHint("fetch the commits")
}

func replenish(ctx context.Context, objects, pool *fsguard.Store, files []string) error {
	var missing []string
	for _, file := range files {
		// Touching tells whether git has it. Another user's file cannot be touched.
		err := objects.Touch(file)
		if errors.Is(err, fs.ErrNotExist) || spoilt(objects, pool, file) {
			missing = append(missing, file)
			err = pool.Touch(file)
		}
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return pack.Take(ctx, objects, pool, missing, nil)
}
