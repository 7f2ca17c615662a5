package ledger

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

func TestSumIsBLAKE3(t *testing.T) {
	if d := Sum(nil); d != "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262" {
		t.Error(d)
	}
}

func TestCASStoresListsAndRemoves(t *testing.T) {
	dir := t.TempDir()
	c := OpenCAS(fsguard.OpenStore(t.Context(), dir))
	var want, got []Digest
	for _, text := range []string{"", "one", "two"} {
		d := must(c.Put([]byte(text)))
		onDisk := must(os.ReadFile(filepath.Join(dir, "cas", "b3", string(d[:2]), string(d))))
		if string(onDisk) != text || string(must(c.Get(d))) != text || !must(c.Has(d)) {
			t.Errorf("%q did not come back", text)
		}
		check(os.WriteFile(filepath.Join(dir, "cas", "b3", string(d[:2]), "."+string(d)+".part"), nil, 0o666))
		want = append(want, d)
	}
	for d, err := range c.All() {
		got = append(got, must(d, err))
	}
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("listed %v", got)
	}
	check(errors.Join(c.Remove(want[0]), c.Remove(want[0])))
	if _, err := c.Get(want[0]); !errors.Is(err, errs.NotFound) || must(c.Has(want[0])) {
		t.Error(err)
	}
}

func TestCASNoticesDamageAndPutMendsIt(t *testing.T) {
	c := OpenCAS(fsguard.OpenStore(t.Context(), t.TempDir()))
	d := must(c.Put([]byte("content")))
	check(os.WriteFile(c.folder.Path(must(d.name())), []byte("contest"), 0o666))
	if _, err := c.Get(d); !errors.Is(err, errs.Corrupt) {
		t.Error(err)
	}
	if got := must(c.Get(must(c.Put([]byte("content"))))); string(got) != "content" {
		t.Errorf("got %q", got)
	}
}

func TestCASRefusesWhatIsNotADigest(t *testing.T) {
	c := OpenCAS(fsguard.OpenStore(t.Context(), t.TempDir()))
	d := Sum(nil)
	for _, bad := range []Digest{"", d[1:], d[:30] + "/../" + d[34:], "A" + d[1:]} {
		if _, err := c.Get(bad); !errors.Is(err, errs.Invalid) {
			t.Errorf("%q: %v", bad, err)
		}
	}
}

func TestCASTakesTheSameBytesFromManyGoroutines(t *testing.T) {
	c := OpenCAS(fsguard.OpenStore(t.Context(), t.TempDir()))
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for i := range 20 {
				d, err := c.Put(fmt.Append(nil, i))
				if err == nil {
					_, err = c.Get(d)
				}
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
}
