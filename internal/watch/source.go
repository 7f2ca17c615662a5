package watch

import (
	"context"

	"github.com/sprawlctl/sprawl/fsguard"
)

// Changes says what a walk must look at again.
type Changes struct {
	// Token names this moment. Keep it with the results of the walk that
	// follows, whether or not the changes are known, provided that every folder
	// the walk entered was then covered without error.
	Token string

	// Known is false if everything must be walked, and then Why gives the reason.
	Known bool
	Why   string

	// Paths are sorted. A folder is walked whole. A file is reread whatever its
	// stat says, since a write through a mapping may leave that alone; so a file
	// may be listed below a listed folder, and even when Known is false.
	Paths []fsguard.Address
}

// A Source is a watcher, in this process or another. It is safe for concurrent
// use.
type Source interface {
	// Since lists what may have changed in the covered folders between the
	// issue of token and this call. Any number of tokens may be in use. One
	// that is empty, foreign or too old gives Known false, as does anything
	// that makes the events unreliable.
	Since(ctx context.Context, token string) (Changes, error)

	// Cover watches these folders, but not those below them; "" is the root.
	// One not watched before counts as changed, since it may have changed
	// before the watch began. With all, other folders stop being watched.
	Cover(ctx context.Context, folders []fsguard.Address, all bool) error
}
