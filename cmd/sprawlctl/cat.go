package main

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

func (a *app) catCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cat ID PATH",
		Short: "Print a file as a checkpoint has it",
		Long: `Prints the file, even a private one, and masks nothing. A link is followed within the
checkpoint. A pipe gets the exact bytes; on a terminal control characters are escaped.
A step stands for the state before it.`,
		Example: "  sprawlctl cat 9f2c41 .env\n  sprawlctl cat 9f2c41 dev.db >old.db",
		Args:    cobra.ExactArgs(2),
		RunE: a.in(func(tl *timeline.Timeline, args []string) error {
			if a.json {
				return errs.New(errs.Invalid, "cat prints a file's own bytes, which are not JSON").WithHint("leave out --json")
			}
			paths, err := a.addresses(tl.Repo(), args[1:])
			if err != nil {
				return err
			}
			file, err := a.openSaved(tl, args[0], paths[0])
			if err != nil {
				return err
			}
			defer file.Close()
			return a.out.content(file)
		}),
	}
}

// openSaved opens a file that the checkpoint vouches for.
func (a *app) openSaved(tl *timeline.Timeline, id string, path timeline.Address) (fs.File, error) {
	const elsewhere = "a step stands for the state before it; `sprawlctl log -- PATH` lists the checkpoints around each change"
	c, err := tl.Show(a.ctx, id)
	if err != nil {
		return nil, err
	}
	if !c.Scope.Contains(path) {
		return nil, errs.New(errs.Precondition, "the checkpoint did not cover %q", path).WithHint(elsewhere)
	}
	files, err := tl.FS(a.ctx, c.ID)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(string(path), ".")
	info, err := fs.Stat(files, name)
	switch {
	case err == nil && info.IsDir():
		return nil, errs.New(errs.Precondition, "%q is a folder in the checkpoint", name).WithHint("name a file in it")
	case !errors.Is(err, fs.ErrNotExist):
		return files.Open(name)
	}
	for _, x := range c.Excluded {
		if !x.Private && x.Reason != stage.Nested && x.Path.Contains(path) {
			return nil, errs.New(errs.Precondition, "the checkpoint left out %q (%s: %s)", path, x.Reason, whyNotSaved(x)).WithHint(elsewhere)
		}
	}
	return nil, errs.New(errs.NotFound, "the checkpoint has no file %q", path).WithHint(elsewhere)
}

// content writes exact bytes to a pipe, and only text to a terminal.
func (p *printer) content(r io.Reader) error {
	if !p.terminal {
		_, err := io.Copy(p.w, r)
		return err
	}
	lines := bufio.NewReaderSize(r, 64<<10)
	for {
		line, err := lines.ReadSlice('\n')
		p.text("%s", painted(escape(strings.Replace(string(line), "\r\n", "\n", 1), "\t\n")))
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}
