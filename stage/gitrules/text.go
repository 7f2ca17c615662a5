package gitrules

import "strings"

const (
	blanks        = " \t\r\n" // all that git takes for white space
	byteOrderMark = "\ufeff"
)

// Lower folds ASCII only, as git does, and keeps bytes that are not UTF-8.
func Lower(s string) string {
	var folded []byte
	for i := range len(s) {
		if c := s[i]; 'A' <= c && c <= 'Z' {
			if folded == nil {
				folded = []byte(s)
			}
			folded[i] = c + 'a' - 'A'
		}
	}
	if folded == nil {
		return s
	}
	return string(folded)
}

// wordLength measures the letters, digits and bytes of extra that s starts with.
func wordLength(s, extra string) int {
	for i := range len(s) {
		if c := s[i]; !isLetter(c) && (c < '0' || c > '9') && strings.IndexByte(extra, c) < 0 {
			return i
		}
	}
	return len(s)
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
