package bundle

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

const firstSegment = "ledger/ledger-00000000000000000000.jsonl"

func flipMiddle(data []byte) []byte {
	data[len(data)/2] ^= 1
	return data
}

func TestDamageToAnyFileIsRefusedByName(t *testing.T) {
	whole, m := export(t, small(t), ExportOptions{})
	for _, path := range []string{"MANIFEST.json", firstSegment, string(m.Contents[0].Path), "city/src/b.txt", "history/history.pack", "history/refs"} {
		for name, damage := range map[string]func(t *testing.T, file string){
			"removed":   func(t *testing.T, file string) { must(t, os.Remove(file)) },
			"emptied":   func(t *testing.T, file string) { must(t, os.Truncate(file, 0)) },
			"truncated": func(t *testing.T, file string) { edit(t, file, func(b []byte) []byte { return b[:len(b)-1] }) },
			"extended":  func(t *testing.T, file string) { edit(t, file, func(b []byte) []byte { return append(b, '\n') }) },
			"altered":   func(t *testing.T, file string) { edit(t, file, flipMiddle) },
			"added":     func(t *testing.T, file string) { must(t, os.WriteFile(file+"2", nil, 0o644)) },
		} {
			t.Run(name+" "+path, func(t *testing.T) {
				t.Parallel()
				bundle := clone(t, whole)
				damage(t, filepath.Join(bundle, path))
				refused(t, bundle, errs.Corrupt, path)
			})
		}
	}
}

func TestEveryByteOfTheManifestIsCovered(t *testing.T) {
	bundle, _ := export(t, small(t), ExportOptions{})
	data, err := os.ReadFile(filepath.Join(bundle, "MANIFEST.json"))
	must(t, err)
	for i := range data {
		data[i] ^= 1
		if _, err := parseManifest(data); err == nil {
			t.Fatalf("accepted a change after %q", data[max(0, i-30):i])
		}
		data[i] ^= 1
	}
	_, err = parseManifest(append([]byte("\ufeff"), bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))...))
	must(t, err)
}

func TestLinksAndReservedNamesRefuseTheBundle(t *testing.T) {
	unixOnly(t)
	whole, _ := export(t, small(t), ExportOptions{})
	for path, code := range map[string]errs.Code{
		"city/link": errs.Alias, "link": errs.Alias, "cas/b3/link": errs.Alias,
		"city/.git": errs.Reserved, "city/src/.GIT": errs.Reserved, "city/.git. ": errs.Reserved, "city/GIT~1": errs.Reserved,
		"city/src/.git": errs.Reserved, "city/.sprawling": errs.Reserved, "cas/.git": errs.Corrupt,
	} {
		bundle := clone(t, whole)
		if code == errs.Alias {
			tree{path: "-> ."}.Write(t, bundle)
		} else {
			tree{path + "/config": "x"}.Write(t, bundle)
		}
		refused(t, bundle, code, path)
	}
}

func TestChangedModeIsRefusedUnlessTheCopyKeptNone(t *testing.T) {
	unixOnly(t)
	dir := small(t)
	must(t, os.Chmod(filepath.Join(dir, "a.txt"), 0o664))
	bundle, _ := export(t, dir, ExportOptions{})
	must(t, os.Chmod(filepath.Join(bundle, "city/a.txt"), 0o644)) // the umask's doing
	sameRepository(t, dir, restore(t, bundle))
	must(t, os.Chmod(filepath.Join(bundle, "city/a.txt"), 0o755))
	refused(t, bundle, errs.Corrupt, "city/a.txt")
	must(t, os.Chmod(filepath.Join(bundle, "MANIFEST.json"), 0o755)) // as on FAT
	sameRepository(t, dir, restore(t, bundle))
}

