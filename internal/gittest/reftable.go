package gittest

import (
	"bytes"
	"os/exec"
	"sync"
	"testing"
)

// HasReftable reports whether the git on the PATH can make and verify a
// reftable repository, as it can from version 2.47.
var HasReftable = sync.OnceValue(func() bool {
	usage, _ := exec.Command("git", "refs", "-h").CombinedOutput()
	return bytes.Contains(usage, []byte("git refs verify"))
})

// Reftable is [Repo] with the refs in git's reftable format. Options go to
// `git init`. The test is skipped unless [HasReftable], and ends with
// `git refs verify` as well.
func Reftable(t testing.TB, files Tree, options ...string) string {
	t.Helper()
	if !HasReftable() {
		t.Skip("needs a git that has reftable")
	}
	dir := repo(t, files, append(options, "--ref-format=reftable"))
	t.Cleanup(func() { Git(t, dir, "refs", "verify", "--strict") })
	return dir
}
