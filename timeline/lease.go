package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/stage"
)

// A process holds its open step by an OS lock, which dies with it. That needs
// no process id, so it holds across containers and reboots.
func leaseFile(d *stepRecord) string { return leasePrefix + d.Seat() }

const leasePrefix = "leases/run-"

// probeWait outlasts a reader that is testing the lease.
const probeWait = 2 * time.Second

func (o *op) hold(d *stepRecord) error {
	lease, err := o.tx.Log.Folder.Lock(o.ctx, leaseFile(d), probeWait)
	if err == nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.leases[d.ID] = lease
	}
	return err
}

func (s *shared) holds(d *stepRecord) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.leases[d.ID] != nil
}

func (s *shared) release(step string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if lease := s.leases[step]; lease != nil {
		_ = lease.Unlock() // closing the file frees it whatever is reported
		delete(s.leases, step)
	}
}

// yields reports whether the step is an open call's. Its end may never be reported,
// so it gives way to whatever else its run cannot do beside it.
func yields(d *stepRecord) bool { return len(d.Calls) > 0 }

// carried reports whether the step was open when a bundle brought it here.
func (o *op) carried(d *stepRecord) (bool, error) {
	arrival, found, err := o.tx.Log.Get(history.ArrivedKey)
	return found && d.Begun < arrival.Seq, err
}

// alive reports whether an open step's lease holds.
func (o *op) alive(d *stepRecord) (bool, error) {
	if carried, err := o.carried(d); carried || err != nil {
		return false, err
	}
	if !d.Expires.IsZero() {
		return o.tx.Now().Before(d.Expires), nil
	}
	return o.tx.Log.Folder.Locked(leaseFile(d))
}

// settle deals with what other runs have left behind.
func (o *op) settle() error {
	if fork, alive, err := o.pendingFork(); err != nil {
		return err
	} else if fork != nil && !alive {
		return errHalfMadeFork
	}
	open, err := o.openSteps()
	if err != nil {
		return err
	}
	for _, d := range open {
		if d.Run != o.who.Run {
			if _, err := o.settleStep(d); err != nil {
				return err
			}
		}
	}
	return nil
}

// settleStep closes a step if its lease is dead, and otherwise returns it.
func (o *op) settleStep(d *stepRecord) (*stepRecord, error) {
	if alive, err := o.alive(d); alive || err != nil {
		return d, err
	}
	if finish, err := o.mayFinish(d); err != nil {
		return nil, err
	} else if finish {
		return nil, halfTravel{d}
	}
	return nil, o.abandon(d)
}

// settleOwn closes the run's dead steps, and returns the open ones that are left.
func (o *op) settleOwn() (live []*stepRecord, err error) {
	open, err := o.ownOpen()
	for _, d := range open {
		if err == nil {
			d, err = o.settleStep(d)
		}
		if d != nil {
			live = append(live, d)
		}
	}
	return live, err
}

// makeWay closes the run's open calls, or says whose step is in the way. Under the
// lenient policy, the steps that beside accepts stay open.
func (o *op) makeWay(beside func(*stepRecord) bool) error {
	open, err := o.settleOwn()
	if err != nil {
		return err
	}
	open = slices.DeleteFunc(open, func(d *stepRecord) bool { return !o.opts.Strict && beside(d) })
	for _, d := range open {
		if !yields(d) {
			return busyRun(d)
		}
	}
	for _, d := range open {
		if err := o.abandon(d); err != nil {
			return err
		}
	}
	return nil
}

func ofSubagent(d *stepRecord) bool { return d.Subagent != "" }

func busyRun(d *stepRecord) error {
	err := errs.New(errs.Conflict, "run %s has an open step, %s", d.Run, d.ID)
	if d.Expires.IsZero() {
		return err.WithHint("wait for the process that holds it, or work in another run with Options.Run")
	}
	return err.WithHint("close it with `sprawlctl end %s`, or work in another run with Options.Run", history.Short(d.ID))
}

// abandon closes a step that nobody will. That is durable at once, whatever
// becomes of the call that found it.
func (o *op) abandon(d *stepRecord) error {
	if d.Request != "" {
		_ = o.sweepGitLocks(d) // git names one that stays
		_ = o.sweep(d)         // a part that stays is never captured
	}
	d.Reasons = append(d.Reasons, Unattended)
	if _, _, err := o.close(d, Interrupted, engine.Purpose{}, reply{}); err != nil {
		return err
	}
	if err := o.tx.Log.Sync(); err != nil {
		return err
	}
	state := "can be undone"
	if d.Changed == 0 {
		state = "changed nothing"
	}
	o.recovered("closed %s step %s of run %s as interrupted; it %s", d.Kind, d.ID, d.Run, state)
	return nil
}

// sweep removes the temporary files that a dead travel left beside the paths it
// was writing, and makes what it did write durable.
func (o *op) sweep(d *stepRecord) error {
	deltas, _ := o.concerned(d)
	batch := o.tx.Root.NewBatch()
	for _, delta := range deltas {
		_ = batch.RemovePart(delta.Path)
	}
	return batch.Commit()
}

// concerned returns the paths that a travel may have meant to write.
func (o *op) concerned(d *stepRecord) ([]stage.Delta, error) {
	if d.Kind == Apply {
		return o.incomingTo(d)
	}
	before, err := o.tx.Load(d.Before)
	if err != nil {
		return nil, err
	}
	if reverses(d.Kind) {
		var deltas []stage.Delta
		for _, id := range cmp.Or(d.Selection, &history.Selection{Steps: []string{d.Target}}).Steps {
			subject, err := o.findStep(id)
			if err != nil {
				return nil, err
			}
			e, err := o.compare(subject, before.Snapshot)
			if err != nil {
				return nil, err
			}
			deltas = append(deltas, e.deltas...)
		}
		return deltas, nil
	}
	target, err := o.tx.Borrow(o.ctx, d.Target)
	if err != nil {
		return nil, err
	}
	deltas, _, err := (&travelOp{op: o}).changesSince(target, before.Snapshot)
	return slices.DeleteFunc(deltas, func(delta stage.Delta) bool { return !d.Scope.Contains(delta.Path) }), err
}

func (s *shared) recovered(format string, args ...any) {
	if s.opts.Recovered != nil {
		s.opts.Recovered(fmt.Sprintf(format, args...))
	}
}
