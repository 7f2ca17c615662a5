package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) watchCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "watch",
		Short: "Watch the workspace, so that checkpoints need no walk",
		Long: `Runs until it is stopped or the workspace goes. Meanwhile your other sprawlctl
commands and hooks look only at what changed, with the same result. Linux only.`,
		Example: "  sprawlctl watch &",
		Args:    cobra.NoArgs,
		RunE: a.in(func(tl *timeline.Timeline, _ []string) error {
			// A process that stands in the folder would keep it from going.
			if err := os.Chdir(string(os.PathSeparator)); err != nil {
				return err
			}
			stopped, err := tl.Watch(a.ctx)
			if err != nil {
				return err
			}
			ready := map[string]any{"watching": tl.Root(), "pid": os.Getpid()}
			if err := a.emit(ready, func(p *printer) { p.line("watching %s", tl.Root()) }); err != nil {
				return err
			}
			if why := <-stopped; why != nil {
				a.say("stopped: %s", why)
			}
			return nil
		}),
	}
}
