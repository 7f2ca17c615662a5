// Package gitstate records what git commands change besides files, and takes it back:
// HEAD, local refs, branches' settings, the stash, an operation under way, the
// config and hooks, and a nested repository's index.
//
// [Capture] reads the [State] of a workspace's repositories. [Diff] gives the [Change]
// between two states, and [Change.Then] joins those of several steps.
// [Planner.Reverse] compares a change with the live state and returns a [Plan], which
// has moves and conflicts. [Plan.Prepare] takes git's locks, and [Transaction.Commit]
// writes.
//
// Each thing moves only from where the change left it, and one that is already at its
// target is done. So a travel that crashed is finished by planning it again.
//
// An encoded state lies in the clear. What may hold a secret is in a [Vault], and the
// state has its name. Objects are the caller's concern: it keeps [Repo.Tips], and gives
// back [Plan.Needs].
package gitstate

import (
	"maps"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
)

const (
	head         = "HEAD"
	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"
	remotePrefix = "refs/remotes/"
)

// A Vault keeps content that must not lie in the clear.
type Vault interface {
	PutBytes(data []byte) (pack.ID, error)
	Has(name pack.ID) bool
	Read(name pack.ID) ([]byte, error)
}

// A State has each repository by its folder. The workspace's own is at "".
type State map[fsguard.Address]*Repo

// A Repo is the state of one repository, as one of its worktrees sees it. Ids are text,
// in full.
type Repo struct {
	// Unknown says that it could not be read. It then holds nothing, and never moves.
	Unknown bool

	refs      map[string]string // HEAD and the local refs; see [owner.Ref.Value]
	remotes   map[string]remote
	held      map[string]bool // branches that other worktrees have
	worktrees []string        // git's names for those that it has linked
	settings  map[string]settings
	setup     map[string]setupPart
	stash     []owner.LogEntry // oldest first
	operation operation
	index     index    // of a nested repository
	cuts      []string // of a shallow clone
	basics    []string // see [capture.basics]
	lost      []string // sorted; see [Lost]
}

func newRepo() *Repo {
	return &Repo{
		refs: map[string]string{}, remotes: map[string]remote{}, held: map[string]bool{},
		settings: map[string]settings{}, setup: map[string]setupPart{},
	}
}

// A remote is a remote-tracking ref.
type remote struct {
	id     string
	pushed string // where the latest push from here left it, if one is known
}

// The settings of a branch; see [owner.GitDir.BranchSettings].
type settings struct {
	text    string // masked, if private
	private bool   // it has a secret, such as a password in a URL
	saved   pack.ID
}

// An operation has no parts if none is under way.
type operation struct {
	name  string
	parts map[string]string // digests; see [owner.OperationFiles.Parts]
	kept
}

func (o operation) is(other operation) bool { return maps.Equal(o.parts, other.parts) }

type index struct {
	entries string // their digest
	kept
}

// kept is content in the vault.
type kept struct {
	saved pack.ID  // zero if it could not be saved
	needs []string // objects that reach all that it names
}

// Tips returns, sorted, objects that reach all that the state needs. Remote-tracking
// refs need none.
func (r *Repo) Tips() []string {
	tips := slices.Concat(r.operation.needs, r.index.needs)
	for _, entry := range r.stash {
		tips = append(tips, entry.ID)
	}
	return objectsIn(slices.AppendSeq(tips, maps.Values(r.refs)))
}

// objectsIn returns the ids among some values of refs, sorted and each once.
func objectsIn(values []string) []string {
	values = slices.DeleteFunc(values, func(value string) bool { return value == "" || targetOf(value) != "" })
	slices.Sort(values)
	return slices.Compact(values)
}

// Private returns the names in the vault that the state needs, but for [Repo.Setup].
func (r *Repo) Private() []pack.ID {
	names := []pack.ID{r.operation.saved, r.index.saved}
	for _, branch := range slices.Sorted(maps.Keys(r.settings)) {
		names = append(names, r.settings[branch].saved)
	}
	return slices.DeleteFunc(names, pack.ID.IsZero)
}

// targetOf returns the ref that a symbolic value names, or "".
func targetOf(value string) string {
	_, target, _ := strings.Cut(value, ":")
	return target
}

// standing returns HEAD and the refs that it leads through.
func (r *Repo) standing() []string {
	names := []string{head}
	for next := targetOf(r.refs[head]); next != "" && !slices.Contains(names, next); next = targetOf(r.refs[next]) {
		names = append(names, next)
	}
	return names
}

// keys returns those of two maps, sorted and each once.
func keys[K ~string, V any](a, b map[K]V) []K {
	all := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(all)
	return slices.Compact(all)
}
