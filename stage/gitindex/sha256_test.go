package gitindex_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

func TestASHA256IndexIsReadAndWrittenAsGitDoes(t *testing.T) {
	dir := t.TempDir()
	gittest.Git(t, dir, "init", "-q", "--object-format=sha256")
	files := gittest.Tree{}
	for n := 1; n <= 17; n++ { // every length of padding
		files["d/"+strings.Repeat("n", n)] = fmt.Sprint(n)
	}
	files.Write(t, dir)
	gittest.Git(t, dir, "add", "-A")
	for _, change := range []string{"--assume-unchanged d/n", "--skip-worktree d/nn d/nnnnn", "--index-version 4"} {
		gittest.Git(t, dir, strings.Fields("update-index "+change)...)
		data, err := os.ReadFile(filepath.Join(dir, ".git", "index"))
		if err != nil {
			t.Fatal(err)
		}
		index, err := gitindex.File{Data: data, SHA256: true}.Decode()
		if err != nil {
			t.Fatal(err)
		}
		var listed []string
		for e := range index.All() {
			listed = append(listed, fmt.Sprintf("%o %s 0\t%s", uint32(e.Mode), e.Tail.Text(e.ID), e.Path))
		}
		if got, want := strings.Join(listed, "\n"), gittest.Git(t, dir, "ls-files", "-s"); got != want {
			t.Fatalf("%s: read\n%s\nwant\n%s", change, got, want)
		}
		draft, err := index.Edit()
		if err != nil {
			t.Fatal(err)
		}
		again, err := draft.Encode()
		if err != nil || !bytes.Equal(again.Data, data) {
			t.Fatalf("%s: it is written differently: %v", change, err)
		}
	}
}
