package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/reply"
	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/home"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/vault"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) doctorCommand() *cobra.Command {
	var forget bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that agents are protected in this folder, and say how to mend what is wrong",
		Long: `Checks each agent's hooks and when they last fired, the home, the key, the budget
and the free disk. It exits 4 if it finds a fault.`,
		Example: "  sprawlctl doctor",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&forget, "clear", false, "first forget the failures of hooks in this folder")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := a.needFolder(cmd); err != nil {
			return err
		}
		if forget {
			if err := hook.Forget(a.ctx, a.here, hook.Hosts()...); err != nil {
				return err
			}
		}
		checks, err := hook.Examine(a.ctx, a.here)
		if err != nil {
			return err
		}
		checks = append(checks, a.examineStorage(cmd)...)
		faults := 0
		for i, c := range checks {
			checks[i].Mend = reply.InFlags(c.Mend)
			if c.Fault {
				faults++
			}
		}
		if faults > 0 {
			err = errs.New(errs.Precondition, "found %s", plural(faults, "fault"))
		}
		return a.emitDespite(err, struct {
			Checks []hook.Check `json:"checks"`
			failure
		}{checks, failureOf(err)}, func(p *printer) { p.checks(checks) })
	}
	return cmd
}

func (p *printer) checks(checks []hook.Check) {
	for _, c := range checks {
		verdict := p.paint(green, "ok   ")
		if c.Fault {
			verdict = p.paint(red, "fault")
		}
		p.line("%s  %-8s  %s", verdict, c.Name, c.Found)
		if c.Mend != "" {
			p.line("%17s%s %s", "", p.paint(dim, "hint:"), c.Mend)
		}
	}
}

// examineStorage makes no store in a folder that has none.
func (a *app) examineStorage(cmd *cobra.Command) (checks []hook.Check) {
	homeCheck, place := examineHome(a.ctx, a.here)
	key := examineKey(a.ctx)
	budget := hook.Check{Name: "budget", Found: "there is no checkpoint yet"}
	a.options.MustExist = true
	tl, err := a.open(cmd, a.here)
	var s *timeline.Status
	if err == nil {
		defer tl.Close()
		s, err = tl.Status(a.ctx)
	}
	switch {
	case err == nil:
		budget.Found = fmt.Sprintf("%s of %s used", byteSize(s.Storage.Used), byteSize(s.Storage.Quota))
		if s.Storage.OverBudget || s.Storage.NearLimit {
			budget.Fault, budget.Mend = true, budgetRemedy
		}
		if trouble := cmp.Or(s.Vault.Trouble, s.Vault.Lost); trouble != "" && !key.Fault {
			key = hook.Check{Name: "key", Found: trouble, Fault: true, Mend: "`sprawlctl verify` lists the private files that this costs"}
		}
		place = cmp.Or(s.Store.Path, place)
	case tl != nil || !errors.Is(err, errs.NotFound):
		budget = hook.Faulty("store", err, "run `sprawlctl verify`")
	}
	return []hook.Check{homeCheck, key, budget, examineDisk(a.ctx, cmp.Or(place, a.here))}
}

func examineHome(ctx context.Context, dir string) (c hook.Check, path string) {
	const mend = "set SPRAWL_HOME to a folder that you can write, outside the workspace"
	h, err := home.Open(ctx)
	if err != nil {
		return hook.Faulty("home", err, mend), ""
	}
	o, err := engine.Locate(ctx, dir)
	// A folder that is refused has a fault of its own, which moving the home would not mend.
	if err == nil && owner.CheckRoot(o) == nil {
		err = h.CheckOutside(o.Root())
	}
	err = cmp.Or(err, writable(h.Path()))
	if err != nil {
		return hook.Faulty("home", err, mend), ""
	}
	return hook.Check{Name: "home", Found: h.Path()}, h.Path()
}

func examineKey(ctx context.Context) hook.Check {
	const mend = "set SPRAWL_KEY_FILE to a path that you can write, outside the workspace"
	path, _ := vault.KeyPath() // its error is the vault's trouble too
	err := vault.New(func(context.Context, bool) (*fsguard.Store, error) { return nil, nil }).In(ctx).Trouble()
	if _, absent := fsguard.OpenStore(ctx, path).Stat(""); absent != nil && err == nil {
		err = writable(path)
		path += ", to be made with the first private file"
	}
	if err != nil {
		return hook.Faulty("key", err, mend)
	}
	return hook.Check{Name: "key", Found: path}
}

// writable tries the nearest folder that exists, since modes do not tell on every system.
func writable(path string) error {
	probe, err := os.CreateTemp(path, ".sprawl-doctor-*")
	if errors.Is(err, fs.ErrNotExist) && filepath.Dir(path) != path {
		return writable(filepath.Dir(path))
	}
	if err != nil {
		return fmt.Errorf("%s cannot be written: %w", path, errors.Unwrap(err))
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

func examineDisk(ctx context.Context, path string) hook.Check {
	const enough = 512 << 20
	path = engine.Surviving(path)
	free, err := fsguard.OpenStore(ctx, path).FreeSpace()
	if err != nil {
		return hook.Faulty("disk", err, "check that it is mounted")
	}
	c := hook.Check{Name: "disk", Found: byteSize(int64(free)) + " free for checkpoints"}
	if free < enough {
		c.Fault, c.Mend = true, "make room on the disk of "+path+", as with `sprawlctl prune --older-than 30d`"
	}
	return c
}
