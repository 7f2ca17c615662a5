package hook

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/timeline"
)

const (
	// hostTimeout is what the settings ask the host to allow. A hook gives up a
	// little sooner, while it can still record why.
	hostTimeout = 5 * time.Minute
	ownTimeout  = hostTimeout - 15*time.Second

	// lease is how long other runs leave a call's step open. It outlasts a slow
	// command, yet a host that died is soon forgotten.
	lease = 30 * time.Minute
)

// A Warning is the error of a hook that did its work, but has something to say.
// Hosts show what a hook says only if it fails.
type Warning string

func (w Warning) Error() string { return string(w) }

// Run acts on the event that the named host has written to in. dir stands in
// for a folder that the event does not give. Run makes no plain folder a
// workspace and does not panic. It calls tell after each checkpoint that it makes.
// Its error is a [Warning], or has been through [Remember].
func Run(ctx context.Context, host, dir string, in io.Reader, tell func(Untold)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, ownTimeout, errs.New(errs.Exhausted, "gave up after %v", ownTimeout).
		WithHint("run `sprawlctl checkpoint` once, which has no time limit and makes later ones quick"))
	defer cancel()
	h, err := Lookup(host)
	if err != nil {
		return Remember(ctx, host, dir, err)
	}
	e, err := receive(ctx, h, in)
	if err != nil {
		return Remember(ctx, host, cmp.Or(h.project(), dir), err)
	}
	if e.moment() == otherMoment {
		return nil
	}
	var first, warning error
	warn := func(what string) { warning = Warning(what) }
	for _, folder := range e.folders(ctx, dir) {
		if err := guarded(ctx, func() error { return e.apply(ctx, folder, warn, tell) }); err != nil {
			first = cmp.Or(first, Remember(ctx, host, folder, errs.New(errs.CodeOf(err), "%s: %w", e.Name, err)))
		}
	}
	if first != nil && warning != nil {
		return adding(first, warning.Error())
	}
	return cmp.Or(first, warning)
}

// receive is readEvent, but does not outwait ctx.
func receive(ctx context.Context, h *Host, in io.Reader) (*event, error) {
	var e *event
	done := make(chan error, 1)
	go func() {
		done <- guarded(ctx, func() (err error) {
			e, err = readEvent(h, in)
			return err
		})
	}()
	select {
	case err := <-done:
		return e, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// guarded turns a panic into an error, and a cancellation into its cause.
func guarded(ctx context.Context, f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = errs.New(errs.Other, "internal error: %v", p).WithHint("this is a bug in sprawl; please report it")
		} else if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}()
	return f()
}

func (e *event) apply(ctx context.Context, folder string, warn func(string), tell func(Untold)) error {
	// All there is to tell of a new store is that the home could not take it. An old
	// one tells of steps left open, which are routine for hooks and are in the log.
	var had timeline.Store
	t, err := timeline.Open(ctx, folder, timeline.Options{
		Run: e.run(), Actor: e.host.Name, Model: e.Model, MustExist: true,
		Recovered: func(what string) {
			if had.Path == "" {
				warn(what)
			}
		},
	})
	if err != nil {
		return err
	}
	defer t.Close()
	had, err = t.Store(ctx)
	if err != nil {
		return err
	}
	switch e.moment() {
	case atPrompt:
		// The timeline takes the first line, once it has masked the whole text.
		c, err := t.Checkpoint(ctx, timeline.CheckpointOptions{Title: e.Prompt, Key: e.key(e.turn(), e.Prompt)})
		if err == nil {
			tell(UntoldOfCheckpoint(ctx, t, c))
		}
		return err
	case beforeTool:
		err = e.begin(ctx, t, folder, tell)
	case afterTool, afterFailure:
		// There is no such call if this is a repeat, if the call wrote elsewhere,
		// or if someone has used sprawlctl in this run meanwhile.
		step, err := t.End(ctx, timeline.EndOptions{Call: e.call(), Outcome: e.outcome()})
		if errors.Is(err, errs.NotFound) {
			return nil
		}
		if err == nil && step.After != "" {
			tell(UntoldOfStep(ctx, t, step, false))
		}
		return err
	case atStop:
		err = e.closeLeftovers(ctx, t)
	}
	return err
}

func (e *event) begin(ctx context.Context, t *timeline.Timeline, folder string, tell func(Untold)) error {
	opts := timeline.StepOptions{Kind: timeline.Edit, Title: e.Tool, Receipt: e.CallID, Call: e.call(), Lease: lease}
	switch e.host.tools[e.Tool] {
	case unknownTool:
		opts.Kind = timeline.Command
	case shellTool:
		opts.Kind, opts.Title, opts.Command = timeline.Command, "", []string{e.input("command")}
	default:
		scope, known := e.scope(ctx, t.Root(), folder)
		if known && len(scope) == 0 {
			return nil
		}
		words := []string{e.Tool}
		for _, a := range scope {
			words = append(words, string(a))
		}
		opts.Scope, opts.Title = scope, strings.Join(words, " ")
	}
	opts.Key = e.key(e.CallID, opts)
	step, err := t.Begin(ctx, opts)
	if err == nil && !step.Replayed {
		tell(UntoldOfStep(ctx, t, step, true))
	}
	return err
}

// closeLeftovers ends the steps whose calls were denied or cancelled. One that was
// opened with sprawlctl is left to its owner.
func (e *event) closeLeftovers(ctx context.Context, t *timeline.Timeline) error {
	log, err := t.Log(ctx, timeline.LogOptions{Limit: 1})
	if err != nil {
		return err
	}
	for _, step := range log.Steps {
		if step.Outcome != "" || step.Actor != e.host.Name {
			continue
		}
		_, err := t.End(ctx, timeline.EndOptions{Step: step.ID, Outcome: timeline.Interrupted})
		if err != nil && !errors.Is(err, errs.Conflict) { // else it was closed meanwhile
			return err
		}
	}
	return nil
}
