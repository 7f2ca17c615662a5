package history

import (
	"slices"

	"github.com/sprawlctl/sprawl/internal/ledger"
)

// PromptsKey is the series of a run's checkpoints that were not automatic, from
// [IndexedKey] on.
func PromptsKey(run string) string { return "prompts/" + run + "/" }

// FirstPromptKey is that of the first of them, if the run had none before [IndexedKey].
func FirstPromptKey(run string) string { return "first/" + run }

// PromptBefore returns a run's last prompt before a place in the ledger, as it is now.
// That is nil if there is none, or it was pruned.
func PromptBefore(view *ledger.View, run string, seq uint64) (*Checkpoint, error) {
	last, err := Get[Checkpoint](view, AskedKey(run))
	if last == nil || seq == 0 || err != nil {
		return nil, err
	}
	if last.Seq < seq {
		return present(view, last)
	}
	for c, err := range Series[Checkpoint](view, PromptsKey(run), seq) {
		if err != nil {
			return nil, err
		}
		return present(view, c)
	}
	indexed, err := IndexedFrom(view)
	if indexed == 0 || err != nil {
		return nil, err
	}
	for c, err := range Series[Checkpoint](view, CheckpointsKey(run), min(seq, indexed)) {
		if err != nil || !c.Auto {
			return c, err
		}
	}
	return nil, nil
}

// TurnEnd returns the place of the next prompt of the same run, or the ledger's end.
func TurnEnd(view *ledger.View, prompt *Checkpoint) (uint64, error) {
	keys, err := view.Keys(PromptsKey(prompt.Run))
	if err != nil {
		return 0, err
	}
	end, own := view.Len(), ledger.SeriesKey(PromptsKey(prompt.Run), prompt.Seq)
	for _, key := range slices.Backward(keys) {
		if key > own {
			next, _, err := view.Get(key)
			if err != nil {
				return 0, err
			}
			end = next.Seq
			break
		}
	}
	indexed, err := IndexedFrom(view)
	if prompt.Seq >= indexed || err != nil {
		return end, err
	}
	for c, err := range Series[Checkpoint](view, CheckpointsKey(prompt.Run), indexed) {
		if err != nil || c.Seq <= prompt.Seq {
			return end, err
		}
		if !c.Auto {
			end = c.Seq
		}
	}
	return end, nil
}

// present returns a checkpoint as it is after any rewrite, or nil if it was pruned.
func present(view *ledger.View, c *Checkpoint) (*Checkpoint, error) {
	c, err := Get[Checkpoint](view, CheckpointKey(c.ID))
	if c == nil || c.Pruned || err != nil {
		return nil, err
	}
	return c, nil
}

// FirstPrompt returns the title of a run's first prompt, or "".
func FirstPrompt(view *ledger.View, run string) (string, error) {
	first, err := Get[Checkpoint](view, FirstPromptKey(run))
	if err != nil {
		return "", err
	}
	if first != nil {
		return first.Title, nil
	}
	_, asked, err := view.Get(AskedKey(run))
	if !asked || err != nil {
		return "", err
	}
	keys, err := view.Keys(CheckpointsKey(run))
	if err != nil {
		return "", err
	}
	for _, key := range slices.Backward(keys) {
		c, err := Get[Checkpoint](view, key)
		if err != nil {
			return "", err
		}
		if !c.Auto {
			return c.Title, nil
		}
	}
	return "", nil
}
