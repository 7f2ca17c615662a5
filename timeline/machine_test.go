//go:build linux

package timeline_test

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/timeline"
)

var seeds = flag.Uint64("seeds", 6, "how many random histories to run")

func TestRandomHistoriesAgreeWithTheModel(t *testing.T) {
	t.Parallel()
	for seed := range tried(*seeds) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			m := &machine{fixture: start(t, tree{"a/b": "first", "b": "second"}), random: rand.New(rand.NewPCG(seed, 0))}
			m.secrets = seed%2 == 1
			m.askGit()
			runs := []*runModel{{fixture: m.as("one")}, {fixture: m.as("two")}}
			for range 120 {
				m.act(pick(m, runs...))
			}
			equal(t, m.inObjects("gh"+"p_"), false)
		})
	}
}

// A machine drives a workspace and its model side by side.
type machine struct {
	*fixture
	random      *rand.Rand
	head, index string
	marks       []change // checkpoints of the whole workspace, in after
	// secrets is set if files may hold one. Nothing is staged then, since an index
	// that names a secret is not saved.
	secrets bool
}

type runModel struct {
	*fixture
	undos, redos, all []change
	cursor            *world // nil if it is scoped
}

func pick[T any](m *machine, from ...T) T { return from[m.random.IntN(len(from))] }

func (m *machine) askGit() { m.head, m.index = m.git("rev-parse HEAD"), m.git("ls-files -s") }

func (m *machine) look() world {
	w := world{map[string]node{}, m.head, m.index}
	ok(m, filepath.WalkDir(m.dir, func(p string, d fs.DirEntry, err error) error {
		if err != nil || p == m.dir {
			return err
		} else if d.Name() == ".git" {
			return filepath.SkipDir
		}
		info, err := d.Info()
		ok(m, err)
		n := node{Kind: "folder", Perm: uint32(info.Mode().Perm())}
		if target, notLink := os.Readlink(p); notLink == nil {
			n = node{Kind: "link", Content: target}
		} else if !d.IsDir() {
			content, err := os.ReadFile(p)
			ok(m, err)
			n.Kind, n.Content = "file", string(content)
		}
		w.files[p[len(m.dir)+1:]] = n
		return nil
	}))
	return w
}

func (m *machine) somePath() string {
	p := pick(m, "a", "a", "b", "a.x", "c d:[1]", "é\n\xff")
	for range m.random.IntN(3) {
		p += "/" + pick(m, "a", "b", "-\xfe\\")
	}
	return p
}

// scribble makes one random edit at p, turning whatever is above it into folders.
func (m *machine) scribble(p string) {
	above := m.dir
	for name := range strings.SplitSeq(path.Dir(p), "/") {
		above = filepath.Join(above, name)
		if info, err := os.Lstat(above); err == nil && info.IsDir() {
			ok(m, os.Chmod(above, 0o755))
			defer func(folder string) { ok(m, os.Chmod(folder, info.Mode())) }(above)
		} else {
			_ = os.Remove(above)
			ok(m, os.Mkdir(above, 0o755))
		}
	}
	full, what := m.path(p), pick(m, "write", "write", "write", "chmod", "chmod", "link", "folder", "remove", "remove")
	m.Logf("  %s %q", what, p)
	if info, err := os.Lstat(full); what == "chmod" && err == nil && info.IsDir() {
		ok(m, os.Chmod(full, pick[fs.FileMode](m, 0o755, 0o700, 0o555)))
		return
	} else if what == "chmod" && err == nil && info.Mode().IsRegular() {
		ok(m, os.Chmod(full, pick[fs.FileMode](m, 0o644, 0o755, 0o600, 0o444)))
		return
	}
	_ = filepath.WalkDir(full, func(p string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() {
			err = os.Chmod(p, 0o755)
		}
		return err
	})
	switch m.remove(p); what {
	case "write", "chmod":
		private := large + fmt.Sprint(m.random.IntN(3))
		if m.secrets {
			private = pick(m, private, secret(m.random.Uint64N(3)))
		}
		ok(m, os.WriteFile(full, []byte(pick(m, "", "one\r\n", "two\x00", fmt.Sprint(m.random.Int()), private, private)), pick[fs.FileMode](m, 0o644, 0o644, 0o755, 0o400)))
	case "link":
		ok(m, os.Symlink(pick(m, "a", "b", "nowhere"), full))
	case "folder":
		ok(m, os.Mkdir(full, pick[fs.FileMode](m, 0o755, 0o500)))
	}
}

func (m *machine) runGit() {
	command := pick(m, "add -A", "add -A", "add -A", "reset -q", "status", "commit -q --allow-empty -m more", "gc -q --prune=now")
	if m.secrets && command == "add -A" {
		return
	}
	m.Logf("  git %s", command)
	m.git(command)
	m.askGit()
}

