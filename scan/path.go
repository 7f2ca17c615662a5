package scan

import (
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// maxFileName is the longest name on most filesystems.
const maxFileName = 255

// MaskPath returns path with each token of a known shape replaced by
// "[redacted]". Hashes and ids are ordinary in names, so nothing is guessed.
// Each name in the path is masked on its own, and masking twice changes
// nothing more. A clean or allowed path is returned as it is.
func (s *Scanner) MaskPath(path fsguard.Address) fsguard.Address {
	clean := true
	for name := range strings.SplitSeq(string(path), "/") {
		clean = clean && s.firstToken(name).rule == ""
	}
	if clean || s.allowed(path) {
		return path
	}
	names := strings.Split(string(path), "/")
	for i, name := range names {
		names[i] = s.maskName(name)
	}
	return fsguard.Address(strings.Join(names, "/"))
}

// maskName searches both sides of a token afresh, since a token that ran into
// it stands alone once it is masked.
func (s *Scanner) maskName(name string) string {
	m := s.firstToken(name)
	if m.rule == "" {
		return name
	}
	return s.maskName(name[:m.start]) + masked + s.maskName(name[m.end:])
}

// firstToken is a pass cut down to the shapes, which allocates nothing.
func (s *Scanner) firstToken(name string) match {
	if len(name) < minToken {
		return match{}
	}
	b := append(make([]byte, 0, maxFileName), name...)
	for i := s.keywords.next(b, 0); i >= 0; i = s.keywords.next(b, i+1) {
		for k := s.keywords.candidates(gramAt(b, i)); k != nil; k = k.next {
			at := i - k.gramIndex
			if k.kind != tokenKeyword || !k.standsAt(b, at) {
				continue
			}
			if m := k.shape.match(b, at, false); m.rule != "" {
				return m
			}
		}
	}
	return match{}
}
