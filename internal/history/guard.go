package history

import (
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/ledger"
)

// A GuardState is how far a guarded change has come.
type GuardState string

// A Guard is all that the ledger knows of a guarded change. Each record repeats it
// whole, so that one lookup finds it. The JSON files of the evidence are its
// three documents, and are verified by writing those out again: a member added
// to one of them must be omitted when empty.
type Guard struct {
	State    GuardState `json:"state"`
	Sealed   bool       `json:"sealed"`
	Intent   Intent     `json:"intent"`
	Receipt  Receipt    `json:"receipt,omitzero"`
	Rollback Rollback   `json:"rollback,omitzero"`

	Version uint64 `json:"-"` // 1 more than the record's seq; 0 if there is no record
}

// An Intent is what a guarded change means to do.
type Intent struct {
	Name    string          `json:"name"`
	Target  fsguard.Address `json:"target"`
	Command []string        `json:"command"`
	Time    time.Time       `json:"time"`
	Before  Content         `json:"before,omitzero"`
	Mode    uint32          `json:"mode"`
	Backup  Identity        `json:"backup,omitzero"`
}

// An Identity tells the backup from a file that was put in its place.
type Identity struct {
	Inode uint64 `json:"inode,string"`
	UID   uint32 `json:"uid"`
	GID   uint32 `json:"gid"`
	Mode  uint32 `json:"mode"`
}

// A Receipt is how it ended.
type Receipt struct {
	Name     string       `json:"name"`
	Time     time.Time    `json:"time"`
	Outcome  GuardOutcome `json:"outcome"`
	Failure  string       `json:"failure,omitempty"`
	ExitCode int          `json:"exit_code,omitempty"`
	Before   Content      `json:"before"`
	After    Content      `json:"after,omitzero"`
	Mode     uint32       `json:"mode,omitempty"`
	Mtime    int64        `json:"mtime,omitempty,string"` // only ever a hint
	// Logs are the SQLite logs that the change left behind, by suffix.
	Logs map[string]Content `json:"logs,omitempty"`
}

// A Rollback is how it was taken back.
type Rollback struct {
	Name     string    `json:"name"`
	Time     time.Time `json:"time"`
	Replaced Content   `json:"replaced,omitzero"`
	Restored Content   `json:"restored"`
}

// Content identifies the bytes of a file. The zero Content is no file at all.
type Content struct {
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
}

// A GuardOutcome is how a guarded change ended.
type GuardOutcome string

// GuardKey is that of a guarded change's latest record.
func GuardKey(name string) string { return "guard/" + name }

func (g Guard) entry() ledger.Entry {
	return ledger.Entry{Kind: "guard_advanced", Addr: g.Intent.Target, Keys: []string{GuardKey(g.Intent.Name)}}
}

func (g *Guard) complete(r ledger.Record) { g.Version = r.Seq + 1 }
