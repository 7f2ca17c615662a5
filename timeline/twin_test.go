//go:build linux

package timeline_test

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

var (
	twins   = flag.Uint64("twins", 10, "how many random histories to run beside a twin repository")
	without = flag.String("without", "", "the `topics` to leave out of those histories, with commas between")
)

// A history runs in a workspace and in a twin that sprawl never touches. What a
// travel takes back is never done to the twin, and git must not be able to tell
// the two apart. Each checkpoint on the way is held to a [sighting].
//
// To repeat one: go test ./timeline -run 'Twin/seed41$' -twins 42
func TestRandomHistoriesAgreeWithATwinRepository(t *testing.T) {
	t.Parallel()
	for seed := range tried(*twins) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			t.Parallel()
			h := newHistory(t, seed)
			for range 2 {
				h.alternate()
				for range 5 {
					h.act()
				}
			}
			h.checkpoint()
			gittest.Fsck(h, h.twin.dir)
			gittest.Fsck(h, h.dir)
			stores.Fsck(h, h.dir)
			ok(h, failure(h.tl.Status(h.ctx)))
			ok(h, failure(h.tl.Verify(h.ctx)))
		})
	}
}

type history struct {
	*machine
	twin   *machine
	topics []string
	names  []string // of the files that it works on
	name   string   // the one that it worked on last
	// pending are the edits made in the workspace and not, so far, in the twin.
	pending []edit
	seen    *sighting // of the workspace as it is, if one was taken
	// wasPrivate is what any checkpoint so far has kept from its tree.
	wasPrivate []stage.Exclusion
	left       []restore.Left // by the last travel
}

// mixes are the topics of each seed in turn. Most have few, because some faults
// need several edits to meet on one file in a certain order.
var mixes = []string{
	"rules tracking",
	"files tracking rules flags git operations modes names mmap",
	"files flags tracking",
	"files operations tracking git",
	"rules tracking",
	"files modes mmap",
	"files rules tracking names",
	"files rules tracking flags git operations",
	"files rules private",
	"files rules modes private",
}

func newHistory(t *testing.T, seed uint64) *history {
	h := &history{machine: newRepository(t), twin: &machine{fixture: &fixture{T: t, dir: t.TempDir()}}}
	h.copyTo(h.twin.dir) // so that commits have the same ids, which conflict markers show
	ctx := t.Context()
	if seed%2 == 1 {
		ctx = fsguard.WithFaults(ctx, slowSyncs)
	}
	h.fixture, h.random = open(ctx, t, h.dir, timeline.Options{}), rand.New(rand.NewPCG(seed, 0))
	h.topics = slices.DeleteFunc(strings.Fields(mixes[seed%uint64(len(mixes))]), func(topic string) bool {
		return slices.Contains(strings.Split(*without, ","), topic)
	})
	h.names = []string{pick(h.machine, "c.json", "conf"), pick(h.machine, "d/c.json", "d/e/f"), "new/n"}
	if h.covers("names") {
		h.names = append(h.names, ".htaccess.staging", "d/.x.part")
	}
	h.name = pick(h.machine, h.names...)
	h.Logf("topics %v, files %v", h.topics, h.names)
	for _, name := range h.names[h.random.IntN(2):] {
		h.do(writing(tree{name: h.someText()}))
	}
	h.catchUp()
	return h
}

// newRepository has a branch "side" that conflicts with HEAD.
func newRepository(t *testing.T) *machine {
	m := &machine{fixture: &fixture{T: t, dir: t.TempDir()}}
	m.git("init -q --template=")
	m.write(tree{"conf": "0000\n", "d/e/f": "0000\n", "both": "base\n", ".git/info/": ""})
	m.git("add -A")
	m.git("commit -qm base")
	m.git("checkout -qb side")
	m.write(tree{"both": "theirs\n"})
	m.git("commit -qam theirs")
	m.git("checkout -q main")
	m.write(tree{"both": "ours\n", "empty/": ""})
	m.git("commit -qam ours")
	return m
}

