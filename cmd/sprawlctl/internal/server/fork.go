package server

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/timeline"
)

// nameOf is what clients know a workspace by. All that a server serves lie in
// one folder, so no two have the same name.
func nameOf(t *timeline.Timeline) string { return filepath.Base(t.Root()) }

func (s *Server) beside(name string) string { return filepath.Join(filepath.Dir(s.home.Root()), name) }

// workspaces names the served one, and then its forks beside it, whoever made them.
func (s *Server) workspaces(ctx context.Context) []string {
	names := []string{nameOf(s.home)}
	// Trouble with a fork must not close the workspace itself; the list of forks tells of it.
	dirs, _ := s.home.ForkFolders(ctx)
	for _, dir := range dirs {
		if name := s.forkName(dir); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func (c *call) fork() (any, error) {
	var opts timeline.ForkOptions
	var name string
	if err := c.readConfirmed(&opts.Key, fields{
		"target_checkpoint_id": &opts.Checkpoint, "expected_current_checkpoint_id": &opts.Expect, "name": &name, "branch": &opts.Branch,
	}); err != nil {
		return nil, err
	}
	if err := cmp.Or(required("target_checkpoint_id", opts.Checkpoint), required("name", name)); err != nil {
		return nil, err
	}
	// What can name a run is one harmless component of a path on every system.
	if repo.CheckRun(name) != nil {
		return nil, errs.New(errs.Invalid, "%q cannot be the name of a fork", name).WithHint("use 1 to 64 of a-z 0-9 . _ -, such as second-try")
	}
	s := c.server
	if err := s.checkRunIsFree(c.ctx, name); err != nil {
		return nil, err
	}
	opts.Dir, opts.Branch, opts.Run = s.beside(nameOf(s.home)+"-"+name), cmp.Or(opts.Branch, name), name
	fork, err := c.run().Fork(c.ctx, opts)
	if err != nil {
		return nil, err
	}
	s.hideInFork(fork)
	return fork, nil
}

// openFork opens a fork for one request, so that the server holds nothing in a
// folder that its owner may remove at any time.
func (s *Server) openFork(ctx context.Context, name string) (*timeline.Timeline, error) {
	if !slices.Contains(s.workspaces(ctx), name) {
		return nil, errs.New(errs.NotFound, "this server has no workspace %q", name).WithHint("it serves its own, and the forks that lie beside it")
	}
	opts := s.opts.Timeline
	opts.MustExist = true
	t, err := timeline.Open(ctx, s.beside(name), opts)
	if err == nil && t.Root() != s.beside(name) {
		// Opening looks upward, and has found a repository that is not ours.
		defer t.Close()
		return nil, errs.New(errs.NotFound, "the fork %q is no longer a workspace", name).WithHint("fork again under another name")
	}
	return t, err
}

// forkFolder returns the folder beside the served one that a request names.
func (s *Server) forkFolder(name string) (string, error) {
	if !filepath.IsLocal(name) || name == "." || name != filepath.Base(name) {
		return "", errs.New(errs.Invalid, "fork must be the name of a folder beside the workspace").WithHint("GET /api/v1/forks lists each one's dir")
	}
	return s.beside(name), nil
}

// forkName undoes [Server.forkFolder]. A fork that lies elsewhere has no name.
func (s *Server) forkName(dir string) string {
	if name := filepath.Base(dir); s.beside(name) == dir {
		return name
	}
	return ""
}

func (s *Server) hideInFork(f *timeline.Fork) {
	f.Dir = s.forkName(f.Dir)
	s.folders.hideInLeft(f.Left)
}

func (c *call) forks() (any, error) {
	forks, err := c.workspace.Forks(c.ctx)
	for i := range forks {
		c.server.hideInFork(&forks[i].Fork)
	}
	return map[string]any{"forks": forks}, err
}

func (c *call) removeFork() (any, error) {
	var opts timeline.RemoveForkOptions
	var name string
	var confirm bool
	err := c.read(&opts.Key, fields{"fork": &name, "force": &opts.Force, "confirm": &confirm})
	if err != nil {
		return nil, err
	}
	s := c.server
	opts.Dir, err = s.forkFolder(name)
	if err != nil {
		return nil, err
	}
	if name == nameOf(s.home) {
		return nil, errs.New(errs.Invalid, "%q is the workspace that is served", name).WithHint("remove it from another worktree")
	}
	opts.Preview = !confirm
	removal, err := c.run().RemoveFork(c.ctx, opts)
	if err != nil {
		return nil, err
	}
	s.hideInFork(&removal.Fork)
	return removal, nil
}
