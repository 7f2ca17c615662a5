package hook

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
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

// A Warning is the error of a hook that has not failed, but has something to say.
type Warning string

func (w Warning) Error() string { return string(w) }

// Run acts on the event that the named host has written to in. dir stands in
// for a folder that the event does not give. It does not panic, and there is always a
// reply. Its error is a [Warning], or has been through [Remember].
func Run(ctx context.Context, host, dir string, in io.Reader) (*Reply, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, ownTimeout, errs.New(errs.Exhausted, "gave up after %v", ownTimeout).
		WithHint("run `sprawlctl checkpoint` once, which has no time limit and makes later ones quick"))
	defer cancel()
	reply := ReplyTo(host)
	h, err := Lookup(host)
	if err != nil {
		return reply, Remember(ctx, host, dir, err)
	}
	e, err := receive(ctx, h, in)
	if err != nil {
		return reply, Remember(ctx, host, cmp.Or(h.project(), dir), err)
	}
	reply.host, reply.event = e.host, e.Name
	if e.moment() == otherMoment {
		return reply, nil
	}
	var first, warning error
	warn := func(what string) { warning = Warning(what) }
	for _, folder := range e.folders(ctx, dir) {
		err := guarded(ctx, func() error { return e.apply(ctx, folder, reply, warn) })
		if what, is := errors.AsType[Warning](err); is {
			warning = what
		} else if err != nil {
			first = cmp.Or(first, Remember(ctx, e.host.Name, folder, errs.New(errs.CodeOf(err), "%s: %w", e.Name, err)))
		}
	}
	err = cmp.Or(first, warning)
	if first != nil && warning != nil {
		err = adding(first, warning.Error())
	}
	reply.Repeated = e.toldThisTurn(context.WithoutCancel(ctx), err)
	return reply, err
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

// A visit is an event at work in one workspace.
type visit struct {
	*event
	t      *timeline.Timeline
	folder string
	talk   conversation
	reply  *Reply
}

func (e *event) apply(ctx context.Context, folder string, reply *Reply, warn func(string)) error {
	p, err := policyOf(ctx, folder)
	if p.off || err != nil {
		return err
	}
	at := e.moment()
	begins := at == atPrompt || at == beforeTool
	// Steps left open are routine for hooks and are in the log, so nothing is told of recovery.
	opts := timeline.Options{MustExist: true, Notice: warn}
	t, err := timeline.Open(ctx, folder, opts)
	if errors.Is(err, errs.NotFound) && p.adopts(ctx, e.via) {
		if !begins {
			return nil
		}
		opts.MustExist = false
		t, err = timeline.Open(ctx, folder, opts)
	}
	if err != nil {
		return err
	}
	defer t.Close()
	known := recall(ctx, t)
	v := &visit{event: e, folder: folder, talk: known.of(e), reply: reply}
	v.t = t.As(timeline.Provenance{Run: v.talk.Run, Actor: e.host.Name, Model: v.talk.Model})
	if known.Captured {
		err = v.act(ctx)
	} else {
		err = v.actFirst(ctx, p.wait)
	}
	memorize(ctx, t, func(m *memory) { m.note(v, err == nil) })
	return err
}

func (v *visit) act(ctx context.Context) error {
	switch v.moment() {
	case atPrompt:
		return v.prompt(ctx)
	case beforeTool:
		return v.begin(ctx)
	case afterTool, afterFailure:
		return v.end(ctx)
	case afterBatch:
		return v.closeLeftovers(ctx, timeline.Denied, func(s timeline.Step) bool {
			return slices.ContainsFunc(v.Batch, func(c batched) bool { return c.CallID == s.Receipt })
		})
	case atStop: // subagents go on after their parent has stopped
		return v.closeLeftovers(ctx, timeline.Interrupted, func(s timeline.Step) bool { return s.Subagent == v.subagent() })
	case atExit:
		return v.closeLeftovers(ctx, timeline.Interrupted, func(timeline.Step) bool { return true })
	}
	return nil
}

func (v *visit) prompt(ctx context.Context) error {
	// The timeline takes the first line, once it has masked the whole text.
	c, err := v.t.Checkpoint(ctx, timeline.CheckpointOptions{Title: v.Prompt, Key: v.key(v.turn(), v.Prompt)})
	if err != nil {
		return err
	}
	repeated := false
	memorize(ctx, v.t, func(m *memory) {
		talk := m.keep(v.talk.Run)
		repeated, talk.Prompt = talk.Prompt == c.ID, c.ID
	})
	if repeated {
		return nil
	}
	v.reply.add(UntoldOfCheckpoint(ctx, v.t, c))
	travelled, err := v.t.TravelledBefore(ctx, c)
	v.reply.tellModel(v.t.Root(), travelled)
	return err
}

func (v *visit) begin(ctx context.Context) error {
	opts := timeline.StepOptions{Kind: timeline.Edit, Title: v.Tool, Receipt: v.CallID, Call: v.call(), Lease: lease}
	switch v.host.tools[v.Tool] {
	case unknownTool:
		opts.Kind = timeline.Command
	case shellTool:
		opts.Kind, opts.Title, opts.Command = timeline.Command, v.input("description"), []string{v.input("command")}
	default:
		scope, known := v.scope(ctx, v.t.Root(), v.folder)
		if known && len(scope) == 0 {
			return nil
		}
		words := []string{v.Tool}
		for _, a := range scope {
			words = append(words, string(a))
		}
		opts.Scope, opts.Title = scope, strings.Join(words, " ")
	}
	if v.Agent != "" {
		opts.Subagent, opts.Prompt = v.subagent(), v.talk.promptOf(v.event)
	}
	opts.Key = v.key(v.CallID, opts)
	step, err := v.t.Begin(ctx, opts)
	if err == nil && !step.Replayed {
		v.reply.add(UntoldOfStep(ctx, v.t, step, true))
	}
	return err
}

func (v *visit) end(ctx context.Context) error {
	// There is no such call if this is a repeat, if the call wrote elsewhere,
	// or if someone has used sprawlctl in this run meanwhile.
	step, err := v.t.End(ctx, timeline.EndOptions{Call: v.call(), Outcome: v.outcome()})
	if errors.Is(err, errs.NotFound) {
		return nil
	}
	if err == nil && step.After != "" {
		v.reply.add(UntoldOfStep(ctx, v.t, step, false))
	}
	return err
}

// closeLeftovers ends the steps, of those meant, whose calls were denied or cancelled.
// One that was opened with sprawlctl is left to its owner.
func (v *visit) closeLeftovers(ctx context.Context, outcome timeline.Outcome, meant func(timeline.Step) bool) error {
	log, err := v.t.Log(ctx, timeline.LogOptions{Limit: 1})
	if err != nil {
		return err
	}
	for _, step := range log.Steps {
		if step.Outcome != "" || step.Actor != v.host.Name || !meant(step) {
			continue
		}
		_, err := v.t.End(ctx, timeline.EndOptions{Step: step.ID, Outcome: outcome})
		if err != nil && !errors.Is(err, errs.Conflict) { // else it was closed meanwhile
			return err
		}
	}
	return nil
}
