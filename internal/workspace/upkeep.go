package workspace

import (
	"context"
	"errors"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitdir"
	"github.com/sprawlctl/sprawl/internal/ledger"
)

const (
	// Pins starts the name of every ref of ours.
	Pins = "refs/sprawling/"
	// RunPins starts the name of every checkpoint's pin.
	RunPins = Pins + "runs/"
)

// StagedPin returns the name of the ref that keeps an index's staged blobs.
func StagedPin(id string) string { return Pins + "staged/" + id }

// packPins packs our refs once enough are loose. Each time it also sweeps a
// few folders of the state, so that all get their turn at a fixed cost.
func (s *Session) packPins(ctx context.Context) error {
	if due, err := s.Git.PackDue(Pins); !due || err != nil {
		return err
	}
	err := s.Git.PackRefs(ctx, Pins)
	for _, folder := range []string{"", "cache", "cas/b3/" + s.Ledger.Head()[:2]} {
		err = errors.Join(err, s.Git.State.SweepParts(folder))
	}
	return err
}

// Sibling returns a session on the ledger and content store of another
// workspace of the repository, whose files may be gone. It writes if s does,
// under the lock that s holds, and must be closed first.
func (s *Session) Sibling(ctx context.Context, state *fsguard.Store) (_ *Session, err error) {
	git := *s.Git
	git.State = state
	w := &Workspace{Options: s.Options, Objects: s.Objects, CAS: ledger.OpenCAS(state), ledger: ledger.Open(state)}
	other := &Session{Workspace: w, Git: &git, Limits: s.Limits}
	if err := other.checkFormat(); err != nil {
		return nil, err
	}
	if !s.Writing() {
		other.Ledger, err = w.ledger.View()
	} else if other.writer, err = w.ledger.Begin(ctx); err == nil {
		other.Ledger = other.writer.View
	}
	if err != nil {
		return nil, err
	}
	return other, nil
}

// Inspect returns a session with only Git and the objects, for looking into a
// repository on which no other will start. Its siblings read.
func (w *Workspace) Inspect(ctx context.Context) (*Session, error) {
	if err := w.checkOpen(); err != nil {
		return nil, err
	}
	git, err := gitdir.Open(ctx, w.Path)
	return &Session{Workspace: w, Git: git}, err
}
