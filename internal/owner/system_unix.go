//go:build unix

package owner

// systemFolder is where git keeps the machine's gitconfig and gitattributes.
func systemFolder() string { return "/etc" }
