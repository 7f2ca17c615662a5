package fsguard_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/fsguard"
)

func give(t *testing.T, path string, uid, gid int) {
	t.Helper()
	if os.Geteuid() != 0 || os.Lchown(path, uid, gid) != nil {
		t.Skip("only root can give files away")
	}
}

func ownerOf(t *testing.T, root *fsguard.Root, a fsguard.Address) string {
	t.Helper()
	st := look(t, root, a)
	return fmt.Sprintf("%d:%d", st.UID, st.GID)
}

func setAttribute(t *testing.T, path, name, value string) {
	t.Helper()
	if err := unix.Lsetxattr(path, name, []byte(value), 0); err != nil {
		t.Skipf("no %s here: %v", name, err)
	}
}

func attribute(path, name string) string {
	buf := make([]byte, 1024)
	n, err := unix.Lgetxattr(path, name, buf)
	if err != nil {
		return "none"
	}
	return string(buf[:n])
}

// acl encodes the bits of perm, and full rights for one more user.
func acl(perm, user uint32) string {
	const nobody = ^uint32(0)
	out := binary.LittleEndian.AppendUint32(nil, 2)
	for _, e := range [][3]uint32{{1, perm >> 6, nobody}, {2, 7, user}, {4, 0, nobody}, {0x10, perm >> 3 & 7, nobody}, {0x20, perm & 7, nobody}} {
		out = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(out, e[0]|e[1]<<16), e[2])
	}
	return string(out)
}

func TestAReplacedFileKeepsItsAttributesAndGainsNone(t *testing.T) {
	const access = "system.posix_acl_access"
	needOrdinaryUser(t)
	root, b := workspace(t, tree{"marked": "old", "bare": "old"})
	at := func(name string) string { return filepath.Join(root.Path(), name) }
	setAttribute(t, at("marked"), "user.note", "kept")
	setAttribute(t, at("marked"), "user.checksum.md5", "of the old bytes")
	setAttribute(t, at("marked"), access, acl(0o440, 1234))
	setAttribute(t, at(""), "system.posix_acl_default", acl(0o777, 5678))
	for _, a := range []fsguard.Address{"marked", "bare", "new"} {
		ok(t, write(b, a, "new", look(t, root, a)))
	}
	ok(t, b.Commit())
	equal(t, attribute(at("marked"), "user.note"), "kept")
	equal(t, attribute(at("marked"), "user.checksum.md5"), "none")
	equal(t, attribute(at("marked"), access), acl(0o644, 1234))
	equal(t, attribute(at("bare"), access), "none")
	equal(t, attribute(at("new"), access), acl(0o644, 5678))
}

func TestRootReplacesAFileOrLinkInItsOwnersName(t *testing.T) {
	root, b := workspace(t, tree{"f": "old", "l": "-> f"})
	file, link := filepath.Join(root.Path(), "f"), filepath.Join(root.Path(), "l")
	give(t, root.Path(), 11, 12)
	give(t, file, 21, 22)
	give(t, link, 31, 32)
	setAttribute(t, file, "security.capability", "\x01\x00\x00\x02\x00\x04"+strings.Repeat("\x00", 14))
	setAttribute(t, link, "trusted.note", "kept")
	ok(t, b.Write("f", strings.NewReader("new"), 0o6755, look(t, root, "f")))
	ok(t, b.Symlink("l", "elsewhere", look(t, root, "l")))
	ok(t, b.Commit())
	equal(t, ownerOf(t, root, "f"), "21:22")
	equal(t, look(t, root, "f").Perm, 0o6755)
	equal(t, attribute(file, "security.capability"), "none")
	equal(t, ownerOf(t, root, "l"), "31:32")
	equal(t, attribute(link, "trusted.note"), "kept")
	equal(t, attribute(file, "trusted.note"), "none")
}

func TestAUserWhoCannotKeepTheOwnerKeepsTheGroup(t *testing.T) {
	dir, err := os.MkdirTemp("/tmp", "shared")
	ok(t, err)
	t.Cleanup(func() { ok(t, os.RemoveAll(dir)) })
	tree{"f": "old"}.Write(t, dir)
	give(t, dir, 65534, 0)
	give(t, filepath.Join(dir, "f"), 21, 22)
	groups, err := syscall.Getgroups()
	ok(t, err)
	ok(t, syscall.Setgroups([]int{22}))
	t.Cleanup(func() { ok(t, syscall.Setgroups(groups)) })
	needOrdinaryUser(t)
	root := open(t.Context(), t, dir)
	b := root.NewBatch()
	ok(t, write(b, "f", "new", look(t, root, "f")))
	ok(t, b.Commit())
	equal(t, ownerOf(t, root, "f"), "65534:22")
}

func TestRootGivesAwayOnlyWhatItCreatesInAUsersFolder(t *testing.T) {
	root, b := workspace(t, tree{"theirs/old": "", "theirs/link": "-> ../roots", "roots": "", "public/": ""})
	store, mine := fsguard.OpenStore(t.Context(), root.Path()), ownerOf(t, root, "roots")
	give(t, store.Path("theirs"), 11, 12)
	give(t, store.Path("public"), 11, 12)
	ok(t, store.SetPerm("public", 0o1777))
	for _, name := range []string{"theirs/old", "theirs/link", "theirs/a/file", "public/a/file"} {
		f, err := store.Filesystem().Create(name)
		ok(t, err)
		ok(t, f.Close())
	}
	ok(t, store.Filesystem().Symlink("../../roots", "theirs/b/link"))
	ok(t, write(b, "public/b/file", "", stat{}))
	ok(t, b.Commit())
	for _, a := range []fsguard.Address{"theirs/a", "theirs/a/file", "theirs/b", "theirs/b/link"} {
		equal(t, ownerOf(t, root, a), "11:12")
	}
	for _, a := range []fsguard.Address{"roots", "theirs/old", "public/a", "public/a/file", "public/b", "public/b/file"} {
		equal(t, ownerOf(t, root, a), mine)
	}
}
