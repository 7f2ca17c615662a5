//go:build linux

package timeline_test

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/timeline"
)

// Files cross the line between ignored and ordinary at random. Every travel must
// give back what was saved, destroy nothing that was not, and show git nothing private.
//
// To repeat one: go test ./timeline -run 'OfPrivateFiles/seed41$' -seeds 42
func TestRandomHistoriesOfPrivateFiles(t *testing.T) {
	t.Parallel()
	for seed := range tried(*seeds) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			m := &privateModel{
				machine: &machine{fixture: start(t, tree{".gitignore": ".env\n/data\n", "main": "first"}), random: rand.New(rand.NewPCG(seed, 0))},
				setting: settings[seed%uint64(len(settings))], steps: map[string]privateStep{}, public: map[string]bool{}, born: map[string]string{},
			}
			for _, command := range m.setting.config {
				m.git("config --add " + command)
			}
			for range 40 {
				m.act()
				m.checkObjects()
			}
			ok(t, failure(m.tl.Verify(m.ctx)))
		})
	}
}

// Ignored paths of every kind and mode turn into one another, and rules come and go.
func TestAnyStepOverIgnoredPathsIsUndoneAndRedoneExactly(t *testing.T) {
	t.Parallel()
	for seed := range tried(*seeds) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			m := &machine{fixture: start(t, tree{"a/b": "first", "b": "second"}), random: rand.New(rand.NewPCG(seed, 0)), secrets: true}
			for range 15 {
				before := m.look()
				m.step(func() {
					for range 1 + m.random.IntN(4) {
						m.scribble(m.somePath())
					}
					if m.random.IntN(2) == 0 {
						rules := pick(m, "", "a", "a/", "b\n*.x", "a/*\n!a/b", "*\n!.gitignore", "*", "*/b/")
						m.Logf("  rules %q", rules)
						m.write(tree{".gitignore": rules})
					}
				})
				after := m.look()
				if len(differences(before, after)) == 0 {
					continue
				}
				m.Logf("undo: %+v", m.undo().Preview)
				equal(t, m.look().files, before.files)
				m.Logf("redo: %+v", m.redo().Preview)
				equal(t, m.look().files, after.files)
			}
		})
	}
}

func TestANamedFileIsRevertedThoughARuleHasSinceMadeItOutput(t *testing.T) {
	f := start(t, nil)
	f.write(tree{"run.log": "old"})
	step := f.edit(tree{"run.log": "new"}, "run.log")
	f.edit(tree{".gitignore": "*.log"})
	f.checkpoint()
	f.travel(timeline.Travel{Kind: timeline.Revert, Target: step.ID})
	f.holds(tree{"run.log": "old", ".gitignore": "*.log"})
}

// A setting is a configuration, and the names below which it may leave a file
// unsaved: those in output unless a step names the file, and those in skipped always.
type setting struct{ config, output, skipped []string }

var settings = []setting{
	{output: []string{"node_modules", "build", "run.log"}},
	{config: []string{"sprawl.protect node_modules", "sprawl.protect build", "sprawl.protect *.log"}},
	{config: []string{"sprawl.skip dev.db", "sprawl.protect build/"}, output: []string{"node_modules", "run.log"}, skipped: []string{"dev.db"}},
}

var (
	someFiles   = []string{".env", "dev.db", "main", "run.log", "data/a", "data/sub/b", "src/c", "src/dev.db", "old/a", "build/out", "node_modules/m/i"}
	someFolders = []string{"data", "src", "old", "data/sub", "build"}
	someRules   = []string{".env", "*.db", "/data", "sub/", "old/*", "build", "*.log", "node_modules", "!a", "src/c"}
)

type privateModel struct {
	*machine
	setting setting
	steps   map[string]privateStep
	ids     []string // of the steps that can be reverted
	marks   []privateMark
	// public is the content that has been where a capture may give it to git.
	public map[string]bool
	// born is every content written, and "unsaved" if it has lain where it may not be saved.
	born map[string]string
}

// A view is the files of the workspace, and those of them that git ignores.
type view struct {
	world
	ignored []string
}

type privateStep struct {
	before, after view
	named         string
}

type privateMark struct {
	id string
	view
	byHand map[string]bool // the paths that have changed since outside any step
}

func (m *privateModel) view() view {
	v := view{m.look(), strings.Fields(m.git("ls-files --others --ignored --exclude-standard"))}
	maps.DeleteFunc(v.files, func(_ string, n node) bool { return n.folder() })
	for p, n := range v.files {
		if m.mayBeUnsaved(p, "") {
			m.born[n.Content] = "unsaved"
		}
	}
	return v
}

func (v view) ignores(p string) bool { return slices.Contains(v.ignored, p) }

