package fsguard

import (
	"testing"

	"golang.org/x/sys/windows"
)

func TestOnlyANameSurrogateIsALink(t *testing.T) {
	const file, folder = windows.FILE_ATTRIBUTE_REPARSE_POINT, windows.FILE_ATTRIBUTE_REPARSE_POINT | windows.FILE_ATTRIBUTE_DIRECTORY
	for name, c := range map[string]struct {
		attributes, tag uint32
		want            Kind
	}{
		"symbolic link":     {folder, windows.IO_REPARSE_TAG_SYMLINK, Link},
		"junction":          {folder, windows.IO_REPARSE_TAG_MOUNT_POINT, Junction},
		"WSL link":          {file, 0xa000001d, Junction},
		"cloud file":        {file, 0x9000601a, File},
		"cloud folder":      {folder, 0x9000701a, Folder},
		"deduplicated file": {file, 0x80000013, File},
		"socket":            {file, tagUnixSocket, Special},
	} {
		if got := kindOf(c.attributes, c.tag); got != c.want {
			t.Errorf("a %s is a %v, want a %v", name, got, c.want)
		}
	}
}
