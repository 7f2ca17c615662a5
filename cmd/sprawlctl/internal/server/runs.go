package server

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/repo"
)

// checkRunIsHome refuses a run that only another worktree has, since a request
// that names no workspace would start a namesake in the wrong folder. It asks
// the ledgers, so it holds for forks that this server did not make.
func (s *Server) checkRunIsHome(ctx context.Context, run string) error {
	folder, err := s.folderOf(ctx, run)
	if err != nil || folder == "" || folder == s.home.Root() {
		return err
	}
	name := filepath.Base(folder)
	way := "run `sprawlctl serve` there"
	if folder == s.beside(name) && slices.Contains(s.workspaces(ctx), name) {
		way = "add ?workspace=" + name
	}
	return errs.New(errs.Precondition, "the run %q belongs to the workspace %q", run, name).
		WithHint("%s; to start a run of that name here, add ?workspace=%s", way, nameOf(s.home))
}

// checkRunIsFree refuses a fork whose run could not be told from one at home.
func (s *Server) checkRunIsFree(ctx context.Context, run string) error {
	folder, err := s.folderOf(ctx, run)
	if err != nil || folder != s.home.Root() {
		return err
	}
	return errs.New(errs.Conflict, "the served workspace has a run %q", run).WithHint("give the fork another name")
}

// folderOf returns the root of a worktree that has the run, or "". The served
// one comes first.
func (s *Server) folderOf(ctx context.Context, run string) (folder string, err error) {
	if run == repo.DefaultRun {
		return s.home.Root(), nil
	}
	return s.home.FindRun(ctx, run)
}
