package owner

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"path"
	"slices"

	"github.com/zeebo/blake3"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner/reftable"
)

// Stamps tell by lstat alone that what was read from some paths is still true.
// Stamp a path before reading it. The zero value vouches for nothing.
type Stamps struct {
	now     int64
	trusted bool
	list    []stamp
}

type stamp struct {
	path string // absolute
	sum  string // see summary
}

// NewStamps starts an empty list. now is the time by the filesystem's own clock, in
// nanoseconds, taken before the first path is stamped.
func NewStamps(now int64) *Stamps { return &Stamps{now: now, trusted: true} }

// Add stamps names in dir, which may be absent. A folder's stamp covers its list of
// names, and so whatever is renamed into it.
func (s *Stamps) Add(dir *fsguard.Store, names ...string) {
	for _, name := range names {
		s.add(dir, name)
	}
}

// add describes what name leads to.
func (s *Stamps) add(dir *fsguard.Store, name string) fsguard.Stat {
	st, err := dir.Info(name)
	s.trusted = s.trusted && (err == nil || absent(err)) && (st.Kind == fsguard.Missing || st.SettledAt(s.now))
	s.trusted = s.trusted && (st.Kind != fsguard.Folder || dir.FolderTimesMove(name))
	s.list = append(s.list, stamp{dir.Path(name), summary(st)})
	if st.Kind != fsguard.Link {
		return st
	}
	target, err := fsguard.RealPath(dir.Path(name))
	if err != nil {
		s.trusted = false
		return fsguard.Stat{}
	}
	return s.add(dir.At(target), "")
}

// addTree stamps name and all below it.
func (s *Stamps) addTree(dir *fsguard.Store, name string) { s.walk(dir, name, true, nil) }

// addFolders stamps the folder name and the folders below it, apart from those in
// skip. That covers files which are only ever replaced by a rename, as refs are.
func (s *Stamps) addFolders(dir *fsguard.Store, name string, skip ...string) {
	s.walk(dir, name, false, skip)
}

func (s *Stamps) walk(dir *fsguard.Store, name string, files bool, skip []string) {
	if s.add(dir, name).Kind != fsguard.Folder {
		return
	}
	children, err := dir.Names(name)
	s.trusted = s.trusted && err == nil
	for _, child := range children {
		child = path.Join(name, child)
		st, err := dir.Info(child)
		s.trusted = s.trusted && err == nil
		switch {
		case slices.Contains(skip, child):
		case st.Kind == fsguard.Folder:
			s.walk(dir, child, files, skip)
		case files:
			s.add(dir, child)
		}
	}
}

func summary(st fsguard.Stat) string {
	sum := []byte{byte(st.Kind)}
	for _, n := range [...]int64{int64(st.Perm), st.Size, st.Mtime, st.Ctime, int64(st.Inode)} {
		sum = binary.AppendVarint(sum, n)
	}
	return fmt.Sprintf("%x", sum)
}

// Hold reports whether every path is certainly as it was. It costs one lstat for
// each. disk is any store, and nothing in it is touched.
func (s *Stamps) Hold(disk *fsguard.Store) bool {
	return s != nil && s.trusted && !slices.ContainsFunc(s.list, func(was stamp) bool {
		st, err := disk.At(was.path).Info("")
		return err != nil && !absent(err) || summary(st) != was.sum
	})
}

// MarshalBinary gives no bytes for stamps that vouch for nothing. It cannot fail.
func (s Stamps) MarshalBinary() (data []byte, _ error) {
	if !s.trusted {
		return nil, nil
	}
	for _, one := range s.list {
		data = append(data, one.path+"\x00"+one.sum+"\x00"...)
	}
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), nil
}

// UnmarshalBinary leaves the zero value if data is empty or damaged.
func (s *Stamps) UnmarshalBinary(data []byte) error {
	*s = Stamps{}
	if len(data) == 0 {
		return nil
	}
	end := len(data) - crc32.Size
	if end < 0 || binary.BigEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return errors.New("the list of stamps is damaged")
	}
	for pair := range slices.Chunk(bytes.Split(data[:end], []byte{0}), 2) {
		if len(pair) == 2 {
			s.list = append(s.list, stamp{string(pair[0]), string(pair[1])})
		}
	}
	s.trusted = true
	return nil
}

// StampLooseRefs stamps what holds this worktree's HEAD and refs, sprawl's own aside, and
// the stash, less what [GitDir.PackedDigest] covers. The git folder itself is left out,
// since `git status` changes it.
func (d *GitDir) StampLooseRefs(s *Stamps) {
	s.Add(d.Git, "HEAD")
	s.Add(d.Common, "logs/"+StashRef)
	if d.linked {
		s.Add(d.Git, tablesList)
	}
	for _, home := range d.homes() {
		s.addFolders(home, "refs", path.Clean(OwnRefs))
	}
}

// PackedDigest stamps the files in which the owner's refs may lie beside sprawl's. The
// digest changes when the owner's do, and seldom with a pin. It parses next to nothing.
func (d *GitDir) PackedDigest(s *Stamps) (digest string, err error) {
	s.Add(d.Common, packedName, tablesList)
	sum := blake3.New()
	if d.reftable {
		err = withStack(d.Common, func(stack *reftable.Stack) error { return stack.Summarize(sum, OwnRefs, StashRef) })
	} else {
		err = fileRefs{d}.withPacked(func(p packedRefs) error {
			start, startErr := p.seek(OwnRefs)
			end, endErr := p.seek(path.Clean(OwnRefs) + "0") // the byte after "/"
			_, _ = sum.Write(p.records[:start])
			_, _ = sum.Write(p.records[end:])
			return cmp.Or(startErr, endErr)
		})
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

// OwnRefs is where sprawl keeps refs of its own.
const OwnRefs = "refs/sprawling/"
