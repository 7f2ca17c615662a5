package main

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) logCommand() *cobra.Command {
	var opts timeline.LogOptions
	cmd := &cobra.Command{
		Use:   "log [-- PATH...]",
		Short: "List the run's prompts and steps, newest first",
		Long: `Lists the run's steps under their prompts, its checkpoints, and edits outside any
step. With paths, it lists whatever touched those files or folders, in any run.`,
		Example: "  sprawlctl log\n  sprawlctl log --all\n  sprawlctl log -- src/parser.go",
	}
	cmd.RunE = a.in(func(tl *timeline.Timeline, args []string) (err error) {
		if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
			return errs.New(errs.Invalid, "log takes no id").WithHint("put paths after --, or use `sprawlctl show`")
		}
		opts.Paths, err = a.addresses(tl.Repo(), args)
		if err != nil {
			return err
		}
		log, err := tl.Log(a.ctx, opts)
		if err != nil {
			return err
		}
		runs, err := tl.Runs(a.ctx)
		if err != nil {
			return err
		}
		missed := hook.MissedIn(a.ctx, tl, log)
		return a.emit(struct {
			HookFailures []hook.Failure `json:"hook_failures"`
			*timeline.Log
			Runs []timeline.Run `json:"runs"`
		}{missed, log, runs}, func(p *printer) {
			p.hookFailures(missed)
			(&logPrinter{printer: p, Log: log, opts: opts}).page(runs)
		})
	})
	cmd.Flags().IntVarP(&opts.Limit, "limit", "n", 100, "at most this many checkpoints, and this many steps")
	cmd.Flags().Uint64Var(&opts.Before, "before", 0, "start at this `PLACE`, as the page before gave it")
	cmd.Flags().BoolVarP(&opts.All, "all", "a", false, "interleave every run, and show steps that changed nothing")
	return cmd
}

func when(t time.Time) string { return t.Local().Format(time.DateTime) }

// A logPrinter prints one page.
type logPrinter struct {
	*printer
	*timeline.Log
	opts    timeline.LogOptions
	heading string          // the prompt that an indented step would now stand under
	headed  map[string]bool // the prompts that have been headings
	folded  int
}

func (p *logPrinter) page(runs []timeline.Run) {
	own := slices.IndexFunc(runs, func(r timeline.Run) bool { return r.Name == p.Run })
	switch {
	case len(p.opts.Paths) > 0:
		if len(p.Steps)+len(p.Edits) == 0 {
			p.line("no step or edit on record touched that")
		}
		p.entries()
		return
	case own < 0:
		p.line("run %s has no checkpoint yet", p.Run)
	default:
		p.line("run %s, cursor at %s%s", p.paint(bold, p.Run), p.id(p.Cursor), lead(": ", oneLine(runs[own].Title)))
		runs = slices.Delete(runs, own, own+1)
	}
	p.entries()
	p.otherRuns(runs, p.opts.All)
}

// entries prints in the ledger's order, except that a prompt comes above its steps.
func (p *logPrinter) entries() {
	type entry struct {
		seq   uint64
		print func()
	}
	var list []entry
	for _, s := range p.Steps {
		if s.Outcome == "" {
			s.Seq = math.MaxUint64
		}
		list = append(list, entry{s.Seq, func() { p.step(s) }})
	}
	p.headed = map[string]bool{}
	for _, c := range p.Checkpoints {
		list = append(list, entry{c.Seq, func() {
			if !c.Auto && !p.headed[c.ID] || c.Auto && c.Names != nil || c.Grade == repo.Unavailable {
				p.checkpoint(c, !c.Auto && c.Run != repo.DefaultRun)
			}
		}})
	}
	for _, e := range p.Edits {
		list = append(list, entry{e.Seq, func() {
			p.line("%s  edits outside any step", p.paint(dim, when(e.Time)))
			p.details("", e.Touched, "", e.Before, e.After)
			p.heading = ""
		}})
	}
	slices.SortStableFunc(list, func(a, b entry) int { return cmp.Compare(b.seq, a.seq) })
	for _, e := range list {
		e.print()
	}
	if p.folded > 0 {
		p.line("%s", p.paint(dim, "--all adds "+plural(p.folded, "step")+" that changed nothing"))
	}
	if p.Next > 0 {
		p.line("%s", p.paint(dim, "--before "+strconv.FormatUint(p.Next, 10)+" shows older entries"))
	}
}

