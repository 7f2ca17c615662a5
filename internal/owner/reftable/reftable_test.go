package reftable

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestMain(m *testing.M) { gittest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// A repo is a repository with two commits.
type repo struct {
	*testing.T
	root string
	dir  *fsguard.Store
	ids  [2]string
}

func newRepo(t *testing.T, hash string, blockSize int) *repo {
	r := &repo{T: t, root: gittest.Reftable(t, nil, "--object-format="+hash)}
	r.dir = fsguard.OpenStore(t.Context(), filepath.Join(r.root, ".git", "reftable"))
	r.git("config", "reftable.blockSize", fmt.Sprint(blockSize))
	r.git("config", "core.logAllRefUpdates", "always")
	for i := range r.ids {
		r.git("commit", "-qm", "empty", "--allow-empty")
		r.ids[i] = string(must(hex.DecodeString(r.git("rev-parse", "HEAD"))))
	}
	return r
}

func (r *repo) git(args ...string) string { return gittest.Git(r, r.root, args...) }

// create has git make n refs in one transaction.
func (r *repo) create(format string, n int) {
	var input strings.Builder
	for i := range n {
		fmt.Fprintf(&input, "create "+format+" %x\n", i, r.ids[i%2])
	}
	cmd := exec.Command("git", "update-ref", "--stdin")
	cmd.Dir, cmd.Stdin = r.root, strings.NewReader(input.String())
	cmd.Env = append(os.Environ(), "GIT_COMMITTER_NAME=B", "GIT_COMMITTER_EMAIL=b@example.com", "GIT_COMMITTER_DATE=1700000000 -0330")
	must(cmd.Output())
}

// A lock is taken as git takes it. Before runs first, as a rival would.
type lock struct {
	path   string
	before func()
}

func (l lock) Unlock() error { return os.Remove(l.path) }

func (l lock) Lock() error {
	l.before()
	return must(os.OpenFile(l.path, os.O_CREATE|os.O_EXCL, 0o666)).Close()
}

func (r *repo) lock(before func()) lock { return lock{r.dir.Path(ListName + ".lock"), before} }

func (r *repo) write(c Change) {
	r.Helper()
	same(r, "writing", Write(r.dir, r.lock(func() {}), func(*Stack) (Change, error) { return c, nil }), nil)
}

func (r *repo) open() *Stack {
	s := must(Open(r.dir))
	r.Cleanup(s.Close)
	return s
}

// agree holds the refs under prefix, and the log of one ref, to what git reads.
func (r *repo) agree(prefix, logged string) {
	r.Helper()
	s := must(Open(r.dir))
	defer s.Close()
	var want []Ref
	for line := range strings.Lines(r.git("for-each-ref", "--format=%(refname) %(if)%(symref)%(then)%(else)%(objectname)%(end) %(symref)")) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), " ")
		ref := Ref{Name: fields[0], ID: string(must(hex.DecodeString(fields[1]))), Target: fields[2]}
		if got := must(s.Ref(ref.Name)); got != ref || must(s.Ref(ref.Name+"!")) != (Ref{}) {
			r.Fatalf("read %q, and git %q", got, ref)
		}
		if strings.HasPrefix(ref.Name, prefix) {
			want = append(want, ref)
		}
	}
	if got := must(s.Refs(prefix)); !slices.Equal(got, want) {
		same(r, "refs under "+prefix, got, want)
	}
	var log strings.Builder
	for _, l := range must(s.Logs(logged)) {
		fmt.Fprintf(&log, "%x %s %s {%d %s} %s\n", l.New, l.Name, l.Email, l.When.Unix(), l.When.Format("-0700"), strings.TrimSuffix(l.Message, "\n"))
	}
	gits, _ := gittest.Try(r, r.root, "reflog", "--date=raw", "--format=%H %gn %ge %gD %gs", logged, "--")
	same(r, "the log of "+logged, strings.TrimSuffix(log.String(), "\n"), strings.ReplaceAll(gits, logged+"@", ""))
}

