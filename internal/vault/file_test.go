package vault

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestAFileOpensOnlyItsOwnBlocksInTheirPlaces(t *testing.T) {
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	t.Setenv("SPRAWL_KEY_FILE", filepath.Join(dir, "key"))
	k, err := makeKey(t.Context())
	must(nil, err)
	block := bytes.Repeat([]byte("x"), BlockSize)
	create := func(name string) (*os.File, []byte) {
		disk, err := os.Create(filepath.Join(dir, name))
		must(nil, err)
		t.Cleanup(func() { _ = disk.Close() })
		f, err := FileKey{k}.Create(disk, Label{})
		must(nil, err)
		must(f.WriteAt(block, 0))
		must(f.WriteAt(block, BlockSize))
		raw, err := io.ReadAll(disk)
		must(nil, err)
		return disk, raw[headerSize:]
	}
	disk, ours := create("ours")
	_, theirs := create("theirs")
	forged := slices.Clone(ours[:recordSize-crc32.Size])
	forged[100] ^= 1

	for what, record := range map[string][]byte{
		"own": ours[:recordSize], "moved": ours[recordSize:], "foreign": theirs[:recordSize],
		"forged": addChecksum(forged), "zeroed": make([]byte, recordSize),
	} {
		must(disk.WriteAt(record, recordOffset(0)))
		f, err := OpenFile(t.Context(), disk)
		must(nil, err)
		got, err := io.ReadAll(io.NewSectionReader(f, 0, 3*BlockSize))
		if what == "own" {
			if must(nil, err); !bytes.Equal(got, slices.Concat(block, block)) {
				t.Error("it read back otherwise")
			}
		} else if !errors.Is(err, ErrDamaged) || len(got) > 0 {
			t.Errorf("a %s block gave %d bytes and %v", what, len(got), err)
		}
	}
}
