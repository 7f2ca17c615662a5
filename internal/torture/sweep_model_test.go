//go:build unix

package torture_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest/sandbox"
	"github.com/sprawlctl/sprawl/timeline"
)

// A model follows the operations that reach the disk, and knows what a power
// cut could still take away. It promises no more than POSIX: a file's bytes
// last once the file is synced, and a name once its folder is.
//
// It sees an operation as it starts, so it catches a sync that is missing or
// out of order, and not one that nobody waits for.
type model struct {
	mu sync.Mutex
	// data has the files with unsynced bytes, and names the entries that were
	// made or removed since their folder was synced.
	data, names map[string]debt
	breaches    []string
	checks      int
	// recorded is set from a sync of the ledger to its next write, and untidy by a
	// fault in that time. Upkeep may then leave a pack that nothing relies on.
	recorded, untidy bool
	// renoting is set when a call adds a folder's identity to the record of a store,
	// to which the path leads without it.
	renoting bool
	// movingOn is set for a call that has nothing to do with a fork, or with its ledger.
	movingOn bool
	// With cached set the drive is as on macOS. A sync counts from the barrier after it,
	// until which it is in written, and a call may not end before that is flushed.
	cached, unflushed bool
	written           []string
}

// A debt is a sync that is owed.
type debt struct {
	removal bool
	// inherited is set if a call that failed left it. That does no harm until
	// a later call builds on what it finds.
	inherited bool
	// refused is set if it met a fault in this call, which may go on to record
	// the failure but not to succeed.
	refused bool
}

func newModel() *model { return &model{data: map[string]debt{}, names: map[string]debt{}} }

// A role is what a path is to the promises.
type role int

const (
	disposable role = iota
	object
	content // a manifest or a saved index
	ref     // also HEAD and the index, which name objects too
	ledger
	marker // says where the store is: a home store's record, or the mark on a retired one
	other  // working files, evidence, a worktree's records, a bundle
)

const recordName, retiredName = "workspace.json", "retired"

var gitFolders = regexp.MustCompile(`^(.*?/\.git|.*?/` + homeName + `/workspaces/[^./][^/]*)/`)

// gitFolder returns the .git or the home store that path lies in, or "".
func gitFolder(path string) string { return strings.TrimSuffix(gitFolders.FindString(path), "/") }

func inHome(path string) bool { return strings.Contains(path+"/", "/"+homeName+"/") }

// ofAnnex reports whether a path serves only to give a git store its annex.
func ofAnnex(path string) bool {
	inGit := os.Getenv(sandbox.StoreVariable) == string(timeline.InGit)
	return inGit && inHome(path) || strings.Contains(path, "/"+homeName+"/annexes/") || strings.HasSuffix(path, "/sprawling/annex")
}

// inWorkspace reports whether a path is neither git's nor the home's.
func inWorkspace(path string) bool { return gitFolder(path) == "" && !inHome(path) }

// unowned reports whether a path lies in a store that is not yet one, or no longer.
// It may be filled or emptied in any order.
func unowned(path string) bool {
	git := gitFolder(path)
	if inHome(git) {
		return !exists(git + "/" + recordName)
	}
	return git != "" && under(path, git+"/sprawling") && exists(git+"/sprawling/"+retiredName)
}

func roleOf(path string) role {
	git := gitFolder(path)
	inGit := path[len(git):]
	name, has := filepath.Base(path), func(part string) bool { return strings.Contains(inGit+"/", part) }
	switch {
	case strings.HasSuffix(name, ".part"), strings.Contains(path, ".staging"), name == ".lock", name == ".swept":
		return disposable
	case git == "":
		return other
	case name == recordName, name == retiredName:
		return marker
	case name == "lock", strings.HasSuffix(name, ".lock"), strings.HasSuffix(name, ".keep"), strings.HasPrefix(name, "sprawl-part-"),
		name == "restore-stage", name == "restore-source", // copies of a backup, checked before each use
		has("/cache/"), has("/drafts/"), has("/leases/"), has("/logs/"), has("/sprawling/packs/"), has("/given/"), has("/sprawl-intake/"), name == "sprawl-mirror":
		return disposable
	case has("/objects/"):
		return object
	case has("/cas/"):
		return content
	case has("/refs/"), name == "packed-refs", name == "HEAD", name == "index":
		return ref
	case has("/ledger/"):
		return ledger
	}
	return other
}

