package server

import (
	"cmp"
	"slices"
	"time"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/timeline"
)

func (c *call) checkpoint() (any, error) {
	var opts timeline.CheckpointOptions
	if err := c.read(&opts.Key, fields{"title": &opts.Title, "name": &opts.Name, "paths": &opts.Scope}); err != nil {
		return nil, err
	}
	return c.checkpointReply(c.run().Checkpoint(c.ctx, opts))
}

// begin always takes a lease: the server cannot tell when a client has died.
func (c *call) begin() (any, error) {
	var opts timeline.StepOptions
	seconds := int32(time.Hour / time.Second)
	if err := c.read(&opts.Key, fields{
		"kind": &opts.Kind, "title": &opts.Title, "command": &opts.Command, "paths": &opts.Scope, "call": &opts.Call,
		"subagent": &opts.Subagent, "prompt": &opts.Prompt,
		"receipt": &opts.Receipt, "attempt": &opts.Attempt, "generation": &opts.Generation, "lease_seconds": &seconds,
	}); err != nil {
		return nil, err
	}
	if seconds < 1 {
		return nil, errs.New(errs.Invalid, "lease_seconds must be at least 1").WithHint("leave it out for an hour")
	}
	opts.Lease = time.Duration(seconds) * time.Second
	return c.stepReply(c.run().Begin(c.ctx, opts))
}

func (c *call) end() (any, error) {
	var opts timeline.EndOptions
	if err := c.read(&opts.Key, fields{"step": &opts.Step, "call": &opts.Call, "outcome": &opts.Outcome, "exit": &opts.Exit}); err != nil {
		return nil, err
	}
	return c.stepReply(c.run().End(c.ctx, opts))
}

// A travelBody is the body of a travel, or of its preview.
type travelBody struct {
	timeline.Travel
	checkpoint, step string
}

func (b *travelBody) fields() fields {
	return fields{
		"target_checkpoint_id": &b.checkpoint, "target_step_id": &b.step, "expected_current_checkpoint_id": &b.Expect,
		"reviewed_digest": &b.Reviewed, "from_present": &b.FromPresent, "files_only": &b.FilesOnly, "discard": &b.Discard,
		"turn": &b.Turn, "keep": &b.Keep, "paths": &b.Paths, "fork": &b.Fork, "from_start": &b.FromStart,
	}
}

// setTarget sets the target. One that the kind would ignore is refused, since its
// sender expects something else to happen.
func (b *travelBody) setTarget(s *Server) (err error) {
	files := b.Kind == timeline.PutBack || b.Kind == timeline.TakeBack
	either := files || b.Kind == timeline.Apply
	takesCheckpoint := either || b.Kind == timeline.Rewind || b.Kind == timeline.Recover
	takesStep := either || b.Kind == timeline.Revert
	b.Target = cmp.Or(b.checkpoint, b.step)
	switch {
	case !slices.Contains(travels(), b.Kind):
		return errs.New(errs.Invalid, "kind cannot be %q", b.Kind).WithHint("use one of %q", travels())
	case files && len(b.Paths) == 0:
		return required("paths", "")
	case b.Paths != nil && len(b.Paths) == 0:
		return errs.New(errs.Invalid, "paths is empty").WithHint("leave it out to take every path")
	case b.checkpoint != "" && b.step != "":
		return errs.New(errs.Invalid, "%s takes one target", b.Kind).WithHint("give target_checkpoint_id or target_step_id")
	case b.checkpoint != "" && !takesCheckpoint, b.step != "" && !takesStep:
		return errs.New(errs.Invalid, "%s does not take that target", b.Kind).WithHint("rewind and recover take target_checkpoint_id, revert takes target_step_id, undo and redo take neither")
	case files:
		return required("target_checkpoint_id", b.Target)
	case b.Kind == timeline.Revert:
		return required("target_step_id", b.Target)
	case b.Fork != "":
		b.Fork, err = s.forkFolder(b.Fork)
	}
	return err
}

func (c *call) preview() (any, error) {
	b := travelBody{Travel: timeline.Travel{Kind: timeline.Rewind}}
	f := b.fields()
	var patches bool
	f["kind"], f["patches"] = &b.Kind, &patches
	if err := c.read(&b.Key, f); err != nil {
		return nil, err
	}
	if err := b.setTarget(c.server); err != nil {
		return nil, err
	}
	most := 0
	if patches {
		most = longestPage
	}
	return c.tripReply(hook.Preview(c.ctx, c.run(), b.Travel, most))
}

func (c *call) travel(kind timeline.Kind) (any, error) {
	b := travelBody{Travel: timeline.Travel{Kind: kind}}
	if err := c.readConfirmed(&b.Key, b.fields()); err != nil {
		return nil, err
	}
	if err := b.setTarget(c.server); err != nil {
		return nil, err
	}
	return c.tripReply(hook.Travel(c.ctx, c.run(), b.Travel))
}
