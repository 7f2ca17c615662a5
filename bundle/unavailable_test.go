package bundle

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/internal/history"
)

func packsOf(t *testing.T, dir string) []string {
	files, err := filepath.Glob(filepath.Join(stores.Git(t, dir), "objects", "pack", "*"))
	must(t, err)
	return files
}

func TestADamagedCheckpointIsListedAndTheRestTravel(t *testing.T) {
	for name, lose := range map[string]func(manifest string, packs []string){
		"its manifest is gone":    func(manifest string, _ []string) { must(t, os.Remove(manifest)) },
		"its manifest has rotted": func(manifest string, _ []string) { must(t, os.WriteFile(manifest, []byte("{}"), 0o666)) },
		"its objects are gone": func(_ string, packs []string) {
			for _, file := range packs {
				must(t, os.Remove(file))
			}
		},
	} {
		dir := clone(t, gittest.Repo(t, tree{"a.txt": "first\n"})) // a copy, which need not pass fsck
		good, before := checkpoint(t, dir), packsOf(t, dir)
		tree{"a.txt": "second\n", "empty/": ""}.Write(t, dir)
		bad := checkpoint(t, dir)
		added := slices.DeleteFunc(packsOf(t, dir), func(file string) bool { return slices.Contains(before, file) })
		lose(filepath.Join(stores.State(t, dir), string(casPath(bad.Manifest))), added)

		bundle, m := export(t, dir, ExportOptions{})
		same(t, name, []string{bad.ID}, m.Unavailable)
		dest := restore(t, bundle)
		same(t, name, "first", git(t, stores.Git(t, dest), "show", history.Pin(good.Run, good.ID)+":a.txt"))
		same(t, name, "second", git(t, stores.Git(t, dest), "show", checkpoint(t, dest).ID+":a.txt"))
	}
}

func TestAPackThatIsCutShortWhileItIsVerifiedIsAnError(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a mapped file cannot shrink")
	}
	bundle, _ := export(t, small(t), ExportOptions{})
	var once sync.Once
	_, err := Verify(t.Context(), bundle, VerifyOptions{Progress: func(p Progress) {
		if p.Objects > 0 {
			once.Do(func() { must(t, os.Truncate(filepath.Join(bundle, string(packFile)), 0)) })
		}
	}})
	fails(t, err, errs.IO, "cut short")
}
