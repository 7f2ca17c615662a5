package stage_test

import (
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

var moreSeeds = flag.Uint64("seeds", 0, "how many more random histories each property test tries")

// A history makes random changes to a workspace. It uses few names, so that
// the changes keep running into each other.
type history struct {
	*fixture
	random *rand.Rand
	count  uint64
}

func eachSeed(t *testing.T, seeds uint64, test func(*history)) {
	for seed := range seeds + *moreSeeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			test(&history{fixture: start(t, nil), random: rand.New(rand.NewPCG(seed, 0))})
		})
	}
}

func pick[T any](h *history, from ...T) T { return from[h.random.IntN(len(from))] }
func (h *history) oneIn(n int) bool       { return h.random.IntN(n) == 0 }

func (h *history) name() string {
	name := pick(h, "a", "b", "a.o", "c d", "é[1]")
	if h.oneIn(3) {
		return name
	}
	return pick(h, "a", "b", "a", "b", "a.o", "a/b", "b/a", "a/b/a") + "/" + name
}

// existing returns a path that is on disk, if there is any.
func (h *history) existing() string {
	var paths []string
	h.walk(func(name string, _ fs.FileInfo) { paths = append(paths, name) })
	if len(paths) == 0 {
		return h.put(h.name(), "first")
	}
	return pick(h, paths...)
}

func (f *fixture) walk(visit func(name string, st fs.FileInfo)) {
	ok(f, filepath.Walk(f.dir, func(path string, st fs.FileInfo, err error) error {
		if err != nil || path == f.dir {
			return err
		} else if st.Name() == ".git" {
			return filepath.SkipDir
		}
		visit(path[len(f.dir)+1:], st)
		return nil
	}))
}

// makeFolder makes name a real folder, whatever stands in the way.
func (h *history) makeFolder(name string) {
	if name == "." {
		return
	}
	h.makeFolder(path.Dir(name))
	if st, err := os.Lstat(h.path(name)); err != nil || !st.IsDir() {
		h.remove(name)
		ok(h, os.Mkdir(h.path(name), 0o755))
	}
}

func (h *history) put(name, content string) string {
	h.Logf("put %s %.20q", name, content)
	h.makeFolder(path.Dir(name))
	if st, err := os.Lstat(h.path(name)); err == nil && !st.Mode().IsRegular() {
		h.remove(name)
	}
	h.write(tree{name: content})
	return name
}

// text is always new and always of one size.
func (h *history) text() string {
	h.count++
	return fmt.Sprintf("%08d\n", h.count)
}

func (h *history) rules() string {
	var text strings.Builder
	for range 1 + h.random.IntN(3) {
		text.WriteString(pick(h, "", "", "", "!") + pick(h, "", "", "/", "**/", "a/", "*/") +
			pick(h, "a", "b", "*.o", "c d", `é\[1]`, "[ab]", "?", "*", "b/**", "a*") + pick(h, "", "", "/") + pick(h, "\n", "\n", "\r\n", " \n"))
	}
	return text.String()
}

// change makes one change of the kinds that git and a capture treat alike.
func (h *history) change() {
	switch name := h.existing(); h.random.IntN(14) {
	default:
		h.put(h.name(), h.text())
	case 0, 1:
		if st, err := os.Lstat(h.path(name)); err == nil && st.Mode().IsRegular() && !strings.Contains(name, ".git") {
			h.put(name, h.text())
			ok(h, os.Chtimes(h.path(name), st.ModTime(), st.ModTime()))
		}
	case 2:
		if st, err := os.Lstat(h.path(name)); err == nil && st.Mode()&fs.ModeSymlink == 0 {
			perm := pick[fs.FileMode](h, 0o755, 0o700, 0o775, 0o644, 0o600, 0o664)
			if st.IsDir() {
				perm |= 0o100
			}
			h.Logf("chmod %o %s", perm, name)
			ok(h, os.Chmod(h.path(name), perm))
		}
	case 3, 4:
		to := h.name()
		if path.Base(name) == ".gitignore" {
			to = path.Join(path.Dir(to), ".gitignore")
		}
		if !strings.HasPrefix(to+"/", name+"/") && !strings.HasPrefix(name+"/", to+"/") {
			h.Logf("move %s %s", name, to)
			h.makeFolder(path.Dir(to))
			h.remove(to)
			h.move(name, to)
		}
	case 5:
		h.Logf("remove %s", name)
		h.remove(name)
	case 6:
		h.put(h.name(), "-> "+pick(h, ".", "..", "nowhere"))
	case 7:
		name = h.name()
		h.Logf("mkdir %s", name)
		h.makeFolder(name)
	case 8:
		h.put(path.Join(path.Dir(h.name()), ".gitignore"), h.rules())
	case 9:
		if h.oneIn(3) {
			h.put(".git/info/exclude", h.rules())
		}
	}
}