func TestManifestWithAValidDigestIsStillChecked(t *testing.T) {
	whole, _ := export(t, small(t), ExportOptions{})
	links := func(paths ...fsguard.Address) func(*Manifest) {
		return func(m *Manifest) {
			for _, path := range paths {
				m.Links = append(m.Links, Link{path, "src"})
			}
		}
	}
	for _, c := range []struct {
		change func(*Manifest)
		code   errs.Code
		naming string
	}{
		{links("../out"), errs.Corrupt, "../out"},
		{links("/abs"), errs.Corrupt, "/abs"},
		{links("l", "l/through"), errs.Corrupt, "l/through"},
		{links("a.txt"), errs.Corrupt, "a.txt"},
		{links(".git"), errs.Reserved, ".git"},
		{links(".gitmodules"), errs.Reserved, ".gitmodules"},
		{func(m *Manifest) { m.Folders = append(m.Folders, Folder{"..", 0o755}) }, errs.Invalid, ".."},
		{func(m *Manifest) { m.Config["core.hookspath"] = "true" }, errs.Corrupt, "core.hookspath"},
		{func(m *Manifest) { m.Config["core.eol"] = "lf\n\teditor = x" }, errs.Corrupt, "core.eol"},
		{func(m *Manifest) { m.Shallow = []string{"x"} }, errs.Corrupt, "shallow"},
		{func(m *Manifest) { m.Files++ }, errs.Corrupt, "city"},
		{func(m *Manifest) { m.Records++ }, errs.Corrupt, firstSegment},
		{func(m *Manifest) { m.HistoryRefs++ }, errs.Corrupt, "history/refs"},
		{func(m *Manifest) { m.Version++ }, errs.Unsupported, "format 2"},
	} {
		bundle := clone(t, whole)
		reseal(t, bundle, c.change)
		refused(t, bundle, c.code, c.naming)
	}
}

func TestRefsThatGitCouldNotHoldAreRefused(t *testing.T) {
	id := strings.Repeat("a", 40)
	head := "ref:refs/heads/main HEAD\n"
	for _, text := range []string{
		"", id + " refs/heads/main\n", head + head, head + id + " config\n", head + id + " refs/../config\n",
		head + id + " refs/heads/a.lock\n", head + id + " refs/heads/a", head + "abc refs/heads/a\n", "ref:../x HEAD\n", "ref: HEAD\n",
		head + id + " refs/a\n" + id + " refs/a\n", head + id + " refs/a\n" + id + " refs/a/b\n", head + "ref:refs/a refs/a\n",
	} {
		if _, err := parseRefs([]byte(text)); err == nil {
			t.Errorf("accepted %q", text)
		}
	}
}

func FuzzRefs(f *testing.F) {
	f.Add("ref:refs/heads/main HEAD\r\n" + strings.Repeat("a", 40) + " refs/heads/main\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		refs, err := parseRefs([]byte(text))
		if err != nil {
			return
		}
		for _, ref := range refs[1:] {
			if !strings.HasPrefix(ref.Name, "refs/") || !filepath.IsLocal(ref.Name) {
				t.Fatalf("accepted the name %q", ref.Name)
			}
		}
		again, err := parseRefs(refs.encode())
		must(t, err)
		same(t, "refs", refs, again)
	})
}

func FuzzManifest(f *testing.F) {
	m := Manifest{
		Version: version, Counts: Counts{Head: strings.Repeat("0", 64)}, Config: map[string]string{"core.eol": "lf"},
		Folders: []Folder{{"a", 0o755}}, Links: []Link{{"a/l", "t"}}, Contents: []File{{Path: "city/a/f"}},
	}
	seed, err := m.encode()
	must(f, err)
	f.Add(seed)
	f.Add([]byte(`{"records":0,"cas_objects":0,"files":0,"head":"` + m.Head + `"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		data = bytes.Clone(data)
		if end := len(digestLead) + digestSize; len(data) > end && bytes.HasPrefix(data, []byte(digestLead)) {
			d := newDigester() // sealed anew, to reach the checks behind the digest
			_, _ = d.Write(data[end:])
			copy(data[len(digestLead):], d.digest())
		}
		m, err := parseManifest(data)
		if err != nil {
			return
		}
		var paths []fsguard.Address
		for _, f := range m.Folders {
			paths = append(paths, f.Path)
		}
		for _, l := range m.Links {
			paths = append(paths, l.Path)
		}
		for _, path := range paths {
			if !filepath.IsLocal(string(path)) || strings.Contains("/"+strings.ToLower(string(path))+"/", "/.git/") {
				t.Fatalf("accepted the path %q", path)
			}
		}
	})
}
