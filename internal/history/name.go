package history

import (
	"regexp"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/ledger"
)

// Named gives a checkpoint a name or, with no ID, takes the name away. The ID may
// since have been rewritten or pruned, and its own key tells.
type Named struct {
	Name string `json:"name"`
	ID   string `json:"id,omitempty"`
}

// NameKey is that of a name's [Named].
func NameKey(name string) string { return "name/" + name }

func (n Named) entry() ledger.Entry {
	if n.ID == "" {
		return ledger.Entry{Kind: "checkpoint_named", Drops: []string{NameKey(n.Name)}}
	}
	return ledger.Entry{Kind: "checkpoint_named", Keys: []string{NameKey(n.Name)}}
}

// CheckName reports whether a checkpoint can have that name.
func CheckName(name string) error {
	shaped := regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._-]*$`).MatchString(name) && len(name) <= 100
	if !shaped || IsID(name) {
		return errs.New(errs.Invalid, "%.120q cannot be the name of a checkpoint", name).
			WithHint("use up to 100 bytes of letters, digits and . _ -, starting with a letter or a digit; one of only 0-9 and a-f would look like an id")
	}
	return nil
}

func idOfName(view *ledger.View, name string) (string, error) {
	if CheckName(name) != nil {
		return "", errs.New(errs.Invalid, "%q is neither an id nor a name", name).WithHint(logHint)
	}
	named, err := Get[Named](view, NameKey(name))
	if err != nil {
		return "", err
	}
	if named == nil {
		return "", errs.New(errs.NotFound, "no checkpoint is named %q", name).WithHint("`sprawlctl name` lists the names, and " + logHint)
	}
	return named.ID, nil
}

// Names returns the names of the checkpoints that have any, in byte order, by their
// present ids.
func Names(view *ledger.View) (map[string][]string, error) {
	names := map[string][]string{}
	for named, err := range Series[Named](view, NameKey(""), 0) {
		if err != nil {
			return nil, err
		}
		c, err := Get[Checkpoint](view, CheckpointKey(named.ID))
		if err != nil {
			return nil, err
		}
		if c != nil && !c.Pruned {
			names[c.ID] = append([]string{named.Name}, names[c.ID]...)
		}
	}
	return names, nil
}
