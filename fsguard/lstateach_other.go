//go:build !linux || !(amd64 || arm64)

package fsguard

// LstatEach is [Dir.Lstat] of name(0) to name(n-1). It passes over "", and over
// whatever is missing or cannot be described.
func (d *Dir) LstatEach(n int, name func(int) string, found func(int, Stat)) {
	for i := range n {
		next := name(i)
		if next == "" {
			continue
		}
		if st, err := d.Lstat(next); err == nil && st.Kind != Missing {
			found(i, st)
		}
	}
}
