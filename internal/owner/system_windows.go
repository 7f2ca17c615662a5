package owner

import (
	"cmp"
	"os"
	"path/filepath"
)

// systemFolder is where git keeps the machine's gitconfig and gitattributes.
func systemFolder() string {
	return filepath.Join(cmp.Or(os.Getenv("ProgramFiles"), `C:\Program Files`), "Git", "etc")
}
