package stage

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/zeebo/blake3"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// manifestVersion is the format of a manifest and its notes. Version 1 has no
// Root, Operation, Git, Named, Chains or private file, and is silent on every [fsguard.Temporary] name. Its
// tree has what is now left out as [OtherVCS].
const manifestVersion = 2

// Self is the Head of a checkpoint that is itself the first commit.
const Self = "self"

// A Manifest says what a git tree cannot. Its notes on single paths are stored
// apart from it, because they can be long and seldom change.
type Manifest struct {
	Version   int    `json:"version"`
	Workspace string `json:"workspace"`
	Scope     Scope  `json:"scope,omitempty"`
	Head      string `json:"head,omitempty"`   // HEAD's commit, [Self], or "" if unborn
	Branch    string `json:"branch,omitempty"` // a full ref name; "" if detached
	// Operation is the merge, rebase or the like under way: its name, a space and
	// a digest of how far it has come.
	Operation string `json:"operation,omitempty"`
	Index     Index  `json:"index"`
	Root      Perm   `json:"root,omitempty"` // the root folder's permissions; 0 if unknown
	// Missing says that there was no root folder.
	Missing bool `json:"missing,omitempty"`
	// Umask gives the permissions of every path that no note speaks of.
	Umask Perm   `json:"umask"`
	Notes string `json:"notes,omitempty"` // their digest
	// Git is the digest of the state of its repositories, as the caller encodes that.
	Git string `json:"git,omitempty"`
	// Kept is a commit that keeps the objects which that state names.
	Kept string `json:"kept,omitempty"`
	// Repositories has a record for each .git, sorted by folder.
	Repositories []RepositoryCopy `json:"repositories,omitempty"`
	// Named are notes on single files in what was left out, which were saved, or
	// found absent, because they were named. They stand before the other notes.
	Named noteList `json:"named,omitempty"`
	// Chains has the pieces of each file above that is not stored whole.
	Chains map[string][]string `json:"chains,omitempty"`
}

// HasGitState reports whether an empty Git means that there was no repository.
func (m Manifest) HasGitState() bool { return m.Version > 1 }

// Files returns the digests of the files that the manifest names; "" for each that it lacks.
func (m Manifest) Files() [4]string { return [...]string{m.Notes, m.Index.Raw, m.Index.Shared, m.Git} }

// Index is the git index as a capture found it.
type Index struct {
	// Entries is a digest of paths, modes, ids, stages and flags. Two indexes
	// are the same if it is, whatever git has cached in them.
	Entries    string `json:"entries"`
	Raw        string `json:"raw,omitempty"` // digest of the file; "" if there was none
	SharedName string `json:"shared_name,omitempty"`
	Shared     string `json:"shared,omitempty"` // digest of a split index's shared file
	// Staged is a commit that holds the staged blobs that HEAD does not.
	Staged string `json:"staged,omitempty"`
	SHA256 bool   `json:"sha256,omitempty"` // the file is a SHA-256 repository's
	// Withheld is set if the index is not in the store.
	Withheld Reason `json:"withheld,omitempty"`
	// Private is set if it is in the vault instead; see [Index.PrivateNames].
	Private string `json:"private,omitempty"`
}

// Perm is Unix permission bits, written in octal.
type Perm uint32

// MarshalText implements [encoding.TextMarshaler].
func (p Perm) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%04o", uint32(p)), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Perm) UnmarshalText(text []byte) error {
	bits, err := strconv.ParseUint(string(text), 8, 12)
	*p = Perm(bits)
	return err
}

// usual returns the permissions of a new file or folder under umask p.
func (p Perm) usual(executable bool) Perm {
	if executable {
		return 0o777 &^ p
	}
	return 0o666 &^ p
}

// A Reason says why a path is not fully covered.
type Reason string

