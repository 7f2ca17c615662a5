package hook

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/timeline"
)

// captureLock is held by the process that makes a first capture in the background.
const captureLock = "hook-capture.lock"

const notYet Warning = "not protecting this folder yet: its first checkpoint is being made in the background, " +
	"and what the agent does until then cannot be undone"

// actFirst is [visit.act] in a workspace whose files may all have to be read. If that
// takes longer than wait, a process of its own does it, and the agent goes on.
func (v *visit) actFirst(ctx context.Context, wait time.Duration) error {
	if capturing(ctx, workspaceOf(v.t)) {
		return notYet
	}
	if v.moment() != atPrompt && v.moment() != beforeTool {
		return v.act(ctx)
	}
	brief, cancel := context.WithTimeout(ctx, min(wait, ownTimeout/2))
	defer cancel()
	err := v.act(brief)
	if err == nil || brief.Err() == nil || ctx.Err() != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(context.WithoutCancel(ctx), self, "hook", "capture", v.host.Name)
	cmd.Dir, cmd.SysProcAttr = v.t.Root(), detached()
	if err := cmd.Start(); err != nil {
		return err
	}
	_ = cmd.Process.Release() // nobody waits for it
	return notYet
}

func capturing(ctx context.Context, w *engine.Workspace) bool {
	folder := stateFolder(ctx, w)
	if folder == nil {
		return false
	}
	held, _ := folder.Locked(captureLock) // if it cannot be told, the writers' lock still holds
	return held
}

// Capture makes, with no time limit, the first capture that a host's hook gave up on.
func Capture(ctx context.Context, host, dir string) error {
	err := guarded(ctx, func() error {
		t, err := timeline.Open(ctx, dir, timeline.Options{Actor: host, MustExist: true})
		if err != nil {
			return err
		}
		defer t.Close()
		folder, err := workspaceOf(t).MakeFolder(ctx)
		if err != nil {
			return err
		}
		lock, err := folder.Lock(ctx, captureLock, failureWait)
		if errors.Is(err, errs.Busy) {
			return nil // another hook has started one
		} else if err != nil {
			return err
		}
		_, err = t.Checkpoint(ctx, timeline.CheckpointOptions{Title: "first checkpoint for " + host})
		if err == nil {
			memorize(ctx, t, func(m *memory) { m.Captured = true })
		}
		return errors.Join(err, lock.Unlock())
	})
	if err != nil {
		return Remember(ctx, host, dir, err)
	}
	return nil
}