func exists(path string) bool { return failure(os.Lstat(path)) == nil }

func under(path, dir string) bool { return path == dir || strings.HasPrefix(path, dir+"/") }

// observe takes an operation that is about to be tried.
func (m *model) observe(op fsguard.Op) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch path := op.Path; {
	case op.Name == "write", op.Name == "truncate":
		if roleOf(path) == ledger && op.Name == "write" && !unowned(path) {
			m.recorded, m.untidy = false, false
			m.require("a ledger line is written", object, content, ref, marker, other)
		}
		m.data[path] = debt{}
	case op.Name == "sync":
		m.recorded = m.recorded || roleOf(path) == ledger
		if m.cached {
			m.written = append(m.written, path)
		} else {
			m.sync(path)
		}
	case op.Name == "syncfs": // a world is on one filesystem
		clear(m.data)
		clear(m.names)
	case op.Name == "barrier", op.Name == "flush":
		for _, path := range m.written {
			m.sync(path)
		}
		m.written, m.unflushed = nil, op.Name == "barrier"
	case op.Name == "remove" && exists(path):
		m.forget(path)
		m.destroy(path)
		m.names[path] = debt{removal: true}
	case op.NewPath != "":
		if exists(path) && exists(filepath.Dir(op.NewPath)) && (op.Name == "rename" || !exists(op.NewPath)) {
			m.publish(op)
		}
	case op.Name == "create", op.Name == "mkdir", op.Name == "link":
		if !exists(path) && exists(filepath.Dir(path)) {
			m.names[path] = debt{}
		}
	}
}

// refuse takes an operation that was made to fail.
func (m *model) refuse(op fsguard.Op) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.untidy = m.recorded
	for _, debts := range []map[string]debt{m.data, m.names} {
		for path, d := range debts {
			// A repository copy that fails is left out of the checkpoint, which goes on.
			if strings.Contains(path, "/private/") {
				debts[path] = debt{removal: d.removal, inherited: true}
			} else if !d.inherited && (path == op.Path || op.Name == "syncfs" || op.Name == "sync" && filepath.Dir(path) == op.Path) {
				// So does one whose annex cannot be made, without its private files.
				debts[path] = debt{removal: d.removal, inherited: true, refused: !m.renoting && !ofAnnex(path)}
			}
		}
	}
}

func (m *model) sync(path string) {
	delete(m.data, path)
	maps.DeleteFunc(m.names, func(name string, _ debt) bool { return filepath.Dir(name) == path })
	// The one leniency: nobody can tell a folder whose maker died before syncing
	// its parent, and journalling filesystems store its name along with it.
	if st, err := os.Lstat(path); err == nil && st.IsDir() && m.names[path].inherited {
		delete(m.names, path)
	}
}

func (m *model) forget(dir string) {
	for _, debts := range []map[string]debt{m.data, m.names} {
		maps.DeleteFunc(debts, func(path string, _ debt) bool { return under(path, dir) })
	}
}

// publish gives a file, or a whole tree, a new name.
func (m *model) publish(op fsguard.Op) {
	role := roleOf(op.NewPath)
	m.renoting = m.renoting || leadsThereAlready(op)
	switch {
	case filepath.Base(op.NewPath) == retiredName && exists(op.NewPath): // retired again, which moves nothing
	case role == marker:
		m.require(op.NewPath+" places the store", object, content, ref, ledger, other)
	case role == ref && !unowned(op.NewPath):
		m.require(op.NewPath+" names objects", object, content)
	}
	if exists(op.NewPath) && role == other {
		m.destroy(op.NewPath)
	}
	m.forget(op.NewPath)
	m.checks++
	for i, debts := range []map[string]debt{m.data, m.names} {
		for path, d := range maps.Clone(debts) {
			if !under(path, op.Path) || i == 1 && path == op.Path {
				continue
			}
			to := op.NewPath + path[len(op.Path):]
			if debts[to] = d; op.Name == "rename" {
				delete(debts, path)
			}
			if roleOf(to) != disposable && !d.removal {
				m.breach(to+" gets its name", path)
			}
		}
	}
	if m.names[op.NewPath] = (debt{}); op.Name == "rename" {
		m.names[op.Path] = debt{removal: true}
	}
}

