package bundle

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// noteCheckout records what makes git see the files as it does here, and what
// of the git folder stays behind.
func (e *exporter) noteCheckout() error {
	e.noteSettings()
	return errors.Join(e.noteSkipped(), e.noteStashes(), e.noteLFS(e.tx.Owner.Dir().LFS(), 2))
}

// noteSettings gives each value its one spelling, and passes over one that
// means nothing.
func (e *exporter) noteSettings() {
	e.m.Config = map[string]string{}
	for key, allowed := range settings() {
		value, set := e.tx.Owner.Dir().Config.Get(key)
		if on, err := e.tx.Owner.Dir().Config.Bool(key, false); err == nil {
			value = strconv.FormatBool(on)
		}
		value = strings.ToLower(value)
		if set && slices.Contains(allowed, value) {
			e.m.Config[key] = value
		}
	}
}

func (e *exporter) noteSkipped() error {
	raw, err := e.tx.Owner.Dir().ReadIndex()
	if err != nil {
		return err
	}
	index, err := raw.Decode()
	if err != nil {
		return err
	}
	for entry := range index.Flagged() {
		if entry.SkipWorktree {
			e.m.SkipWorktree = append(e.m.SkipWorktree, fsguard.Address(entry.Path))
		}
	}
	return nil
}

func (e *exporter) noteStashes() error {
	stashes, err := e.tx.Owner.Dir().Stashes()
	e.m.OlderStashes = max(stashes-1, 0)
	return err
}

// noteLFS lists the objects that lie depth folders down.
func (e *exporter) noteLFS(folder *fsguard.Store, depth int) error {
	names, err := folder.Names("")
	for _, name := range names {
		if depth == 0 && len(name) == digestSize {
			e.m.LFSObjects = append(e.m.LFSObjects, name)
		} else if depth > 0 && err == nil {
			err = e.noteLFS(folder.Sub(name), depth-1)
		}
	}
	return err
}
