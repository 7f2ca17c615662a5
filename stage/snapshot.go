package stage

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// A Snapshot is a state of the workspace's files: a git tree and its manifest.
// It is safe for concurrent use, and is read lazily.
type Snapshot struct {
	Tree     pack.ID
	Manifest Manifest
	// Digest is the manifest's. It is "" for a commit's bare tree, which knows
	// no permissions beyond git's executable bit.
	Digest string
	// VaultName is [Vault.Name]. Without it, no private file equals an ordinary one.
	VaultName func(blob pack.ID) pack.ID

	objects  *pack.Store
	keyed    bool // it is a commit of a SHA-256 repository
	content  Content
	reader   *Reader
	notes    func() (noteList, error)
	gitState func() ([]byte, error)

	mu      sync.Mutex
	trees   pack.Trees                       // built by the capture; perhaps not stored
	folders map[fsguard.Address][]pack.Entry // those read so far
}

// OfCommit opens the files of an ordinary commit. The zero id has none.
func OfCommit(objects *pack.Store, id pack.ID) (_ *Snapshot, err error) {
	var c pack.Commit
	if !id.IsZero() {
		c, err = objects.Commit(id)
	}
	s := newSnapshot(objects, c.Tree)
	s.keyed = objects.SHA256()
	return s, err
}

func newSnapshot(objects *pack.Store, tree pack.ID) *Snapshot {
	s := &Snapshot{Tree: tree, Manifest: Manifest{Umask: 0o022}, objects: objects, reader: &Reader{}, folders: map[fsguard.Address][]pack.Entry{}}
	s.notes = sync.OnceValues(func() (noteList, error) { return s.reader.notes.get(s.notesKey(), s.readNotes) })
	s.gitState = sync.OnceValues(func() ([]byte, error) {
		if s.Manifest.Git == "" {
			return nil, nil
		}
		return s.content.file(s.Manifest, s.Manifest.Git)
	})
	return s
}

func (s *Snapshot) notesKey() string { return strings.Join(s.Manifest.Pieces(s.Manifest.Notes), "") }

func (s *Snapshot) readNotes() ([]note, error) {
	if s.Manifest.Notes == "" {
		return nil, nil
	}
	data, err := s.content.file(s.Manifest, s.Manifest.Notes)
	if err != nil {
		return nil, err
	}
	notes := make(noteList, 0, bytes.Count(data, []byte(`{"path":`)))
	if json.Unmarshal(data, &notes) != nil || !notes.valid() {
		return nil, errs.New(errs.Corrupt, "the notes of manifest %s are malformed", s.Digest).WithHint("run `sprawlctl verify`")
	}
	return notes, nil
}

// A Kind is what a snapshot knows to stand at an address.
type Kind uint8

// The kinds of node.
const (
	Absent Kind = iota
	File
	Link
	Folder
	LeftOut // see the node's Reason
	Sparse  // tracked, and absent because of a sparse checkout
)

// A Node is one address in a snapshot. See [Snapshot.Same].
type Node struct {
	Kind Kind
	ID   pack.ID // the blob of a File or Link; what the index has for a Sparse one
	Perm Perm    // of a File or Folder, or of what is Closed
	LFS  bool    // the blob is a pointer to the file's content

	// Private is why it is in the vault and not the tree. A file's ID is then its name there.
	Private Reason
	// These describe what was left out.
	Reason      Reason
	IsFolder    bool
	Inside      bool  // it is a folder above this address that was left out
	Closed      bool  // only its own mode makes it unreadable
	Size, Mtime int64 // of what is neither saved nor rebuilt; a private file has a Size
}

// Stored reports whether the node is a file or link whose content is saved.
func (n Node) Stored() bool { return n.Kind == File || n.Kind == Link }

// Rebuilt reports whether the node is left out as output that a build makes again.
func (n Node) Rebuilt() bool { return n.Kind == LeftOut && rebuilt(n.Reason, n.Mtime) }

func rebuilt(why Reason, mtime int64) bool { return (why == Ignored || why == Generated) && mtime == 0 }

// Ignored reports whether the node is none of git's business, saved or not.
func (n Node) Ignored() bool {
	why := cmp.Or(n.Private, n.Reason)
	return why == Ignored || why == Generated || why == Bulky || why == OtherVCS
}

// Same reports whether two nodes are one state on disk, wherever each is saved.
func (s *Snapshot) Same(a, b Node) bool {
	return a == b || a.Kind == b.Kind && a.Perm == b.Perm && (a.Kind == Folder || a.Stored() && s.SameContent(a, b))
}

