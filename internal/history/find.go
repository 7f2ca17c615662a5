package history

import (
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/ledger"
)

// ErrPruned is in the chain of the [errs.Precondition] with which a lookup of a
// pruned checkpoint fails.
const ErrPruned = prunedError("was pruned")

type prunedError string

func (e prunedError) Error() string { return string(e) }

const logHint = "`sprawlctl log` lists the ids"

// Find returns the checkpoint or else the step that a user's word means: a name, or
// the start of one id. An id from before a rewrite leads to the checkpoint as it is now.
func Find(view *ledger.View, word string) (c *Checkpoint, step *StepState, err error) {
	word = strings.TrimSpace(word)
	id := strings.ToLower(word)
	if !IsID(word) {
		id, err = idOfName(view, word)
		if err != nil {
			return nil, nil, err
		}
	}
	var matches []string
	for found, err := range Series[Checkpoint](view, CheckpointKey(id), 0) {
		if err != nil {
			return nil, nil, err
		}
		if c == nil || c.ID != found.ID {
			c, matches = found, append(matches, "checkpoint "+Short(found.ID))
		}
		if len(matches) > 1 {
			return nil, nil, ambiguous(id, matches)
		}
	}
	if len(id) <= StepIDLength {
		for found, err := range Series[StepState](view, StepKey(id), 0) {
			if err != nil {
				return nil, nil, err
			}
			step, matches = found, append(matches, "step "+Short(found.ID))
			if len(matches) > 1 {
				return nil, nil, ambiguous(id, matches)
			}
		}
	}
	switch {
	case len(matches) == 0:
		return nil, nil, errs.New(errs.NotFound, "there is no checkpoint or step %s", id).WithHint(logHint)
	case c != nil && c.Pruned:
		if IsID(word) {
			word = Short(word)
		}
		return nil, nil, errs.New(errs.Precondition, "checkpoint %s %w on %s", word, ErrPruned, c.Time.UTC().Format(time.DateOnly)).
			WithHint("choose another from `sprawlctl log`; a bundle made before then still has it")
	}
	return c, step, nil
}

// StepIDLength is the number of digits in a step's id.
const StepIDLength = 16

// IsID reports whether a word can be the start of an id, and so is no name.
func IsID(word string) bool {
	return word != "" && strings.Trim(word, "0123456789abcdefABCDEF") == ""
}

func ambiguous(id string, matches []string) error {
	return errs.New(errs.Invalid, "more than one id starts with %s, such as %s", id, strings.Join(matches, " and ")).WithHint("give more of the id")
}

// FindCheckpoint is [Find] where a state is meant. A step stands for the state before it.
func FindCheckpoint(view *ledger.View, word string) (*Checkpoint, error) {
	c, step, err := Find(view, word)
	if step != nil {
		return FindCheckpoint(view, step.Before)
	}
	return c, err
}

// FindStep is [Find] where only a step will do.
func FindStep(view *ledger.View, word string) (*StepState, error) {
	if len(word) == StepIDLength {
		step, err := Get[StepState](view, StepKey(word))
		if step != nil || err != nil {
			return step, err
		}
	}
	c, step, err := Find(view, word)
	if c != nil {
		return nil, errs.New(errs.NotFound, "%s is a checkpoint, and not a step", Short(c.ID)).WithHint(logHint)
	}
	return step, err
}
