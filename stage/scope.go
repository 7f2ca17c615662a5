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
