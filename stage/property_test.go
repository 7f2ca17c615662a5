package stage_test

import (
	"os"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

func TestTreeAndIgnoredPathsAreGits(t *testing.T) {
	eachSeed(t, 8, func(h *history) {
		ok(h, os.Chmod(h.path(".git"), 0o700)) // or files that few can read would be private
		for range 8 {
			for range 10 {
				h.change()
			}
			if h.oneIn(2) {
				h.runGit()
			}
			s := h.capture()
			ours, gits := h.excluded(s), map[string]stage.Reason{}
			status := h.git("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching")
			for line := range strings.SplitSeq(status, "\x00") {
				if path, ignored := strings.CutPrefix(line, "!! "); ignored {
					gits[path] = stage.Ignored
				}
			}
			// Git does not list a folder that took the name of a tracked file.
			for path := range strings.SplitSeq(h.git("ls-files", "-z"), "\x00") {
				delete(ours, path+"/")
				delete(gits, path+"/")
			}
			equal(h, ours, gits)
			if ours, gits := s.Tree.String(), h.gitsTree(); ours != gits {
				h.Fatalf("git's tree differs:\n%s\nstatus: %q", h.git("diff-tree", "-r", ours, gits), status)
			}
		}
	})
}

func TestLandCommitsGitsTree(t *testing.T) {
	eachSeed(t, 4, func(h *history) {
		for range 8 {
			for range 8 {
				h.change()
			}
			if h.oneIn(2) {
				h.runGit()
			} else {
				h.capture()
			}
			h.put("always", h.text())
			h.git("add", "-f", "always")
			want := h.gitsTree()
			landed, err := h.Land(h.ctx, repo.LandRequest{Message: "more"})
			ok(h, err)
			equal(h, h.git("diff-tree", "-r", landed.Tree, want), "")
			equal(h, h.git("status", "--porcelain"), "")
		}
	})
}

func TestTheStatCacheNeverChangesAResult(t *testing.T) {
	eachSeed(t, 6, func(h *history) {
		h.git("config", "sprawl.maxFileSize", "500")
		h.git("config", "core.filemode", pick(h, "true", "true", "false"))
		truncate := func(b []byte) []byte { return b[:h.random.IntN(len(b))] }
		flip := func(b []byte) []byte {
			b[len(b)-1-h.random.IntN(min(len(b), 2000))] ^= 1 << h.random.IntN(8)
			return b
		}
		for range 30 {
			for range h.random.IntN(6) {
				h.anyChange()
			}
			if h.oneIn(2) {
				settle()
			}
			req := h.request()
			cold := h.describe(h.withCache(req, nil))
			equal(h, h.describe(h.withCache(req, pick(h, truncate, flip, flip))), cold)
			s, err := h.try(req, true)
			equal(h, h.describe(s, err), cold)
			if err == nil {
				h.checkAgainstDisk(s)
			} else if !req.Strict {
				h.Fatal(err)
			}
		}
	})
}

func TestDiffNamesExactlyThePathsThatDiffer(t *testing.T) {
	eachSeed(t, 3, func(h *history) {
		h.git("config", "sprawl.maxFileSize", "500")
		before := h.capture()
		for range 20 {
			for range 4 {
				h.anyChange()
			}
			after := h.capture()
			want, got := map[string]bool{}, map[string]bool{}
			for _, s := range []*stage.Snapshot{before, after} {
				for path := range h.describe(s, nil).Nodes {
					if h.whereverKept(h.node(before, path)) != h.whereverKept(h.node(after, path)) {
						want[string(path)] = true
					}
				}
			}
			deltas, err := stage.Diff(before, after)
			ok(h, err)
			for _, d := range deltas {
				got[string(d.Path)] = true
			}
			equal(h, got, want)
			before = after
		}
	})
}