// SameContent reports whether two files or links have the same bytes.
func (s *Snapshot) SameContent(a, b Node) bool {
	if a.Private == "" {
		a, b = b, a
	}
	if a.Private != "" && b.Private == "" && s.VaultName != nil {
		b.ID = s.VaultName(b.ID)
	}
	return a.ID == b.ID && a.LFS == b.LFS
}

// Node returns what the snapshot holds at a. Outside the manifest's scope that
// is only what an earlier checkpoint saw.
func (s *Snapshot) Node(a fsguard.Address) (Node, error) {
	notes, err := s.notes()
	if err != nil {
		return Node{}, err
	}
	return s.nodeAt(a, notes)
}

func (s *Snapshot) nodeAt(a fsguard.Address, notes noteList) (Node, error) {
	if a == "" && s.Manifest.Missing {
		return Node{}, nil
	} else if a == "" {
		return Node{Kind: Folder, Perm: s.Manifest.Root}, nil
	}
	if i, named := s.Manifest.Named.search(a); named {
		return s.node(pack.Entry{}, s.Manifest.Named[i], note{}), nil
	}
	for above := a.Dir(); above != "" && len(notes) > 0; above = above.Dir() {
		if n := notes.at(above); n.Sparse {
			return Node{Kind: Sparse}, nil
		} else if n.leftOut() && n.Folder {
			return Node{Kind: LeftOut, Reason: n.Reason, Inside: true, Mtime: min(n.Mtime, 1)}, nil
		}
	}
	e, err := s.entry(a)
	if s.Manifest.Version == 1 && e.Name == "" && slices.ContainsFunc(strings.Split(string(a), "/"), fsguard.Temporary) {
		return Node{Kind: LeftOut, Reason: Temporary, Inside: true}, err
	}
	return s.node(e, notes.at(a), notes.at(a.Dir())), err
}

// node combines a tree entry with the notes on it and on its folder.
func (s *Snapshot) node(e pack.Entry, own, folder note) Node {
	perm := func(executable bool, inFolder *Perm) Perm {
		if p := cmp.Or(own.Perm, inFolder); p != nil {
			return *p
		}
		return s.Manifest.Umask.usual(executable)
	}
	switch {
	case own.leftOut() && own.Perm != nil:
		return Node{Kind: LeftOut, Reason: own.Reason, IsFolder: own.Folder, Closed: true, Perm: *own.Perm}
	case own.leftOut():
		return Node{Kind: LeftOut, Reason: own.Reason, IsFolder: own.Folder, Size: own.Size, Mtime: own.Mtime}
	case own.Link:
		return Node{Kind: Link, ID: plumbing.NewHash(own.Name), Private: own.Private}
	case own.Name != "":
		return Node{Kind: File, ID: plumbing.NewHash(own.Name), Perm: perm(false, folder.Files), Private: own.Private, Size: own.Size}
	case own.Sparse:
		return Node{Kind: Sparse, ID: e.ID}
	case own.Folder, e.Mode == filemode.Dir, e.Mode == filemode.Submodule:
		return Node{Kind: Folder, Perm: perm(true, nil), Private: own.Private}
	case e.Mode == filemode.Empty:
		return Node{}
	case e.Mode == filemode.Symlink && own.Perm == nil:
		return Node{Kind: Link, ID: e.ID}
	case e.Mode == filemode.Executable:
		return Node{Kind: File, ID: e.ID, Perm: perm(true, folder.Programs), LFS: own.LFS}
	default:
		return Node{Kind: File, ID: e.ID, Perm: perm(false, folder.Files), LFS: own.LFS}
	}
}

// entry returns the tree's entry at a, or the zero entry.
func (s *Snapshot) entry(a fsguard.Address) (pack.Entry, error) {
	if a == "" {
		return pack.Entry{Mode: filemode.Dir, ID: s.Tree}, nil
	}
	entries, err := s.folder(a.Dir())
	e, _ := pack.FindEntry(entries, a.Base())
	return e, err
}

// folder returns the tree's entries in the folder a, if it has one.
func (s *Snapshot) folder(a fsguard.Address) ([]pack.Entry, error) {
	s.mu.Lock()
	entries, known := s.folders[a]
	s.mu.Unlock()
	if known {
		return entries, nil
	}
	e, err := s.entry(a)
	if err == nil && e.Mode == filemode.Dir {
		entries, err = s.tree(e.ID)
	}
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.folders[a] = entries
	return entries, nil
}

func (s *Snapshot) tree(id pack.ID) ([]pack.Entry, error) {
	if entries, built := s.trees[id]; built {
		return entries, nil
	}
	return s.reader.trees.get(id, func() ([]pack.Entry, error) { return s.objects.Tree(id) })
}

