package main

import (
	"context"

	"github.com/sprawlctl/sprawl/timeline"
)

// library opens the workspace in this process, until the workload ends.
func (w *workspace) library() *timeline.Timeline {
	if w.err != nil {
		return nil
	}
	tl, err := timeline.Open(w.ctx, w.dir, timeline.Options{MustExist: true})
	if w.ok(err) {
		w.cleanups = append(w.cleanups, func() { w.ok(tl.Close()) })
	}
	return tl
}

// watchingLibrary returns a timed way to make a checkpoint on a handle that watches.
func (w *workspace) watchingLibrary() func() string {
	tl := w.library()
	if w.err == nil {
		_, err := tl.Watch(w.ctx)
		w.ok(err)
	}
	return func() (id string) {
		w.timeCall(func() error {
			made, err := tl.Checkpoint(w.ctx, timeline.CheckpointOptions{})
			if err == nil {
				id = made.ID
			}
			return err
		})
		return id
	}
}

// step edits a file in a timed step, which covers that file or else the workspace.
func (w *workspace) step(tl *timeline.Timeline, name string, whole bool) {
	opts := timeline.StepOptions{Title: "edit " + name}
	if !whole {
		opts.Scope = []timeline.Address{timeline.Address(name)}
	}
	w.timeCall(func() error {
		step, err := tl.Step(w.ctx, opts, func(context.Context) error {
			w.edit(name)
			return w.err
		})
		if err == nil {
			w.expect(len(step.Files) == 1 && string(step.Files[0]) == name, "a step that edited %s recorded %v", name, step.Files)
		}
		return err
	})
}
