package fsguard

import "strings"

// Litter reports whether name is one that a file manager or a system leaves, unasked,
// in the folders that it shows or copies.
func Litter(name string) bool {
	switch name {
	case ".DS_Store", ".localized", "Icon\r", ".AppleDouble", ".Spotlight-V100", ".Trashes", ".fseventsd", ".TemporaryItems",
		"Thumbs.db", "ehthumbs.db", "desktop.ini", "Desktop.ini", ".directory":
		return true
	}
	// A file's attributes, where macOS or Windows has nowhere else for them.
	return strings.HasPrefix(name, "._") || strings.HasSuffix(name, ":Zone.Identifier")
}
