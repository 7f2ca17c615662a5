package pack

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestEverySHA256BlobIsReadByItsKey(t *testing.T) {
	dir := t.TempDir()
	gittest.Git(t, dir, "init", "-q", "--object-format=sha256")
	want := map[ID]string{}
	for i := range 3 {
		files := gittest.Tree{"small": fmt.Sprint(strings.Repeat("a line\n", 500), i), "streamed": fmt.Sprint(strings.Repeat("x", streamAbove+1), i)}
		files.Write(t, dir)
		gittest.Git(t, dir, "add", "-A")
		gittest.Git(t, dir, "commit", "-qm", "next")
		for name, content := range files {
			want[plumbing.NewHash(gittest.Git(t, dir, "rev-parse", "HEAD:"+name))] = content
		}
	}
	for _, command := range []string{"status", "repack -adfq", "-c repack.useDeltaBaseOffset=false repack -adfq"} {
		gittest.Git(t, dir, strings.Fields(command)...)
		s := OpenSHA256(fsguard.OpenStore(t.Context(), filepath.Join(dir, ".git", "objects")))
		for key, content := range want {
			blob, _, err := s.OpenBlob(key)
			check(t, err)
			got, err := io.ReadAll(blob)
			check(t, err)
			check(t, blob.Close())
			if string(got) != content {
				t.Errorf("after git %s, %s has other bytes", command, key)
			}
		}
		check(t, s.Close())
	}
}
