package vault

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
)

// Sweep removes all that the present key wrote and that no needed content has a part
// in. It is for a writer with no batch open. If a needed file cannot be read, any
// chunk may be its, so all stay and that is the error.
func (v *Vault) Sweep(needed func(Name) bool) error {
	folder, err := v.findFolder()
	if folder == nil {
		return err
	}
	o, err := v.objects()
	if err != nil {
		return err
	}
	if err := o.sweepDrafts(); err != nil {
		return err
	}
	// Lists go first and durably, since one that exists is taken to be whole.
	files, err := v.sweepFolder(o.dir.Sub(filesFolder), needed)
	if err != nil {
		return err
	}
	chunks, err := v.chunksOf(o, files)
	if err != nil {
		return err
	}
	_, err = v.sweepFolder(o.dir.Sub(chunksFolder), func(name Name) bool { return chunks[name] })
	return err
}

// sweepFolder returns the objects that it kept.
func (v *Vault) sweepFolder(dir *fsguard.Store, needed func(Name) bool) (kept []Name, _ error) {
	entries, err := dir.Names("")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		name := plumbing.NewHash(entry)
		if needed(name) {
			kept = append(kept, name)
		} else if name.String() == entry {
			err = dir.Remove(entry)
		}
		err = cmp.Or(err, v.ctx.Err())
		if err != nil {
			return nil, err
		}
	}
	err = dir.SyncDir("")
	if errors.Is(err, fs.ErrNotExist) {
		err = nil // this key has written nothing
	}
	return kept, err
}

func (v *Vault) chunksOf(o objects, files []Name) (map[Name]bool, error) {
	c, all := new(codec), map[Name]bool{}
	for _, name := range files {
		var chunks []Name
		kind, body, err := c.unseal(o, filePath(name))
		if err == nil && kind == list {
			chunks, err = parseList(body)
		}
		err = cmp.Or(err, v.ctx.Err())
		if err != nil {
			return nil, o.explain(filePath(name), err)
		}
		for _, chunk := range chunks {
			all[chunk] = true
		}
	}
	return all, nil
}

// Holder returns the folder of whichever key has the content, or "". It needs no key.
func (v *Vault) Holder(name Name) (string, error) {
	folder, err := v.findFolder()
	if folder == nil {
		return "", err
	}
	id, err := holder(folder, name)
	if id == "" {
		return "", err
	}
	return folder.Path(id), nil
}

func holder(all *fsguard.Store, name Name) (keyID string, _ error) {
	ids, err := all.Names("")
	i := slices.IndexFunc(ids, func(id string) bool { return objects{dir: all.Sub(id)}.has(filePath(name)) })
	if i < 0 {
		return "", err
	}
	return ids[i], nil
}
