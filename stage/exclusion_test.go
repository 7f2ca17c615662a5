package stage_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
)

type reasons = map[string]stage.Reason

func TestEveryPathIsStoredOrListedWithItsReason(t *testing.T) {
	for _, c := range []struct {
		name            string
		committed, disk tree
		prepare         func(*fixture)
		stored          string
		excluded        reasons
		unopened        []string
		grade           repo.Grade
	}{{
		name:     "reserved names and temporaries",
		disk:     tree{".sprawling/x": "1", "d/.sprawling/x": "1", "d/.f.sprawl.part": "1", ".f.sprawl.staging/x": "1", "d/f.part": "1"},
		stored:   "d/f.part",
		unopened: []string{".sprawling/x", "d/.sprawling/x", "d/.f.sprawl.part", ".f.sprawl.staging/x"}, grade: repo.Complete,
	}, {
		name:      "ignored, unless tracked",
		committed: tree{"dist/kept": "1", "was/file": "1", "old.log": "1"},
		disk:      tree{".gitignore": "dist\nbuild/\n*.log\nwas\n", "dist/new": "1", "build/a/b": "1", "new.log": "1"},
		prepare:   func(f *fixture) { f.remove("was"); f.write(tree{"was": "a folder"}) },
		stored:    ".gitignore dist/kept old.log",
		excluded:  reasons{"dist/new": stage.Ignored, "build/": stage.Ignored, "new.log": stage.Ignored, "was": stage.Ignored},
		unopened:  []string{"dist/new", "build", "build/a/b", "new.log"}, grade: repo.Complete,
	}, {
		name:      "generated, unless tracked",
		committed: tree{"t/node_modules/x": "1"},
		disk:      tree{"node_modules/x": "1", "d/__pycache__/x": "1", "c/CACHEDIR.TAG": "1", "env/pyvenv.cfg": "1", "env/lib/x": "1"},
		stored:    "t/node_modules/x",
		excluded:  reasons{"node_modules/": stage.Generated, "d/__pycache__/": stage.Generated, "c/": stage.Generated, "env/": stage.Generated},
		unopened:  []string{"node_modules/x", "env/lib/x"}, grade: repo.Partial,
	}, {
		name:      "large, unless committed",
		committed: tree{"old": strings.Repeat("o", 11), "edited": strings.Repeat("e", 11)},
		disk:      tree{"new": strings.Repeat("n", 11), "edited": strings.Repeat("E", 11), "fits": strings.Repeat("f", 10)},
		prepare:   func(f *fixture) { f.git("config", "sprawl.maxFileSize", "10") },
		stored:    "fits old", excluded: reasons{"new": stage.Large, "edited": stage.Large}, grade: repo.Complete,
	}, {
		name: "large, sensitive or ignored, with no vault",
		disk: tree{".gitignore": "data\n", "big": strings.Repeat("n", 101), "key": token(1), "data/x": "1"},
		prepare: func(f *fixture) {
			f.git("config", "sprawl.maxFileSize", "100")
			f.git("config", "sprawl.vault", "false")
		},
		stored: ".gitignore", excluded: reasons{"big": stage.Large, "key": stage.Sensitive, "data/": stage.Ignored},
		unopened: []string{"data/x"}, grade: repo.Partial,
	}, {
		name:     "sensitive",
		disk:     tree{".env": "A=1", "key": token(1), "vault/x": "plain", ".gitattributes": "vault/* filter=git-crypt\n"},
		stored:   ".gitattributes",
		excluded: reasons{".env": stage.Sensitive, "key": stage.Sensitive, "vault/x": stage.Sensitive}, grade: repo.Complete,
	}, {
		name: "what only looks secret or generated",
		disk: tree{
			"go.sum": "example.com/m v1.0.0 h1:" + token(2)[4:] + "abcdefg=\n", "a.py": "token = request.token\n",
			".env.example": "KEY=\n", "bin/run.sh": "exit\n",
		},
		stored: ".env.example a.py bin/run.sh go.sum", grade: repo.Complete,
	}, {
		name:   "links",
		disk:   tree{"loop": "-> .", "out": "-> /nowhere", "to-git": "-> .git", ".env": "-> elsewhere"},
		stored: ".env loop out to-git", grade: repo.Complete,
	}, {
		name: "a FIFO",
		disk: tree{"f": "1"},
		prepare: func(f *fixture) {
			if err := exec.Command("mkfifo", f.path("pipe")).Run(); err != nil {
				f.Skip(err)
			}
		},
		stored: "f", excluded: reasons{"pipe": stage.Special}, unopened: []string{"pipe"}, grade: repo.Partial,
	}, {
		name:   "names that git refuses",
		disk:   tree{"f": "1", "git~1/x": "1", ".git.": "1", "d/.gitmodules": "-> x"},
		stored: "f", excluded: reasons{"git~1/": stage.Unreadable, ".git.": stage.Unreadable, "d/.gitmodules": stage.Unreadable}, grade: repo.Partial,
	}, {
		name:      "a file that will not open",
		committed: tree{"f": "1", "bad": "old"},
		disk:      tree{"bad": "new"},
		prepare: func(f *fixture) {
			f.onOpen = func(path string) error {
				if path == "bad" {
					return errors.New("bad sector")
				}
				return nil
			}
		},
		stored: "f", excluded: reasons{"bad": stage.Unreadable}, grade: repo.Partial,
	}, {
		name:      "no permission",
		committed: tree{"f": "1", "shut": "1", "closed/x": "1", "listed/x": "1"},
		prepare: func(f *fixture) {
			if os.Geteuid() == 0 {
				f.Skip("modes do not bind root")
			}
			for name, perm := range map[string]fs.FileMode{"shut": 0, "closed": 0, "listed": 0o400} {
				ok(f, os.Chmod(f.path(name), perm))
				f.Cleanup(func() { ok(f, os.Chmod(f.path(name), 0o755)) })
			}
		},
		stored: "f", excluded: reasons{"shut": stage.Unreadable, "closed/": stage.Unreadable, "listed/x/": stage.Unreadable}, grade: repo.Partial,
	}, {
		name:    "a nested repository, under its own rules",
		disk:    tree{".gitignore": "*.c\n", "in/.gitignore": "*.o\n", "in/a.c": "1", "in/a.o": "1"},
		prepare: func(f *fixture) { f.git("init", "-q", "in") },
		stored:  ".gitignore in/.gitignore in/a.c", excluded: reasons{"in/": stage.Nested, "in/a.o": stage.Ignored}, grade: repo.Complete,
	}, {
		name:      "another worktree",
		committed: tree{"f": "1"},
		prepare:   func(f *fixture) { f.git("worktree", "add", "-q", "other") },
		stored:    "f", excluded: reasons{"other/": stage.Worktree}, unopened: []string{"other/f"}, grade: repo.Complete,
	}} {
		t.Run(c.name, func(t *testing.T) {
			f := start(t, c.committed)
			if f.write(c.disk); c.prepare != nil {
				c.prepare(f)
			}
			settle()
			for range 2 {
				s := f.agreed()
				equal(t, f.stored(s), c.stored)
				equal(t, f.excluded(s), c.excluded)
			}
			for _, path := range c.unopened {
				equal(t, f.opened[path], false)
			}
			checkpoint, err := f.WavePre(f.ctx, repo.Request{})
			ok(t, err)
			equal(t, checkpoint.Grade, c.grade)
		})
	}
}

