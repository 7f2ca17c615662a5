package fsguard

import (
	"crypto/rand"
	"fmt"
	"os"
	"sync"
	"time"
)

// FolderTimes is what is known of whether a folder's times follow its entries. On FAT
// under Windows they do not, nor on some network and FUSE filesystems.
type FolderTimes uint8

// What can be known.
const (
	TimesUnproven FolderTimes = iota // they prove nothing
	TimesProbed                      // they move now; another system that had the disk may have left them
	TimesNative                      // the filesystem is of a kind on which they always move
)

// probed has, by device, the latest result of [Store.ProbeFolderTimes].
var probed sync.Map

// FolderTimesAt answers for the folder at path. It writes nothing.
func FolderTimesAt(path string) FolderTimes {
	if native(path) {
		return TimesNative
	}
	st, err := statPath(path, true)
	if move, _ := probed.Load(st.Device); err == nil && move == true {
		return TimesProbed
	}
	return TimesUnproven
}

// FolderTimesMove reports whether the times of the folder name will show a change to its entries.
func (s *Store) FolderTimesMove(name string) bool {
	return FolderTimesAt(s.Path(name)) != TimesUnproven
}

// ProbeFolderTimes lets [FolderTimesAt] answer for the filesystem of s. Unless that is
// native, it takes what memo remembers of this mounting, or with write tries it out.
func (s *Store) ProbeFolderTimes(memo *Store, write bool) {
	if native(s.path) {
		return
	}
	dir, err := openDirPath(s.path)
	if err != nil {
		return
	}
	defer dir.Close()
	st, _ := statFile(dir)
	name, mounting := fmt.Sprintf("folder-times-%x", st.Device), mountID(dir)
	known, _ := memo.ReadFile(name)
	move := string(known) == mounting+" true"
	if !move && write && string(known) != mounting+" false" {
		move, err = s.folderTimesMove()
		if err == nil {
			_ = memo.WriteCache(name, fmt.Append(nil, mounting+" ", move)) // or it is tried again
		}
	}
	probed.Store(st.Device, move)
}

// folderTimesMove adds an entry to a folder of its own, under a name that captures skip.
// The folder is backdated first, which spares waiting for the clock to tick.
func (s *Store) folderTimesMove() (bool, error) {
	trial := s.Sub(siblingName(rand.Text(), ownPart))
	defer trial.RemoveAll("") //nolint:errcheck // one that stays is empty and never captured
	err := trial.MkdirAll("", 0o700)
	if err != nil {
		return false, err
	}
	if os.Chtimes(trial.path, time.Time{}, time.Now().Add(-time.Hour)) != nil {
		time.Sleep(Tick)
	}
	before, err := trial.Info("")
	if err == nil {
		err = trial.MkdirAll("entry", 0o700)
	}
	if err != nil {
		return false, err
	}
	after, err := trial.Info("")
	return err == nil && after.Mtime != before.Mtime, err
}
