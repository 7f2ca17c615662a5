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
)

// Pin returns the name of the ref that keeps a run's checkpoint from git gc.
func Pin(run, id string) string { return RunPins + run + "/" + id }

// StagedPin returns the name of the ref that keeps an index's staged blobs.
func StagedPin(id string) string { return Pins + "staged/" + id }

// Needed is all that must be kept for a checkpoint to come back.
type Needed struct {
	Pins    map[string]pack.ID // with the objects that they reach
	Content []string           // digests; the manifest's comes first
}

// Needs returns what a checkpoint with that manifest needs.
func Needs(c *Checkpoint, m stage.Manifest) Needed {
	n := Needed{Pins: map[string]pack.ID{}, Content: []string{c.Manifest}}
	for name, id := range map[string]string{Pin(c.Run, c.ID): c.ID, StagedPin(m.Index.Staged): m.Index.Staged} {
		if id != "" {
			n.Pins[name] = plumbing.NewHash(id)
		}
	}
	for _, digest := range []string{m.Notes, m.Index.Raw, m.Index.Shared} {
		n.Content = append(n.Content, m.Pieces(digest)...)
	}
	return n
}
