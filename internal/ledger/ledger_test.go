package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/faulttest"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func at(dir string) *Ledger { return Open(fsguard.OpenStore(context.Background(), dir)) }

func firstSegment(dir string) string { return filepath.Join(dir, segmentFolder, segmentName(0)) }

func plant(dir string, segment []byte) {
	check(os.MkdirAll(filepath.Join(dir, segmentFolder), 0o777))
	check(os.WriteFile(firstSegment(dir), segment, 0o666))
}

func note(keys ...string) Entry {
	return Entry{Run: "r", Who: "w", Kind: "note", Time: time.UnixMilli(1000), Keys: keys}
}

func notes(n int) []Entry {
	var list []Entry
	for i := range n {
		list = append(list, note("all/", fmt.Sprint("n", i)))
	}
	return list
}

func write(l *Ledger, entries ...Entry) error {
	w, err := l.Begin(context.Background())
	if err != nil {
		return err
	}
	for _, e := range entries {
		must(w.Add(e))
	}
	return errors.Join(w.Sync(), w.Close())
}

func view(t testing.TB, l *Ledger) *View {
	v := must(l.View())
	t.Cleanup(func() { check(v.Close()) })
	return v
}

func records(v *View) (list []Record) {
	for r, err := range v.All() {
		list = append(list, must(r, err))
	}
	return list
}

func verify(l *Ledger) (uint64, error) {
	n, _, err := Verify(context.Background(), l.state.Sub(segmentFolder))
	return n, err
}

func TestLineHasTheDocumentedForm(t *testing.T) {
	dir := t.TempDir()
	e := Entry{
		Run: "r", Who: "w", Addr: "a/b", Kind: "k", Time: time.UnixMilli(5),
		Data: map[string]int{"n": 1}, Keys: []string{"x", "s/"}, Drops: []string{"y"},
	}
	check(write(at(dir), e, note()))
	first := `{"v":2,"run":"r","seq":0,"prev":"` + strings.Repeat("0", 64) +
		`","t":5,"who":"w","addr":"a/b","kind":"k","data":{"n":1,"keys":["x","s/"],"drops":["y"]}}`
	second := `{"v":2,"run":"r","seq":1,"prev":"` + string(Sum([]byte(first))) + `","t":1000,"who":"w","kind":"note","data":{}}`
	got := must(os.ReadFile(filepath.Join(dir, "ledger", "ledger-00000000000000000000.jsonl")))
	if diff := cmp.Diff(first+"\n"+second+"\n", string(got)); diff != "" {
		t.Error(diff)
	}
}

func TestOddTextSurvives(t *testing.T) {
	l := at(t.TempDir())
	const odd = "../caf\xe9 \"q\" \\\n\x00\u2028<é>\\"
	check(write(l, Entry{Run: odd, Who: odd, Addr: odd, Kind: odd, Keys: []string{odd}}))
	r, ok, err := view(t, l).Get(odd)
	if !ok || err != nil || r.Run != odd || r.Who != odd || r.Addr != odd || r.Kind != odd {
		t.Errorf("got %#v, %v, %v", r, ok, err)
	}
}

func TestAddRefusesDataItCouldNotReadBack(t *testing.T) {
	w := must(at(t.TempDir()).Begin(t.Context()))
	defer func() { check(w.Close()) }()
	for _, data := range []any{"text", []int{1}, func() {}, map[string]int{"keys": 1}} {
		if _, err := w.Add(Entry{Data: data}); !errors.Is(err, errs.Invalid) || w.Len() != 0 {
			t.Errorf("%T: got %v and %d records", data, err, w.Len())
		}
	}
}

func TestDecodeCallsOtherDataCorrupt(t *testing.T) {
	var into struct{ N int }
	if err := (Record{Data: []byte(`{"n":"x"}`)}).Decode(&into); !errors.Is(err, errs.Corrupt) {
		t.Error(err)
	}
}

