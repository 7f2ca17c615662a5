package vault

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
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

const storedContent = "the bytes of a guarded file\n"

// storedFile returns what the first version of the format wrote, and sets its key. It is
// never made again.
func storedFile(t testing.TB) []byte {
	key := filepath.Join(t.TempDir(), "key")
	t.Setenv("SPRAWL_KEY_FILE", key)
	stored, err := os.ReadFile("testdata/encrypted-1")
	if err := errors.Join(err, os.WriteFile(key, []byte(keyPrefix+strings.Repeat("0", 2*keySize)+"\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	return stored
}

type readOnly struct {
	*bytes.Reader
	io.WriterAt
}

func contentOf(ctx context.Context, data []byte) ([]byte, error) {
	f, err := OpenFile(ctx, readOnly{Reader: bytes.NewReader(data)})
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.NewSectionReader(f, 0, 4*BlockSize))
}

func TestAStoredFileKeepsOpening(t *testing.T) {
	stored := storedFile(t)
	is, isErr := IsFile(bytes.NewReader(stored), Label{1})
	got, err := contentOf(t.Context(), stored)
	if err := errors.Join(isErr, err, CheckFile(t.Context(), bytes.NewReader(stored), int64(len(got)))); err != nil || !is || string(got) != storedContent {
		t.Fatalf("%t, %q, %v", is, got, err)
	}
}

func FuzzAFileGivesNoBytesButItsOwn(f *testing.F) {
	stored := storedFile(f)
	f.Add(stored[:headerSize-crc32.Size], stored[headerSize:len(stored)-crc32.Size], true)
	f.Add(stored[:headerSize], stored[headerSize:], false)
	f.Fuzz(func(t *testing.T, header, record []byte, mendChecksums bool) {
		if mendChecksums {
			header, record = addChecksum(slices.Clone(header)), addChecksum(slices.Clone(record))
		}
		data := slices.Concat(header, record)
		got, _ := contentOf(t.Context(), data)
		if len(got) > 0 && (string(got) != storedContent || CheckFile(t.Context(), bytes.NewReader(data), int64(len(got))) != nil) {
			t.Fatalf("%q", got)
		}
	})
}
