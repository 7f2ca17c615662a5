package bundle

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestAFileManagersLitterIsNoDamage(t *testing.T) {
	dir := small(t)
	gittest.Tree{"src/.DS_Store": "the workspace's own", "Thumbs.db": "cleaned away"}.Write(t, dir)
	want := gittest.Read(t, dir)
	bundle, _ := export(t, dir, ExportOptions{})
	must(t, os.Remove(filepath.Join(bundle, "city/Thumbs.db")))
	gittest.Litter(t, bundle)
	gittest.Tree{".Trashes/501/x": "", "desktop.ini": "", "history/Thumbs.db": ""}.Write(t, bundle)
	_, err := Verify(t.Context(), bundle, VerifyOptions{})
	must(t, err)
	want["src/.DS_Store"] = gittest.Read(t, bundle+"/city")["src/.DS_Store"]
	delete(want, "Thumbs.db")
	want.Check(t, restore(t, bundle))
}
