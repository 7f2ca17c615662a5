//go:build torture && linux

package ground

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

// The Windows build's own tests take too long for this package: run
// scripts/wine.sh ./... for those.
func TestWindowsBuildUndoesACommandUnderWine(t *testing.T) {
	long(t)
	need(t, "go", "git", "wine", "x86_64-w64-mingw32-ld")
	bin := t.TempDir()
	tool(t, "env", "GOOS=windows", "GOARCH=amd64", "go", "build", "-o", bin, "./cmd/sprawlctl")
	script, err := filepath.Abs(filepath.Join(moduleRoot, "scripts/wine.sh"))
	must(t, err)
	// Wine takes the Unix path of the workspace as one on its drive Z.
	sprawl := program{path: filepath.Join(bin, "sprawlctl")}
	cache := tool(t, "sh", "-c", `echo "${XDG_CACHE_HOME:-$HOME/.cache}"`)
	t.Setenv("XDG_CACHE_HOME", cache)
	wrapper := strings.Join([]string{"#!/bin/sh\nexec", script, "--run", sprawl.path + ".exe", `"$@"`}, " ")
	must(t, os.WriteFile(sprawl.path, []byte(wrapper), 0o755))

	before := gittest.Tree{"a.txt": "one\r\n", "b.txt": "two\n", "src/Ünï.go": "three"}
	after := gittest.Tree{"a.txt": "changed\r\n", "B.TXT": "two\n", "new/": ""}
	dir := gittest.Repo(t, before)
	t.Chdir(dir)
	first := sprawl.run(t, ".", "checkpoint")
	sprawl.run(t, ".", "run", "--", "cmd", "/c", "echo changed>a.txt& ren b.txt c& ren c B.TXT& rmdir /s /q src& mkdir new")
	after.Check(t, dir)
	sprawl.run(t, ".", "undo")
	before.Check(t, dir)
	sprawl.run(t, ".", "redo")
	after.Check(t, dir)
	sprawl.run(t, ".", "rewind", first.ID)
	before.Check(t, dir)
	sprawl.run(t, ".", "gc")
	sprawl.run(t, ".", "verify")
	if status := gittest.Git(t, dir, "status", "--porcelain"); status != "" {
		t.Errorf("git sees changes:\n%s", status)
	}
}