func TestViewOfNothingWritesNothing(t *testing.T) {
	dir := t.TempDir()
	v := view(t, at(filepath.Join(dir, "state")))
	if v.Len() != 0 || v.Head() != strings.Repeat("0", 64) || len(must(os.ReadDir(dir))) != 0 {
		t.Errorf("got %d records with head %s", v.Len(), v.Head())
	}
}

func TestViewIsASnapshot(t *testing.T) {
	l := at(t.TempDir())
	check(write(l, notes(40)...))
	v := view(t, l)
	check(write(l, notes(400)...)) // merges away the table that v has open
	if r, _, err := v.Get("n3"); err != nil || r.Seq != 3 || len(records(v)) != 40 {
		t.Errorf("got record %d, %v", r.Seq, err)
	}
}

func TestLedgersOfAnotherImplementationAreReadAndContinued(t *testing.T) {
	for name, want := range map[string]struct {
		n    uint64
		head string
	}{
		"golden-p0.jsonl": {19, "b296bbf270f49dd4ff3f4ea545fbca0d0d717d1f3034811739257df4b0029a12"},
		"v0.0.12.jsonl":   {12, "26aa8377f13f83d8b7aeb1b4ed1c1cfdf32412d52de547018d113ae32e5705a1"},
	} {
		data, err := os.ReadFile(filepath.Join("../../../shared/data/ledgers", name))
		if err != nil {
			t.Skip("no outside test data")
		}
		dir := t.TempDir()
		plant(dir, data)
		l := at(dir)
		if v := view(t, l); v.Len() != want.n || v.Head() != want.head {
			t.Errorf("%s: got %d records with head %s", name, v.Len(), v.Head())
		}
		check(write(l, note()))
		if n := must(verify(l)); n != want.n+1 {
			t.Errorf("%s: %d records after one more", name, n)
		}
	}
}

func TestKeysOfAnotherShapeAreNotIndexed(t *testing.T) {
	for _, data := range []string{
		`{"keys":"k"}`, `{"keys":["k",1]}`, `{"keys":{"k":"k"}}`, `{"keys":[["k"]]}`, `{"keys":null}`,
		`{"inner":{"keys":["k"]}}`, `{"s":"\",\"keys\":[\"k\"]"}`, `["keys",["k"]]`,
	} {
		dir := t.TempDir()
		plant(dir, fmt.Appendf(nil, `{"v":1,"run":"","seq":0,"prev":"%s","t":0,"who":"","kind":"x","data":%s}`+"\n", hash{}, data))
		v := view(t, at(dir))
		if _, ok, err := v.Get("k"); ok || err != nil || v.Len() != 1 {
			t.Errorf("%s: got %v, %v", data, ok, err)
		}
	}
}

func TestTornLineIsIgnoredThenCutAndRecorded(t *testing.T) {
	source := t.TempDir()
	check(write(at(source), notes(2)...))
	data := must(os.ReadFile(firstSegment(source)))
	one := bytes.IndexByte(data, '\n') + 1
	for _, size := range []int{1, one - 1, one + 1, one + 90, len(data) - 1} {
		dir := t.TempDir()
		plant(dir, data[:size])
		l, whole := at(dir), size/one
		if n := view(t, l).Len(); n != uint64(whole) || must(verify(l)) != n {
			t.Fatalf("%d bytes: %d records", size, n)
		}
		check(write(l, note()))
		got := records(view(t, l))
		want := fmt.Sprintf(`{"bytes":%d}`, size-whole*one)
		if len(got) != whole+2 || got[whole].Kind != KindCut || string(got[whole].Data) != want {
			t.Errorf("%d bytes: got %+v", size, got)
		}
	}
}

