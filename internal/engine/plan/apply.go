package plan

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/parallel"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/lfs"
)

// An edit is a write with what stood at its path when that was last checked.
type edit struct {
	stage.Delta
	was  fsguard.Stat
	late string // why an ignored file is not written after all
	last bool   // see [Plan.withdrawDatabases]
}

// applyInside is [Plan.Apply] in a root that exists.
func (p *Plan) applyInside(ctx context.Context, writes []stage.Delta) error {
	edits := make([]edit, len(writes))
	for i, w := range writes {
		edits[i].Delta = w
	}
	if err := parallel.Each(ctx, len(edits), func(i int) error { return p.recheck(&edits[i]) }); err != nil {
		return err
	}
	edits = p.dropLate(edits)
	// Git goes first because its locks are the likeliest thing to refuse.
	if err := p.installGit(ctx); err != nil {
		return err
	}
	if err := p.replaceRepositories(ctx, false); err != nil {
		return err
	}
	batch := p.Root.NewBatch()
	defer batch.Abort()
	if !p.Strict {
		batch.BreakHardLinks()
	}
	written := make(map[fsguard.Address]stage.Written, len(edits))
	defer p.Folder.Wrote(written)
	batch.Vouch(func(path fsguard.Address, st fsguard.Stat) {
		// Only an object's content was checked against its id as it was read.
		if n := p.writes[path].To; n.Private == "" && !n.LFS && !p.origin.has(n) && p.merged[path] == nil {
			written[path] = stage.Written{ID: n.ID, Stat: st}
		}
	})
	perms, err := p.openFolders(batch, edits)
	if err == nil {
		err = p.write(ctx, batch, edits, perms)
	}
	if err != nil {
		batch.Abort()
	}
	return errors.Join(err, p.closeFolders(batch, perms), batch.Commit())
}

func (p *Plan) write(ctx context.Context, batch *fsguard.Batch, edits []edit, perms map[fsguard.Address]uint32) error {
	if err := p.withdrawDatabases(batch, edits); err != nil {
		return err
	}
	for i := range slices.Backward(edits) {
		if err := errors.Join(ctx.Err(), clearWay(batch, &edits[i])); err != nil {
			return err
		}
	}
	p.awaitRespelled()
	if err := makeFolders(ctx, batch, edits, perms); err != nil {
		return err
	}
	for _, last := range [...]bool{false, true} {
		err := parallel.Each(ctx, len(edits), func(i int) error {
			if edits[i].last != last {
				return nil
			}
			return p.fill(batch, &edits[i])
		})
		if err != nil {
			return err
		}
		if err := batch.Commit(); err != nil {
			return err
		}
	}
	return p.removeEmptied(batch, edits)
}

