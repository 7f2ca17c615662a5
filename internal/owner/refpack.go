package owner

import (
	"context"
	"errors"
	"math/bits"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

func (d fileRefs) remove(ctx context.Context, names []string) error {
	l, err := d.lockPacked(ctx)
	if err != nil {
		return err
	}
	defer l.close()
	// The lock is held to the end, or git could pack a loose ref that is about
	// to go. The packed value goes first, or it would show through.
	if err := d.editPacked(names, nil); err != nil {
		return err
	}
	for _, name := range names {
		if err := l.lock(ctx, name, lockWait); err != nil {
			return err
		}
		if err := d.removeLoose(name); err != nil {
			return err
		}
		if err := l.unlock(name); err != nil {
			return err
		}
	}
	if err := l.unlock(packedName); err != nil {
		return err
	}
	return d.settleRemovals(ctx, names)
}

// removeLoose removes a ref that is locked and not packed. The log goes first, since
// one that outlived its ref would be in the way of other refs' logs.
func (d fileRefs) removeLoose(name string) error {
	err := removeFile(d.home(name), "logs/"+name)
	if err != nil {
		return err
	}
	return removeFile(d.home(name), name)
}

// removeFile removes name unless it is a folder or absent.
func removeFile(s *fsguard.Store, name string) error {
	st, err := s.Info(name)
	if err == nil && st.Kind != fsguard.Missing && st.Kind != fsguard.Folder {
		err = s.Remove(name)
	}
	if absent(err) {
		return nil
	}
	return err
}

func (d fileRefs) pack(ctx context.Context, prefix string) error {
	l, err := d.lockPacked(ctx)
	if err != nil {
		return err
	}
	defer l.close()
	// Listed before the lock, a ref that git then deletes would come back.
	refs, err := d.looseRefs(prefix)
	if err != nil {
		return err
	}
	refs = slices.DeleteFunc(refs, func(r Ref) bool { return r.Target != "" || perWorktree(r.Name) })
	if err := d.editPacked(nil, refs); err != nil {
		return err
	}
	if err := l.unlock(packedName); err != nil {
		return err
	}
	names := make([]string, len(refs))
	for i, ref := range refs {
		names[i] = ref.Name
		if err := d.pruneLoose(ctx, l, ref); err != nil {
			return err
		}
	}
	return d.settleRemovals(ctx, names)
}

func (d fileRefs) setAll(ctx context.Context, refs []Ref) error {
	l, err := d.lockPacked(ctx)
	if err != nil {
		return err
	}
	defer l.close()
	if err := d.editPacked(nil, refs); err != nil {
		return err
	}
	return l.unlock(packedName)
}

// lockPacked returns a locker that holds git's lock on packed-refs.
func (d fileRefs) lockPacked(ctx context.Context) (*locker, error) {
	l, err := newLocker(d.Common, nil, time.Time{})
	if err != nil {
		return nil, err
	}
	if err := l.lock(ctx, packedName, lockWait); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

// pruneLoose removes the loose copy of a packed ref, unless git has moved it or
// is at work on it.
func (d fileRefs) pruneLoose(ctx context.Context, l *locker, packed Ref) error {
	if err := l.lock(ctx, packed.Name, 0); errors.Is(err, errs.Busy) {
		return nil
	} else if err != nil {
		return err
	}
	now, _, err := readLoose(d.Common, packed.Name)
	if err == nil && now == packed {
		err = d.Common.Remove(packed.Name)
	}
	return errors.Join(err, l.unlock(packed.Name))
}

// editPacked durably rewrites packed-refs, whose lock the caller holds.
func (d fileRefs) editPacked(drop []string, add []Ref) error {
	var content []byte
	err := d.withPacked(func(p packedRefs) (err error) {
		content, err = p.edited(drop, add)
		return err
	})
	if err != nil || content == nil {
		return err
	}
	f, err := newDraft(d.Common, content, time.Time{})
	if err != nil {
		return err
	}
	if err := d.Common.Rename(f.name, packedName); err != nil {
		f.discard()
		return err
	}
	return syncFolderOf(d.Common, packedName)
}

// settleRemovals syncs the folders that held names, once each, and removes the
// empty ones. Like git it spares refs/ and the folders directly in it.
func (d fileRefs) settleRemovals(ctx context.Context, names []string) error {
	settled := make(map[string]bool)
	for _, name := range names {
		dir := path.Dir(name)
		if settled[dir] {
			continue
		}
		settled[dir] = true
		if err := syncFolderOf(d.home(name), name); err != nil {
			return err
		}
		for strings.Count(dir, "/") > 1 && removeFolder(ctx, d.home(name), dir) {
			dir = path.Dir(dir)
		}
	}
	return nil
}

// Git's automatic maintenance packs all refs from 16 loose ones on, or five
// times log2 of the packed ones if that is more. Half of that leaves the owner
// room, and spreads a larger rewrite over more refs. Nothing is due while git
// holds packed-refs, so that nobody waits for it.
func (d fileRefs) packDue(prefix string) (bool, error) {
	loose := 0
	err := walkFiles(d.Common, strings.TrimSuffix(prefix, "/"), func(string, fsguard.Stat) error {
		loose++
		return nil
	})
	if err != nil {
		return false, err
	}
	const bytesPerRef = 100 // git's estimate
	packed, err := d.Common.Info(packedName)
	if limit := max(16, 5*(bits.Len64(uint64(packed.Size/bytesPerRef))-1)); err != nil || loose < limit/2 {
		return false, err
	}
	lock, err := d.Common.Info(packedName + lockSuffix)
	return lock.Kind == fsguard.Missing && err == nil, err
}
