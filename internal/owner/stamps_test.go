package owner

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestStampsHoldUntilARefMoves(t *testing.T) {
	inEachFormat(t, func(t *testing.T, made historyMaker) {
		root, _, _ := made(t)
		d := opened(t, root)
		stamped := func(now time.Time) *Stamps {
			s, read := NewStamps(now.UnixNano()), &Stamps{}
			d.StampLooseRefs(s)
			must(d.PackedDigest(s))
			check(t, read.UnmarshalBinary(must(s.MarshalBinary())))
			return read
		}
		same(t, "stamps of files that are too new hold", stamped(time.Now().Add(-time.Minute)).Hold(d.Git), false)
		for _, command := range []string{"tag a/b/one", "tag a/b/two", "pack-refs --all", "tag -d a/b/one", "switch -q --detach"} {
			s := stamped(time.Now().Add(time.Minute))
			check(t, os.Chtimes(filepath.Join(root, "a"), time.Now(), time.Now().Add(-time.Hour)))
			git(t, root, "status")
			same(t, "they hold after git status", s.Hold(d.Git), true)
			time.Sleep(20 * time.Millisecond) // a tick of the filesystem's clock
			git(t, root, strings.Fields(command)...)
			same(t, "they hold after git "+command, s.Hold(d.Git), false)
		}
		data := must(stamped(time.Now().Add(time.Minute)).MarshalBinary())
		var cut Stamps
		same(t, "a list that is cut short is refused", cut.UnmarshalBinary(data[:len(data)/2]) != nil && !cut.Hold(d.Git), true)
	})
}
