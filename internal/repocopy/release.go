package repocopy

import (
	"context"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/vault"
)

// Names calls keep with each name in the vault that the records need. A listing that they
// share is read once. A copy that is not in the vault, as after a change of key, needs none.
func (c Copies) Names(records []Record, keep func(vault.Name)) error {
	entered := map[string]bool{}
	return c.eachTop(records, func(r Record, t top) error {
		keep(entry{Data: r.Copy}.vaultName())
		for _, e := range t.entries() {
			err := visit(c.Vault, "", e, func(_ string, e entry) error {
				if e.inVault() {
					keep(e.vaultName())
				}
				return once(entered, e.Data, e)
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// once has a folder skipped that was entered before under that key.
func once(entered map[string]bool, key string, e entry) error {
	if e.Kind != folderKind {
		return nil
	}
	if entered[key] {
		return fs.SkipDir
	}
	entered[key] = true
	return nil
}

func (c Copies) inVault(r Record) bool {
	return r.Copy != "" && c.Vault != nil && c.Vault.Has(entry{Data: r.Copy}.vaultName())
}

func (c Copies) eachTop(records []Record, do func(Record, top) error) error {
	done := map[[2]string]bool{}
	for _, r := range records {
		key := [2]string{r.ID, r.Copy}
		if done[key] || !c.inVault(r) {
			continue
		}
		done[key] = true
		t, err := readTop(c.Vault, r)
		if err == nil {
			err = do(r, t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Release frees all in the pools that the records do not need. They must be those of every
// checkpoint in the store, of all its worktrees. A pool stays whole while a record of it
// cannot be read with the present key. freed leaves out files that have another name.
func (c Copies) Release(ctx context.Context, records []Record) (freed int64, _ error) {
	pools, err := c.pools(ctx, false)
	if pools == nil || err != nil {
		return 0, err
	}
	needed, err := c.needed(pools, records)
	if err != nil {
		return 0, err
	}
	untouched := map[string]bool{}
	for _, r := range records {
		untouched[r.ID] = untouched[r.ID] || r.Copy != "" && !c.inVault(r)
	}
	ids, err := pools.Names("")
	for i := 0; err == nil && i < len(ids); i++ {
		if untouched[ids[i]] {
			continue
		}
		kept := false
		err = eachFile(pools, ids[i], func(at string) error {
			if needed[at] || ctx.Err() != nil {
				kept = true
				return ctx.Err()
			}
			st, _ := pools.Info(at) // only for the count
			if st.Links <= 1 {
				freed += st.Size
			}
			return pools.Remove(at)
		})
		if err == nil && !kept {
			err = pools.RemoveAll(ids[i])
		}
	}
	return freed, err
}

// needed returns the paths in pools of the files that the records need.
func (c Copies) needed(pools *fsguard.Store, records []Record) (map[string]bool, error) {
	wanted, entered := map[string]map[string]bool{}, map[string]bool{}
	err := c.eachTop(records, func(r Record, t top) error {
		for _, objects := range t.objects {
			base := path.Join(r.ID, objects.Name)
			if wanted[base] == nil {
				wanted[base] = map[string]bool{}
			}
			err := visit(c.Vault, "", objects, func(at string, e entry) error {
				if e.Kind == pooledKind {
					wanted[base][at] = true
				}
				return once(entered, path.Join(base, at, e.Data), e)
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	needed := map[string]bool{}
	for base, set := range wanted {
		own := slices.Sorted(maps.Keys(set))
		files, lost, err := resolve(pools.Sub(base), own)
		if err == nil && len(lost) > 0 { // what looks lost may only be unreadable for now
			err = eachFile(pools.Sub(base), "", func(at string) error {
				if path.Dir(at) == packFolder {
					files = append(files, at)
				}
				return nil
			})
		}
		if err != nil {
			return nil, err
		}
		for _, at := range append(files, own...) {
			needed[base+"/"+at] = true
		}
	}
	return needed, nil
}
