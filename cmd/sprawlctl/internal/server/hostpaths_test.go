package server

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestAnErrorKeepsNoHostPath(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the folders are Unix paths")
	}
	denied := fmt.Errorf("%w", &fs.PathError{Op: "open", Path: "/mnt/big disk/git/config", Err: fs.ErrPermission})
	f := folders{}.with("/srv/my code", "..").with("/srv/my code/app", ".").with("/tmp", "~").with("/", "?").with("", "?").and(denied)
	for text, want := range map[string]string{
		"open /srv/my code/app/a.txt: gone":      "open ./a.txt: gone",
		"/srv/my code/app-try exists":            "../app-try exists",
		"nothing in /srv/my code/app.":           "nothing in ..",
		`read "/opt/other one/x" (/etc/y)`:       `read "…/x" (…/y)`,
		`open C:\Users\me\x: gone`:               `open …\x: gone`,
		denied.Error():                           "open …/config: permission denied",
		"cc -I/srv/my code/app/x /tmp/y z/tmp/y": "cc -I./x ~/y z/tmp/y",
		"refs/heads/main and a / b":              "refs/heads/main and a / b",
	} {
		if got := f.hideAll(text); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}

// The fixture fails any reply that shows the workspace's path.
func TestTitlesCommandsAndFailuresOfTheDiskShowNoHostPath(t *testing.T) {
	f := serve(t, timeline.Options{})
	file, relative := strconv.Quote(filepath.Join(f.dir, "a.txt")), "."+string(filepath.Separator)+"a.txt"
	id := f.post(checkpoints, "{'title':"+file+"}").is(200, "title", relative).at("id")
	f.post(steps+"/begin", "{'title':'fix /login','command':['cat',"+file+"]}").is(200, "title", "fix /login", "command.1", relative)
	gittest.Tree{"a.txt": "new\n"}.Write(t, f.dir)
	f.get(steps + "/" + f.post(steps+"/end", "").is(200).at("step")).is(200)
	f.get(checkpoints + "/" + id).is(200)
	f.get(checkpoints).is(200)
	f.post(checkpoints+"/preview", "{'kind':'undo'}").is(200, "subject.command.1", relative)

	config := filepath.Join(f.dir, ".git", "config")
	sound, err := os.ReadFile(config)
	if err != nil {
		t.Fatal(err)
	}
	gittest.Tree{".git/config": "[broken"}.Write(t, f.dir)
	if a := f.post(checkpoints, ""); a.status == 200 {
		t.Error("a broken config gave no failure")
	}
	gittest.Tree{".git/config": string(sound)}.Write(t, f.dir)
}

func TestAPlainFolderIsServedWithoutNamingTheHome(t *testing.T) {
	dir, resolved, link := t.TempDir(), filepath.Join(t.TempDir(), "my private place"), filepath.Join(t.TempDir(), "private link")
	if err := errors.Join(os.Mkdir(resolved, 0o700), os.Symlink(resolved, link)); err != nil {
		t.Skip(err)
	}
	t.Setenv("SPRAWL_HOME", link)
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(dir))
	gittest.Tree{"a.txt": "one\n"}.Write(t, dir)
	f := serveIn(t, dir, timeline.Options{})
	f.step(gittest.Tree{"a.txt": "two\n"})
	replies := []answer{
		f.post(checkpoints+"/undo", "{'confirm':true}").is(200, "change_count", "1"),
		f.post(checkpoints, "{'title':"+strconv.Quote(link)+"}").is(200, "title", "$SPRAWL_HOME"),
		f.post(checkpoints, "{'title':"+strconv.Quote(resolved)+"}").is(200, "title", "$SPRAWL_HOME"),
		f.get("/api/v1/runs").is(200),
		f.get(checkpoints).is(200),
	}
	if _, err := os.Stat(filepath.Join(dir, ".git")); stores.InHome(t, dir) == (err == nil) {
		t.Errorf("only a git store needs a .git, and looking for one gave %v", err)
	}

	ledger := filepath.Join(stores.State(t, dir), "ledger")
	if err := errors.Join(os.RemoveAll(ledger), os.WriteFile(ledger, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	failed := f.post(checkpoints, "")
	if failed.status == 200 {
		t.Error("a broken store gave no failure")
	}
	for _, a := range append(replies, failed, f.get(checkpoints)) {
		if strings.Contains(a.text, "private") {
			t.Errorf("a reply names the home: %s", a.text)
		}
	}
}