func (p *logPrinter) checkpoint(c repo.Summary, isPrompt bool) {
	label, notes := "checkpoint", slices.Clone(c.Names)
	if isPrompt {
		label = "prompt    "
	}
	if c.Grade != repo.Complete {
		notes = append(notes, string(c.Grade))
	}
	if isPrompt && p.headed[c.ID] {
		notes = append(notes, "continued")
	}
	note := ""
	if len(notes) > 0 {
		note = "  (" + strings.Join(notes, ", ") + ")"
	}
	p.line("%s  %s %s%s%s%s", p.paint(dim, when(c.Time)), label, p.id(c.ID), p.runOf(c.Run), p.paint(cyan, note), p.paint(bold, lead("  ", c.Title)))
	p.heading, p.headed[c.ID] = c.ID, true
}

func (p *logPrinter) step(s timeline.Step) {
	if s.Changed == 0 && s.Touched.Count == 0 && s.Outcome == timeline.Completed && !p.opts.All {
		p.folded++
		return
	}
	indent := ""
	if i := slices.IndexFunc(p.Prompts, func(c repo.Summary) bool { return c.ID == s.Prompt }); i >= 0 {
		indent = "  "
		if p.heading != s.Prompt {
			p.checkpoint(p.Prompts[i], true)
		}
	}
	p.heading = s.Prompt
	mark := map[string]string{p.Undo: "  <- undo", p.Redo: "  <- redo"}[s.ID]
	p.line("%s  %-10s %s%s  %s  %s%s", p.paint(dim, when(s.Started)), indent+"step", p.id(s.ID), p.runOf(s.Run), p.outcome(s.Outcome), stepTitle(s), p.paint(cyan, mark))
	p.details(indent, s.Touched, s.Git, s.Before, s.After)
}

// runOf names a run where the page may have several.
func (p *logPrinter) runOf(run string) painted {
	if !p.opts.All && len(p.opts.Paths) == 0 {
		return ""
	}
	return p.paint(dim, "  ["+run+"]")
}

func (p *logPrinter) details(indent string, touched timeline.Brief, git, before, after string) {
	indent += strings.Repeat(" ", len(time.DateTime)+2)
	for _, c := range touched.First {
		p.text("%s", indent)
		p.change(string(c.Kind), c.From, c.Path, c.Private)
	}
	if touched.Count > len(touched.First) {
		p.text("%s", indent)
		p.more(touched.Count, len(touched.First))
	}
	if git != "" {
		p.line("%s  git      %s", indent, git)
	}
	p.line("%s  %s", indent, p.paint(dim, "before "+repo.Short(before)+", after "+cmp.Or(repo.Short(after), "-")))
}

// lead puts a separator before text, if there is any.
func lead(separator, text string) string {
	if text == "" {
		return ""
	}
	return separator + text
}

func (p *printer) otherRuns(runs []timeline.Run, all bool) {
	shown := len(runs)
	if !all {
		shown = min(shown, 5)
	}
	if shown > 0 {
		p.line("\nother runs (--run NAME):")
	}
	for _, r := range runs[:shown] {
		p.line("  %s  %s  %s%s", p.paint(dim, when(r.Active)), r.Name, p.paint(dim, r.Actor), lead("  ", oneLine(r.Title)))
	}
	p.more(len(runs), shown)
}

func stepTitle(s timeline.Step) string {
	if s.Target != "" {
		return string(s.Kind) + " " + repo.Short(s.Target)
	}
	title := oneLine(cmp.Or(s.Title, typed(s.Command), string(s.Kind)))
	if s.Title != "" && len(s.Command) > 0 {
		title += "  $ " + oneLine(typed(s.Command))
	}
	if s.Subagent != "" {
		title = "[" + s.Subagent + "] " + title
	}
	return title
}

// typed returns a command as a shell would take it. One word alone is a whole line.
func typed(command []string) string {
	words := slices.Clone(command)
	for i, word := range words {
		if len(words) > 1 && (word == "" || strings.ContainsAny(word, " \t\r\n'\"\\$`;&|<>(){}[]*?!#~")) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

func oneLine(text string) string {
	title := []rune(strings.Join(strings.Fields(text), " "))
	if len(title) > 80 {
		title = append(title[:79], '…')
	}
	return string(title)
}