func TestBreakIsReportedWithItsLine(t *testing.T) {
	source := t.TempDir()
	check(write(at(source), notes(3)...))
	good := string(must(os.ReadFile(firstSegment(source))))
	lines := strings.SplitAfter(good, "\n")
	for name, c := range map[string]struct {
		text, want string
		code       errs.Code
	}{
		"edited":   {strings.Replace(good, "n1", "n7", 1), "line 3", errs.Corrupt},
		"removed":  {lines[0] + lines[2], "line 2", errs.Corrupt},
		"repeated": {good + lines[2], "line 4", errs.Corrupt},
		"blank":    {good + "\n", "line 4", errs.Corrupt},
		"bad JSON": {strings.Replace(good, `"n2"`, `n2`, 1), "line 3", errs.Corrupt},
		"CRLF":     {strings.ReplaceAll(good, "\n", "\r\n"), "CRLF", errs.Corrupt},
		"BOM":      {"\ufeff" + good, "byte order mark", errs.Corrupt},
		"newer":    {good + `{"v":3}` + "\n", "line 4", errs.Unsupported},
	} {
		dir := t.TempDir()
		plant(dir, []byte(c.text))
		_, viewErr := at(dir).View()
		_, verifyErr := verify(at(dir))
		for _, err := range []error{viewErr, verifyErr, write(at(dir), note())} {
			if errs.CodeOf(err) != c.code || !strings.Contains(err.Error(), segmentName(0)) ||
				!strings.Contains(err.Error(), c.want) || errs.HintOf(err) == "" {
				t.Errorf("%s: got %v", name, err)
			}
		}
		if string(must(os.ReadFile(firstSegment(dir)))) != c.text {
			t.Errorf("%s: the segment was changed", name)
		}
	}
}

func TestEditedRecordIsNotServedFromTheIndex(t *testing.T) {
	dir := t.TempDir()
	check(write(at(dir), notes(50)...))
	plant(dir, bytes.Replace(must(os.ReadFile(firstSegment(dir))), []byte(`"who":"w"`), []byte(`"who":"x"`), 1))
	if _, _, err := view(t, at(dir)).Get("n0"); !errors.Is(err, errs.Corrupt) {
		t.Error(err)
	}
}

func TestSegmentsRollAndMustAllBeThere(t *testing.T) {
	dir := t.TempDir()
	l := at(dir)
	l.rollAt = 500
	for range 4 {
		check(write(l, notes(2)...))
		check(write(l, notes(2)...))
	}
	files := must(filepath.Glob(filepath.Join(dir, segmentFolder, "*")))
	if len(files) != 4 || must(verify(l)) != 16 {
		t.Fatalf("got %v", files)
	}
	for i, path := range files[:3] {
		data := must(os.ReadFile(path))
		if filepath.Base(path) != segmentName(uint64(4*i))+compressedSuffix {
			t.Errorf("segment %d is %v", i, path)
		}
		check(os.Truncate(path, int64(len(data)-1)))
		_, cut := verify(l)
		check(os.Remove(path))
		if _, gone := verify(l); !errors.Is(cut, errs.Corrupt) || !errors.Is(gone, errs.Corrupt) {
			t.Errorf("segment %d cut: %v; gone: %v", i, cut, gone)
		}
		check(os.WriteFile(path, data, 0o666))
	}
}

func TestWriterSeesWhatItAddedAndCloseDropsIt(t *testing.T) {
	l := at(t.TempDir())
	w := must(l.Begin(t.Context()))
	added := must(w.Add(note("k")))
	if r, _, _ := w.Get("k"); !cmp.Equal(r, added) || len(records(w.View)) != 1 {
		t.Errorf("got %+v", r)
	}
	check(errors.Join(w.Close(), w.Close()))
	if _, err := w.Add(note()); err == nil || must(verify(l)) != 0 {
		t.Error("a closed writer wrote")
	}
}

