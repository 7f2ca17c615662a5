package owner

import (
	"slices"
	"strings"
	"testing"
)

func FuzzConfigIsTheSameWithABOMAndCRLF(f *testing.F) {
	f.Add("[a \"b\\\"\"]\nk = \" v\\n\" \\\n w ; c\nbare\n")
	f.Fuzz(func(t *testing.T, text string) {
		plain, err := parseConfig([]byte(text))
		if strings.Contains(text, "\r") || strings.HasPrefix(text, byteOrderMark) {
			return
		}
		saved, savedErr := parseConfig([]byte(byteOrderMark + strings.ReplaceAll(text, "\n", "\r\n")))
		if (err == nil) != (savedErr == nil) || !slices.Equal(plain, saved) {
			t.Fatalf("%v, %v became %v, %v", plain, err, saved, savedErr)
		}
	})
}

func FuzzLooseRefsAreValidOrRefused(f *testing.F) {
	f.Add("ref: refs/heads/main\r\n")
	f.Add(strings.Repeat("ab", 20) + "\n")
	f.Fuzz(func(t *testing.T, text string) {
		ref, ok := parseLoose("HEAD", text)
		if ok && (ref.ID.IsZero() != strings.HasPrefix(ref.Target, "refs/") || strings.Contains(ref.Target, "..")) {
			t.Fatalf("accepted %+v", ref)
		}
	})
}

func FuzzSearchingPackedRefsFindsWhatListingDoes(f *testing.F) {
	id := strings.Repeat("ab", 20)
	f.Add(id + " refs/b\n^" + id + "\n" + id + " refs/a\n")
	f.Add(packedHeader + " sorted \n" + id + " refs/a\n^" + id + "\n^\n")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parsePacked([]byte(text))
		if err != nil {
			return
		}
		_, _ = p.find("refs/m")
		all, err := p.all()
		if err != nil || !slices.IsSortedFunc(all, func(a, b packedRef) int { return strings.Compare(a.Name, b.Name) }) {
			return
		}
		for _, record := range all {
			if ref, err := p.find(record.Name); err != nil || ref.Name != record.Name {
				t.Fatalf("%q was not found: %v", record.Name, err)
			}
		}
	})
}

func FuzzANumberWithAUnitNeverWraps(f *testing.F) {
	f.Add("64")
	f.Add(" -0x7fffffffffffffff")
	f.Fuzz(func(t *testing.T, text string) {
		plain, _ := parseInt(text)
		if n, ok := parseInt(text + "G"); ok && (n>>30 != plain || n&(1<<30-1) != 0) {
			t.Fatalf("%d times 2^30 is %d", plain, n)
		}
	})
}