func (h *history) oneIn(n int) bool         { return h.random.IntN(n) == 0 }
func (h *history) covers(topic string) bool { return slices.Contains(h.topics, topic) }

func (h *history) act() {
	change := h.someEdits
	if h.covers("mmap") && h.oneIn(4) {
		change = h.writeThroughMapping()
	}
	switch pick(h.machine, "outside", "outside", "scoped", "step", "undo", "undo", "undo", "revert", "rewind") {
	case "outside":
		change()
		h.checkpoint()
	case "scoped":
		change()
		h.checkpoint(timeline.Address(pick(h.machine, h.name, h.someName(), "d")))
	case "step":
		h.step(change)
	case "undo":
		h.stepAndReverse(timeline.Undo, change)
	case "revert":
		h.stepAndReverse(timeline.Revert, change)
	case "rewind":
		id, origin := h.checkpoint(), h.sight()
		h.step(change)
		if h.oneIn(2) {
			h.someEdits()
		}
		h.goBack(rewindTo(id, fromPresent), origin)
	}
	h.catchUp()
	h.compareWithTwin()
}

// age usually waits until the stat cache will trust the files' stamps. Without
// that, every capture would read every file again.
func (h *history) age() {
	if !h.oneIn(8) {
		time.Sleep(30 * time.Millisecond)
	}
}

func (h *history) checkpoint(scope ...timeline.Address) string {
	h.Logf("checkpoint %v", scope)
	want := h.sight(scope...)
	h.age()
	id := h.fixture.checkpoint(scope...)
	h.compareCapture(id, want, false)
	return id
}

func (h *history) step(change func()) *timeline.StepResult {
	h.Log("step {")
	before := h.sight()
	result := h.fixture.step(func() {
		change()
		h.age()
	})
	h.Logf("} changed %d", result.Changed)
	h.compareCapture(result.Before, before, false)
	h.compareCapture(result.After, h.sight(), true)
	return result
}

func (h *history) stepAndReverse(kind timeline.Kind, change func()) {
	origin := h.sight()
	step := h.step(change)
	req := timeline.Travel{Kind: kind}
	if kind == timeline.Revert {
		req.Target = step.ID
	}
	if step.Changed == 0 {
		// There is nothing to take back, so the twin must not need the step.
		if h.sight().position == origin.position {
			h.forgetPending(origin, h.sight())
		}
		return
	}
	if h.covers("operations") && h.oneIn(4) {
		stepped := h.sight().position
		h.do(h.operationEdit())
		// An undo keeps an unrelated commit, which the twin could not follow.
		if now := h.sight().position; now == origin.position || now.head != stepped.head {
			return
		}
	}
	edits, end := h.pending, h.sight()
	if h.goBack(req, origin) && kind == timeline.Undo && h.oneIn(2) {
		h.compareWithTwin()
		if h.travel(timeline.Travel{Kind: timeline.Redo}, end) {
			h.pending = edits
		}
	}
}

// goBack reports whether the workspace is at origin again in every respect.
func (h *history) goBack(req timeline.Travel, origin *sighting) bool {
	if h.oneIn(4) {
		h.Log("git gc")
		h.git("gc -q --prune=now")
	}
	if h.oneIn(3) {
		// Git trusts the stamps in an index that was written in a later second.
		h.Log("wait for the next second")
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	}
	from := h.sight()
	return h.travel(req, origin) && h.forgetPending(origin, from)
}

