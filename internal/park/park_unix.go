//go:build linux || darwin

package park

import (
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

type identity struct{ device, inode uint64 }

type descriptor struct {
	file   *os.File
	of     identity
	access int
}

// lot is global because the locks are the process's.
var lot struct { //nolint:gochecknoglobals // see above
	sync.Mutex
	parked []descriptor
}

// Reuse returns a parked descriptor of a file, or nil. access is [os.O_RDONLY] or
// [os.O_RDWR], and identify is called only if anything is parked.
func Reuse(access int, identify func() (device, inode uint64)) *os.File {
	lot.Lock()
	defer lot.Unlock()
	if len(lot.parked) == 0 {
		return nil
	}
	var id identity
	id.device, id.inode = identify()
	i := slices.IndexFunc(lot.parked, func(d descriptor) bool { return d.of == id && d.access == access })
	if i < 0 {
		return nil
	}
	f := lot.parked[i].file
	lot.parked = slices.Delete(lot.parked, i, i+1)
	return f
}

// Close closes f, or parks it. An idle database has no lock, and may at any moment.
func Close(f *os.File) error {
	if !Locked(f) && !IsDatabase(f) {
		return f.Close()
	}
	flags, err := unix.FcntlInt(f.Fd(), unix.F_GETFL, 0)
	if err != nil {
		return f.Close()
	}
	_, err = f.Seek(0, io.SeekStart)
	lot.Lock()
	lot.parked = append(lot.parked, descriptor{f, identify(int(f.Fd())), flags & unix.O_ACCMODE})
	lot.Unlock()
	Sweep()
	return err
}

// Sweep closes the parked descriptors of files that the process has no other of.
func Sweep() {
	lot.Lock()
	defer lot.Unlock()
	if len(lot.parked) == 0 {
		return
	}
	open := map[identity]bool{}
	for _, fd := range descriptors() {
		if !slices.ContainsFunc(lot.parked, func(d descriptor) bool { return int(d.file.Fd()) == fd }) {
			open[identify(fd)] = true
		}
	}
	lot.parked = slices.DeleteFunc(lot.parked, func(d descriptor) bool {
		if !open[d.of] {
			_ = d.file.Close() // whatever was written has been synced
		}
		return !open[d.of]
	})
}

// descriptors lists the process's, or without /proc all that it is likely to have.
func descriptors() (fds []int) {
	folder := "/dev/fd"
	if runtime.GOOS == "linux" {
		folder = "/proc/self/fd"
	}
	entries, err := os.ReadDir(folder)
	for fd := 0; err != nil && fd < 4096; fd++ {
		fds = append(fds, fd)
	}
	for _, e := range entries {
		fd, _ := strconv.Atoi(e.Name())
		fds = append(fds, fd)
	}
	return fds
}

func identify(fd int) identity {
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st)                 // one that is closed is no file's
	return identity{uint64(st.Dev), st.Ino} //nolint:unconvert // the type differs between systems
}

// Locked reports whether any byte of the file has a record lock that is not f's own.
func Locked(f *os.File) bool { return Refused(f, unix.Flock_t{Type: unix.F_WRLCK}) }

// Refused reports whether f could not have that lock, without trying to take it.
func Refused(f *os.File, lock unix.Flock_t) bool {
	getLock := 36 // F_OFD_GETLK, which unlike F_GETLK sees this process's locks too
	if runtime.GOOS == "darwin" {
		getLock = 92
	}
	err := unix.FcntlFlock(f.Fd(), getLock, &lock)
	return err == nil && lock.Type != unix.F_UNLCK
}
