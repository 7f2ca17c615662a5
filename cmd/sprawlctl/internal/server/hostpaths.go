package server

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/hook"
	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/reply"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/home"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/timeline"
)

// folders are paths of the host and what a reply says instead, longest first.
type folders []folder

type folder struct{ path, alias string }

func foldersAround(ctx context.Context, root string) (folders, error) {
	git, err := owner.OpenAt(ctx, root)
	if err != nil {
		return nil, err
	}
	user, _ := os.UserHomeDir() // without one there is none to hide
	f := folders{}.with(root, ".").with(git.Dir().Common.Path(""), ".git").with(user, "~").with(filepath.Dir(root), "..")
	if h, err := home.Open(ctx); err == nil {
		resolved, _ := fsguard.RealPath(h.Path()) // it may not exist yet
		f = f.with(h.Path(), "$SPRAWL_HOME").with(resolved, "$SPRAWL_HOME")
	}
	return f, nil
}

// with adds a path in each spelling that a message may have.
func (f folders) with(path, alias string) folders {
	path = filepath.Clean(path)
	if !filepath.IsAbs(path) || filepath.Dir(path) == path {
		return f
	}
	quoted := strconv.Quote(path)
	f = slices.Concat(f, folders{{path, alias}, {filepath.ToSlash(path), alias}, {quoted[1 : len(quoted)-1], alias}})
	slices.SortStableFunc(f, func(a, b folder) int { return cmp.Compare(len(b.path), len(a.path)) })
	return slices.Compact(f)
}

// and adds the path that err is about, whose end no scan could find if it has
// a space in it.
func (f folders) and(err error) folders {
	if failed, ok := errors.AsType[*fs.PathError](err); ok && f.hide(failed.Path) == failed.Path {
		return f.with(filepath.Dir(failed.Path), "…")
	}
	return f
}

// hide rewrites the paths that start with one of the folders.
func (f folders) hide(text string) string {
	for _, folder := range f {
		var out strings.Builder
		for {
			before, after, found := strings.Cut(text, folder.path)
			if !found {
				break
			}
			out.WriteString(before)
			if folder.standsBetween(before, after) {
				out.WriteString(folder.alias)
			} else {
				out.WriteString(folder.path)
			}
			text = after
		}
		text = out.String() + text
	}
	return text
}

// standsBetween tells the folder from the start of a longer name, and one as
// short as /tmp from the end of a relative path.
func (f folder) standsBetween(before, after string) bool {
	if short := strings.LastIndexByte(f.path, '/') == 0; short && before != "" && inName(before[len(before)-1]) {
		return false
	}
	after = strings.TrimLeft(after, ".") // a sentence may end there
	return after == "" || !inName(after[0])
}

func inName(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || strings.IndexByte("._-~", c) >= 0
}

// hideAll is hide for the text of an error, where any other absolute path is
// the host's too, and keeps only its last name.
func (f folders) hideAll(text string) string {
	text = f.hide(text)
	var out strings.Builder
	for opener := byte(' '); text != ""; {
		if ends := pathEnds(opener); ends != "" && startsAbsolute(text) {
			end := strings.IndexAny(text, ends)
			if end < 0 {
				end = len(text)
			}
			out.WriteString("…")
			text = text[strings.LastIndexAny(text[:end], `/\`):]
		}
		opener, text = text[0], text[1:]
		out.WriteByte(opener)
	}
	return out.String()
}

// pathEnds returns what ends a path that follows c, or "" if none starts there.
func pathEnds(c byte) string {
	switch c {
	case '"', '`', '\'':
		return string(c)
	case ' ', '\n', '(', '=':
		return " \n"
	}
	return ""
}

func startsAbsolute(s string) bool {
	return len(s) > 2 && (s[0] == '/' && s[1] != ' ' || s[:2] == `\\` || inName(s[0]) && (s[1:3] == `:\` || s[1:3] == ":/"))
}

// Agents put absolute paths in titles and commands. Those are otherwise the
// user's own words, in which "/login" is no path, so only folders are hidden.

func (c *call) hideInCheckpoint(s *repo.Summary) { s.Title = c.server.folders.hide(s.Title) }

func (c *call) hideInStep(s *timeline.Step) {
	s.Title = c.server.folders.hide(s.Title)
	c.server.folders.hideInCommand(s.Command)
}

func (f folders) hideInCommand(words []string) {
	for i, word := range words {
		words[i] = f.hide(word)
	}
}

func (c *call) checkpointReply(checkpoint *timeline.Checkpoint, err error) (any, error) {
	if err == nil {
		c.hideInCheckpoint(&checkpoint.Summary)
	}
	return checkpoint, err
}

func (c *call) stepReply(result *timeline.StepResult, err error) (any, error) {
	if err == nil {
		c.hideInStep(&result.Step)
	}
	return result, err
}

func (c *call) hideInFailures(failures []hook.Failure) {
	for i, f := range failures {
		failures[i].Message, failures[i].Hint = c.server.folders.hideAll(f.Message), c.server.folders.hideAll(reply.InFields(f.Hint))
	}
}

func (c *call) hideInStatus(s *timeline.Status) {
	f := c.server.folders.with(s.Vault.Key, "the key")
	s.Vault.Key, s.Vault.Trouble, s.Vault.Lost = "", f.hideAll(s.Vault.Trouble), f.hideAll(s.Vault.Lost)
	s.Watcher.Why = f.hideAll(s.Watcher.Why)
	for i := range s.Open {
		c.hideInStep(&s.Open[i].Step)
	}
	for i, g := range s.Guards {
		f.hideInCommand(g.Command)
		s.Guards[i].Failure = f.hideAll(g.Failure)
	}
	if s.HalfMadeFork != nil {
		c.server.hideInFork(s.HalfMadeFork)
	}
}

func (c *call) tripReply(trip hook.Trip, err error) (any, error) {
	c.hideInFailures(trip.Missed)
	if err != nil {
		return nil, err
	}
	c.server.folders.hideInPreview(&trip.Preview)
	trip.Fork = c.server.forkName(trip.Fork)
	if trip.Prompt != nil {
		c.hideInCheckpoint(trip.Prompt)
	}
	if trip.Subject != nil {
		c.hideInStep(trip.Subject)
	}
	return trip, nil
}

// hideInPreview is also for conflicts, which may name another worktree.
func (f folders) hideInPreview(p *restore.Preview) {
	f.hideInLeft(p.Left)
	for i := range p.Conflicts {
		p.Conflicts[i].Detail = f.hideAll(p.Conflicts[i].Detail)
	}
}

// hideInLeft is for the vault's errors, which name its key and its pieces.
func (f folders) hideInLeft(left []restore.Left) {
	for i := range left {
		left[i].Detail = f.hideAll(reply.InFields(left[i].Detail))
	}
}
