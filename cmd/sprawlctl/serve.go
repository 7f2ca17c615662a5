package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/server"
	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) serveCommand() *cobra.Command {
	var address string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the timeline page and the HTTP API",
		Long: `Prints a link to the page and two tokens, new at each start: the read token can
look, and the control token can also change files. It runs until it is stopped,
and on Linux does the work of watch meanwhile. An interrupt lets the writes under
way finish; a second one stops it at once.`,
		Example: "  sprawlctl serve\n  sprawlctl serve --json --listen 127.0.0.1:8080",
		Args:    cobra.NoArgs,
		RunE: a.in(func(tl *timeline.Timeline, _ []string) error {
			// Nobody at this terminal is waiting for a client's capture.
			a.progress = newProgress(&printer{w: io.Discard})
			s, err := server.Listen(a.ctx, tl, server.Options{Address: address, Timeline: a.options})
			if err != nil {
				return err
			}
			if s.Exposed {
				a.say("other machines can connect, and nothing is encrypted, not even the tokens")
			}
			if _, err := tl.Watch(a.ctx); err != nil && !errors.Is(err, errs.Unsupported) && !errors.Is(err, errs.Conflict) {
				a.say("serving without a watcher: %s", err)
			}
			if err := a.emit(s.Access, func(p *printer) {
				p.line("serving %s/#token=%s read_token=%s control_token=%s", s.URL, s.ControlToken, s.ReadToken, s.ControlToken)
			}); err != nil {
				return err
			}
			return s.Serve(a.ctx)
		}),
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:0", "listen on `ADDR`; port 0 is any free one, and without a host it is 127.0.0.1")
	a.captureFlags(cmd).Flags().Lookup("actor").Usage = "who is acting, if a request names nobody (default http)"
	return cmd
}
