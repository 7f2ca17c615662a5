package lfs

import (
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestMain(m *testing.M) { gittest.Main(m) }

func FuzzAnPointerNamesAnObjectAndASize(f *testing.F) {
	f.Add(Pointer{strings.Repeat("ab", 32), 12}.Text())
	f.Add(Pointer{strings.Repeat("./", 32), 12}.Text())
	f.Add(Pointer{strings.Repeat("ab", 32), -1}.Text())
	f.Fuzz(func(t *testing.T, text []byte) {
		p, ok := parse(text)
		if ok && (len(p.OID) != 64 || strings.Trim(strings.ToLower(p.OID), "0123456789abcdef") != "" || p.Size < 0) {
			t.Fatalf("accepted %+v", p)
		}
	})
}
