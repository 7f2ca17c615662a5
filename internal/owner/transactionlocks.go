package owner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"slices"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
)

func (t *Transaction) lockIndex(ctx context.Context, e Edit) (err error) {
	if e.Index == nil {
		return nil
	}
	objects := t.dir.openObjects(t.folder)
	defer func() { _ = objects.Close() }()
	batch := objects.NewBatch()
	defer batch.Close()
	t.index, err = t.dir.LockIndex(ctx, indexWait, *e.Index)
	if err == nil {
		err = t.dir.compareIndex(e.Entries)
	}
	if err != nil {
		return err
	}
	return provideEmptyBlob(objects, batch, *e.Index)
}

func (t *Transaction) lockConfig(ctx context.Context, e Edit) error {
	if len(e.Settings)+len(e.Setup[SetupConfig]) == 0 {
		return nil
	}
	common := t.dir.Common
	t.config = configName
	if st, _ := common.Info(configName); st.Kind == fsguard.Link { // git locks what it leads to
		t.config = t.dir.fromCommon(common.At(realOrSame(common.Path(configName))), "")
	}
	err := t.lock(ctx, t.config)
	if err != nil {
		return err
	}
	data, err := common.ReadFile(t.config)
	if err != nil && !absent(err) {
		return err
	}
	config, err := newConfigDraft(data)
	if err != nil {
		return err
	}
	err = cmp.Or(config.setKeys(e.Setup[SetupConfig]), config.setBranches(e.Settings))
	t.drafts[configName] = newFile{content: config.String()}
	return err
}

// lock takes git's lock on a path from Common.
func (t *Transaction) lock(ctx context.Context, target string) error {
	const mostLinks = 1000 // NTFS allows 1,023 names for a file
	if len(t.lockers) == 0 || len(t.lockers[len(t.lockers)-1].held) == mostLinks {
		l, err := newLocker(t.dir.Common, nil, time.Time{})
		if err != nil {
			return err
		}
		t.lockers = append(t.lockers, l)
	}
	return t.lockers[len(t.lockers)-1].lock(ctx, target, lockWait)
}

func (t *Transaction) unlock(target string) error {
	for _, l := range t.lockers {
		if l.held[target] {
			return l.unlock(target)
		}
	}
	return nil
}

// writeDrafts makes the drafts durable, all at once.
func (t *Transaction) writeDrafts() error {
	if len(t.drafts) == 0 {
		return nil
	}
	common := t.dir.Common
	err := common.MakeDirs(t.folder)
	if err != nil {
		return err
	}
	syncer, err := common.NewSyncer()
	if err != nil {
		return err
	}
	defer syncer.Close()
	folders := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(t.drafts)) {
		to, file := common, t.folder+"/"+name
		if name == configName { // it may be private
			to = common.Replacing(t.config)
		}
		folders[path.Dir(file)] = true
		err := common.MkdirAll(path.Dir(file), 0o777)
		if err == nil {
			err = t.drafts[name].write(to, file, syncer)
		}
		if err != nil {
			return err
		}
	}
	return syncer.Sync(slices.Sorted(maps.Keys(folders)))
}

func (d newFile) write(to *fsguard.Store, name string, syncer *fsguard.Syncer) error {
	if d.link {
		return to.Filesystem().Symlink(d.content, name)
	}
	h, err := to.OpenHandle(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, cmp.Or(d.perm, 0o666))
	if err != nil {
		return err
	}
	_, err = h.Write([]byte(d.content))
	if err == nil && d.perm != 0 {
		err = to.SetPerm(name, d.perm)
	}
	return errors.Join(err, syncer.Add(h))
}
