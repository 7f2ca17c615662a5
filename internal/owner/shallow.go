package owner

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
)

// ShallowFile, in the common git folder, lists the commits at which a shallow clone's
// history is cut.
const ShallowFile = "shallow"

// Cuts returns the ids in the [ShallowFile], in full and in its order.
func (d *GitDir) Cuts() (ids []string, _ error) {
	data, err := d.Common.ReadFile(ShallowFile)
	if err != nil && !absent(err) {
		return nil, err
	}
	for line := range strings.FieldsSeq(string(data)) {
		ref, ok := parseID([]byte(line))
		if !ok {
			return nil, damagedRef(d.Common.Path(ShallowFile), "has a line that is no object id")
		}
		ids = append(ids, ref.Value())
	}
	return ids, nil
}

// Shallow is [GitDir.Cuts] as the keys of objects.
func (d *GitDir) Shallow() (ids []plumbing.Hash, _ error) {
	cuts, err := d.Cuts()
	for _, id := range cuts {
		ids = append(ids, plumbing.NewHash(id))
	}
	return ids, err
}

// AddCuts adds to the [ShallowFile], under git's lock.
func (d *GitDir) AddCuts(ctx context.Context, ids []string) error {
	was, err := d.Cuts()
	if err != nil {
		return err
	}
	cuts := slices.Compact(slices.Sorted(slices.Values(slices.Concat(was, ids))))
	l, err := newLocker(d.Common, []byte(strings.Join(cuts, "\n")+"\n"), time.Time{})
	if err != nil {
		return err
	}
	defer l.close()
	if err := l.lock(ctx, ShallowFile, lockWait); err != nil {
		return err
	}
	if now, err := d.Cuts(); err != nil {
		return err
	} else if !slices.Equal(now, was) {
		return ChangedMeanwhile("the list of shallow commits")
	}
	return l.commit(ShallowFile)
}