func (m *privateModel) mayBeUnsaved(p, named string) bool {
	return slices.ContainsFunc(strings.Split(p, "/"), func(name string) bool {
		return slices.Contains(m.setting.skipped, name) || slices.Contains(m.setting.output, name) && p != named
	})
}

// rewrite gives a file content that no other has had, or removes it, or changes its mode.
func (m *privateModel) rewrite(p string) {
	what := pick(m.machine, "plain", "plain", "plain", "plain", "secret", "large", "remove", "chmod")
	m.Logf("  %s %s", what, p)
	content := fmt.Sprintf("content %04d\n", len(m.born))
	switch what {
	case "remove":
		m.remove(p)
		return
	case "chmod":
		_ = os.Chmod(m.path(p), pick[fs.FileMode](m.machine, 0o644, 0o600, 0o755)) // it may be missing
		return
	case "secret":
		content += secret(uint64(len(m.born)))
	case "large":
		content += large
	}
	m.born[content] = ""
	m.write(tree{p: content})
}

func (m *privateModel) someEdit() {
	switch what := pick(m.machine, "file", "file", "file", "file", "file", "rules", "move file", "move folder", "remove folder"); what {
	case "file":
		m.rewrite(pick(m.machine, someFiles...))
	case "rules":
		rules := slices.DeleteFunc(slices.Clone(someRules), func(string) bool { return m.random.IntN(3) == 0 })
		m.Logf("  rules %q", rules)
		m.write(tree{".gitignore": strings.Join(rules, "\n")})
	case "move file":
		m.move(pick(m.machine, someFiles...), pick(m.machine, someFiles...))
	case "move folder":
		m.move(pick(m.machine, someFolders...), pick(m.machine, someFolders...))
	default:
		folder := pick(m.machine, someFolders...)
		m.Logf("  remove %s", folder)
		m.remove(folder)
	}
}

func (m *privateModel) move(from, to string) {
	m.view() // which notes where the content has lain
	m.write(tree{path.Dir(to) + "/": ""})
	m.Logf("  move %s %s: %v", from, to, errors.Unwrap(os.Rename(m.path(from), m.path(to))))
}

// publish notes the content that a capture of v may store in git: what is neither
// ignored, secret nor large, and was not ignored in any of the earlier views.
func (m *privateModel) publish(v view, earlier ...view) {
	for p, n := range v.files {
		held := slices.ContainsFunc(earlier, func(e view) bool {
			return slices.ContainsFunc(e.ignored, func(q string) bool { return e.files[q].Content == n.Content && !m.mayBeUnsaved(q, "") })
		})
		if !held && !v.ignores(p) && strings.Count(n.Content, "\n") == 1 && strings.HasSuffix(n.Content, "\n") {
			m.public[n.Content] = true
		}
	}
}

func (m *privateModel) checkObjects() {
	at, err := m.tl.Store(m.ctx)
	ok(m, err)
	if at.Path == "" {
		return
	}
	for line := range strings.Lines(m.stored().git("cat-file --batch-all-objects --batch")) {
		if strings.HasPrefix(line, "content ") && !m.public[line] {
			m.Fatalf("git has %q, which was only ever private", line)
		}
	}
}

func (m *privateModel) act() {
	what := pick(m.machine, "step", "step", "step", "step", "scoped", "scoped", "outside", "checkpoint", "undo", "undo", "undo", "redo", "revert", "rewind")
	m.Log(what)
	if m.random.IntN(3) == 0 {
		time.Sleep(20 * time.Millisecond) // so that the stat cache trusts what it sees
	}
	live := m.view()
	m.publish(live)
	switch {
	case what == "step":
		step := m.step(func() {
			for range 1 + m.random.IntN(4) {
				m.someEdit()
			}
		})
		m.publish(m.remember(step.ID, live, "").after, live)
	case what == "scoped":
		p := pick(m.machine, someFiles...)
		m.publish(m.remember(m.step(func() { m.rewrite(p) }, timeline.Address(p)).ID, live, p).after, live)
	case what == "outside":
		m.someEdit()
		for _, p := range differences(live.world, m.view().world) {
			for _, mark := range m.marks {
				mark.byHand[p] = true
			}
		}
	case what == "checkpoint":
		m.marks = append(m.marks, privateMark{m.checkpoint(), live, map[string]bool{}})
	case what == "undo":
		m.reverse(timeline.Travel{Kind: timeline.Undo}, live)
	case what == "redo":
		m.reverse(timeline.Travel{Kind: timeline.Redo}, live)
	case what == "revert" && len(m.ids) > 0:
		m.reverse(timeline.Travel{Kind: timeline.Revert, Target: pick(m.machine, m.ids...)}, live)
	case what == "rewind" && len(m.marks) > 0:
		m.rewindTo(pick(m.machine, m.marks...), live)
	}
}

