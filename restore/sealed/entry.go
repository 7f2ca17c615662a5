package sealed

import (
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/record"
)

// An entry is all that the ledger knows of a change. Each record repeats it
// whole, so that one lookup finds it. The JSON files of the evidence are its
// three documents, and are verified by writing those out again: a member added
// to one of them must be omitted when empty.
type entry struct {
	State    State           `json:"state"`
	Sealed   bool            `json:"sealed"`
	Intent   intent          `json:"intent"`
	Receipt  receipt         `json:"receipt,omitzero"`
	Rollback rollbackReceipt `json:"rollback,omitzero"`

	version uint64 // 1 more than the record's seq; 0 if there is no record
}

// ran reports whether the change may have been called.
func (e entry) ran() bool { return e.version != 0 && e.State != Preparing && e.State != Abandoned }

type intent struct {
	Name    string          `json:"name"`
	Target  fsguard.Address `json:"target"`
	Command []string        `json:"command"`
	Time    time.Time       `json:"time"`
	Before  Content         `json:"before,omitzero"`
	Mode    uint32          `json:"mode"`
	Backup  identity        `json:"backup,omitzero"`
}

// An identity tells the backup from a file that was put in its place.
type identity struct {
	Inode uint64 `json:"inode,string"`
	UID   uint32 `json:"uid"`
	GID   uint32 `json:"gid"`
	Mode  uint32 `json:"mode"`
}

func identityOf(st fsguard.Stat) identity { return identity{st.Inode, st.UID, st.GID, st.Perm} }

type receipt struct {
	Name     string    `json:"name"`
	Time     time.Time `json:"time"`
	Outcome  Outcome   `json:"outcome"`
	Failure  string    `json:"failure,omitempty"`
	ExitCode int       `json:"exit_code,omitempty"`
	Before   Content   `json:"before"`
	After    Content   `json:"after,omitzero"`
	Mode     uint32    `json:"mode,omitempty"`
	Mtime    int64     `json:"mtime,omitempty,string"` // only ever a hint
	// Logs are the SQLite logs that the change left behind, by suffix.
	Logs map[string]Content `json:"logs,omitempty"`
}

type rollbackReceipt struct {
	Name     string    `json:"name"`
	Time     time.Time `json:"time"`
	Replaced Content   `json:"replaced,omitzero"`
	Restored Content   `json:"restored"`
}

// readEntry returns the zero entry for a name that was never used.
func readEntry(view *ledger.View, name string) (entry, error) {
	r, found, err := view.Get(record.Guard(name))
	if !found || err != nil {
		return entry{}, err
	}
	return decodeEntry(r, name)
}

func decodeEntry(r ledger.Record, name string) (entry, error) {
	e := entry{version: r.Seq + 1}
	err := r.Decode(&e)
	e.Intent.Name = name
	return e, err
}
