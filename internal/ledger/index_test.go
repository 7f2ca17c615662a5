package ledger

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sprawlctl/sprawl/fsguard"
)

// A model is what the index should say: the seq behind each key.
type model map[string]uint64

func randomKey(rng *rand.Rand) string {
	stems := []string{"a", "a/", "a/b", "b", "\xff", "\xff\xff", "long" + strings.Repeat("x", 700)}
	key := stems[rng.IntN(len(stems))]
	if rng.IntN(4) > 0 {
		key += fmt.Sprint(rng.IntN(40))
	}
	return key
}

func (m model) add(rng *rand.Rand, w *Writer) {
	var e Entry
	for range rng.IntN(3) {
		key := randomKey(rng)
		if rng.IntN(2) == 0 {
			key = SeriesKey("a/", rng.Uint64N(w.Len()+1))
		}
		e.Drops = append(e.Drops, key)
		delete(m, key)
	}
	for range rng.IntN(5) {
		key := randomKey(rng)
		e.Keys = append(e.Keys, key)
		if strings.HasSuffix(key, "/") {
			key = fmt.Sprintf("%s%020d", key, w.Len())
		}
		m[key] = w.Len()
	}
	must(w.Add(e))
}

func (m model) compare(t *testing.T, rng *rand.Rand, v *View) {
	t.Helper()
	for range 3 {
		key := randomKey(rng)
		want, there := m[key]
		if r, ok, err := v.Get(key); err != nil || ok != there || r.Seq != want {
			t.Fatalf("Get(%q) = %d, %v, %v; want %d, %v", key, r.Seq, ok, err, want, there)
		}
	}
	prefix, below := randomKey(rng), ""
	prefix = prefix[:rng.IntN(min(len(prefix), 3)+1)]
	if rng.IntN(2) == 0 {
		below = randomKey(rng)
	}
	var got, want []string
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(m))) {
		if strings.HasPrefix(key, prefix) && (below == "" || key < below) {
			want = append(want, fmt.Sprint(key, "=", m[key]))
		}
	}
	for item, err := range v.Range(prefix, below) {
		got = append(got, fmt.Sprint(must(item, err).Key, "=", item.Record.Seq))
	}
	if !slices.Equal(want, got) {
		t.Fatalf("Range(%q, %q): %s", prefix, below, cmp.Diff(want, got))
	}
}

// damage does to one table what a crash, a cleaner or a careless copy might.
func damage(rng *rand.Rand, folder string, stale map[string][]byte) {
	files, _ := filepath.Glob(filepath.Join(folder, "*"))
	if len(files) == 0 {
		return
	}
	file := files[rng.IntN(len(files))]
	data := must(os.ReadFile(file))
	if len(data) == 0 {
		return
	}
	stale[filepath.Base(file)] = slices.Clone(data)
	i := rng.IntN(len(data))
	switch rng.IntN(6) {
	case 0:
		check(os.RemoveAll(folder))
		return
	case 1:
		check(os.Remove(file))
		return
	case 2:
		data = data[:i]
	case 3:
		clear(data[i:min(i+4096, len(data))])
	case 4:
		data[i] ^= 1
	case 5:
		for name, old := range stale {
			check(os.WriteFile(filepath.Join(folder, name), old, 0o666))
		}
		return
	}
	check(os.WriteFile(file, data, 0o666))
}

func TestIndexAgreesWithAModelWhateverBefallsTheCache(t *testing.T) {
	stale := map[string][]byte{} // shared, so that each ledger meets tables of the others
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			dir := t.TempDir()
			l, m := at(dir), model{}
			l.rollAt = 100 << 10
			for range 80 {
				w := must(l.Begin(t.Context()))
				next := maps.Clone(m)
				for range rng.IntN(30) {
					next.add(rng, w)
				}
				next.compare(t, rng, w.View)
				if rng.IntN(10) > 0 {
					check(w.Sync())
					m = next
					m.compare(t, rng, w.View)
				}
				check(w.Close())
				if seed > 0 && rng.IntN(4) == 0 {
					damage(rng, filepath.Join(dir, indexFolder), stale)
				}
				v := must(l.View())
				indexed := len(v.tables)
				m.compare(t, rng, v)
				if seed == 0 && len(v.tables) != indexed {
					t.Fatal("sound tables were abandoned")
				}
				check(v.Close())
			}
		})
	}
}

func TestIndexOfALedgerThatWasReplacedIsNotBelieved(t *testing.T) {
	ours, theirs := t.TempDir(), t.TempDir()
	check(write(at(ours), append([]Entry{note("a")}, notes(40)...)...))
	check(write(at(theirs), append([]Entry{note("b")}, notes(40)...)...))
	plant(ours, must(os.ReadFile(firstSegment(theirs))))
	if _, ok, err := view(t, at(ours)).Get("b"); !ok || err != nil {
		t.Errorf("got %v, %v", ok, err)
	}
}