// Under returns every address below the folder a, in byte order. It names a
// folder that was left out, but nothing inside it.
func (s *Snapshot) Under(a fsguard.Address) ([]fsguard.Address, error) {
	notes, err := s.notes()
	if err != nil {
		return nil, err
	}
	var paths []fsguard.Address
	collect := func(path fsguard.Address) { paths = append(paths, path) }
	if err := treeDiff(newSnapshot(s.objects, pack.ID{}), s, a, false, collect); err != nil {
		return nil, err
	}
	for _, n := range notes.under(a) {
		collect(n.Path)
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// Names returns the names in the folder a, in byte order.
func (s *Snapshot) Names(a fsguard.Address) ([]string, error) {
	entries, err := s.folder(a)
	notes, notesErr := s.notes()
	var names []string
	for _, e := range entries {
		names = append(names, e.Name)
	}
	for _, n := range notes.under(a) {
		if n.Path.Dir() == a {
			names = append(names, n.Path.Base())
		}
	}
	slices.Sort(names)
	return slices.Compact(names), errors.Join(err, notesErr)
}

// KeepsFolder reports whether a is a folder that the snapshot has for its own
// sake, with no file stored in it.
func (s *Snapshot) KeepsFolder(a fsguard.Address) (bool, error) {
	notes, err := s.notes()
	return notes.at(a).Folder, err
}

// IndexFile returns the saved index. It is empty if there was none, or if it was
// withheld.
func (s *Snapshot) IndexFile() (f gitindex.File, err error) {
	saved := s.Manifest.Index
	f.SharedName, f.SHA256 = saved.SharedName, saved.SHA256
	if saved.Raw != "" {
		f.Data, err = s.content.file(s.Manifest, saved.Raw)
	}
	if saved.Shared != "" && err == nil {
		f.Shared, err = s.content.file(s.Manifest, saved.Shared)
	}
	return f, err
}

// GitState returns what [Result.SetGitState] was given.
func (s *Snapshot) GitState() ([]byte, error) { return s.gitState() }

// Excluded lists the paths in the scope that the tree lacks or that are not fully
// covered. A private folder stands for what is private in it.
func (s *Snapshot) Excluded() ([]Exclusion, error) {
	notes, err := s.withNamed()
	excluded := make([]Exclusion, 0, len(notes))
	for _, n := range notes {
		if n.Reason == "" && n.Private == "" || !s.Manifest.Scope.Touches(n.Path) {
			continue
		}
		if n.Private != "" && notes.at(n.Path.Dir()).Private == "" {
			excluded = append(excluded, Exclusion{Path: n.Path, Reason: n.Private, Folder: n.Name == "", Size: n.Size, Private: true})
		}
		if n.Reason != "" {
			excluded = append(excluded, Exclusion{Path: n.Path, Reason: n.Reason, Folder: n.Folder || n.Reason == Nested, Size: n.Size, Rebuilt: rebuilt(n.Reason, n.Mtime),
				Private: n.Reason == Nested && s.Manifest.Repository(n.Path).Whole()})
		}
	}
	return excluded, err
}

// Private returns every file and link that the vault holds, each as an addition.
func (s *Snapshot) Private() (files []Delta, err error) {
	notes, err := s.withNamed()
	for _, n := range notes {
		if n.Name != "" {
			files = append(files, Delta{Path: n.Path, To: s.node(pack.Entry{}, n, notes.at(n.Path.Dir()))})
		}
	}
	return files, err
}

// A NestedState is where a nested repository stands.
type NestedState struct{ Head, Operation string }

// Nested returns the state of each nested repository, by folder.
func (s *Snapshot) Nested() (map[fsguard.Address]NestedState, error) {
	notes, err := s.notes()
	states := map[fsguard.Address]NestedState{}
	for _, n := range notes {
		if n.Reason == Nested {
			states[n.Path] = NestedState{n.Head, n.Operation}
		}
	}
	return states, err
}

// Files returns the files and links that are stored in scope, in byte order.
func (s *Snapshot) Files(scope Scope) ([]fsguard.Address, error) {
	if len(scope) == 0 {
		scope = Scope{""}
	}
	var files []fsguard.Address
	for _, top := range scope {
		paths, err := s.Under(top)
		if err != nil {
			return nil, err
		}
		for _, path := range append(paths, top) {
			if n, err := s.Node(path); err != nil {
				return nil, err
			} else if n.Stored() {
				files = append(files, path)
			}
		}
	}
	slices.Sort(files)
	return files, nil
}
