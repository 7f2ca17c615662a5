package timeline_test

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/restore"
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
	err := f.conflicts(rewindTo(first, fromPresent), conflicts{"dev.log": restore.InUse, "new.log": restore.InUse})
	refused(t, err, "E_CONFLICT", "stop the program")
	for _, file := range writers {
		ok(t, file.Close())
	}
	f.rewind(first)
	f.holds(tree{"dev.log": "1\n", "read": "1"})
}