// runGit changes the index, HEAD or the packs. Git may refuse, and that is fine.
func (h *history) runGit() {
	args := pick(h, []string{"add", "-A"}, []string{"add", "-f", ":(literal)" + h.existing()}, []string{"commit", "-qam", "more"},
		[]string{"add", "-Af"}, []string{"rm", "-rqf", "--cached", ":(literal)" + h.existing()}, []string{"commit", "-qm", "more"})
	if h.oneIn(10) {
		args = []string{"gc", "-q", "--prune=now"}
	}
	_, err := gittest.Try(h.T, h.dir, args...)
	h.Logf("git %s: refused %v", args, err != nil)
}

// anyChange adds the changes that make a capture leave something out.
func (h *history) anyChange() {
	folder := path.Dir(h.name())
	switch h.random.IntN(36) {
	default:
		h.change()
	case 0, 1, 2:
		h.runGit()
	case 3:
		h.put(h.name(), h.text()+token(h.count))
	case 4:
		h.put(h.name(), strings.Repeat(h.text(), 100))
	case 5:
		h.put(path.Join(folder, pick(h, "node_modules/x", "CACHEDIR.TAG", ".a.part")), h.text())
	case 6:
		h.put(path.Join(folder, ".gitattributes"), pick(h, "a filter=git-crypt\n", "*.o filter=lfs\n", "* -filter\n", "/b filter=git-crypt\n"))
	case 7:
		h.Logf("settle")
		settle()
	case 8:
		h.put(path.Join(folder, pick(h, "build/x", "build/a/b", "a.log")), h.text())
	case 9:
		setting, pattern := pick(h, "sprawl.protect", "sprawl.skip"), pick(h, "a", "b/", "*.o", "a/b/a", "b/build/x", "node_modules", "nothing")
		h.Logf("config %s %s", setting, pattern)
		h.git("config", setting, pattern)
	case 10:
		h.put(".git/info/exclude", pick(h, "build\n*.log\n", "build/*\nb\n", "a\n", ""))
	}
}

func (h *history) request() (req repo.Request) {
	for h.oneIn(4) {
		if name := pick(h, h.name(), h.existing()); !strings.HasSuffix(name, ".part") {
			req.Scope = append(req.Scope, fsguard.Address(name))
		}
	}
	req.Strict = h.oneIn(6)
	h.Logf("capture %q strict %v", req.Scope, req.Strict)
	return req
}

// checkAgainstDisk fails unless every path in scope is stored as it is, or is
// listed, and the snapshot has no other.
func (f *fixture) checkAgainstDisk(s *stage.Snapshot) {
	f.Helper()
	scope, onDisk := s.Manifest.Scope, map[fsguard.Address]bool{}
	f.walk(func(name string, st fs.FileInfo) {
		a := fsguard.Address(name)
		got, want := f.node(s, a), stage.Node{Kind: stage.Folder, Perm: stage.Perm(st.Mode().Perm())}
		if onDisk[a] = true; !scope.Contains(a) || got.Kind == stage.LeftOut || fsguard.Skipped(a.Base()) {
			return
		}
		var content []byte
		if st.Mode().IsRegular() {
			var err error
			content, err = os.ReadFile(f.path(name))
			ok(f, err)
			want.Kind, want.ID = stage.File, pack.Hash(plumbing.BlobObject, content)
		} else if target, err := os.Readlink(f.path(name)); err == nil {
			content = []byte(target)
			want = stage.Node{Kind: stage.Link, ID: pack.Hash(plumbing.BlobObject, content)}
		}
		if got.Private != "" && got.Stored() {
			kept, err := f.vault().Read(got.ID)
			ok(f, err)
			equal(f, string(kept), string(content))
		}
		if f.whereverKept(got) != f.whereverKept(want) {
			f.Fatalf("%s is %+v, want %+v", name, got, want)
		}
	})
	for a, n := range f.describe(s, nil).Nodes {
		if scope.Contains(a) && !onDisk[a] {
			f.Fatalf("%s is %+v, and not on disk", a, n)
		}
	}
}