func (m *machine) act(r *runModel) {
	what := pick(m, "step", "step", "step", "scoped", "scoped", "scoped", "outside", "other", "checkpoint",
		"undo", "undo", "undo", "undo", "redo", "redo", "revert", "rewind", "files")
	m.Logf("%s: %s", r.log().Run, what)
	live := m.look()
	switch {
	case what == "step":
		m.remember(r, live, r.step(func() {
			for range m.random.IntN(4) {
				m.scribble(m.somePath())
			}
			if m.random.IntN(6) == 0 {
				m.runGit()
			}
		}).ID, true)
	case what == "scoped":
		p := m.somePath()
		m.remember(r, live, r.step(func() { m.scribble(p) }, timeline.Address(p)).ID, false)
	case what == "outside":
		m.scribble(m.somePath())
	case what == "other" && m.random.IntN(2) == 0:
		m.runGit()
	case what == "checkpoint":
		m.marks, r.cursor = append(m.marks, change{id: r.checkpoint(), after: live}), &live
	case what == "undo":
		m.pop(r, timeline.Undo, &r.undos, &r.redos, change.backward)
	case what == "redo":
		m.pop(r, timeline.Redo, &r.redos, &r.undos, change.forward)
	case what == "revert" && len(r.all) > 0:
		c := pick(m, r.all...)
		if trip := m.try(r, timeline.Travel{Kind: timeline.Revert, Target: c.id}, c.backward()); trip != nil {
			m.remember(r, live, trip.Step, true)
		}
	case what == "rewind" && len(m.marks) > 0:
		mark, req, expect := pick(m, m.marks...), timeline.TravelOptions{FromPresent: true}, live
		if r.cursor != nil && m.random.IntN(3) == 0 {
			req, expect = timeline.TravelOptions{Expect: r.log().Cursor}, *r.cursor
		}
		if trip := m.try(r, rewindTo(mark.id, req), wish{differences(mark.after, live), mark.after, expect, true, false}); trip != nil {
			if req.FromPresent {
				equal(m, m.look().files, mark.after.files)
			}
			m.remember(r, live, trip.Step, true)
		}
	case what == "files" && len(m.marks) > 0:
		m.bringBack(r, live, pick(m, m.marks...))
	}
}

// remember notes a step that has just ended.
func (m *machine) remember(r *runModel, before world, id string, whole bool) {
	c := change{id, before, m.look()}
	if r.cursor = nil; whole {
		r.cursor = &c.after
	}
	if !c.empty() {
		r.undos, r.redos, r.all = append(r.undos, c), nil, append(r.all, c)
	}
}

func (m *machine) pop(r *runModel, kind timeline.Kind, from, to *[]change, direction func(change) wish) {
	if len(*from) == 0 {
		refused(m, failure(r.tl.Travel(m.ctx, timeline.Travel{Kind: kind})), errs.NotFound, "nothing to")
		return
	}
	c := (*from)[len(*from)-1]
	if trip := m.try(r, timeline.Travel{Kind: kind}, direction(c)); trip != nil {
		equal(m, trip.Subject.ID, c.id)
		*from, *to, r.cursor = (*from)[:len(*from)-1], append(*to, c), new(m.look())
	}
}

// bringBack puts back or takes back one file, where only folders lead to it.
func (m *machine) bringBack(r *runModel, live world, mark change) {
	for _, p := range differences(mark.after, live) {
		now, want := live.files[p], mark.after.files[p]
		if now.Kind != "" && now.Kind != "file" || want.folder() || path.Dir(p) != "." && !live.files[path.Dir(p)].folder() {
			continue
		}
		req, expect := timeline.Travel{Kind: timeline.TakeBack, Target: mark.id, Paths: paths{timeline.Address(p)}}, live
		if want.Kind != "" && (now.Kind != want.Kind || now.Content != want.Content) && m.random.IntN(2) == 0 {
			req.Kind, expect = timeline.PutBack, world{}
		}
		source := mark.after
		source.head = live.head
		if trip := m.try(r, req, wish{[]string{p}, source, expect, false, false}); trip != nil {
			m.remember(r, live, trip.Step, false)
		}
		return
	}
}

// try previews a travel, makes it, and holds both to the model. It returns nil
// if the travel rightly conflicts.
func (m *machine) try(r *runModel, req timeline.Travel, w wish) *timeline.Trip {
	live := m.look()
	req.FilesOnly = m.random.IntN(4) == 0 || w.want.head != live.head && m.random.IntN(4) > 0
	want, emptied, granted := live.grant(w, req.FilesOnly)
	foretold, err := r.tl.Preview(fsguard.WithFaults(m.ctx, func(op fsguard.Op) error {
		if op.Name != "open" {
			m.Errorf("a preview did %v", op)
		}
		return nil
	}), req)
	ok(m, err)
	equal(m, m.look().files, live.files)
	m.Logf("  %+v", foretold.Preview)
	trip, err := r.tl.Travel(m.ctx, req)
	if !granted {
		refusal, found := errors.AsType[*timeline.ConflictError](err)
		if !found {
			m.Fatalf("got %v, want a conflict", err)
		}
		equal(m, refusal.Preview, foretold.Preview)
		equal(m, m.look().files, live.files)
		return nil
	}
	ok(m, err)
	equal(m, trip.Preview, foretold.Preview)
	if equal(m, trip.Index, want.index != live.index); trip.Index {
		m.askGit()
	}
	got := m.look()
	// An emptied folder may go; whether the target had it empty too is tested apart.
	for _, folder := range slices.Backward(slices.Sorted(slices.Values(emptied))) {
		if _, stays := got.files[folder]; !stays && !want.holdsAnything(folder) {
			delete(want.files, folder)
		}
	}
	equal(m, got.files, want.files)
	equal(m, got.index, want.index)
	listed := map[string]bool{}
	for _, c := range foretold.Changes {
		listed[string(c.Path)], listed[string(c.From)] = true, true
		if got.files[string(c.Path)] == live.files[string(c.Path)] {
			m.Fatalf("%+v was foretold and did not happen", c)
		}
	}
	for _, p := range differences(live, got) {
		if !listed[p] && !live.files[p].folder() && !got.files[p].folder() {
			m.Fatalf("%q changed and was not foretold", p)
		}
	}
	return trip
}
