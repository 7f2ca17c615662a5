package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/reply"
	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/timeline"
)

// An app is one invocation: its global flags and its streams.
type app struct {
	ctx      context.Context
	out      *printer // results
	note     *printer // progress, hints and errors
	progress *progress
	said     sync.Map // by sayOnce
	started  bool     // the words were accepted, and the command has begun

	// here is the folder to work in: ".", or the path of one that is gone.
	here string
	// deadFolder is the path that the working folder had, if that was deleted.
	deadFolder string

	dir, run  string
	json, yes bool
	// options are those of the timeline; a command's flags may set them.
	options timeline.Options
}

func newApp(ctx context.Context) *app {
	a := &app{ctx: ctx, here: ".", out: newPrinter(os.Stdout), note: newPrinter(os.Stderr)}
	a.progress = newProgress(a.note)
	return a
}

type runE = func(*cobra.Command, []string) error

// in makes a command that works in the workspace around the current folder.
func (a *app) in(work func(tl *timeline.Timeline, args []string) error) runE {
	return func(cmd *cobra.Command, args []string) error {
		a.options.MustExist = true
		return a.inOrCreate(work)(cmd, args)
	}
}

// inOrCreate is in, but makes a plain folder a workspace.
func (a *app) inOrCreate(work func(tl *timeline.Timeline, args []string) error) runE {
	return func(cmd *cobra.Command, args []string) error {
		if err := a.needFolder(cmd); err != nil {
			return err
		}
		tl, err := a.open(cmd, a.here)
		if err != nil {
			return err
		}
		defer tl.Close()
		defer a.sayWhatIsGone(tl)
		if tl.Repo().Created() {
			a.sayCreated(tl)
		}
		return work(tl, args)
	}
}

// forMain are the commands that save. A person's work joins no agent's run unasked.
var forMain = []string{"init", "checkpoint", "run", "begin", "end", "land"}

// among reports whether cmd is one of those named.
func among(cmd *cobra.Command, names []string) bool {
	return slices.Contains(names, strings.TrimPrefix(cmd.CommandPath(), "sprawlctl "))
}

// open opens the workspace around dir, for the run that cmd acts for.
func (a *app) open(cmd *cobra.Command, dir string) (*timeline.Timeline, error) {
	usual := timeline.LastActive
	if among(cmd, forMain) {
		usual = repo.DefaultRun
	}
	opts := a.options
	opts.Run = cmp.Or(a.run, os.Getenv("SPRAWL_RUN"), usual)
	opts.Actor = cmp.Or(opts.Actor, os.Getenv("SPRAWL_ACTOR"), os.Getenv("USER"), os.Getenv("USERNAME"))
	opts.Recovered = a.sayOnce
	opts.Progress = func(p timeline.Progress) { a.progress.count("saving", p.Files, p.Bytes) }
	return timeline.Open(a.ctx, dir, opts)
}

// captureFlags adds the flags of a command that makes checkpoints.
func (a *app) captureFlags(cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.BoolVar(&a.options.Strict, "strict", false, "refuse the whole capture for a new secret or link, and use no vault")
	flags.Var(sizeFlag{&a.options.Limits.FileSize}, "max-file-size", "keep new files over this size in the vault (default sprawl.maxFileSize, else 32m)")
	return a.provenanceFlags(cmd)
}

func (a *app) provenanceFlags(cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.StringVar(&a.options.Actor, "actor", "", "who is acting (default $SPRAWL_ACTOR, else your user name)")
	flags.StringVar(&a.options.Model, "model", "", "the acting model, for the record")
	flags.StringVar(&a.options.Effort, "effort", "", "its effort setting, for the record")
	return cmd
}

func keyFlag(cmd *cobra.Command, key *string) {
	cmd.Flags().StringVar(key, "key", "", "do this once: the same `KEY` and request gives the first result again")
}

// addresses turns typed paths into addresses.
func (a *app) addresses(r *repo.Repo, paths []string) (list []timeline.Address, err error) {
	for _, path := range paths {
		if a.here != "." && path != "" && !filepath.IsAbs(path) {
			path = filepath.Join(a.here, path)
		}
		address, err := r.Address(path)
		if err != nil {
			return nil, err
		}
		list = append(list, address)
	}
	return list, nil
}

// emit prints a command's result: v under --json, and otherwise what text writes.
func (a *app) emit(v any, text func(*printer)) error {
	a.progress.clear()
	if a.json {
		encoder := json.NewEncoder(a.out.w)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(v)
	}
	return a.out.buffered(text)
}

// say writes a remark to stderr.
func (a *app) say(format string, args ...any) {
	a.progress.clear()
	a.note.line("sprawlctl: "+format, args...)
}

// sayOnce is say for a remark that each checkpoint of a step may make.
func (a *app) sayOnce(what string) {
	_, said := a.said.LoadOrStore(what, true)
	if !said {
		a.say("%s", what)
	}
}

func (a *app) fail(err error) {
	f := reply.Failure(err)
	if a.json {
		_ = a.emit(f, nil) // the exit status is all that is left to say it with
	}
	a.say("%s: %s", a.note.paint(red, string(f.Error.Code)), strings.Join(strings.Fields(f.Error.Message), " "))
	if f.Preview != nil && f.ConflictCount > 1 {
		a.note.conflicts(*f.Preview)
	}
	if len(f.Findings) > 1 {
		for _, finding := range f.Findings {
			a.note.line("  %s", finding)
		}
	}
	if f.Error.Hint != "" {
		a.note.line("%s %s", a.note.paint(dim, "hint:"), f.Error.Hint)
	}
}

func (a *app) canAsk() bool { return term.IsTerminal(int(os.Stdin.Fd())) && a.note.terminal }

// confirm shows on stderr what is about to be overwritten or removed, and asks.
// Away from a terminal only --yes will do.
func (a *app) confirm(question string, preview func(*printer)) error {
	if a.yes {
		return nil
	}
	a.progress.clear()
	if err := a.note.buffered(preview); err != nil {
		return err
	}
	if !a.canAsk() {
		return errs.New(errs.Precondition, "nothing was changed: there is no terminal to ask on").WithHint("add --yes to go ahead")
	}
	a.note.text("%s [y/N] ", question)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answer <- line
	}()
	select {
	case <-a.ctx.Done():
		a.note.line("")
		return a.ctx.Err()
	case line := <-answer:
		if !strings.HasSuffix(line, "\n") {
			a.note.line("") // Ctrl-D
		}
		if word := strings.ToLower(strings.TrimSpace(line)); word == "y" || word == "yes" {
			return nil
		}
		return errs.New(errs.Denied, "nothing was changed")
	}
}
