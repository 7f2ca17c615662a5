package workspace

import (
	"strings"
	"testing"
)

func FuzzAnLFSPointerNamesAnObjectAndASize(f *testing.F) {
	f.Add(LFSPointer{strings.Repeat("ab", 32), 12}.Text())
	f.Add(LFSPointer{strings.Repeat("./", 32), 12}.Text())
	f.Add(LFSPointer{strings.Repeat("ab", 32), -1}.Text())
	f.Fuzz(func(t *testing.T, text []byte) {
		p, ok := parseLFSPointer(text)
		if ok && (len(p.OID) != 64 || strings.Trim(strings.ToLower(p.OID), "0123456789abcdef") != "" || p.Size < 0) {
			t.Fatalf("accepted %+v", p)
		}
	})
}