func TestGoroutinesAndProcessesTakeTurns(t *testing.T) {
	const writers, turns = 3, 25
	count := func(dir string) {
		for range turns {
			w := must(at(dir).Begin(t.Context()))
			var data struct{ N uint64 }
			if r, ok, err := w.Get("count"); must(ok, err) {
				check(r.Decode(&data))
			}
			data.N++
			must(w.Add(Entry{Data: data, Keys: []string{"count"}}))
			check(errors.Join(w.Sync(), w.Close()))

			v := view(t, at(dir))
			r, _, err := v.Get("count")
			if check(errors.Join(err, r.Decode(&data))); data.N != v.Len() {
				t.Errorf("count %d in %d records", data.N, v.Len())
			}
		}
	}
	if dir := os.Getenv("LEDGER_TEST_DIR"); dir != "" {
		count(dir)
		return
	}
	dir := t.TempDir()
	var wg sync.WaitGroup
	for range writers {
		wg.Go(func() { count(dir) })
		wg.Go(func() {
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			cmd.Env = append(os.Environ(), "LEDGER_TEST_DIR="+dir)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	wg.Wait()
	if n := must(verify(at(dir))); n != 2*writers*turns {
		t.Errorf("got %d records", n)
	}
}

func TestEveryFailedOperationLeavesAWorkingLedger(t *testing.T) {
	starts := map[string]func(dir string){
		"empty":   func(string) {},
		"append":  func(dir string) { check(write(at(dir), note())) },
		"rolling": func(dir string) { check(write(at(dir), notes(40)...)) },
		"torn":    func(dir string) { plant(dir, []byte(`{"v":2,"ru`)) },
	}
	for name, start := range starts {
		for _, crash := range []bool{false, true} {
			for fail, reached := int64(1), true; reached; fail++ {
				dir := t.TempDir()
				start(dir)
				before := must(verify(at(dir)))
				fault := faulttest.Fault{At: fail, Crash: crash}
				l := Open(fsguard.OpenStore(fault.In(t.Context()), dir))
				l.rollAt = 2000
				err := write(l, append(notes(40), note("new"))...)
				reached = fault.Reached()

				check(write(at(dir), note()))
				_, kept, getErr := view(t, at(dir)).Get("new")
				if must(verify(at(dir))) <= before || getErr != nil || err == nil && !kept || err != nil && kept && !crash {
					t.Errorf("%s, op %d, crash %v: write said %v, kept %v, %v", name, fail, crash, err, kept, getErr)
				}
			}
		}
	}
}

func TestWriterGoesOnAfterAFailedSync(t *testing.T) {
	dir := t.TempDir()
	check(write(at(dir), note()))
	failures := 1
	w := must(Open(fsguard.OpenStore(fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if op.Name == "sync" && op.Path == firstSegment(dir) && failures > 0 {
			failures--
			return errors.New("injected")
		}
		return nil
	}), dir)).Begin(t.Context()))
	must(w.Add(note("lost", "and longer than the next")))
	if err := w.Sync(); err == nil {
		t.Fatal("no error")
	}
	must(w.Add(note("kept")))
	check(errors.Join(w.Sync(), w.Close()))
	v := view(t, at(dir))
	if got := records(v); len(got) != 2 || got[1].Keys[0] != "kept" || v.torn != 0 {
		t.Errorf("got %+v", got)
	}
}

func FuzzParseRecord(f *testing.F) {
	f.Add(must(note("a", "b\\\"/", "\xff").encode(tip{})))
	f.Add([]byte(`{"v":1, "run":"","seq":0,"prev":"","t":-1,"who":"\u00e9","kind":"","data": {"a":[{}],"keys":[ "x" ]} }`))
	f.Fuzz(func(t *testing.T, text []byte) {
		r, err := parseRecord(text)
		var want map[string]json.RawMessage
		if json.Unmarshal(text, &want) != nil || want == nil || len(bytes.TrimSpace(text)) != len(text) {
			return
		}
		got, plain := map[string]json.RawMessage{}, true
		ok := members(text, func(name, value []byte) {
			got[string(name)] = value
			plain = plain && !bytes.ContainsFunc(name, func(r rune) bool { return r == '\\' || r > 127 })
		})
		if !ok || plain && (!cmp.Equal(got, want) || err == nil && !bytes.Equal(r.Data, want["data"])) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
