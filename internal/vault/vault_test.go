package vault

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/faulttest"
	"github.com/sprawlctl/sprawl/internal/park"
	"github.com/sprawlctl/sprawl/pack"
)

type fixture struct {
	testing.TB
	dir, keyFile string
}

func newFixture(t testing.TB) fixture {
	f := fixture{t, filepath.Join(t.TempDir(), "vault"), filepath.Join(t.TempDir(), "sprawl", "key")}
	t.Setenv("SPRAWL_KEY_FILE", f.keyFile)
	return f
}

func (f fixture) in(ctx context.Context) *Vault {
	return New(func(ctx context.Context, create bool) (*fsguard.Store, error) {
		if _, err := os.Stat(f.dir); err != nil && !create {
			return nil, nil
		}
		return fsguard.OpenStore(ctx, f.dir), nil
	}).In(ctx)
}

// open starts a transaction.
func (f fixture) open() *Vault { return f.in(f.Context()) }

func (f fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) fails(err error, code errs.Code, says string) {
	f.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), says) || errs.HintOf(err) == "" {
		f.Fatalf("got %v, want %s with %q and a hint", err, code, says)
	}
}

// put also returns the new bytes.
func (f fixture) put(content []byte) (Name, int64) {
	f.Helper()
	b := f.open().NewBatch()
	defer b.Close()
	name, err := b.PutBytes(content)
	f.ok(errors.Join(err, b.Flush()))
	return name, b.Size()
}

func (f fixture) holds(name Name, want []byte) {
	f.Helper()
	got, err := f.open().Read(name)
	f.ok(err)
	if !bytes.Equal(got, want) {
		f.Fatalf("%d bytes came back as %d others", len(want), len(got))
	}
}

func (f fixture) paths(folder string) []string {
	paths, err := filepath.Glob(filepath.Join(f.dir, "*", folder, "*"))
	f.ok(err)
	return paths
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func database(size int) []byte {
	return append([]byte(park.SQLiteMagic), noise(1, size-len(park.SQLiteMagic))...)
}

func TestContentComesBackAndNeverLiesInTheClear(t *testing.T) {
	f := newFixture(t)
	const secret = "PASSWORD=hunter2\n"
	for _, content := range [][]byte{
		nil, []byte(secret), bytes.Repeat([]byte(secret), 100), bytes.Repeat([]byte(secret), 200_000), make([]byte, 3<<20),
		noise(0, maxSmall), noise(0, maxSmall+1), noise(0, 3<<20), database(2 * pageChunk), database(2*pageChunk + 1),
	} {
		name, _ := f.put(content)
		f.holds(name, content)
		blob := pack.Hash(plumbing.BlobObject, content)
		if v := f.open(); name != v.Name(blob) || name == blob || !v.Has(name) {
			t.Errorf("%d bytes are not known by their keyed name", len(content))
		}
		if _, again := f.put(content); again != 0 {
			t.Errorf("%d bytes took %d more the second time", len(content), again)
		}
	}
	check := func(path string, entry fs.DirEntry, err error) error {
		f.ok(err)
		info, err := entry.Info()
		f.ok(err)
		data, _ := os.ReadFile(path)
		if bytes.Contains(data, []byte("hunter2")) || info.Mode()&0o077 != 0 && filepath.Separator == '/' {
			t.Errorf("%s (%v) is not private", path, info.Mode())
		}
		return nil
	}
	f.ok(errors.Join(filepath.WalkDir(f.dir, check), filepath.WalkDir(filepath.Dir(f.keyFile), check)))
}

func TestASmallChangeStoresLittle(t *testing.T) {
	f := newFixture(t)
	db, blob := database(8<<20), noise(2, 8<<20)
	f.put(db)
	f.put(blob)
	db[30]++
	db[5<<20]++
	for _, content := range [][]byte{db, append([]byte("shifts the rest"), blob...)} {
		name, size := f.put(content)
		f.holds(name, content)
		if size > 1<<20 {
			t.Errorf("it stored %d bytes", size)
		}
	}
}

func TestAPutThatFailsKeepsNothing(t *testing.T) {
	f := newFixture(t)
	b := f.open().NewBatch()
	defer b.Close()
	for _, size := range []int64{100, 2 << 20} {
		content := bytes.NewReader(noise(0, int(size)))
		_, err := b.Put(content, size, size/2)
		f.fails(err, errs.Exhausted, "no room")
		_, err = b.Put(content, size+1, 2*size)
		f.fails(err, errs.Conflict, "changed")
	}
	f.ok(b.Flush())
	if left := f.paths("*"); len(left) > 0 || b.Size() != 0 {
		t.Errorf("it kept %v, and counts %d bytes", left, b.Size())
	}
	f.put(noise(0, 2<<20))
	_, err := b.Put(bytes.NewReader(noise(0, 2<<20)), 2<<20, 0)
	f.ok(err) // only new bytes need room
}

func TestDamageIsAnErrorAndIsHealedByTheNextPut(t *testing.T) {
	f := newFixture(t)
	rewrite := func(change func([]byte) []byte) func(string) {
		return func(path string) {
			data, err := os.ReadFile(path)
			f.ok(errors.Join(err, os.WriteFile(path, change(data), 0o600)))
		}
	}
	content := noise(0, 1<<20)
	name, _ := f.put(content)
	chunks, head := f.paths(chunksFolder), f.paths(filesFolder)[0]
	other, err := os.ReadFile(chunks[1])
	f.ok(err)
	bystander, _ := f.put([]byte("unharmed"))
	for _, path := range []string{chunks[0], head} {
		for _, harm := range []func(string){
			rewrite(func(data []byte) []byte { data[len(data)/2] ^= 1; return data }),
			rewrite(func(data []byte) []byte { return data[:len(data)-1] }),
			rewrite(func([]byte) []byte { return nil }),
			rewrite(func([]byte) []byte { return other }),
		} {
			harm(path)
			f.fails(f.open().Check(name), errs.Corrupt, "is damaged")
			f.holds(bystander, []byte("unharmed"))
			f.put(content)
			f.holds(name, content)
		}
	}
	f.ok(os.Remove(chunks[0]))
	r, err := f.open().Open(name)
	f.ok(err)
	defer r.Close()
	got, err := io.ReadAll(r)
	f.fails(err, errs.Corrupt, "is missing")
	if n, err := r.Read(make([]byte, 1)); n > 0 || err == nil || !bytes.HasPrefix(content, got) {
		t.Error("the reader went past the missing chunk")
	}
}

// FuzzRead seals any body under the right key, so that it gets past authentication,
// and also plants it as it is.
func FuzzRead(f *testing.F) {
	x := newFixture(f)
	content := noise(0, 2*maxSmall)
	name, _ := x.put(content)
	o, err := x.open().objects()
	x.ok(err)
	_, chunks, err := new(codec).unseal(o, filePath(name))
	x.ok(err)
	var small codec
	small.deflate(make([]byte, 1000))
	for _, seed := range [][]byte{nil, {plain, 'a'}, small.body.Bytes(), append([]byte{list}, chunks...), {list, 1}, {deflated, 0xff}, {9}} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		x := fixture{t, x.dir, x.keyFile}
		path := filePath(name)
		x.ok(os.WriteFile(o.dir.Path(path), data, 0o600))
		x.fails(x.open().Check(name), errs.Corrupt, "is damaged")

		x.ok(os.WriteFile(o.dir.Path(path), o.key.aead.Seal(nil, nil, data, []byte(path)), 0o600))
		got, err := x.open().Read(name)
		switch {
		case err != nil:
			x.fails(err, errs.Corrupt, "piece")
		case data[0] == plain && !bytes.Equal(got, data[1:]), data[0] == deflated && len(got) > maxChunk, data[0] > list:
			t.Errorf("%x was read as %d bytes", data, len(got))
		}
	})
}