// The reasons. All but Ignored, Temporary, Worktree and OtherVCS lower a checkpoint's grade.
const (
	Ignored    Reason = "excluded_ignored"
	Generated  Reason = "excluded_generated"
	Large      Reason = "excluded_large"
	Sensitive  Reason = "excluded_sensitive"
	Junction   Reason = "excluded_link"
	Special    Reason = "excluded_special"
	Unreadable Reason = "unreadable"
	Worktree   Reason = "excluded_worktree"
	// Temporary marks SQLite's -shm, and what the strict policy takes for an unfinished write.
	Temporary Reason = "excluded_temporary"
	// Forgotten marks what was purged from the checkpoint after it was made.
	Forgotten Reason = "excluded_forgotten"
	// OverBudget marks a file that there was no room for; see [Budget].
	OverBudget Reason = "excluded_over_budget"
	// OtherVCS marks what git does not track of a .jj, .hg, .sl or .svn folder,
	// which only its own program can rewind.
	OtherVCS Reason = "excluded_other_vcs"
	// Bulky marks an ignored folder of over 5,000 files or 512 MiB, what is ignored
	// in any other folder of over 5,000 names, an ignored file over 1 GiB, and what
	// [Limits.LeaveOutExcess] leaves out.
	Bulky Reason = "excluded_bulky"
	// Restricted marks a private file that fewer users may read than the objects.
	Restricted Reason = "excluded_restricted"
	// Nested marks a repository whose files are stored, and whose history is in no tree.
	Nested Reason = "nested_history"
)

// LowersGrade reports whether the owner might have expected the path covered.
func (r Reason) LowersGrade() bool {
	return r != Ignored && r != Temporary && r != Worktree && r != OtherVCS
}

// An Exclusion is a path that the tree lacks, or that is not fully covered.
type Exclusion struct {
	Path   fsguard.Address `json:"path"`
	Reason Reason          `json:"reason"`
	Folder bool            `json:"folder,omitempty"`
	Size   int64           `json:"size,omitempty"` // of a large or sensitive file
	// Private is set if the vault holds it, so that it is saved all the same.
	Private bool `json:"private,omitempty"`
	// Rebuilt is set on output that a build makes again.
	Rebuilt bool `json:"rebuilt,omitempty"`
}

// LowersGrade reports whether the owner might have expected the path saved, and it is not.
func (x Exclusion) LowersGrade() bool { return !x.Private && x.Reason.LowersGrade() }

// A note is everything a manifest says about one path.
type note struct {
	Path fsguard.Address `json:"path"`
	// Folder marks one that the tree does not show: empty or left out.
	Folder bool   `json:"folder,omitempty"`
	Reason Reason `json:"reason,omitempty"`
	Size   int64  `json:"size,omitempty"`
	Mtime  int64  `json:"mtime,omitempty"`
	// Private is why it is in the vault. A file or Link there has a Name.
	Private Reason `json:"private,omitempty"`
	Name    string `json:"name,omitempty"`
	Link    bool   `json:"link,omitempty"`
	Head    string `json:"head,omitempty"` // of a nested repository
	// Operation is under way there; see [Manifest].
	Operation string `json:"operation,omitempty"`
	Sparse    bool   `json:"sparse,omitempty"`
	LFS       bool   `json:"lfs,omitempty"`
	// Perm on a link in the tree says that a plain file stands for it.
	Perm *Perm `json:"perm,omitempty"`
	// Files and Programs replace the umask's permissions for the plain and the
	// executable files directly in this folder.
	Files    *Perm `json:"files,omitempty"`
	Programs *Perm `json:"programs,omitempty"`
}

func (n note) leftOut() bool { return n.Reason != "" && n.Reason != Nested }

// Content gives the bytes that have a digest: the hex BLAKE3-256 of one of the
// Blobs of a [Result]. It must be safe for concurrent use.
type Content func(digest string) ([]byte, error)

func sum(data []byte) string { return fmt.Sprintf("%x", blake3.Sum256(data)) }

func (c Content) read(digest string) ([]byte, error) {
	if c == nil {
		return nil, errs.New(errs.NotFound, "there is no content to read %s from", digest)
	}
	return c(digest)
}

// ReadManifest reads the manifest with that digest.
func ReadManifest(content Content, digest string) (m Manifest, err error) {
	data, err := content.read(digest)
	switch {
	case err != nil:
		return m, err
	case json.Unmarshal(data, &m) != nil, !m.Named.valid():
		return m, errs.New(errs.Corrupt, "manifest %s is malformed", digest).WithHint("run `sprawlctl verify`")
	case m.Version > manifestVersion:
		return m, errs.New(errs.Unsupported, "manifest %s has version %d", digest, m.Version).WithHint("upgrade sprawl")
	}
	return m, nil
}
