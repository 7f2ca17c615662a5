package hook

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/stage/gitrules"
)

// A project's settings that git sees get committed by the agent's `git add -A`, and its
// `git stash -u` takes them away, which stops the hooks. So they are named in this file,
// under a comment that tells our line from one that a person wrote.
const excludeFile = "info/exclude"

func (s settingsFile) excludeComment() string { return "# " + s.installer() }

// Tracked reports whether git tracks the host's settings in the workspace at root, so
// that nothing keeps them from its sight.
func (h *Host) Tracked(ctx context.Context, root string) bool {
	s := h.inProject(root)
	_, file, err := s.locate(ctx)
	checkout := s.checkout(ctx)
	if checkout == nil || err != nil {
		return false
	}
	raw, err := checkout.ReadIndex()
	if err != nil {
		return false
	}
	index, err := raw.Decode()
	if err != nil {
		return false
	}
	_, found := index.Find(string(file))
	return found
}

// Unignored reports whether a .gitignore in the workspace at root overrules our line with
// a "!", so that git sees the host's settings.
func (h *Host) Unignored(ctx context.Context, root string) bool {
	s := h.inProject(root)
	_, file, err := s.locate(ctx)
	if err != nil || s.checkout(ctx) == nil {
		return false
	}
	rules, dir := gitrules.NewIgnore(false).Push("", []byte(excludePattern(file))), ""
	for name := range strings.SplitSeq(string(file), "/") {
		own, _ := fsguard.OpenStore(ctx, root).ReadFile(path.Join(dir, ".gitignore")) // most folders have none
		rules, dir = rules.Push(dir, own), path.Join(dir, name)
		if rules.Match(dir, dir != string(file)) {
			return false
		}
	}
	return true
}

func excludePattern(file fsguard.Address) string {
	return "/" + regexp.MustCompile(`[\\*?[ ]`).ReplaceAllString(string(file), `\$0`)
}

// checkout is nil for a plain folder.
func (s settingsFile) checkout(ctx context.Context) *owner.Checkout {
	checkout, err := owner.Open(ctx, s.root)
	if err != nil {
		return nil
	}
	return checkout
}

func (s settingsFile) exclude(ctx context.Context) error {
	_, file, err := s.locate(ctx)
	if err != nil {
		return err
	}
	pattern := excludePattern(file)
	return s.editExcludes(ctx, func(text string) string {
		if strings.Contains(text, s.excludeComment()) || strings.ContainsAny(pattern, "\r\n") {
			return text
		}
		// At the top, the lines need no change to a last one that has no newline.
		rest := strings.TrimPrefix(text, byteOrderMark)
		return strings.TrimSuffix(text, rest) + s.excludeComment() + "\n" + pattern + "\n" + rest
	})
}

// unexclude leaves the line while another worktree needs it, since they share the file.
func (s settingsFile) unexclude(ctx context.Context) error {
	if checkout := s.checkout(ctx); checkout != nil {
		trees, _ := checkout.Worktrees() // one that cannot be listed has no agent in it
		if slices.ContainsFunc(trees, func(w owner.Worktree) bool { return s.host.inProject(w.Root).programs(ctx) != nil }) {
			return nil
		}
	}
	ours := regexp.MustCompile(regexp.QuoteMeta(s.excludeComment()) + `\r?\n(/.*\n?)?`)
	return s.editExcludes(ctx, func(text string) string { return ours.ReplaceAllString(text, "") })
}

func (s settingsFile) editExcludes(ctx context.Context, change func(string) string) error {
	checkout := s.checkout(ctx)
	if checkout == nil {
		return nil
	}
	target, err := realPath(ctx, checkout.Common.Path(excludeFile))
	var data []byte
	if err == nil {
		data, err = fsguard.OpenStore(ctx, target).ReadFile("")
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		folder, name := checkout.Common.At(filepath.Dir(target)), filepath.Base(target)
		link, _ := checkout.Common.Info(excludeFile)
		switch text := change(string(data)); {
		case text == string(data):
			return nil
		case text == "" && link.Kind != fsguard.Link:
			err = folder.Remove(name)
		default:
			err = folder.WriteFile(name, []byte(text), 0o666)
		}
	}
	if err != nil {
		return errs.New(errs.CodeOf(err), "%s is done, but not git's %s: %w", s.shown, excludeFile, err).WithHint("mend that and try again")
	}
	return nil
}
