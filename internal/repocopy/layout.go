package repocopy

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
)

const (
	storeFolder = "sprawling"
	packFolder  = "pack"
	packedRefs  = "packed-refs"
	tablesList  = "tables.list"
	indexFile   = "index"
)

// A role is what git uses a folder for.
type role int

const (
	plainRole      role = iota
	gitRole             // .git, or that of a submodule or a linked worktree
	holderRole          // modules, worktrees, and what lies between them and a git folder
	refsRole            // refs, and below
	logsRole            // logs, and below
	tablesRole          // reftable
	hooksRole           // hooks, and below
	objectsRole         // of which only info goes in the vault
	objectInfoRole      // objects/info
	lfsRole
	lfsObjectsRole
)

// of returns the role of the folder at a path in git, whose parent has the role r.
func (r role) of(git *fsguard.Store, at string) role {
	name := path.Base(at)
	switch r {
	case gitRole:
		return map[string]role{
			"modules": holderRole, "worktrees": holderRole, "refs": refsRole, "logs": logsRole,
			"reftable": tablesRole, "hooks": hooksRole, "objects": objectsRole, "lfs": lfsRole,
		}[name]
	case holderRole:
		for _, sign := range [...]string{"HEAD", "config"} {
			st, _ := git.Info(at + "/" + sign) // reading the folder will tell
			if st.Kind == fsguard.File {
				return gitRole
			}
		}
		return r
	case refsRole, logsRole, hooksRole:
		return r
	case objectsRole:
		return objectInfoRole
	case lfsRole:
		if name == "objects" {
			return lfsObjectsRole
		}
	default:
	}
	return plainRole
}

// omits reports whether what is at a path, in a folder of that role, is a lock, a
// temporary, a cache that names objects, or sprawl's own.
func (r role) omits(at string) bool {
	name := path.Base(at)
	if r != hooksRole && (strings.HasSuffix(name, ".lock") || fsguard.Temporary(name)) {
		return true
	}
	switch r {
	case gitRole:
		return slices.Contains([]string{storeFolder, idFile, "gc.pid", "packed-refs.new"}, name) ||
			hasPrefix(name, "sharedindex", "index.stash.", "fsmonitor--daemon", "tmp_", ".tmp")
	case refsRole, logsRole:
		parent, ours := strings.CutSuffix("/"+at+"/", "/"+owner.OwnRefs)
		return ours && !strings.Contains(parent+"/", "/refs/")
	case objectsRole:
		return name != "info"
	case objectInfoRole:
		return !strings.HasSuffix(name, "alternates")
	case lfsRole:
		return name == "tmp" || name == "incomplete"
	case lfsObjectsRole:
		return true
	default:
		return false
	}
}

func hasPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

// namesIn lists, sorted, what of a folder goes in the vault. own says that git is the
// workspace's, whose index a checkpoint has.
func namesIn(git *fsguard.Store, at string, r role, own bool) ([]string, error) {
	names, err := git.Names(at)
	return slices.DeleteFunc(names, func(name string) bool {
		return r.omits(path.Join(at, name)) || own && at == "" && name == indexFile
	}), err
}

// withoutOwnRefs drops the pins from a packed-refs file. They are commits, so no peeled line follows one.
func withoutOwnRefs(packed []byte) []byte {
	mark := []byte(" " + owner.OwnRefs)
	if !bytes.Contains(packed, mark) {
		return packed
	}
	return bytes.Join(slices.DeleteFunc(slices.Collect(bytes.Lines(packed)), func(line []byte) bool { return bytes.Contains(line, mark) }), nil)
}

// packParts are the files of a pack, in the order in which they must appear.
var packParts = []string{".promisor", ".mtimes", ".rev", ".pack", ".idx"}

// packsIn returns the finished packs among the sorted files of a pack folder.
func packsIn(files []string) (packs []string) {
	for _, file := range files {
		name, ok := strings.CutSuffix(file, ".idx")
		if ok && listed(files, name+".pack") && name != "" && name[0] != '.' {
			packs = append(packs, name)
		}
	}
	return packs
}

// partsOf returns those of the sorted files that belong to the packs.
func partsOf(files []string, packs ...string) (parts []string) {
	for _, name := range packs {
		for _, part := range packParts {
			if listed(files, name+part) {
				parts = append(parts, name+part)
			}
		}
	}
	return parts
}

func listed(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}

// holdsStore reports whether a store lies in a git folder, or in one of its submodules'.
func holdsStore(git *fsguard.Store, at string, r role) (bool, error) {
	if r == gitRole {
		held, _, err := store.Probe(&owner.GitDir{Common: git.Sub(at)}) // which needs no working repository
		if held || err != nil {
			return held, err
		}
	}
	names, err := git.Names(at)
	if err != nil {
		return false, err
	}
	for _, name := range names {
		child := path.Join(at, name)
		st, err := git.Info(child)
		held := false
		if st.Kind == fsguard.Folder && (r == holderRole || name == "modules") {
			held, err = holdsStore(git, child, r.of(git, child))
		}
		if held || err != nil {
			return held, err
		}
	}
	return false, nil
}
