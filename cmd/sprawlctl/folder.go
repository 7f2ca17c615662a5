package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/timeline"
)

// withoutFolder are the commands that can work in a folder that is gone. The process
// cannot stand there, so none of them runs a program or opens a relative path.
var withoutFolder = []string{
	"undo", "redo", "revert", "rewind", "preview", "restore", "take-back", "recover", "end", "hook run", "serve",
	"status", "log", "show", "diff", "cat", "verify", "gc", "prune", "forget", "store path",
}

// enter goes to the folder that the command is to work in, or notes that it is gone.
func (a *app) enter(cmd *cobra.Command) error {
	start, err := fsguard.RealPath(".")
	if errors.Is(err, fs.ErrNotExist) {
		start = lastWorkingFolder()
		a.deadFolder = start
	}
	if a.dir == "" && a.deadFolder == "" {
		return nil
	}
	dir := a.dir
	if !filepath.IsAbs(dir) && (a.deadFolder != "" || owner.Gone(dir)) {
		dir = filepath.Join(start, dir)
	}
	err = os.Chdir(dir)
	if err == nil {
		return nil
	}
	if !owner.Gone(dir) {
		return errs.New(errs.NotFound, "%w", err).WithHint("-C needs a folder that you may enter")
	}
	a.here, err = engine.Resolve(a.ctx, dir)
	if err != nil || a.dir == "" {
		return err // in a deleted folder, no relative path leads astray
	}
	return a.needFolder(cmd)
}

// lastWorkingFolder returns the path that the working folder had before it was deleted,
// or "". Linux knows it, whereas a program that starts us may leave $PWD stale.
func lastWorkingFolder() string {
	path, err := os.Readlink("/proc/self/cwd")
	if err == nil {
		return strings.TrimSuffix(path, " (deleted)")
	}
	if path := os.Getenv("PWD"); filepath.IsAbs(path) {
		return path
	}
	return ""
}

// needFolder refuses a command that cannot do without the folder, if that is gone.
func (a *app) needFolder(cmd *cobra.Command) error {
	if a.here == "." || among(cmd, withoutFolder) {
		return nil
	}
	w, err := engine.Open(a.ctx, a.here, engine.Options{MustExist: true}, engine.Placing{})
	if err != nil {
		return err
	}
	defer w.Close()
	return errs.New(errs.NotFound, "the folder %q is gone", a.here).WithHint(engine.GoneHint)
}

func (a *app) sayShellIsAstray() {
	if a.deadFolder != "" && !owner.Gone(a.deadFolder) {
		a.say("%s is back, but your shell still stands in the deleted one: run `cd \"$PWD\"`", a.deadFolder)
	}
}

// sayWhatIsGone tells of the workspace's folder and of the shell's, once a command is over.
func (a *app) sayWhatIsGone(tl *timeline.Timeline) {
	a.sayShellIsAstray()
	if !owner.Gone(tl.Root()) {
		return
	}
	if _, err := tl.Store(a.ctx); err == nil { // else nothing brings it back
		a.say("%s is gone: %s", tl.Root(), engine.GoneHint)
	}
}