// leadsThereAlready reports whether op gives a path the store that it has.
func leadsThereAlready(op fsguard.Op) bool {
	index := filepath.Dir(op.NewPath)
	if filepath.Base(index) != ".by-path" {
		return false
	}
	old, _ := os.ReadFile(op.NewPath)
	id, _ := os.ReadFile(op.Path)
	return bytes.Equal(old, id) && exists(filepath.Join(index, "..", strings.TrimSpace(string(id)), recordName))
}

// destroy checks that whatever stands in for path is durable before path goes.
func (m *model) destroy(path string) {
	switch event := path + " is destroyed"; {
	case roleOf(path) == marker:
		m.require(event, object, content, ref, ledger, marker)
	case unowned(path) && roleOf(path) != disposable:
		m.require(event, marker)
	case roleOf(path) == object, roleOf(path) == ref, roleOf(path) == content:
		m.require(event, object, ref, ledger, marker)
	case roleOf(path) == other && inWorkspace(path):
		m.require(event, object, content, ledger)
	}
}

// require notes a breach for every sync that is owed to a path in those roles.
func (m *model) require(event string, roles ...role) {
	m.checks++
	for _, role := range roles {
		for _, debts := range []map[string]debt{m.data, m.names} {
			for path, d := range debts {
				ofFork := role == ledger && strings.Contains(path, "/sprawling/worktrees/")
				if roleOf(path) == role && d.matters(path) && (!ofFork || !m.movingOn) {
					m.breach(event, path)
				}
			}
		}
	}
}

func (d debt) matters(path string) bool {
	role := roleOf(path)
	if d.removal && d.inherited && filepath.Base(path) == retiredName && !exists(filepath.Dir(path)+"/format") {
		return false // should the mark come back, there is nothing left for it to retire
	}
	if role == marker {
		return !d.inherited || filepath.Base(path) == retiredName
	}
	if d.inherited && unowned(path) {
		return false
	}
	if d.removal {
		// What comes back into git's folder is garbage to collect again.
		return !d.inherited && inWorkspace(path)
	}
	st, err := os.Lstat(path)
	if err != nil || st.IsDir() && role != other && !holdsFiles(path) {
		return false
	}
	if !d.inherited || role == ledger {
		return true
	}
	return !st.IsDir() && (role == content || role == ref) && onRecord(path)
}

func holdsFiles(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return len(entries) > 0
}

// onRecord reports whether the ledger names a pin or a file of the content store.
func onRecord(path string) bool {
	segments, _ := filepath.Glob(gitFolder(path) + "/sprawling/ledger/*.jsonl")
	for _, segment := range segments {
		if lines, _ := os.ReadFile(segment); len(filepath.Base(path)) >= 40 && bytes.Contains(lines, []byte(filepath.Base(path))) {
			return true
		}
	}
	return false
}

func (m *model) breach(event, owed string) {
	m.breaches = append(m.breaches, event+" before "+owed+" is durable")
}

// returned ends a call, which may have acknowledged its work.
func (m *model) returned(acknowledged bool) {
	if acknowledged && m.unflushed {
		m.breach("the call succeeds", "the drive's cache")
	}
	m.written, m.unflushed = nil, false
	if acknowledged {
		for _, debts := range []map[string]debt{m.data, m.names} {
			for path, d := range debts {
				debts[path] = debt{removal: d.removal, inherited: d.inherited && !d.refused}
			}
		}
		if !m.untidy {
			m.require("the call succeeds", object)
		}
		m.require("the call succeeds", content, ref, ledger, marker, other)
		for path := range m.names {
			// A restore that is resumed does not write again what has landed.
			if st, err := os.Lstat(path); err == nil && !st.IsDir() && roleOf(path) == other && inWorkspace(path) {
				m.breach("the call succeeds", path)
			}
		}
	}
	m.recorded, m.untidy, m.renoting = false, false, false
	for _, debts := range []map[string]debt{m.data, m.names} {
		for path, d := range debts {
			d.inherited, d.refused = true, false
			debts[path] = d
		}
	}
}
