//go:build linux || darwin

package fsguard

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// accessACL is the attribute in which Linux keeps a file's ACL.
const accessACL = "system.posix_acl_access"

// ofTheBytes begins the attributes that vouch for a file's content or hold it,
// and so must not pass to other content.
var ofTheBytes = []string{
	"security.capability", "security.ima", "security.evm", "user.checksum.", "user.shatag.",
	"trusted.overlay.", "user.overlay.", "com.apple.cs.", "com.apple.decmpfs",
}

// Owned reports whether name belongs to this user, by the rule with which git trusts a
// repository. Root also owns what belongs to whoever ran sudo.
func (s *Store) Owned(name string) (bool, error) {
	st, err := s.Info(name)
	return int(st.UID) == os.Geteuid() || isRoot && strconv.Itoa(int(st.UID)) == os.Getenv("SUDO_UID"), err
}

// unlessRefused keeps only the errors of a failing or full disk. Any other says
// that this user or filesystem cannot do it, which must not stop the write.
func unlessRefused(err error) error {
	if diskFull(err) || errors.Is(err, unix.EIO) {
		return err
	}
	return nil
}

// withEntry calls act with the entry itself, never what a link points to. It
// does nothing if the entry is no longer of this kind.
func withEntry(dir *os.File, name string, kind Kind, act func(*os.File) error) error {
	entry, err := openFile(fd(dir), name, name, entryFlags, 0)
	if err != nil {
		return unlessRefused(err)
	}
	defer entry.Close()
	if st, err := statFile(entry); err != nil || st.Kind != kind {
		return unlessRefused(err)
	}
	return act(entry)
}

// setOwner gives f the owner and group of like, or failing that its group.
func setOwner(f *os.File, like Stat) error {
	err := chown(f, int(like.UID), int(like.GID))
	if err != nil && unlessRefused(err) == nil {
		err = chown(f, -1, int(like.GID))
	}
	return unlessRefused(err)
}

// inherit gives heir, which is new and described by made, the owner, group and
// attributes of old, the entry name of dir. The caller sets the mode afterwards,
// since a new owner clears setuid and an ACL brings its own bits.
func inherit(heir *os.File, made Stat, dir *os.File, name string, old Stat) error {
	if made.UID != old.UID || made.GID != old.GID {
		if err := setOwner(heir, old); err != nil {
			return err
		}
	}
	// Most files have no attributes, which takes one call each to learn.
	if made.Kind != old.Kind || none(unix.Llistxattr(dir.Name()+"/"+name, nil)) && none(unix.Flistxattr(fd(heir), nil)) {
		return nil
	}
	return withEntry(dir, name, old.Kind, func(from *os.File) error {
		return copyAttributes(attributesOf(from), attributesOf(heir))
	})
}

func none(size int, err error) bool {
	return err == nil && size == 0 || errors.Is(err, errors.ErrUnsupported)
}

func copyAttributes(from, to attributes) error {
	list, err := readSized(from.list)
	if err != nil {
		return unlessRefused(err)
	}
	names := strings.FieldsFunc(string(list), func(r rune) bool { return r == 0 })
	if i := slices.Index(names, accessACL); i >= 0 {
		// Last, since it may take away the right to set the others.
		names = append(slices.Delete(names, i, i+1), accessACL)
	}
	// The folder's default ACL has given the heir one that the old file may lack.
	if err := unlessRefused(to.remove(accessACL)); err != nil {
		return err
	}
	for _, name := range names {
		if slices.ContainsFunc(ofTheBytes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			continue
		}
		if err := unlessRefused(copyAttribute(from, to, name)); err != nil {
			return err
		}
	}
	return nil
}

// copyAttribute leaves a value that is right already, such as a security label
// whose setting would be audited.
func copyAttribute(from, to attributes, name string) error {
	want, err := readSized(func(buf []byte) (int, error) { return from.get(name, buf) })
	if err != nil {
		return err
	}
	have, err := readSized(func(buf []byte) (int, error) { return to.get(name, buf) })
	if err == nil && bytes.Equal(have, want) {
		return nil
	}
	return to.set(name, want)
}

// readSized calls read, which given no buffer tells the size that it needs.
func readSized(read func([]byte) (int, error)) ([]byte, error) {
	size, err := read(nil)
	if err != nil || size == 0 {
		return nil, err
	}
	buf := make([]byte, size)
	size, err = read(buf)
	if err != nil {
		return nil, err
	}
	return buf[:size], nil
}
