package hook

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/stage"
)

func (h *Host) project() string {
	if h.projectVar == "" {
		return ""
	}
	return os.Getenv(h.projectVar)
}

// folders returns a folder in each workspace that the event concerns.
func (e *event) folders(ctx context.Context, dir string) []string {
	if e.Roots != nil {
		return e.hookedRoots(ctx)
	}
	project := e.host.project()
	cwd := surviving(ctx, cmp.Or(e.Cwd, project, dir))
	// The agent may have gone into a submodule or someone else's repository,
	// where nobody would look for its steps. Only another worktree is its own.
	if project != "" && project != cwd && !sameRepository(ctx, project, cwd) {
		return []string{project}
	}
	return []string{cwd}
}

// hookedRoots chooses, among the folders open in Cursor, those that our
// hooks cover or that were deleted with them, or else the first. With none open, the
// hook stands in Cursor's own folder, which is no workspace.
func (e *event) hookedRoots(ctx context.Context) (hooked []string) {
	for _, root := range e.Roots {
		root = native(root)
		if len(e.Roots) > 1 && (cursor().covers(ctx, root) || claude().covers(ctx, root) || deletedWorkspace(ctx, root)) {
			hooked = append(hooked, root)
		}
	}
	if hooked == nil && len(e.Roots) > 0 {
		return []string{native(e.Roots[0])}
	}
	return hooked
}

// native drops the slash that Cursor puts before a drive letter.
func native(path string) string {
	if rest, ok := strings.CutPrefix(path, "/"); ok && strings.HasSuffix(filepath.VolumeName(rest), ":") {
		return rest
	}
	return path
}

// surviving returns path, unless that was deleted from a workspace that is still
// there: then it is the nearest folder above.
func surviving(ctx context.Context, path string) string {
	if !owner.Gone(path) || deletedWorkspace(ctx, path) {
		return path
	}
	w, err := openWorkspace(ctx, engine.Surviving(path), nil)
	if err == nil {
		defer w.Close()
	} else if errors.Is(err, errs.NotFound) {
		return path // for the error to name
	}
	return engine.Surviving(path)
}

func deletedWorkspace(ctx context.Context, path string) bool {
	o, err := engine.Locate(ctx, path)
	return err == nil && o.Gone()
}

func sameRepository(ctx context.Context, a, b string) bool {
	first, err := engine.Locate(ctx, a)
	if err != nil {
		return false
	}
	second, err := engine.Locate(ctx, b)
	return err == nil && fsguard.Same(first.Dir().Common.Root(), second.Dir().Common.Root())
}

// scope returns what the call may write in the workspace at root, which is
// nothing if it names only files elsewhere. Any doubt makes known false: a walk
// of the whole tree costs less than a change that was missed.
func (e *event) scope(ctx context.Context, root, folder string) (scope stage.Scope, known bool) {
	files := e.files()
	for _, name := range files {
		paths := e.reached(ctx, native(name), cmp.Or(native(e.Cwd), folder))
		if paths == nil {
			return nil, false
		}
		for _, path := range paths {
			a, inside := addressOf(root, path)
			if !inside {
				continue
			}
			switch one, err := (stage.Scope{a}).Clean(); {
			case errors.Is(err, errs.Reserved):
			case len(one) == 0:
				return nil, false
			default:
				scope = append(scope, a)
			}
		}
	}
	slices.Sort(scope)
	return slices.Compact(scope), len(files) > 0
}

// reached returns the real paths that a write to name may change, or nil if
// there is no telling.
func (e *event) reached(ctx context.Context, name, cwd string) []string {
	// Hosts differ on what these mean: a home folder, a mention of a file, and
	// the parent of a link or of its target.
	if strings.IndexAny(name, "~@") == 0 || slices.Contains(strings.Split(filepath.ToSlash(name), "/"), "..") {
		return nil
	}
	path := filepath.Clean(name)
	if !filepath.IsAbs(name) {
		path = filepath.Join(cwd, name)
	}
	st, err := fsguard.OpenStore(ctx, path).Info("")
	guessed := st.Kind == fsguard.Missing && e.host.tools[e.Tool] == guessingTool && !filepath.IsAbs(name)
	if err != nil || guessed || st.Kind == fsguard.File && st.Links > 1 {
		return nil
	}
	target, err := realPath(ctx, path)
	if err != nil {
		return nil
	}
	if st.Kind != fsguard.Link {
		return []string{target}
	}
	// A host may write through a link, or replace it.
	parent, err := realPath(ctx, filepath.Dir(path))
	if err != nil {
		return nil
	}
	return []string{filepath.Join(parent, filepath.Base(path)), target}
}

// realPath resolves the links in a path whose end need not exist yet. A link
// that leads nowhere is an error.
func realPath(ctx context.Context, path string) (string, error) {
	st, err := fsguard.OpenStore(ctx, path).Info("")
	if err != nil || st.Kind != fsguard.Missing || path == filepath.Dir(path) {
		return fsguard.RealPath(path)
	}
	parent, err := realPath(ctx, filepath.Dir(path))
	return filepath.Join(parent, filepath.Base(path)), err
}

// addressOf returns where a real path lies under root. The root is known by
// identity, since a host may spell it in another case.
func addressOf(root, path string) (a fsguard.Address, inside bool) {
	way, inside := fsguard.Below(root, path)
	if way == "." {
		return "", true
	}
	return fsguard.Address(filepath.ToSlash(way)), inside
}
