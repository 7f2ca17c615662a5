package gitstate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/scan"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// A Request says what to capture.
type Request struct {
	Root    string            // the workspace
	Nested  []fsguard.Address // the folders of its nested repositories, in any order
	Scanner *scan.Scanner
	Vault   Vault  // nil if there is none
	VaultID string // changes when the vault is another
	// GitStore says that the workspace's own .git holds the store, and needs no vault.
	GitStore bool
	// Pooled, unless nil, gives the folder that has the files which one of objects had, or nil.
	Pooled func(objects *fsguard.Store) *fsguard.Store
	// Now is the time by the filesystem's own clock, in nanoseconds.
	Now int64

	// Previous is the Digest of the latest state, if there is one. Load gives its
	// encoding, and is called only if something may have changed.
	Previous string
	Load     func(digest string) ([]byte, error)
	Cache    []byte // of an earlier Result; it may be missing, old or damaged
}

// A Result is a captured state.
type Result struct {
	// Digest is the hex BLAKE3-256 of the encoding, or "" if there is no repository.
	Digest string
	// State and its encoding are nil if Digest is Previous.
	State State
	Data  []byte
	// Cache is for the next Request. It is nil if the last one is still good.
	Cache []byte
}

// Capture reads the state of a workspace's repositories. While nothing has changed it
// opens no file, and costs for each some twenty lstats, and one for each pack file and folder
// of loose objects. It fails only if ctx ends: a repository that cannot be read is
// [Repo.Unknown].
func Capture(ctx context.Context, req Request) (Result, error) {
	folders := append([]fsguard.Address{""}, req.Nested...)
	slices.Sort(folders)
	key := func(digest string) string {
		return digestOf(fmt.Appendf(nil, "%q %q %q %q %q %t %t", digest, req.Root, folders, req.Scanner, req.VaultID, req.Vault == nil, req.GitStore))
	}
	cache, _ := splitFiles(req.Cache)
	if cache[keyEntry] != key(req.Previous) {
		cache = objectEntries(cache, folders)
	}
	c := capture{Request: req, disk: fsguard.OpenStore(ctx, req.Root), cache: maps.Clone(cache), checked: map[fsguard.Address]string{}}
	c.previous = sync.OnceValue(c.loadPrevious)

	state := State{}
	stale := slices.DeleteFunc(slices.Clone(folders), func(folder fsguard.Address) bool { return c.holds(ctx, folder) })
	result := Result{Digest: req.Previous}
	if len(stale) > 0 {
		for _, folder := range folders {
			r := c.previous()[folder]
			if r == nil || slices.Contains(stale, folder) {
				r = c.read(ctx, folder)
			}
			if r != nil {
				state[folder] = r
			}
		}
		data := state.Encode()
		result.Digest = digestOf(data)
		if result.Digest != req.Previous {
			result.State, result.Data = state, data
		}
	}
	c.cache[keyEntry] = key(result.Digest)
	if !maps.Equal(c.cache, cache) {
		result.Cache = joinFiles(c.cache)
	}
	return result, ctx.Err()
}

func digestOf(data []byte) string {
	if len(data) == 0 {
		return ""
	}
	return string(ledger.Sum(data))
}

// The cache has the key of what it is about, and for each folder three lists of stamps.
// Two have a digest to fall back on, since their files are often rewritten to no effect:
// the index by `git status`, and packed refs by a pin.
const (
	keyEntry    = "key"
	stampsEntry = "stamps "
	indexEntry  = "index "
	packedEntry = "packed "
	digestEntry = "digest of " // before one of those two
	basicsEntry = "basics "
)

type capture struct {
	Request
	disk     *fsguard.Store
	cache    map[string]string
	previous func() State
	checked  map[fsguard.Address]string // see [capture.checkObjects]
}

// loadPrevious gives none for a state that is lost, so that all is read again.
func (c *capture) loadPrevious() State {
	if c.Previous == "" {
		return nil
	}
	data, _ := c.Load(c.Previous)
	state, _ := Decode(data)
	return state
}

func (c *capture) hold(entry string, folder fsguard.Address) bool {
	var stamps owner.Stamps
	return stamps.UnmarshalBinary([]byte(c.cache[entry+string(folder)])) == nil && stamps.Hold(c.disk)
}

