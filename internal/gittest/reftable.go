package gittest

import (
	"fmt"
	"os/exec"
	"sync"
	"testing"
)

// HasReftable reports whether the git on the PATH can make, verify and migrate
// a reftable repository with its logs, as it can from version 2.48.
var HasReftable = sync.OnceValue(func() bool {
	var major, minor int
	version, _ := exec.Command("git", "version").Output()
	_, _ = fmt.Sscanf(string(version), "git version %d.%d", &major, &minor)
	return major > 2 || major == 2 && minor >= 48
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