// travel reports whether it went ahead. It must, unless git has moved on outside the steps.
func (h *history) travel(req timeline.Travel, to *sighting) bool {
	from, git := h.sight(), h.gitsView()
	trip, err := h.tl.Travel(h.ctx, req)
	h.Logf("%s: error %v", req.Kind, err)
	moved := from.position != to.position
	if err == nil {
		h.seen, h.left = nil, trip.Left
		if now := h.sight().position; now != to.position {
			h.Fatalf("the %s went from %+v to %+v, and not to %+v", req.Kind, from.position, now, to.position)
		}
		h.Logf("  left %+v", h.left)
		h.compareCapture(trip.Before, from, true)
		h.compareCapture(trip.After, h.sight(), true)
		gittest.Fsck(h, h.dir)
		stores.Fsck(h, h.dir)
		return true
	}
	if !errors.Is(err, timeline.ErrConflict) || !moved {
		h.Fatalf("the %s was refused: %v", req.Kind, err)
	}
	equal(h, h.disk().files, from.files)
	equal(h, h.gitsView(), git)
	return false
}

// forgetPending drops the edits that a travel from one state to origin took
// back. It may have left info/exclude as it was, and any ignored file that it named, so
// the twin is given those. It reports whether there were none to give.
func (h *history) forgetPending(origin, from *sighting) (exact bool) {
	h.pending = nil
	now := h.sight()
	left := differences(origin.world, now.world)
	for _, p := range left {
		n := now.files[p]
		named := slices.ContainsFunc(h.left, func(l restore.Left) bool { return !l.Lost && l.Reason == stage.Ignored && within(p, l.Path) })
		ignored := named && n == from.files[p]
		holdsIgnored := n.folder() && origin.files[p] == node{} && now.holdsAnything(p)
		if !ignored && !holdsIgnored {
			h.Fatalf("%s was %+v, and has come back as %+v", p, origin.files[p], n)
		}
		h.twin.put(p, n)
	}
	h.left = nil
	rules := h.read(excludeFile)
	exact = len(left) == 0 && rules == h.twin.read(excludeFile)
	h.twin.write(tree{excludeFile: rules})
	return exact
}

func (h *history) catchUp() {
	for _, e := range h.pending {
		err := e.apply(h.twin)
		if (err == nil) != (e.err == nil) {
			h.Fatalf("%s gave %v, and in the twin %v", e.what, e.err, err)
		}
	}
	h.pending = nil
}

func (h *history) compareWithTwin() {
	h.Helper()
	equal(h, h.disk().files, h.twin.disk().files)
	equal(h, h.gitsView(), h.twin.gitsView())
}

// gitsView writes nothing: a refreshed index would hide a badly restored one.
func (m *machine) gitsView() map[string]string {
	return map[string]string{
		"status":    m.git("--no-optional-locks status --porcelain=v2 --ignored --untracked-files=all"),
		"staged":    m.git("ls-files --stage -v"),
		"operation": m.operation(),
	}
}

// operation names the files by which git knows that one is under way.
func (m *machine) operation() (names string) {
	for _, name := range []string{"MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply", "sequencer"} {
		_, err := os.Lstat(m.path(".git/" + name))
		if err == nil {
			names += name + " "
		}
	}
	return names
}

// disk is every file and folder, the root included.
func (m *machine) disk() world {
	root, err := os.Stat(m.dir)
	ok(m, err)
	files := map[string]node{".": {Kind: "folder", Perm: uint32(root.Mode().Perm())}}
	maps.Copy(files, m.look().files)
	return world{files: files}
}

func (m *machine) copyTo(dir string) { ok(m, exec.Command("cp", "-a", m.dir+"/.", dir).Run()) }

// read returns nothing for a missing file.
func (m *machine) read(name string) string {
	content, err := os.ReadFile(m.path(name))
	if !errors.Is(err, fs.ErrNotExist) {
		ok(m, err)
	}
	return string(content)
}

func (m *machine) put(name string, n node) {
	switch n.Kind {
	case "":
		m.remove(name)
		return
	case "folder":
		m.write(tree{name + "/": ""})
	default:
		m.write(tree{name: n.Content})
	}
	ok(m, os.Chmod(m.path(name), fs.FileMode(n.Perm)))
}
