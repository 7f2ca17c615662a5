package engine

import (
	"slices"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// index notes in a checkpoint's record the edits that it found outside any step, and
// returns the keys by which the log finds those, and a prompt.
func (tx *Tx) index(c *history.Checkpoint, previous, s *stage.Snapshot) (keys []string, err error) {
	_, indexed, err := tx.Log.Get(history.IndexedKey)
	if err != nil {
		return nil, err
	}
	if !indexed {
		keys = append(keys, history.IndexedKey)
	}
	if !c.Auto {
		_, asked, err := tx.Log.Get(history.AskedKey(c.Run))
		if err != nil {
			return nil, err
		}
		keys = append(keys, history.AskedKey(c.Run), history.PromptsKey(c.Run))
		if !asked {
			keys = append(keys, history.FirstPromptKey(c.Run))
		}
	}
	if c.Previous == "" || c.Changed == 0 {
		return keys, nil // what the first one finds came before all history
	}
	var open []*history.StepState
	var beside []string
	for step, err := range history.Series[history.StepState](tx.Log.View, history.OpenKey, 0) {
		if err != nil {
			return nil, err
		}
		if len(step.Scope) == 0 {
			return keys, nil // it covers everything
		}
		open, beside = append(open, step), append(beside, step.ID)
	}
	deltas, err := stage.Diff(previous, s)
	if err != nil {
		return nil, err
	}
	edits := EditsOutside(open, deltas)
	if len(edits) > 0 {
		c.Outside = &history.Outside{Brief: tx.Brief(edits), Beside: beside}
	}
	return append(keys, history.PathKeys(PathsOf(edits))...), nil
}

// EditsOutside returns the changes that none of the open steps covers.
func EditsOutside(open []*history.StepState, deltas []stage.Delta) []Change {
	return ChangesOf(slices.DeleteFunc(slices.Clone(deltas), func(d stage.Delta) bool {
		return slices.ContainsFunc(open, func(step *history.StepState) bool { return step.Scope.Contains(d.Path) })
	}))
}

// PathsOf returns the paths of the changes, and both of a rename.
func PathsOf(changes []Change) (paths []fsguard.Address) {
	for _, c := range changes {
		paths = append(paths, c.Path)
		if c.From != "" {
			paths = append(paths, c.From)
		}
	}
	return paths
}

// Brief makes changes fit to record.
func (tx *Tx) Brief(changes []Change) history.Brief {
	const most = 3
	brief := history.Brief{Count: len(changes)}
	for _, c := range changes[:min(len(changes), most)] {
		c.Path, c.From = tx.Scanner.MaskPath(c.Path), tx.Scanner.MaskPath(c.From)
		brief.First = append(brief.First, c)
	}
	return brief
}
