package fsguard

import "testing"

func TestAPartThatLandsWithinATickOfItsWritingIsNotIntact(t *testing.T) {
	made := Stat{Kind: File, Inode: 1, Size: 1, Mtime: 1e9 + 1, Ctime: 1e9 + 1}
	for later, want := range map[int64]bool{0: false, int64(Tick) / 2: false, 2 * int64(Tick): true} {
		landed := made
		landed.Ctime += later
		if got := (&part{made: made}).intact(landed); got != want {
			t.Errorf("%d ns later, intact is %v", later, got)
		}
	}
}
