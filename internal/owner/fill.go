package owner

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
)

// Stashes counts the entries of the stash.
func (d *GitDir) Stashes() (int, error) {
	log, err := d.refs().log(StashRef)
	return len(log), err
}

// A Filling is what a new repository is given, beside its objects and index.
type Filling struct {
	Refs    []Ref // sorted by name; HEAD may be among them
	Shallow []plumbing.Hash
	// Core are settings such as "core.eol", whose values need no quotes.
	Core map[string]string
	// Stash is the log entry without which git stash does not see [StashRef].
	Stash *Reflog
}

// Fill writes f into a repository fresh from [Init], which nobody else uses yet.
// Refs are packed, since a timeline can have a hundred thousand, apart from those
// that git keeps only loose.
func (d *GitDir) Fill(f Filling) error {
	config, err := d.Git.ReadFile("config")
	if err != nil {
		return err
	}
	// That config has one section.
	lines := slices.Collect(strings.Lines(string(config)))
	for _, key := range slices.Sorted(maps.Keys(f.Core)) {
		lead := "\t" + strings.TrimPrefix(key, "core.") + " = "
		lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, lead) })
		lines = append(lines, lead+f.Core[key]+"\n")
	}
	files := map[string][]byte{packedName: []byte(packedHeader + " sorted \n")}
	if len(f.Core) > 0 {
		files["config"] = []byte(strings.Join(lines, ""))
	}
	if len(f.Shallow) > 0 {
		files[ShallowFile] = shallowText(f.Shallow)
	}
	for _, ref := range f.Refs {
		switch {
		case ref.Target != "":
			files[ref.Name] = fmt.Appendln(nil, symbolicPrefix, ref.Target)
		case perWorktree(ref.Name):
			files[ref.Name] = fmt.Appendln(nil, ref.ID)
		default:
			files[packedName] = fmt.Appendln(files[packedName], ref.ID, ref.Name)
		}
		if ref.Name == StashRef && f.Stash != nil {
			files["logs/"+StashRef] = []byte(f.Stash.tidied().line(Ref{}, ref))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := d.Git.WriteFile(name, files[name], 0o666); err != nil {
			return err
		}
	}
	return nil
}
