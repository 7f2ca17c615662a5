//go:build linux

package timeline_test

import (
	"crypto/sha1"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"

	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

// A sighting is what a capture must find in the workspace at one moment,
// according to the disk, to git, and to a capture that has no stat cache.
type sighting struct {
	world
	position position
	scope    []timeline.Address
	visible  []string // to git: tracked, or not ignored
	cold     *timeline.Checkpoint
}

// A position is what no travel may change, and so none may cross.
type position struct{ head, operation string }

func (h *history) sight(scope ...timeline.Address) *sighting {
	if h.seen != nil && len(scope) == 0 {
		return h.seen
	}
	cold := h.coldCapture(scope)
	visible := strings.Fields(h.git("ls-files --cached --others --exclude-standard"))
	s := &sighting{h.disk(), position{cold.Head, h.operation()}, scope, visible, cold}
	if len(scope) == 0 {
		h.seen = s
	}
	return s
}

// coldCapture works on a copy, so that the workspace's own cache stays warm.
func (h *history) coldCapture(scope []timeline.Address) *timeline.Checkpoint {
	dir, err := os.MkdirTemp("/dev/shm", "cold") // where copying and syncing cost least
	if err != nil {
		dir = h.TempDir()
	}
	defer func() { ok(h, os.RemoveAll(dir)) }()
	h.copyTo(dir)
	stores.Copy(h, h.dir, dir)
	tl, err := timeline.Open(h.ctx, dir, timeline.Options{Limits: timeline.Limits{FileSize: fileSizeLimit}})
	ok(h, err)
	defer tl.Close()
	cold := &fixture{h.T, tl, h.ctx, dir}
	at, err := tl.Store(h.ctx)
	ok(h, err)
	if at.Path != "" {
		cold.stored().remove(cacheFolder)
	}
	c, err := tl.Checkpoint(h.ctx, timeline.CheckpointOptions{Scope: scope})
	ok(h, err)
	ok(h, failure(os.Stat(cold.stored().path(cacheFolder)))) // or the cache has moved, and this was not cold
	return c
}

const cacheFolder = "sprawling/cache"

func within(name string, folder timeline.Address) bool {
	return strings.HasPrefix(name+"/", string(folder)+"/")
}

func (s *sighting) covers(name string) bool {
	return len(s.scope) == 0 || slices.ContainsFunc(s.scope, func(a timeline.Address) bool { return within(name, a) })
}

func whyLeftOut(c *timeline.Checkpoint, name string) stage.Reason {
	for _, x := range c.Excluded {
		if within(name, x.Path) {
			return x.Reason
		}
	}
	return ""
}

func leavesOut(c *timeline.Checkpoint, name string) bool { return whyLeftOut(c, name) != "" }

// compareCapture holds a checkpoint to a sighting. One that ends a step or is part
// of a travel is holding: it may keep private what was so before, for the same reason.
func (h *history) compareCapture(id string, s *sighting, holding bool) {
	h.Helper()
	warm, err := h.tl.Repo().Show(h.ctx, id)
	ok(h, err)
	held := func(name string) bool {
		why := whyLeftOut(warm, name)
		return holding && why != whyLeftOut(s.cold, name) &&
			slices.ContainsFunc(h.wasPrivate, func(x stage.Exclusion) bool { return within(name, x.Path) && x.Reason == why })
	}
	verdict := func(c *timeline.Checkpoint) []any { return []any{c.Tree, c.Excluded, c.Grade} }
	diff := cmp.Diff(verdict(s.cold), verdict(warm))
	if diff != "" && !slices.ContainsFunc(slices.Collect(maps.Keys(s.files)), held) {
		h.Errorf("the warm capture differs from a cold one (-cold +warm):\n%s", diff)
	}
	h.wasPrivate = append(h.wasPrivate, warm.Excluded...)
	saved, err := h.tl.FS(h.ctx, id)
	ok(h, err)

	want, got := map[string]string{}, map[string]string{}
	for name, n := range s.files {
		if n.folder() || !s.covers(name) {
			continue
		}
		// Only what is large or has a secret is longer than that.
		visible := slices.Contains(s.visible, name) && !(h.covers("private") && len(n.Content) > 40)
		content, err := fs.ReadFile(saved, name)
		if err != nil || string(content) != n.Content {
			h.Errorf("%s holds %q, and the capture has %q (%v)", name, n.Content, content, err)
		}
		if visible == leavesOut(s.cold, name) {
			h.Errorf("git sees %s: %t; and the capture leaves out %v", name, visible, s.cold.Excluded)
		}
		if visible && !held(name) {
			want[name] = fmt.Sprintf("100%o blob %x", 0o644|0o111*(n.Perm>>6&1), sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(n.Content), n.Content)))
		}
	}
	for line := range strings.Lines(h.stored().git("ls-tree -r " + id)) {
		entry, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if s.covers(name) {
			got[name] = entry
		}
	}
	diff = cmp.Diff(want, got)
	if diff != "" {
		h.Errorf("the capture differs from the files that git sees (-disk +capture):\n%s", diff)
	}
	if h.Failed() {
		h.FailNow()
	}
	equal(h, string(warm.Grade), "complete")
}
