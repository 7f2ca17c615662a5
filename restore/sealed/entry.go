package sealed

import (
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/ledger"
)

// ran reports whether the change may have been called.
func ran(e history.Guard) bool { return e.Version != 0 && e.State != Preparing && e.State != Abandoned }

func identityOf(st fsguard.Stat) history.Identity {
	return history.Identity{Inode: st.Inode, UID: st.UID, GID: st.GID, Mode: st.Perm}
}

// readEntry returns the zero entry for a name that was never used.
func readEntry(view *ledger.View, name string) (history.Guard, error) {
	r, found, err := view.Get(history.GuardKey(name))
	if !found || err != nil {
		return history.Guard{}, err
	}
	return decodeEntry(r, name)
}

func decodeEntry(r ledger.Record, name string) (history.Guard, error) {
	e, err := history.Decode[history.Guard](r)
	e.Intent.Name = name
	return *e, err
}
