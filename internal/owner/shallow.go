package owner

import (
	"context"
	"slices"
	"strings"
	"time"
)

// AddCuts adds commits to those at which a shallow clone's history is cut, under git's lock.
func (d *GitDir) AddCuts(ctx context.Context, ids []string) error {
	const name = "shallow"
	read := func() (string, error) {
		data, err := d.Common.ReadFile(name)
		if absent(err) {
			err = nil
		}
		return string(data), err
	}
	was, err := read()
	if err != nil {
		return err
	}
	cuts := slices.Compact(slices.Sorted(slices.Values(append(strings.Fields(was), ids...))))
	l, err := newLocker(d.Common, []byte(strings.Join(cuts, "\n")+"\n"), time.Time{})
	if err != nil {
		return err
	}
	defer l.close()
	if err := l.lock(ctx, name, lockWait); err != nil {
		return err
	}
	if now, err := read(); err != nil {
		return err
	} else if now != was {
		return ChangedMeanwhile("the list of shallow commits")
	}
	return l.commit(name)
}
