package fsguard

import (
	"os"
	"sync"
)

// Root often works in an ordinary user's folder, as in a container. What it
// creates there takes the folder's owner and group, or that user's git and
// sprawl could not go on. Other users cannot give files away, and skip all this.
//
// The owner is read from the open folder and set on the open entry, so a link
// that the user swaps in cannot win them a file elsewhere.

var isRoot, ownGroup = os.Geteuid() == 0, uint32(os.Getegid())

// handover is held from making a folder until it has its owner, so that no
// other goroutine takes it for root's in between.
var handover sync.RWMutex

// foreign returns the folder that stat describes, and whether what we create in
// it is to be given away. A folder like /tmp is everybody's, and hands on nothing.
func foreign(stat func() (Stat, error)) (Stat, bool) {
	if !isRoot {
		return Stat{}, false
	}
	handover.RLock()
	defer handover.RUnlock()
	const public = 0o1002 // sticky, and writable by all
	folder, err := stat()
	return folder, err == nil && folder.Perm&public != public && (folder.UID != 0 || folder.GID != ownGroup)
}

func foreignDir(dir *os.File) (Stat, bool) {
	return foreign(func() (Stat, error) { return statFile(dir) })
}

// createIn creates a new file, and gives it to the owner of dir.
func createIn(dir *os.File, name, path string, flag int, perm uint32) (*os.File, error) {
	file, err := openAt(dir, name, path, flag|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return nil, err
	}
	if folder, give := foreignDir(dir); give {
		if err := setOwner(file, folder); err != nil {
			_, _ = file.Close(), removeAt(dir, name, false)
			return nil, err
		}
	}
	return file, nil
}

func mkdirIn(dir *os.File, name string, perm uint32) error {
	return makeIn(dir, name, Folder, func() error { return mkdirAt(dir, name, perm) })
}

func symlinkIn(dir *os.File, name, target string) error {
	return makeIn(dir, name, Link, func() error { return symlinkAt(dir, name, target) })
}

// makeIn has create make a folder or link, and gives it to the owner of dir.
func makeIn(dir *os.File, name string, kind Kind, create func() error) error {
	folder, give := foreignDir(dir)
	if !give {
		return create()
	}
	handover.Lock()
	defer handover.Unlock()
	if err := create(); err != nil {
		return err
	}
	err := withEntry(dir, name, kind, func(made *os.File) error { return setOwner(made, folder) })
	if err != nil {
		_ = removeAt(dir, name, kind == Folder)
	}
	return err
}