func TestAFileThatKeepsChangingIsNeverStoredTorn(t *testing.T) {
	f := start(t, nil)
	const size = 1 << 20
	f.write(tree{"busy": strings.Repeat("a", size)})
	file, err := os.OpenFile(f.path("busy"), os.O_WRONLY|os.O_APPEND, 0)
	ok(t, err)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for err := error(nil); err == nil; {
			_, err = file.WriteString("a")
		}
	}()
	s := f.capture()
	ok(t, file.Close())
	<-stopped
	if n := f.node(s, "busy"); n.Reason != stage.Unreadable {
		equal(t, strings.Trim(f.git("cat-file", "blob", n.ID.String()), "a"), "")
	}
	f.checkAgainstDisk(f.capture())
}

func TestOddNamesAndContentRoundTrip(t *testing.T) {
	f := start(t, nil)
	f.git("config", "core.autocrlf", "true")
	f.write(tree{
		"naïve/日本語": "1", "a:b": "1", "tab\tand\nline": "1", "-": "", "CON": "1", "crlf": "a\r\nb\r\n", "empty/inside/": "",
		strings.Repeat("n", 255): "1", ".gitattributes": "* text\n", "streamed": strings.Repeat("0123456789\n", 900_000),
	})
	if os.WriteFile(f.path("latin\xe9"), nil, 0o644) == nil {
		ok(t, os.Mkdir(f.path("\xff"), 0o700))
	}
	f.capture()
	s := f.agreed()
	equal(t, f.excluded(s), nil)
	f.checkAgainstDisk(s)
}

func TestAnUnmodifiedLFSFileIsItsPointer(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil {
		t.Skip("git-lfs is not installed")
	}
	f := start(t, nil)
	f.git("lfs", "install", "--local")
	f.write(tree{".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "one", "b.bin": "two"})
	f.git("add", "-A")
	f.git("commit", "-qm", "first")
	isPointer := func(name fsguard.Address) bool {
		settle()
		n := f.node(f.agreed(), name)
		equal(t, n.ID.String() == f.git("rev-parse", ":"+string(name)), n.LFS)
		return n.LFS
	}
	equal(t, isPointer("a.bin"), true)
	f.write(tree{"a.bin": "uno"})
	equal(t, isPointer("a.bin"), false)
	f.git("add", "a.bin")
	equal(t, isPointer("a.bin"), true)
	f.git("reset", "-q")
	equal(t, isPointer("a.bin"), false)

	f.remove(".git/lfs/objects")
	f.git("rm", "-q", "--cached", "a.bin")
	f.remove(".git/lfs/objects")
	equal(t, isPointer("b.bin"), false)
}

func TestAScopeIsLiteralAndNothingOutsideItIsRead(t *testing.T) {
	f := start(t, tree{"notes[1]": "old", "notes1": "old", "d/gone": "old", "d/kept": "old", "e/x": "old"})
	f.write(tree{"notes[1]": "new", "notes1": "new", "d/kept": "new", "e/x": "new", "e/y": "new", "other": token(1)})
	f.remove("d/gone")
	var s *stage.Snapshot
	opened := f.opens(func() { s = f.capture("notes[1]", "d/gone", "e", "e/x", "never/was") })
	equal(t, opened, map[string]bool{".git/index": true, "notes[1]": true, "e/x": true, "e/y": true})
	equal(t, s.Manifest.Scope, stage.Scope{"d/gone", "e", "never/was", "notes[1]"})
	equal(t, f.git("diff", "--name-status", "HEAD", s.Tree.String()), "D\td/gone\nM\te/x\nA\te/y\nM\tnotes[1]")

	for scope, code := range map[fsguard.Address]errs.Code{"../x": errs.Invalid, ".git/config": errs.Reserved, "d/.x.sprawl.part": errs.Reserved} {
		_, err := f.try(repo.Request{Scope: stage.Scope{scope}}, true)
		equal(t, errs.CodeOf(err), code)
	}
}
