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
commands and hooks look only at what changed, with the same result. Linux only.

If "sprawlctl status" says that it is not in use, checkpoints look at every file:
  - too many events or files: raise the sysctl fs.inotify.max_queued_events, or
    fs.inotify.max_user_watches, of which it takes at most three quarters
  - a folder ignores case, or is on a network, FUSE or overlay filesystem: ignore it
    and name it in sprawl.skip; in a container, use a volume
  - over 1,000 files are open for writing, unreadable or another user's: likewise
  - commands run as another user or in another mount namespace: start it there

It takes a read lease on a file for an instant. A program that opens the file for
writing just then waits, or gets EAGAIN under O_NONBLOCK.`,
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
