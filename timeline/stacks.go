package timeline

import (
	"errors"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/history"
)

// An entry is one place on a run's undo or redo stack.
type entry struct {
	subject *stepRecord
	below   string
	pushed  time.Time
}

func (o *op) stacks(run string) (history.Stacks, error) {
	d, err := o.lookup(history.StacksKey(run))
	if d == nil {
		return history.Stacks{}, err
	}
	return d.Stacks, err
}

// entryName is that of the nth step that a pusher went beneath, or for 0 of its subject.
func entryName(pusher string, n int) string {
	if n == 0 {
		return pusher
	}
	return pusher + "/" + strconv.Itoa(n)
}

func (o *op) entry(name string) (e entry, err error) {
	id, place, _ := strings.Cut(name, "/")
	pusher, err := o.findStep(id)
	if err != nil {
		return e, err
	}
	subject := pusher.Stacks.Subject
	e.below, e.pushed = pusher.Stacks.Below, pusher.Ended
	if n, _ := strconv.Atoi(place); n > 0 && n <= len(pusher.Stacks.Over) {
		subject, e.below = pusher.Stacks.Over[n-1], entryName(id, n-1)
		if n == 1 && pusher.Kind == Undo && pusher.Outcome == Completed {
			e.below = pusher.Stacks.Under
		}
	}
	e.subject, err = o.findStep(subject)
	return e, err
}

// entries yields a stack from the top down.
func (o *op) entries(top string) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		for name := top; name != ""; {
			e, err := o.entry(name)
			if !yield(e, err) || err != nil {
				return
			}
			name = e.below
		}
	}
}

// undoable yields the run's undo stack as it will be once the pending steps, which are
// newest first, are closed. It lacks the steps whose every change has since proved to
// be another's.
func (o *op) undoable(pending []*stepRecord) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		rest := pending
		yieldPending := func(after uint64) bool {
			for ; len(rest) > 0 && rest[0].Begun >= after; rest = rest[1:] {
				if !yield(entry{subject: rest[0]}, nil) {
					return false
				}
			}
			return true
		}
		top, err := o.stacks(o.who.Run)
		if err != nil {
			yield(entry{}, err)
			return
		}
		for e, err := range o.entries(top.Undo) {
			var empty bool
			if err == nil {
				empty, err = o.emptied(e.subject)
			}
			if err != nil {
				yield(e, err)
				return
			}
			if !yieldPending(e.subject.Begun) || !empty && !yield(e, nil) {
				return
			}
		}
		yieldPending(0)
	}
}

func (o *op) emptied(d *stepRecord) (bool, error) {
	if len(d.Overlaps) == 0 || d.After == "" {
		return false, nil
	}
	e, err := o.effectOf(d, nil)
	if errors.Is(err, errs.Precondition) {
		return false, nil // a checkpoint is gone, which an undo will say
	}
	return e.changed() == 0, err
}

// nextToUndo returns the top of the undo stack, or nil.
func (o *op) nextToUndo() (*stepRecord, error) {
	for e, err := range o.undoable(nil) {
		return e.subject, err
	}
	return nil, nil
}

// subjects returns the steps that an undo and a redo would act on.
func (o *op) subjects() (undo, redo string, err error) {
	next, err := o.nextToUndo()
	if err != nil {
		return "", "", err
	} else if next != nil {
		undo = next.ID
	}
	top, err := o.stacks(o.who.Run)
	if top.Redo == "" || err != nil {
		return undo, "", err
	}
	e, err := o.entry(top.Redo)
	if err != nil {
		return "", "", err
	}
	return undo, e.subject.ID, nil
}

// restack works out the run's undo and redo stacks after d.
func (o *op) restack(d *stepRecord) error {
	top, err := o.stacks(d.Run)
	switch {
	case err != nil:
		return err
	case d.Kind == Undo && d.Outcome == Completed:
		return o.stackUndo(d, top)
	case d.Kind == Redo && d.Outcome == Completed:
		return o.stackRedo(d, top)
	case d.Changed > 0:
		return o.stackChange(d, top)
	}
	return nil
}

// stackUndo pops the undo stack down to the last step that d took back. The steps of
// another turn's subagent that lay among them stay.
func (o *op) stackUndo(d *stepRecord, top history.Stacks) error {
	d.Stacks = history.Stacks{Undo: top.Undo, Redo: d.ID, Subject: d.Target, Below: top.Redo}
	last := d.Target
	if d.Selection != nil {
		d.Stacks.Subject, last = d.ID, d.Selection.Steps[len(d.Selection.Steps)-1]
		if d.Selection.Stays {
			return nil
		}
	}
	var spared []string
	for e, err := range o.entries(top.Undo) {
		if err != nil {
			return err
		}
		if e.subject.ID == last {
			d.Stacks.Undo, d.Stacks.Over = e.below, spared
			break
		}
		if ofSubagent(e.subject) && d.Selection != nil && !slices.Contains(d.Selection.Steps, e.subject.ID) {
			spared = slices.Insert(spared, 0, e.subject.ID)
		}
	}
	if n := len(d.Stacks.Over); n > 0 {
		d.Stacks.Undo, d.Stacks.Under = entryName(d.ID, n), d.Stacks.Undo
	}
	return nil
}

func (o *op) stackRedo(d *stepRecord, top history.Stacks) error {
	popped, err := o.findStep(top.Redo)
	if err != nil {
		return err
	}
	d.Stacks = history.Stacks{Undo: d.ID, Redo: popped.Stacks.Below, Subject: popped.Stacks.Subject, Below: top.Undo}
	if popped.Selection != nil && popped.Selection.Stays {
		d.Stacks = history.Stacks{Undo: top.Undo, Redo: popped.Stacks.Below}
	} else if d.Selection != nil {
		d.Stacks.Subject = d.ID
	}
	return nil
}

// stackChange pushes a step. One that was closed late goes beneath those that began
// after it, so that a call which was denied long ago is not the one that an undo picks.
func (o *op) stackChange(d *stepRecord, top history.Stacks) error {
	d.Stacks = history.Stacks{Subject: d.ID, Below: top.Undo}
	if unproven(d) {
		for e, err := range o.entries(top.Undo) {
			if err != nil {
				return err
			}
			if e.subject.Begun < d.Begun {
				break
			}
			d.Stacks.Over, d.Stacks.Below = append(d.Stacks.Over, e.subject.ID), e.below
		}
	}
	slices.Reverse(d.Stacks.Over)
	d.Stacks.Undo = entryName(d.ID, len(d.Stacks.Over))
	return nil
}
