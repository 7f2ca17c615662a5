package fsguard

import (
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Fold returns a key that two names or paths share if some filesystem would take
// them for one: it overlooks case, and whether letters are composed.
func Fold(name string) string {
	if isASCII(name) {
		return strings.ToLower(name)
	}
	return strings.ToLower(strings.ToUpper(norm.NFD.String(name)))
}

// Compose returns name as git has it under core.precomposeUnicode. That is NFC,
// but for the ranges that Apple's conversion leaves alone.
func Compose(name string) string {
	if isASCII(name) || !utf8.ValidString(name) {
		return name
	}
	var composed []byte
	from := 0
	for i, r := range name {
		if r >= 0x2000 && r <= 0x2fff || r >= 0xf900 && r <= 0xfaff || r >= 0x2f800 && r <= 0x2faff {
			composed = utf8.AppendRune(append(composed, norm.NFC.String(name[from:i])...), r)
			from = i + utf8.RuneLen(r)
		}
	}
	return string(composed) + norm.NFC.String(name[from:])
}

func isASCII(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf })
}

// Precompose has listings give each name as [Compose] does, wherever the filesystem
// finds it so too. Call it before any other method.
func (r *Root) Precompose() { r.top.composes = true }

// Precomposes reports whether [Root.Precompose] was called.
func (r *Root) Precomposes() bool { return r.top.composes }

// compose changes the names of d in place.
func (d *Dir) compose(names []string) {
	var listed []string
	for i, name := range names {
		composed := Compose(name)
		if composed == name {
			continue
		}
		if listed == nil {
			listed = slices.Sorted(slices.Values(names))
		}
		_, twin := slices.BinarySearch(listed, composed)
		st, _ := statAt(d.self.file, composed)
		if !twin && st.Kind != Missing {
			names[i] = composed
		}
	}
}

// Spelling returns a with each name as its folder lists it. From the first that is
// not there, or cannot be listed, a stays as it is.
func (r *Root) Spelling(a Address) Address {
	if a == "" || r.Unambiguous(a) {
		return a
	}
	folder := r.Spelling(a.Dir())
	d, err := r.OpenDir(folder)
	if err != nil {
		return folder.Join(a.Base())
	}
	defer d.Close()
	return folder.Join(d.spelling(a.Base()))
}

func (d *Dir) spelling(name string) string {
	st, _ := d.Lstat(name)
	if st.Kind == Missing {
		return name
	}
	names, _ := d.Names()
	if slices.Contains(names, name) {
		return name
	}
	key := Fold(name)
	i := slices.IndexFunc(names, func(listed string) bool { return Fold(listed) == key })
	if i < 0 && st.Inode != 0 { // a short name of Windows, say
		i = slices.IndexFunc(names, func(listed string) bool {
			other, _ := d.Lstat(listed)
			return other.identity() == st.identity()
		})
	}
	if i < 0 {
		return name
	}
	return names[i]
}

// Confuses reports whether two paths that differ may be one here. It does not know
// whether the filesystem folds Unicode, and takes it that it does.
func (r *Root) Confuses(a, b Address) bool {
	return a != b && Fold(string(a)) == Fold(string(b)) && (Compose(string(a)) == Compose(string(b)) || r.FoldsCase())
}

// Unambiguous reports whether a can have no other spelling here.
func (r *Root) Unambiguous(a Address) bool { return isASCII(string(a)) && !r.FoldsCase() }
