package gittest

import (
	"os/exec"
	"strconv"
	"strings"
)

// stat returns what GNU stat prints, or "". A test that asked sprawl what the
// filesystem can do would excuse a fault in that very answer.
func stat(args ...string) string {
	out, _ := exec.Command("stat", args...).Output()
	return strings.TrimSpace(string(out))
}

// HasBirthTime reports whether the filesystem is known to keep when path was made.
func HasBirthTime(path string) bool {
	born, _ := strconv.ParseInt(stat("-c", "%W", path), 10, 64)
	return born > 0
}

// OnExt4 reports whether path is known to lie on ext4, or on a forerunner of it.
func OnExt4(path string) bool { return stat("-f", "-c", "%T", path) == "ext2/ext3" }
