package bundle

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
)

const symbolic = "ref:"

// refList is HEAD, then the other refs by name. Of a symbolic ref only the
// target counts.
type refList []owner.Ref

// readRefs returns the refs of a repository.
func readRefs(git *owner.GitDir) (refList, error) {
	head, err := git.Head()
	if err != nil {
		return nil, err
	}
	refs, err := git.Refs("")
	return append(refList{{Name: "HEAD", ID: head.Commit, Target: head.Branch}}, refs...), err
}

func (refs refList) sort() {
	slices.SortFunc(refs[1:], func(a, b owner.Ref) int { return strings.Compare(a.Name, b.Name) })
}

func (refs refList) encode() []byte {
	var text []byte
	for _, ref := range refs {
		if ref.Target != "" {
			text = fmt.Appendf(text, "%s%s %s\n", symbolic, ref.Target, ref.Name)
		} else {
			text = fmt.Appendf(text, "%s %s\n", ref.ID, ref.Name)
		}
	}
	return text
}

func parseRefs(text []byte) (refList, error) {
	var refs refList
	for line := range strings.Lines(strings.TrimPrefix(string(text), "\ufeff")) {
		line, whole := strings.CutSuffix(line, "\n")
		value, name, _ := strings.Cut(strings.TrimSuffix(line, "\r"), " ")
		ref := owner.Ref{Name: name}
		if target, ok := strings.CutPrefix(value, symbolic); ok {
			ref.Target = target
		} else {
			ref.ID, _ = pack.ParseID(value) // zero if it is none
		}
		if !whole || ref.Target == "" && ref.ID.IsZero() {
			return nil, fmt.Errorf("line %d is not a ref", len(refs)+1)
		}
		refs = append(refs, ref)
	}
	if len(refs) == 0 || refs[0].Name != "HEAD" {
		return nil, errors.New("line 1 is not HEAD")
	}
	refs.sort()
	return refs, refs.check()
}

// check refuses what git could not hold or follow.
func (refs refList) check() error {
	byName := refs.byName()
	for i, ref := range refs {
		if owner.ValidRef(ref.Name) != nil {
			return fmt.Errorf("%q is not a valid ref name", ref.Name)
		}
		if ref.Target == "HEAD" || ref.Target != "" && owner.ValidRef(ref.Target) != nil {
			return fmt.Errorf("%s leads to %q, which is not a valid ref name", ref.Name, ref.Target)
		}
		if i > 0 && (ref.Name == "HEAD" || ref.Name == refs[i-1].Name) {
			return fmt.Errorf("%s is listed twice", ref.Name)
		}
		for folder := path.Dir(ref.Name); folder != "."; folder = path.Dir(folder) {
			if _, taken := byName[folder]; taken {
				return fmt.Errorf("%s lies below the ref %s", ref.Name, folder)
			}
		}
		const mostSteps = 5 // as in git
		for steps := 1; ref.Target != ""; ref, steps = byName[ref.Target], steps+1 {
			if steps == mostSteps {
				return fmt.Errorf("%s is part of a loop of symbolic refs", ref.Name)
			}
		}
	}
	return nil
}

func (refs refList) byName() map[string]owner.Ref {
	byName := make(map[string]owner.Ref, len(refs))
	for _, ref := range refs {
		byName[ref.Name] = ref
	}
	return byName
}

// split parts the refs that are the owner's from the pins of checkpoints.
func (refs refList) split() (owners, pins refList) {
	for _, ref := range refs {
		if strings.HasPrefix(ref.Name, history.Pins) {
			pins = append(pins, ref)
		} else {
			owners = append(owners, ref)
		}
	}
	return owners, pins
}

// tips returns the objects that the refs name.
func (refs refList) tips() []pack.ID {
	var ids []pack.ID
	for _, ref := range refs {
		if ref.Target == "" {
			ids = append(ids, ref.ID)
		}
	}
	return ids
}
