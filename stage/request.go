package stage

import (
	"cmp"
	"math"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/scan"
	"github.com/sprawlctl/sprawl/stage/gitindex"
	"github.com/sprawlctl/sprawl/stage/gitrules"
)

// A Request says what to capture. Only Root is required.
type Request struct {
	Root  *fsguard.Root
	Scope Scope
	// Missing says that the folder is gone, and Root an empty one in its stead.
	Missing bool
	// Workspace is the id that the manifest gives.
	Workspace string

	// Repository is the git repository whose rules govern Root.
	Repository Repository
	// Objects has HEAD, the staged blobs, Previous and Held.
	Objects *pack.Store
	// Previous is the last capture, which a ref must hold, or else HEAD. Its
	// entries are carried outside the scope.
	Previous *Snapshot
	// Held are more trees that a ref holds, whose content is not new.
	Held []pack.ID

	// Scanner looks for secrets in all that is new. The default has the built-in rules.
	Scanner *scan.Scanner
	Limits  Limits
	Include Include
	Privacy
	// Strict reads files that were withheld before again, so that the result
	// has all that [Result.Refusal] needs.
	Strict bool
	// SkipTemporary leaves out untracked files and folders with the names that
	// programs give their unfinished writes; see [fsguard.Temporary].
	SkipTemporary bool

	// Into receives the new objects. With nil the capture only looks.
	Into *pack.Batch
	// Budget, if set, bounds what Into may grow to.
	Budget   *Budget
	Progress func(Progress)
	// Complete, if set, may add to the result's manifest before that gets its digest.
	Complete func(*Result) error

	// Cache is a folder for the stat cache. Without one, only the index spares a read.
	Cache *fsguard.Store
	// Now is the time by the filesystem's own clock, in nanoseconds, taken before
	// the capture. A stamp is trusted next time only if it is older.
	Now int64
	// Watcher, if set, spares a capture with a cache most of its walk.
	Watcher Watcher
	// Only, if not nil, is all that has changed since the whole of Previous was
	// captured. Nothing else is looked at again.
	Only []fsguard.Address
	// Written are files that are not read, if one of Held has that content there.
	Written map[fsguard.Address]Written

	isExcess func(folder fsguard.Address) bool // see [withinLimits]
}

// Written is the blob that a file holds for as long as it has that stat.
type Written struct {
	ID   pack.ID
	Stat fsguard.Stat
}

// A Repository is what a capture needs to know of git. The zero value is a plain
// folder, in which only its own .gitignore and .gitattributes files count.
type Repository struct {
	// Ignore and Attributes are the rules from outside the work tree. RulesDigest
	// changes whenever they do.
	Ignore      *gitrules.Ignore
	Attributes  *gitrules.Attributes
	RulesDigest [32]byte
	// AttributesSince is when Attributes last changed, in nanoseconds. A later file
	// that the index vouches for is not read. With 0 all are, as they must be if git
	// has a filter that may keep a file's size.
	AttributesSince int64
	NoFileMode      bool // the index, and not the disk, says what is executable
	NoSymlinks      bool // and which plain files stand for links
	IgnoreCase      bool // it has a file whatever the case of its name
	Sparse          bool // it is a sparse checkout
	// GitPerm is the mode of the git folder. Git made that under the owner's
	// umask, which makes it a steady guess at the permissions of most files.
	GitPerm Perm

	Head              pack.ID
	HeadTail          pack.Tail // if Objects borrows from a SHA-256 repository
	Branch, Operation string    // as in a [Manifest]
	// ReadIndex is called only if IndexStat has changed, or a path needs it.
	IndexStat fsguard.Stat
	ReadIndex func() (gitindex.File, error)
	// LFS is the folder lfs/objects. With one, a file that it can give back is
	// stored as its pointer.
	LFS *fsguard.Store

	// Nested opens the repository in a folder that has a .git. The reason is
	// [Nested] to enter it, "" if it is none after all, or why to stay out.
	Nested func(folder fsguard.Address) (Repository, Reason)
}

// Limits bound a capture. Zero is no limit.
type Limits struct {
	FileSize     int64 // larger new content is left out
	Paths, Depth int64 // more is [errs.Exhausted]
	// LeaveOutExcess first tries to keep within those by leaving out new folders as [Bulky].
	LeaveOutExcess bool
}

// Include takes in what a capture would leave out.
type Include struct {
	Ignored     bool // files that git ignores
	Generated   bool // node_modules, other caches and [OtherVCS]
	Large       bool // files over the size limit
	NestedState bool // a .sprawling below the root
}

// A Budget is a number of bytes, and what becomes of a capture that needs more.
type Budget struct {
	Bytes   int64
	Refusal error
	// Lenient refuses nothing. A new file over 1 MiB that is larger than what is
	// left of Bytes is left out as [OverBudget], and all else is stored regardless.
	Lenient bool
}

// Progress is how far a capture has come.
type Progress struct {
	Files int64 // read and staged
	Bytes int64 // packed
}

// complete checks the request and fills in its defaults.
func (r *Request) complete() (err error) {
	if r.Root == nil {
		return errs.New(errs.Invalid, "the request names no folder").WithHint("set Request.Root from fsguard.OpenRoot")
	}
	if r.Previous == nil {
		r.Previous = newSnapshot(r.Objects, pack.ID{})
	}
	for _, limit := range []*int64{&r.Limits.FileSize, &r.Limits.Paths, &r.Limits.Depth} {
		*limit = cmp.Or(*limit, math.MaxInt64)
	}
	r.Budget = cmp.Or(r.Budget, &Budget{Bytes: math.MaxInt64})
	if r.Scanner == nil {
		if r.Scanner, err = scan.New(scan.Options{}); err != nil {
			return err
		}
	}
	if r.Scope, err = r.Scope.Spelled(r.Root); err != nil {
		return err
	}
	r.Named = slices.Clone(r.Named)
	for i, path := range r.Named {
		r.Named[i] = r.Root.Spelling(path)
	}
	r.Scope, err = r.Scope.withFormer(r.Root, r.Previous).Masked(r.Scanner)
	return err
}

func (r *Repository) headText() string { return r.HeadTail.Text(r.Head) }

func (b *Budget) refusal() error {
	return cmp.Or(b.Refusal, error(errs.New(errs.Exhausted, "the capture needs more than %d bytes", b.Bytes)))
}
