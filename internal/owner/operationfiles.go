package owner

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// An operation's parts are what git keeps of it in a worktree's git folder: files,
// whole folders, and refs.
type part struct {
	name string
	ref  bool // with reftable it is no file
	mark bool // says that an operation is under way, where others may be left over
}

// RewrittenRefs holds the labels of a rebase, which are parts of it.
const RewrittenRefs = "refs/rewritten/"

const origHead = "ORIG_HEAD"

func operationParts() []part {
	return []part{
		{origHead, true, false}, {"AUTO_MERGE", true, false}, {"MERGE_AUTOSTASH", true, false}, {"REBASE_HEAD", true, false},
		{"BISECT_HEAD", true, false}, {"BISECT_EXPECTED_REV", true, false}, {"NOTES_MERGE_REF", true, false},
		{name: "MERGE_MODE"}, {name: "MERGE_RR"}, {name: "NOTES_MERGE_WORKTREE"},
		{name: "BISECT_LOG"}, {name: "BISECT_NAMES"}, {name: "BISECT_TERMS"}, {name: "BISECT_RUN"},
		{name: "BISECT_ANCESTORS_OK"}, {name: "BISECT_FIRST_PARENT"}, {name: "BISECT_RESET_WHEN_FOUND"},
		{"CHERRY_PICK_HEAD", true, true}, {"REVERT_HEAD", true, true}, {"NOTES_MERGE_PARTIAL", true, true},
		{"MERGE_MSG", false, true}, {"SQUASH_MSG", false, true}, {"MERGE_HEAD", false, true}, {"BISECT_START", false, true},
		{"sequencer", false, true}, {"rebase-merge", false, true}, {"rebase-apply", false, true},
	}
}

// partNamed finds the part that is or holds the file name.
func partNamed(name string) (part, bool) {
	if strings.HasPrefix(name, RewrittenRefs) {
		return part{name: name, ref: true}, checkRef(name) == nil
	}
	top, _, nested := strings.Cut(name, "/")
	parts := operationParts()
	i := slices.IndexFunc(parts, func(p part) bool { return p.name == top })
	if i < 0 {
		return part{}, false
	}
	return parts[i], fs.ValidPath(name) && !strings.ContainsAny(name, "\\:\x00") && !(nested && parts[i].ref)
}

// OperationFiles are all that git keeps of an operation under way: content by path, or
// for a ref its [Ref.Value].
type OperationFiles map[string]string

// Parts groups the files by what comes and goes in one piece: a file, folder or ref.
func (f OperationFiles) Parts() map[string]OperationFiles {
	parts := map[string]OperationFiles{}
	for name, content := range f {
		p, _ := partNamed(name)
		if parts[p.name] == nil {
			parts[p.name] = OperationFiles{}
		}
		parts[p.name][name] = content
	}
	return parts
}

// ReadOperation returns the name and files of what is under way, or neither. Beyond
// [GitDir.Operation] it knows "bisect" and "notes merge".
func (d *GitDir) ReadOperation(stamps *Stamps) (string, OperationFiles, error) {
	stamp := func(marks bool) {
		for _, p := range operationParts() {
			if p.mark == marks {
				stamps.addTree(d.Git, p.name)
			}
		}
	}
	stamp(true)
	operation, err := d.Operation()
	for _, other := range [...]struct{ name, mark, file string }{
		{"bisect", "BISECT_START", "BISECT_START"}, {"notes merge", "NOTES_MERGE_PARTIAL", ""},
	} {
		if err != nil || operation.Name != "" {
			break
		}
		var found bool
		_, found, err = d.progress(other.mark, other.file)
		if found {
			operation.Name = other.name
		}
	}
	if err != nil || operation.Name == "" {
		return "", nil, err
	}
	stamp(false)
	files, err := d.readParts()
	return operation.Name, files, err
}

// readParts also reads those that an operation has left behind.
func (d *GitDir) readParts() (OperationFiles, error) {
	files := OperationFiles{}
	labels, err := d.refs().list(RewrittenRefs)
	if err != nil {
		return nil, err
	}
	for _, ref := range labels {
		files[ref.Name] = ref.Value()
	}
	read := func(name string, _ fsguard.Stat) error {
		data, err := d.Git.ReadFile(name)
		if absent(err) {
			return nil
		}
		if _, ok := partNamed(name); ok && !strings.HasSuffix(name, lockSuffix) && !fsguard.Litter(path.Base(name)) {
			files[name] = string(data)
		}
		return err
	}
	for _, p := range operationParts() {
		st, err := d.Git.Info(p.name)
		switch {
		case err != nil:
		case p.ref:
			var value string
			value, err = d.value(p.name)
			if value != "" {
				files[p.name] = value
			}
		case st.Kind == fsguard.Folder:
			err = walkFiles(d.Git, p.name, read)
		case st.Kind != fsguard.Missing:
			err = read(p.name, st)
		}
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}

// value reads one ref. Git passes over a damaged ORIG_HEAD and its like.
func (d *GitDir) value(name string) (string, error) {
	ref, err := d.refs().read(name)
	if errors.Is(err, errs.Corrupt) && checkRef(name) != nil {
		err = nil
	}
	return ref.Value(), err
}

// planOperation adds to t what turns the parts on disk into those of next, and drafts
// the new files.
func (t *Transaction) planOperation(next OperationFiles) error {
	for name := range next {
		if _, ok := partNamed(name); !ok {
			return errs.New(errs.Corrupt, "%q is no file of a git operation", name)
		}
	}
	files, err := t.dir.readParts()
	if err != nil {
		return err
	}
	if len(next) == 0 {
		delete(files, origHead) // it outlives every operation
	}
	was, will := files.Parts(), next.Parts()
	names := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(will))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		p, _ := partNamed(name)
		switch {
		case maps.Equal(was[name], will[name]):
		case p.ref:
			err = t.addRef(name, Swap{files[name], next[name]})
		default:
			t.parts = append(t.parts, p)
			for file, content := range will[name] {
				t.drafts["new/"+file] = newFile{content: content}
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// swapParts renames away and into place the parts that are marks, or the others.
func (t *Transaction) swapParts(marks bool) error {
	d := t.dir
	for _, p := range t.parts {
		if p.mark != marks {
			continue
		}
		target := d.fromCommon(d.Git, p.name)
		now, err := d.Common.Info(target)
		if err != nil {
			return err
		}
		next, err := d.Common.Info(t.folder + "/new/" + p.name)
		if err == nil && now.Kind != fsguard.Missing && (now.Kind == fsguard.Folder || next.Kind != fsguard.File) {
			err = d.Common.Rename(target, t.folder+"/old/"+p.name)
		}
		if err == nil && next.Kind != fsguard.Missing {
			err = d.Common.Rename(t.folder+"/new/"+p.name, target)
		}
		if err != nil {
			return err
		}
	}
	if len(t.parts) == 0 {
		return nil
	}
	return d.Git.SyncDir("")
}
