package fsguard

import "path/filepath"

// RealPath returns the absolute form of path with every link and junction resolved,
// and each name spelled as the disk has it.
func RealPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return realPath(path)
}

// Same reports whether two paths lead to one file or folder. Beyond what [RealPath]
// resolves, a bind mount or a network share can give it two.
func Same(a, b string) bool {
	if a == b {
		return true
	}
	first, firstErr := statPath(a, true)
	second, secondErr := statPath(b, true)
	return firstErr == nil && secondErr == nil && first.Inode != 0 && first.identity() == second.identity()
}

// Below returns the way from folder to path, which is "." if they are the [Same], and
// reports whether path lies there. Both are real paths, whose ends need not exist.
func Below(folder, path string) (string, bool) {
	way, err := filepath.Rel(folder, path)
	if err == nil && filepath.IsLocal(way) {
		return way, true
	}
	for way = "."; !Same(folder, path); path = filepath.Dir(path) {
		if path == filepath.Dir(path) {
			return "", false
		}
		way = filepath.Join(filepath.Base(path), way)
	}
	return way, true
}

// Direct reports whether real, the [RealPath] of path, differs from it in no more than spelling.
func Direct(path, real string) bool {
	if path == real || Fold(path) != Fold(real) {
		return path == real
	}
	// A link may have the name of its target in another case.
	st, err := statPath(path, false)
	return err == nil && !st.Kind.redirects() && Direct(filepath.Dir(path), filepath.Dir(real))
}