func TestASweepThatCrashesLeavesNoFileWithoutItsChunks(t *testing.T) {
	for n := int64(1); ; n++ {
		f := newFixture(t)
		kept, _ := f.put(noise(0, 1<<20))
		before := f.paths("*")
		dropped, _ := f.put(noise(0, 2<<20))
		crash := faulttest.CrashAt(n)
		err := f.in(crash.In(t.Context())).Sweep(func(name Name) bool { return name == kept })
		f.holds(kept, noise(0, 1<<20))
		if f.open().Has(dropped) {
			f.holds(dropped, noise(0, 2<<20))
		}
		if !crash.Reached() {
			if after := f.paths("*"); err != nil || !slices.Equal(after, before) {
				t.Errorf("it left %v of %v: %v", after, before, err)
			}
			return
		}
	}
}

func TestALostOrWrongKeyIsNamedAndCostsTheOldVaultNothing(t *testing.T) {
	f := newFixture(t)
	f.fails(f.open().Check(Name{}), errs.NotFound, "not in the vault")
	name, _ := f.put([]byte("old"))
	was := f.open().Identity()
	f.ok(os.Rename(f.keyFile, f.keyFile+".lost"))
	f.fails(f.open().Check(name), errs.NotFound, "key is missing")
	if v := f.open(); v.Identity() != "" || v.Has(name) {
		t.Error("it claims to have what it cannot read")
	}
	f.put([]byte("new"))
	f.fails(f.open().Check(name), errs.Denied, "another key")
	f.fails(f.open().Check(Name{}), errs.NotFound, "not in the vault")
	if now := f.open().Identity(); now == was || now == "" {
		t.Errorf("the identity went from %q to %q", was, now)
	}
	f.ok(os.Rename(f.keyFile+".lost", f.keyFile))
	f.holds(name, []byte("old"))
	f.ok(os.RemoveAll(f.dir))
	f.put(nil)
	if f.open().Identity() == was {
		t.Error("a new folder has the old one's identity")
	}
}