// remember notes a step that has just ended. One that changed a saved file is next to undo.
func (m *privateModel) remember(id string, before view, named string) privateStep {
	s := privateStep{before, m.view(), named}
	m.steps[id] = s
	if slices.ContainsFunc(differences(before.world, s.after.world), func(p string) bool { return !m.mayBeUnsaved(p, named) }) {
		equal(m, m.log().Undo, id)
		m.ids = append(m.ids, id)
	}
	return s
}

// reverse makes an undo, a redo or a revert.
func (m *privateModel) reverse(req timeline.Travel, live view) {
	foretold, err := m.tl.Preview(m.ctx, req)
	if errors.Is(err, errs.NotFound) && req.Kind != timeline.Revert {
		return
	}
	ok(m, err)
	s := m.steps[foretold.Subject.ID]
	want, expect := s.before, s.after
	if req.Kind == timeline.Redo {
		want, expect = expect, want
	}
	m.Logf("  of %s: %q", foretold.Subject.ID, differences(want.world, expect.world))
	drifted := func(p string) bool { return live.files[p] != expect.files[p] }
	for _, c := range foretold.Conflicts {
		p := string(c.Path)
		_, isFile := live.files[p]
		if isFile && (live.ignores(p) || !drifted(p) && !m.mayBeUnsaved(p, s.named)) {
			m.Fatalf("%+v blocks the travel", c)
		}
	}
	if len(foretold.Conflicts) > 0 {
		refused(m, travelling(req)(m.fixture), errs.Conflict, "")
		equal(m, m.view().files, live.files)
		return
	}
	trip, got := m.depart(req, live)
	// What a merge gives is for the model of lines to judge.
	merged := func(p string) bool {
		return drifted(p) && !live.ignores(p) && !slices.ContainsFunc([]view{live, want, expect}, func(v view) bool { return v.files[p].Kind != "file" })
	}
	for _, p := range differences(live.world, got.world) {
		if want.files[p] == expect.files[p] || !merged(p) && (drifted(p) || got.files[p] != want.files[p]) {
			m.Fatalf("%s went from %.40v to %.40v, and the step had %.40v and %.40v", p, live.files[p], got.files[p], want.files[p], expect.files[p])
		}
	}
	for _, p := range differences(want.world, expect.world) {
		if got.files[p] != want.files[p] && !merged(p) && !m.mayBeUnsaved(p, s.named) {
			m.checkLeft(trip, p, live, drifted(p))
		}
	}
	if req.Kind == timeline.Revert {
		m.remember(trip.Step, live, s.named)
	}
}

func (m *privateModel) rewindTo(mark privateMark, live view) {
	req := rewindTo(mark.id, fromPresent)
	m.Logf("  to %.8s: %q", mark.id, differences(mark.world, live.world))
	blocking := m.preview(req).Conflicts
	for _, c := range blocking {
		if c.Kind != restore.Unrecoverable || !m.mayBeUnsaved(string(c.Path), "") || live.ignores(string(c.Path)) {
			m.Fatalf("%+v blocks the travel", c)
		}
	}
	if len(blocking) > 0 {
		return
	}
	trip, got := m.depart(req, live)
	for _, p := range differences(mark.world, got.world) {
		if !m.mayBeUnsaved(p, "") {
			m.checkLeft(trip, p, live, mark.byHand[p] && live.files[p] != node{})
			equal(m, got.files[p], live.files[p])
		}
	}
	m.remember(trip.Step, live, "")
}

// depart travels, and checks that whatever was overwritten had been saved first.
func (m *privateModel) depart(req timeline.Travel, live view) (*timeline.Trip, view) {
	trip := m.travel(req)
	m.Logf("  as %s: %+v, left %+v", trip.Step, trip.Changes, trip.Left)
	got := m.view()
	for _, p := range differences(live.world, got.world) {
		if n, was := live.files[p]; was {
			saved, err := m.tl.FS(m.ctx, trip.Before)
			ok(m, err)
			content, err := fs.ReadFile(saved, p)
			ok(m, err)
			equal(m, string(content), n.Content)
		}
	}
	return trip, got
}

// checkLeft checks that a travel names a saved path that it did not give back, and
// had a reason: the path is someone else's, or holds what may be saved nowhere else.
func (m *privateModel) checkLeft(trip *timeline.Trip, p string, live view, someoneElses bool) {
	m.Helper()
	for _, l := range trip.Left {
		moved := strings.Contains(l.Detail, "new name") && (l.Path != timeline.Address(p) || m.born[live.files[p].Content] == "unsaved")
		if within(p, l.Path) && !l.Lost && (someoneElses || moved) {
			return
		}
	}
	m.Fatalf("%s has not come back", p)
}
