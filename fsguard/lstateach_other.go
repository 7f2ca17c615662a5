//go:build !linux || !(amd64 || arm64)

package fsguard

func (d *Dir) lstatEach(n int, name func(int) string, found func(int, Stat)) {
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
