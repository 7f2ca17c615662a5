package stage

import (
	"errors"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/scan"
)

// A Scope is the files and folders that a capture covers, taken literally. An
// empty one is the whole workspace.
type Scope []fsguard.Address

// Contains reports whether a lies in the scope, which must be [Scope.Clean].
func (s Scope) Contains(a fsguard.Address) bool {
	for ; a != ""; a = a.Dir() {
		if _, found := slices.BinarySearch(s, a); found {
			return true
		}
	}
	return len(s) == 0
}

// Touches reports whether a lies in the scope or is a folder on the way to it.
func (s Scope) Touches(a fsguard.Address) bool {
	i, _ := slices.BinarySearch(s, a+"/")
	return s.Contains(a) || i < len(s) && a.Contains(s[i])
}

// Clean checks the addresses and returns them sorted, without those that
// another one contains. The root among them makes the scope empty.
func (s Scope) Clean() (Scope, error) {
	sorted := slices.Compact(slices.Sorted(slices.Values(s)))
	var clean Scope
	for _, a := range sorted {
		if a == "" {
			return nil, nil
		}
		if _, err := fsguard.ParseAddress(string(a)); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(strings.Split(string(a), "/"), fsguard.Skipped) {
			return nil, errs.New(errs.Reserved, "%q has the name of sprawl's temporary files, which are never captured", a).
				WithHint("rename it")
		}
		if len(clean) == 0 || !clean.Contains(a) {
			clean = append(clean, a)
		}
	}
	return clean, nil
}

// Spelled is [Scope.Clean] with each name as the disk has it. Where case is
// folded, a name typed in another case would otherwise enter a tree twice.
func (s Scope) Spelled(root *fsguard.Root) (Scope, error) {
	clean, err := s.Clean()
	if err != nil || len(clean) == 0 || !root.FoldsCase() {
		return clean, err
	}
	for i, typed := range clean {
		clean[i] = ""
		for name := range strings.SplitSeq(string(typed), "/") {
			clean[i] = clean[i].Join(spelling(root, clean[i], name))
		}
	}
	return clean.Clean()
}

// Masked widens each path with a token in it to the folder above that name, so
// that the scope can be recorded.
func (s Scope) Masked(scanner *scan.Scanner) (Scope, error) {
	masked := slices.Clone(s)
	for i := range masked {
		for scanner.MaskPath(masked[i]) != masked[i] {
			masked[i] = masked[i].Dir()
		}
	}
	return masked.Clean()
}

// Direct returns errs.Alias if a link stands on the way to one of the paths. A
// capture would find nothing there, though the user can see a file by that name.
func (s Scope) Direct(root *fsguard.Root) error {
	for _, a := range s {
		if _, err := root.Lstat(a); errors.Is(err, errs.Alias) {
			return err
		}
	}
	return nil
}

// spelling leaves the name as typed if the folder cannot be listed; the walk
// finds out why.
func spelling(root *fsguard.Root, folder fsguard.Address, name string) string {
	dir, err := root.OpenDir(folder)
	if err != nil {
		return name
	}
	defer dir.Close()
	names, _ := dir.Names()
	i := slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
	if i < 0 || slices.Contains(names, name) {
		return name
	}
	return names[i]
}