// makeFolders makes those of one depth at a time, and notes the permissions that each is to have.
func makeFolders(ctx context.Context, batch *fsguard.Batch, edits []edit, perms map[fsguard.Address]uint32) error {
	byDepth := map[int][]fsguard.Address{}
	// Under another folder's name, a private file might escape git's ignore rules.
	inPlace := map[fsguard.Address]bool{}
	for _, e := range edits {
		for path := e.Path; e.To.Private != "" && path != "" && !inPlace[path]; path = path.Dir() {
			inPlace[path] = true
		}
		if e.To.Kind != stage.Folder {
			continue
		}
		perms[e.Path] = uint32(e.To.Perm)
		if depth := strings.Count(string(e.Path), "/"); e.From.Kind != stage.Folder {
			byDepth[depth] = append(byDepth[depth], e.Path)
		}
	}
	for _, depth := range slices.Sorted(maps.Keys(byDepth)) {
		folders := byDepth[depth]
		err := parallel.Each(ctx, len(folders), func(i int) error {
			if inPlace[folders[i]] {
				return batch.Mkdir(folders[i], perms[folders[i]]|ownerWrites)
			}
			return batch.MkdirAside(folders[i], perms[folders[i]]|ownerWrites)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitRespelled outwaits the kernel's cache of names. Over FUSE, that goes on
// finding one spelling for a second after the other was removed.
func (p *Plan) awaitRespelled() {
	for range 40 {
		p.respelled = slices.DeleteFunc(p.respelled, func(path fsguard.Address) bool { return !p.occupied(path) })
		if len(p.respelled) == 0 {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// recheck makes sure that what is about to be overwritten is what was saved.
func (p *Plan) recheck(e *edit) (err error) {
	if e.From.Kind == stage.Absent {
		return nil // the batch creates exclusively
	}
	if e.was, err = p.Root.Lstat(e.Path); err != nil {
		return err
	}
	c := Conflict{Path: e.Path, Kind: ExternalChange, Detail: "it changed while the restore was starting"}
	switch {
	case e.From.Stored() && !p.holds(e.Path, e.From), e.From.Kind == stage.Folder && e.was.Kind != fsguard.Folder:
	case e.From.Stored() && e.From.Private != "" && !p.modeOnly(e.Delta) && p.Store.Vault.Check(e.From.ID) != nil:
		c.Kind, c.Detail = Unrecoverable, "the vault's copy of what stands there is damaged"
	default:
		return nil
	}
	if p.ignored[e.Path] != "" && !slices.Contains(p.move.insist, e.Path) {
		e.late = c.Detail
		return nil
	}
	return Refused(c).Err()
}

// holds reports whether the file or link at path has the content of n.
func (p *Plan) holds(path fsguard.Address, n stage.Node) bool {
	if n.Kind == stage.Link {
		target, err := p.Root.Readlink(path)
		return err == nil && p.Live.SameContent(n, stage.Node{ID: pack.Hash(plumbing.BlobObject, []byte(target))})
	}
	f, err := p.Root.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	if n.LFS {
		pointer, ok := lfs.Read(p.Store.Objects, n.ID)
		return ok && pointer.Matches(f)
	}
	st, err := f.Stat()
	if err != nil || p.differsInSize(n, st.Size) {
		return false
	}
	id, err := pack.HashBlob(st.Size, f)
	return err == nil && p.Live.SameContent(n, stage.Node{ID: id})
}

// differsInSize spares the reading of a huge file. A small one is not worth a look in the store.
func (p *Plan) differsInSize(n stage.Node, size int64) bool {
	if size <= 1<<20 {
		return false
	} else if n.Private != "" {
		return n.Size != size
	}
	stored, err := p.Store.Objects.Size(n.ID)
	return err == nil && stored != size
}

// clearWay removes what cannot simply be replaced by a rename.
func clearWay(batch *fsguard.Batch, e *edit) error {
	switch folder := e.was.Kind == fsguard.Folder; {
	case folder && e.To.Kind != stage.Folder:
		removed, err := batch.RemoveFolder(e.Path)
		if err == nil && !removed && e.To.Kind != stage.Absent {
			return errs.New(errs.Conflict, "the folder %q is in the way and is not empty", e.Path).WithHint("move away what is in it")
		}
		e.was = fsguard.Stat{}
		return err
	case !folder && e.was.Kind != fsguard.Missing && !e.To.Stored():
		return batch.Remove(e.Path, e.was)
	}
	return nil
}

func (p *Plan) fill(batch *fsguard.Batch, e *edit) error {
	switch {
	case e.To.Kind == stage.Link:
		target, err := p.source().Target(e.To)
		if err != nil {
			return err
		}
		return batch.Symlink(e.Path, target, e.was)
	case e.To.Kind != stage.File:
		return nil
	case p.modeOnly(e.Delta):
		return batch.Chmod(e.Path, uint32(e.To.Perm), e.was)
	}
	content, err := p.OpenWanted(e.Delta)
	if err != nil {
		return err
	}
	defer content.Close()
	return batch.Write(e.Path, content, uint32(e.To.Perm), e.was)
}

const ownerWrites = 0o700

// openFolders makes read-only folders writable for the duration, and returns
// the permissions to leave them with.
func (p *Plan) openFolders(batch *fsguard.Batch, edits []edit) (map[fsguard.Address]uint32, error) {
	perms, seen := map[fsguard.Address]uint32{}, map[fsguard.Address]bool{}
	for _, e := range edits {
		folder := e.Path.Dir()
		if seen[folder] {
			continue
		}
		seen[folder] = true
		if st, _ := p.Root.Lstat(folder); st.Kind == fsguard.Folder && st.Perm&ownerWrites != ownerWrites {
			if err := batch.Chmod(folder, st.Perm|ownerWrites, st); err != nil {
				return perms, err
			}
			perms[folder] = st.Perm
		}
	}
	return perms, nil
}

func (p *Plan) closeFolders(batch *fsguard.Batch, perms map[fsguard.Address]uint32) error {
	for _, folder := range slices.Backward(slices.Sorted(maps.Keys(perms))) {
		if st, _ := p.Root.Lstat(folder); st.Kind == fsguard.Folder && st.Perm != perms[folder] {
			if err := batch.Chmod(folder, perms[folder], st); err != nil {
				return err
			}
		}
	}
	return nil
}

// removeEmptied removes the folders that lost their last file to the plan,
// unless the target has them empty too.
func (p *Plan) removeEmptied(batch *fsguard.Batch, edits []edit) error {
	tried := map[fsguard.Address]bool{"": true}
	for _, e := range slices.Backward(edits) {
		if e.To.Kind != stage.Absent || tried[e.Path.Dir()] {
			continue
		}
		tried[e.Path.Dir()] = true
		for folder := e.Path.Dir(); folder != ""; folder = folder.Dir() {
			keep, err := p.move.Target.KeepsFolder(folder)
			if err != nil {
				return err
			}
			if _, planned := p.writes[folder]; keep || planned {
				break
			}
			// One that cannot be removed does no harm by staying.
			if removed, _ := batch.RemoveFolder(folder); !removed {
				break
			}
		}
	}
	return nil
}
