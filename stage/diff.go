package stage

import (
	"reflect"
	"slices"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// A Delta is an address at which two snapshots differ.
type Delta struct {
	Path     fsguard.Address
	From, To Node
	// Origin is set by [WithRenames]: it is where From stood.
	Origin fsguard.Address
}

// FileChanged reports whether a file or link is known to have been added,
// changed or deleted. One that was merely left out is not called deleted.
func (d Delta) FileChanged() bool {
	if d.From.Kind == LeftOut && d.To.Ignored() {
		return false // it has merely come to be saved
	}
	return d.To.Stored() && d.From.Kind != Sparse || d.From.Stored() && (d.To.Kind == Absent || d.To.Kind == Folder)
}

// SparseOnly reports whether the delta is only a sparse checkout's doing. A file
// with edits that went missing there was deleted: git would have kept it.
func (d Delta) SparseOnly() bool {
	deleted := d.From.Stored() && !d.To.ID.IsZero() && d.From.ID != d.To.ID
	return d.From.Kind == Sparse || d.To.Kind == Sparse && !deleted
}

// Diff returns the addresses at which two snapshots differ, in byte order.
// Its cost follows the difference.
func Diff(from, to *Snapshot) ([]Delta, error) {
	paths, err := suspects(from, to)
	if len(paths) == 0 || err != nil {
		return nil, err
	}
	return diffAt(from, to, paths)
}

// ChangedFiles is [FilesOf] a [Diff]. It never holds all the deltas, which are far
// larger than their paths.
func ChangedFiles(from, to *Snapshot) ([]fsguard.Address, error) {
	paths, err := suspects(from, to)
	if err != nil {
		return nil, err
	}
	changed := paths[:0] // which never overtakes what is still to be read
	for some := range slices.Chunk(paths, 4096) {
		deltas, err := diffAt(from, to, some)
		if err != nil {
			return nil, err
		}
		changed = append(changed, FilesOf(deltas)...)
	}
	return changed, nil
}

// FilesOf returns the paths of the deltas that change a file or link. It is never nil.
func FilesOf(deltas []Delta) []fsguard.Address {
	files := []fsguard.Address{}
	for _, d := range deltas {
		if d.FileChanged() {
			files = append(files, d.Path)
		}
	}
	return files
}

// suspects returns, in byte order, the paths at which two snapshots may differ.
func suspects(from, to *Snapshot) ([]fsguard.Address, error) {
	paths := []fsguard.Address{}
	collect := func(path fsguard.Address) { paths = append(paths, path) }
	bare := from.Digest == "" || to.Digest == ""
	everything := !bare && from.Manifest.Umask != to.Manifest.Umask
	if from.Tree != to.Tree || everything {
		if err := treeDiff(from, to, "", everything, collect); err != nil {
			return nil, err
		}
	}
	if was, now := from.Manifest.Root, to.Manifest.Root; was != now && was != 0 && now != 0 || from.Manifest.Missing != to.Manifest.Missing {
		collect("")
	}
	if from.Manifest.Notes != to.Manifest.Notes || everything {
		for _, pair := range [][2]*Snapshot{{from, to}, {to, from}} {
			if err := noteDiff(pair[0], pair[1], everything, collect); err != nil {
				return nil, err
			}
		}
	}
	paths = append(append(paths, from.Manifest.NamedPaths()...), to.Manifest.NamedPaths()...)
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

func diffAt(from, to *Snapshot, paths []fsguard.Address) ([]Delta, error) {
	bare := from.Digest == "" || to.Digest == ""
	toNotes, err := to.notes()
	fromNotes := toNotes
	if err == nil && from.Manifest.Notes != to.Manifest.Notes {
		fromNotes, err = from.notes()
	}
	if err != nil {
		return nil, err
	}
	deltas, withVault := make([]Delta, 0, len(paths)), to
	if to.VaultName == nil {
		withVault = from
	}
	for _, path := range paths {
		a, err := from.nodeAt(path, fromNotes)
		if err != nil {
			return nil, err
		}
		b, err := to.nodeAt(path, toNotes)
		if err != nil {
			return nil, err
		}
		// Beside a tracked file, another system's own are listed one by one.
		churn := a.Reason == OtherVCS && b.Kind == Absent || b.Reason == OtherVCS && a.Kind == Absent
		if churn && OtherVCSFolder(path.Dir()) != "" {
			continue
		}
		if (a.Private == OtherVCS || b.Private == OtherVCS) && inBoth(from, to, OtherVCSFolder(path.Dir())) {
			continue
		}
		if !withVault.Same(a, b) && (!bare || differInGit(a, b)) {
			deltas = append(deltas, Delta{Path: path, From: a, To: b})
		}
	}
	if from.keyed {
		return from.matchKeys(deltas)
	}
	return deltas, nil
}

// inBoth reports whether two snapshots, whose notes have been read, have a folder.
func inBoth(from, to *Snapshot, folder fsguard.Address) bool {
	a, _ := from.Node(folder)
	b, _ := to.Node(folder)
	return folder != "" && a.Kind == Folder && b.Kind == Folder
}

// differInGit compares what a bare tree knows of two nodes.
func differInGit(a, b Node) bool {
	return a.Kind != b.Kind || a.ID != b.ID || (a.Perm^b.Perm)&0o100 != 0
}

// treeDiff names each path below folder whose tree entries differ.
func treeDiff(from, to *Snapshot, folder fsguard.Address, everything bool, found func(fsguard.Address)) error {
	return pack.DiffTrees(from.folder, to.folder, folder, everything, func(c pack.TreeDelta) bool {
		if fsguard.Skipped(c.Path.Base()) {
			return false
		}
		found(c.Path)
		return true
	})
}

// noteDiff names each path that a note of s bears on: any note, or one that other
// lacks. The root's own permissions are in no note.
func noteDiff(s, other *Snapshot, everything bool, found func(fsguard.Address)) error {
	ours, err := s.notes()
	if err != nil {
		return err
	}
	theirs, err := other.notes()
	if err != nil {
		return err
	}
	for _, n := range ours {
		if o := theirs.at(n.Path); !everything && (n == o || reflect.DeepEqual(n, o)) {
			continue
		}
		if n.Path != "" {
			found(n.Path)
		}
		if n.Files == nil && n.Programs == nil {
			continue
		}
		entries, err := s.folder(n.Path)
		if err != nil {
			return err
		}
		for _, e := range entries {
			found(n.Path.Join(e.Name))
		}
		for _, below := range ours.under(n.Path) {
			if below.Name != "" {
				found(below.Path)
			}
		}
	}
	return nil
}