func TestRandomWritesOfOursAndGitsAgree(t *testing.T) {
	for hash, blockSize := range map[string]int{"sha1": 256, "sha256": 4096} {
		t.Run(hash, func(t *testing.T) {
			t.Parallel()
			r, dice := newRepo(t, hash, blockSize), rand.New(rand.NewPCG(1, 0))
			r.git("tag", "-am", "note", "v1")
			r.create("refs/x/%d", 300)
			pick := func() string { return fmt.Sprint("refs/x/", dice.IntN(1+dice.IntN(400))) }
			for range 60 {
				name, id := pick(), r.ids[dice.IntN(2)]
				switch dice.IntN(10) {
				case 0:
					r.git("pack-refs")
				case 1:
					r.git("update-ref", "-m", "by git", name, hex.EncodeToString([]byte(id)))
				case 2:
					r.git("update-ref", "-d", name)
				case 3:
					r.write(Change{Refs: []Ref{{Name: name}}, DropLogs: must(r.open().Logs(name))})
					_, err := gittest.Try(t, r.root, "reflog", "exists", name)
					same(t, "the log is gone", err != nil, true)
					same(t, "a deleted ref", r.git("for-each-ref", name), "")
				case 4:
					r.write(Change{Refs: []Ref{{Name: "refs/link", Target: "refs/tags/v1"}}})
					same(t, "target", r.git("symbolic-ref", "refs/link"), "refs/tags/v1")
				default:
					var c Change
					when := time.Unix(1700000000, 0).In(time.FixedZone("", (dice.IntN(40)-20)*1800))
					for range 1 + dice.IntN(2)*dice.IntN(200) {
						name = pick()
						c.Refs = append(c.Refs, Ref{Name: name, ID: id})
						c.Logs = append(c.Logs, Log{Ref: name, Old: id, New: id, Name: "A", Email: "a@b", When: when, Message: "ours\n"})
					}
					r.write(c)
					same(t, name, r.git("reflog", "-1", "--date=raw", "--format=%H %gD", name),
						fmt.Sprintf("%x %s@{1700000000 %s}", id, name, when.Format("-0700")))
				}
				r.agree(name[:5+dice.IntN(len(name)-4)], name)
			}
		})
	}
}

func TestALookupAmongManyRefsReadsOnlyItsOwnBlock(t *testing.T) {
	r := newRepo(t, "sha1", 4096)
	r.git("config", "core.logAllRefUpdates", "false")
	r.create("refs/gits/%05d", 10_000)
	lookups := func(name string) {
		s := r.open()
		same(t, "tables", len(s.tables), 1)
		same(t, name, must(s.Ref(name)).ID, r.ids[1])
		// Each record that is read allocates its key.
		if n := testing.AllocsPerRun(1, func() { must(s.Ref(name)); must(s.Refs(name)) }); n > 200 {
			t.Errorf("finding %s read about %v records", name, n)
		}
	}
	lookups("refs/gits/09999")
	var c Change
	for i := range 10_000 {
		c.Refs = append(c.Refs, Ref{Name: fmt.Sprintf("refs/ours/of/the/same/size/%05d/%[1]d", i), ID: r.ids[1]})
	}
	r.write(c)
	lookups(c.Refs[9_999].Name)
	r.agree("refs/", "HEAD")
}

func TestTheStackStaysShortAndKeepsPeeledTags(t *testing.T) {
	t.Parallel()
	r := newRepo(t, "sha1", 4096)
	r.git("tag", "-am", "note", "v1")
	for i := range 300 {
		r.write(Change{Refs: []Ref{{Name: fmt.Sprint("refs/x/", i), ID: r.ids[0]}}})
		if names := must(r.dir.Names("")); len(names) > 8 {
			t.Fatalf("after %d writes the folder holds %q", i, names)
		}
	}
	tag := must(merge(r.open().tables, refBlock, "refs/tags/v1"))[0]
	same(t, "the tag's target", string(tag.value[20:]), r.ids[1])
	r.agree("refs/", "HEAD")
}

func TestAWriteHeedsWhatGitDoesBeforeItHasTheLock(t *testing.T) {
	for name, rival := range map[string]func(*repo){
		"a write":             func(r *repo) { r.git("branch", "rival") },
		"starting to compact": func(r *repo) { gittest.Tree{must(readList(r.dir))[0] + ".lock": ""}.Write(r, r.dir.Root()) },
		"removing the draft": func(r *repo) {
			same(r, "removing", os.Remove(must(filepath.Glob(r.dir.Path("*-0x000000000004-*.ref")))[0]), nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepo(t, "sha1", 4096)
			r.git("pack-refs")
			var seen []string
			err := Write(r.dir, r.lock(func() { rival(r) }), func(s *Stack) (Change, error) {
				seen = s.names
				return Change{Refs: []Ref{{Name: "refs/" + strings.Repeat("big/", 200) + "x", ID: r.ids[0]}}}, nil
			})
			same(t, "writing", err, nil)
			now := must(readList(r.dir))
			same(t, "the tables below ours", now[:len(now)-1], seen)
			r.agree("refs/", "HEAD")
		})
	}
}