func TestWriterReplacesADamagedTable(t *testing.T) {
	dir := t.TempDir()
	check(write(at(dir), notes(40)...))
	file := filepath.Join(dir, indexFolder, tableName(0, 40))
	data := must(os.ReadFile(file))
	clear(data[:100])
	check(os.WriteFile(file, data, 0o666))
	check(write(at(dir), notes(40)...))
	v := view(t, at(dir))
	if _, ok, err := v.Get(SeriesKey("all/", 0)); !ok || err != nil || v.tables.end().count != 80 {
		t.Errorf("got %v, %v with %d records in tables", ok, err, v.tables.end().count)
	}
}

// step adds the records of one step, about 600 bytes each.
func step(w *Writer) {
	id := fmt.Sprintf("%016x", w.Len()*0x9e3779b97f4a7c15)
	data := map[string]string{"text": strings.Repeat("x", 350)}
	must(w.Add(Entry{Data: data, Keys: []string{"checkpoint/", "id/" + id, "cursor"}}))
	must(w.Add(Entry{Data: data, Keys: []string{"step/", "step-id/" + id, "open/" + id}}))
	must(w.Add(Entry{Data: data, Keys: []string{"done/", "step-id/" + id, "cursor"}, Drops: []string{"open/" + id}}))
}

// grow adds about n records, in ever smaller turns so as to leave many tables.
func grow(l *Ledger, n int) {
	for n > 0 {
		w := must(l.Begin(context.Background()))
		for turn := max(n*9/10, 1); turn > 0; turn, n = turn-3, n-3 {
			step(w)
		}
		check(errors.Join(w.Sync(), w.Close()))
	}
}

func TestWorkDoesNotGrowWithHistory(t *testing.T) {
	dir := t.TempDir()
	grow(at(dir), 10_000)
	writes := 0
	l := Open(fsguard.OpenStore(fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if op.Name == "write" || op.Name == "sync" {
			writes++
		}
		return nil
	}), dir))
	const steps = 110
	for range steps {
		w := must(l.Begin(t.Context()))
		if tail := w.Len() - w.tables.end().count; tail >= tailRecords || len(w.tables) > 4 {
			t.Fatalf("%d tables and a tail of %d", len(w.tables), tail)
		}
		step(w)
		check(errors.Join(w.Sync(), w.Close()))
	}
	if limit := 2*steps + steps/10; writes > limit {
		t.Errorf("%d writes and syncs, want at most %d", writes, limit)
	}
	r, _, err := view(t, l).tables.below("", successor("open/"))()
	if err != nil || strings.HasPrefix(string(r.key), "open/") {
		t.Errorf("tables still hold %q, %v", r.key, err)
	}
}

func FuzzCutRow(f *testing.F) {
	var w tableWriter
	w.add(row{[]byte("k"), extent{1, 2, 3, 4}})
	f.Add(w.finish(0, hash{}, tip{}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, rest, err := cutRow(data, nil); err == nil {
			again, _, err := cutRow(appendRow(nil, nil, r), nil)
			if err != nil || len(rest) >= len(data) || again.at != r.at || string(again.key) != string(r.key) {
				t.Errorf("%v came back as %v, %v", r, again, err)
			}
		}
	})
}

// The footer's checksum is made right, or nothing past it would be tried.
func FuzzTableRowsComeFromTheFile(f *testing.F) {
	var w tableWriter
	for _, key := range []string{"k2", "k1"} {
		w.add(row{[]byte(key), extent{1, 2, 3, 4}})
	}
	file := w.finish(0, hash{}, tip{})
	f.Add(file[:len(file)-footerSize], file[len(file)-footerSize:len(file)-4])
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, blocks, footer []byte) {
		footer = slices.Concat(footer, make([]byte, footerSize))[:footerSize-4]
		footer = binary.LittleEndian.AppendUint32(footer, crc32.ChecksumIEEE(footer))
		check(os.WriteFile(filepath.Join(dir, "table"), slices.Concat(blocks, footer), 0o666))
		table, err := openTable(fsguard.OpenStore(t.Context(), dir), "table")
		if err != nil {
			return
		}
		defer table.close()
		next := table.below("")
		for rows := 0; ; rows++ {
			if _, ok, _ := next(); !ok {
				return
			} else if rows > len(blocks)+footerSize {
				t.Fatalf("%d bytes gave %d rows", len(blocks), rows)
			}
		}
	})
}

func BenchmarkStep(b *testing.B) {
	for _, n := range []int{10, 100_000} {
		l := at(b.TempDir())
		grow(l, n)
		b.Run(fmt.Sprint("read/", n), func(b *testing.B) {
			for b.Loop() {
				v := must(l.View())
				for _, key := range []string{"cursor", "id/0000000000000000", "id/absent"} {
					_, _, err := v.Get(key)
					check(err)
				}
				check(v.Close())
			}
		})
		b.Run(fmt.Sprint("write/", n), func(b *testing.B) {
			for b.Loop() {
				w := must(l.Begin(b.Context()))
				step(w)
				check(errors.Join(w.Sync(), w.Close()))
			}
		})
	}
}
