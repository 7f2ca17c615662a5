package timeline_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestAWriteThroughALiveMappingIsSeen(t *testing.T) {
	f := start(t, tree{"db": "0"})
	file, err := os.OpenFile(f.path("db"), os.O_RDWR, 0)
	ok(t, err)
	page, err := syscall.Mmap(int(file.Fd()), 0, 1, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	ok(t, err)
	ok(t, file.Close())
	page[0] = '1'
	time.Sleep(50 * time.Millisecond) // until the stamp is old enough to be trusted
	f.checkpoint()
	page[0] = '2'
	ok(t, syscall.Munmap(page))
	equal(t, f.stored().git("show "+f.checkpoint()+":db"), "2")
}

func TestAFileThatIsOpenForWritingIsNeverSwapped(t *testing.T) {
	f := start(t, tree{"dev.log": "1\n", "read": "1"})
	first := f.checkpoint()
	f.write(tree{"dev.log": "1\n2\n", "new.log": "1\n", "read": "2"})
	var writers []*os.File
	for name, flag := range map[string]int{"dev.log": os.O_WRONLY | os.O_APPEND, "new.log": os.O_RDWR, "read": os.O_RDONLY} {
		file, err := os.OpenFile(f.path(name), flag, 0)
		ok(t, err)
		writers = append(writers, file)
	}
	err := f.conflicts(rewindTo(first, fromPresent), conflicts{"dev.log": restore.InUse})
	refused(t, err, "E_CONFLICT", "stop the program")
	f.git("rm -q --cached dev.log")
	trip := f.travel(rewindTo(first, timeline.TravelOptions{FromPresent: true, FilesOnly: true}))
	equal(t, leftOf(trip), map[timeline.Address]bool{"dev.log": false, "new.log": false})
	f.holds(tree{"dev.log": "1\n2\n", "new.log": "1\n", "read": "1"})
	for _, file := range writers {
		ok(t, file.Close())
	}
	f.rewind(first)
	f.holds(tree{"dev.log": "1\n", "read": "1"})
}

func TestTheLocksOfAnEmbeddingProgramOutlastACheckpoint(t *testing.T) {
	f := start(t, tree{".gitignore": "dev.db"})
	bank(t, f.path("dev.db"), "delete", 10)
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	stopped, err := f.tl.Watch(ctx)
	if err == nil { // not every filesystem can be watched
		defer func() { cancel(); <-stopped }()
	}
	connection, err := os.OpenFile(f.path("dev.db"), os.O_RDWR, 0)
	ok(t, err)
	ok(t, syscall.FcntlFlock(connection.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_RDLCK, Start: 1<<30 + 2, Len: 510}))
	descriptors := func() (n int) {
		links, _ := filepath.Glob("/proc/self/fd/*")
		for _, link := range links {
			if target, _ := os.Readlink(link); target == f.path("dev.db") {
				n++
			}
		}
		return n
	}
	for range 5 {
		f.checkpoint()
		f.checkpoint("dev.db")
	}
	equal(t, strings.Contains(serve(t, f.path("dev.db")).run("delete from a;"), "locked"), true)
	equal(t, descriptors() <= 3, true) // the connection's, the capture's and the watcher's
	ok(t, connection.Close())
	f.checkpoint("dev.db")
	equal(t, descriptors(), 0)
}