func TestOpeningStartsAgainWhenGitCompacts(t *testing.T) {
	r, compacted := newRepo(t, "sha1", 4096), false
	r.write(Change{Refs: []Ref{{Name: "refs/x", ID: r.ids[0]}}})
	ctx := fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if strings.HasSuffix(op.Path, ".ref") && !compacted {
			compacted = true
			r.git("pack-refs")
		}
		return nil
	})
	s := must(Open(fsguard.OpenStore(ctx, r.dir.Root())))
	defer s.Close()
	same(t, "tables", len(s.tables), 1)
	same(t, "the ref", must(s.Ref("refs/x")).ID, r.ids[0])
}

func TestNothingIsWrittenThatGitCouldNotCompact(t *testing.T) {
	r := newRepo(t, "sha1", 1024)
	r.write(Change{Logs: []Log{{Ref: "HEAD", Old: r.ids[0], New: r.ids[1], When: time.Unix(1, 0), Message: strings.Repeat("long", 500)}}})
	for _, ref := range []Ref{{Name: "refs/" + strings.Repeat("x", 1024), ID: r.ids[0]}, {Name: "refs/x", ID: "short"}} {
		err := Write(r.dir, r.lock(func() {}), func(*Stack) (Change, error) { return Change{Refs: []Ref{ref}}, nil })
		same(t, "refusal", errs.CodeOf(err), errs.Invalid)
	}
	r.git("pack-refs")
	same(t, "the message", r.git("reflog", "-1", "--format=%gs"), strings.Repeat("long", 128))
}

func TestADamagedListIsCorrupt(t *testing.T) {
	for _, list := range []string{"", "gone.ref\n", "../HEAD\n", "empty.ref\n", "\x00\x00"} {
		dir := fsguard.OpenStore(t.Context(), t.TempDir())
		gittest.Tree{ListName: list, "empty.ref": ""}.Write(t, dir.Root())
		same(t, fmt.Sprintf("a list of %q", list), errs.CodeOf(Write(dir, nil, nil)), errs.Corrupt)
	}
}

// sample returns a table with every kind of record, and indexes of two levels.
func sample(idSize int) []byte {
	id := strings.Repeat("i", idSize)
	c := Change{Refs: []Ref{{Name: "HEAD", Target: "refs/0"}, {Name: "gone"}}, DropLogs: []Log{{Ref: "gone"}}}
	for i := range 40 {
		c.Refs = append(c.Refs, Ref{Name: fmt.Sprint("refs/", i, "/name"), ID: id})
	}
	for _, ref := range c.Refs[:4] {
		c.Logs = append(c.Logs, Log{Ref: ref.Name, Old: id, New: id})
	}
	return must(c.encode(header{idSize, 128, 1, 1}))
}

// readAll reads a table in every way, and fails the test on any error but Corrupt.
func readAll(t *testing.T, data []byte) {
	parsed, err := parseTable("table", data)
	failures := []error{err}
	if err == nil {
		s := &Stack{tables: []*table{parsed, parsed}}
		for _, name := range []string{"", "HEAD", "refs/3", "z"} {
			_, refErr := s.Ref(name)
			_, refsErr := s.Refs(name)
			_, logsErr := s.Logs(name)
			failures = append(failures, refErr, refsErr, logsErr)
		}
	}
	for _, err := range failures {
		if err != nil && !errors.Is(err, errs.Corrupt) {
			t.Fatal(err)
		}
	}
}

func TestNoDamagedByteCausesAPanic(t *testing.T) {
	t.Parallel()
	whole := sample(20)
	for i := range whole {
		_, err := parseTable("table", whole[:i])
		same(t, "a table cut short", errs.CodeOf(err), errs.Corrupt)
		data := slices.Clone(whole)
		data[i] ^= 1 << (i % 8)
		readAll(t, data)
	}
}

func FuzzTable(f *testing.F) {
	f.Add(sample(20))
	f.Add(sample(32))
	f.Fuzz(readAll)
}