func (c *capture) remember(entry string, folder fsguard.Address, stamps *owner.Stamps) {
	data, _ := stamps.MarshalBinary()
	if c.hasToken(strings.ReplaceAll(string(data), "\x00", "/")) { // the cache lies in the clear
		data = nil
	}
	c.cache[entry+string(folder)] = string(data)
}

// holds reports whether a repository is still as the previous state has it.
func (c *capture) holds(ctx context.Context, folder fsguard.Address) bool {
	if !c.hold(stampsEntry, folder) || c.cache[basicsEntry+string(folder)] != strings.Join(c.basics(folder), " ") {
		return false
	}
	dir := sync.OnceValues(func() (*owner.GitDir, error) { return open(ctx, c.Root, folder) })
	for _, entry := range [...]string{packedEntry, indexEntry} {
		name := digestEntry + entry + string(folder)
		was := c.cache[name]
		if was == "" || c.hold(entry, folder) {
			continue
		}
		d, err := dir()
		switch {
		case err != nil:
		case entry == packedEntry:
			err = c.readPacked(d, folder)
		default:
			_, _, err = c.readIndex(d, folder)
		}
		if err != nil || c.cache[name] != was {
			return false
		}
	}
	return c.checkObjects(ctx, folder)
}

// readPacked renews the stamps and the digest of the packed refs.
func (c *capture) readPacked(dir *owner.GitDir, folder fsguard.Address) (err error) {
	stamps := owner.NewStamps(c.Now)
	c.cache[digestEntry+packedEntry+string(folder)], err = dir.PackedDigest(stamps)
	c.remember(packedEntry, folder, stamps)
	return err
}

// readIndex does the same for the index.
func (c *capture) readIndex(dir *owner.GitDir, folder fsguard.Address) (gitindex.File, *gitindex.Index, error) {
	stamps := owner.NewStamps(c.Now)
	stamps.Add(dir.Git, "index")
	c.remember(indexEntry, folder, stamps)
	file, err := dir.ReadIndex()
	if err != nil {
		return file, nil, err
	}
	decoded, err := file.Decode()
	if err == nil {
		c.cache[digestEntry+indexEntry+string(folder)] = decoded.Digest()
	}
	return file, decoded, err
}

func open(ctx context.Context, root string, folder fsguard.Address) (*owner.GitDir, error) {
	path := filepath.Join(root, filepath.FromSlash(string(folder)))
	checkout, err := owner.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	// A state from a bundle must not reach a repository outside the workspace.
	if real, _ := fsguard.RealPath(root); !fsguard.Direct(filepath.Join(real, filepath.FromSlash(string(folder))), checkout.Root()) {
		return nil, errs.New(errs.Alias, "%q lies behind a link", path)
	}
	return checkout.GitDir, nil
}

// read returns nil if the folder has no repository, or must not be named.
func (c *capture) read(ctx context.Context, folder fsguard.Address) *Repo {
	stamps := owner.NewStamps(c.Now)
	for _, entry := range [...]string{stampsEntry, digestEntry + indexEntry, digestEntry + packedEntry} {
		delete(c.cache, entry+string(folder))
	}
	// A .git that is a folder is known by what is in it.
	dotGit := string(folder.Join(".git"))
	if st, _ := c.disk.Info(dotGit); st.Kind != fsguard.Folder {
		stamps.Add(c.disk, dotGit)
	}
	basics := c.basics(folder)
	c.cache[basicsEntry+string(folder)] = strings.Join(basics, " ")
	dir, err := open(ctx, c.Root, folder)
	if errors.Is(err, errs.NotFound) {
		stamps.Add(c.disk, dotGit) // an empty one may be filled
	}
	if errors.Is(err, errs.NotFound) || c.hasToken(string(folder)) || !validFolder(string(folder)) {
		c.remember(stampsEntry, folder, stamps)
		c.forgetObjects(folder)
		return nil
	}
	if err != nil {
		return &Repo{Unknown: true}
	}
	reader := reader{capture: c, dir: dir, folder: folder, stamps: stamps, was: c.previous()[folder]}
	r, err := reader.read()
	if err != nil {
		return &Repo{Unknown: true}
	}
	r.basics, r.lost = basics, c.watchObjects(ctx, folder, dir, reader.was)
	if !reader.unsaved { // else the next capture tries again
		c.remember(stampsEntry, folder, stamps)
	}
	return r
}

func (c *capture) hasToken(name string) bool {
	return string(c.Scanner.MaskPath(fsguard.Address(name))) != name
}
