package history

import (
	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

const (
	// Pins starts the name of every ref of ours.
	Pins = "refs/sprawling/"
	// RunPins starts the name of every checkpoint's pin.
	RunPins = Pins + "runs/"
	// KeptPins starts the name of every ref that keeps what a checkpoint's git state
	// names. A bundle carries none, since a dropped stash may hold anything.
	KeptPins = Pins + "kept/"
)

// Pin returns the name of the ref that keeps a run's checkpoint from git gc.
func Pin(run, id string) string { return RunPins + run + "/" + id }

// StagedPin returns the name of the ref that keeps an index's staged blobs.
func StagedPin(id string) string { return Pins + "staged/" + id }

// Auxiliary reports whether a ref is a pin, and not that of a checkpoint itself.
func Auxiliary(name string, id pack.ID) bool {
	return name == StagedPin(id.String()) || name == KeptPins+id.String()
}

// Needed is all that must be kept for a checkpoint to come back.
type Needed struct {
	Pins map[string]pack.ID // with the objects that they reach
	// Kept is the name of a pin that is to stay if it is there, or "".
	Kept    string
	Content []string // digests; the manifest's comes first
}

// Needs returns what a checkpoint with that manifest needs.
func Needs(c *Checkpoint, m stage.Manifest) Needed {
	n := Needed{Pins: map[string]pack.ID{}, Content: []string{c.Manifest}}
	for name, id := range map[string]string{Pin(c.Run, c.ID): c.ID, StagedPin(m.Index.Staged): m.Index.Staged} {
		if id != "" {
			n.Pins[name] = plumbing.NewHash(id)
		}
	}
	if m.Kept != "" {
		n.Kept = KeptPins + m.Kept
	}
	for _, digest := range m.Files() {
		n.Content = append(n.Content, m.Pieces(digest)...)
	}
	return n
}
