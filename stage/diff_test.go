package stage_test

import (
	"fmt"
	"testing"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage"
)

func TestThousandsOfChangedFilesAreEachListedOnceAndNoFolderIs(t *testing.T) {
	f := start(t, tree{"kept": "1"})
	before, files := f.capture(), tree{}
	var want []fsguard.Address
	for i := range 4200 {
		name := fmt.Sprintf("%02d/%02d", i/100, i%100)
		files[name], want = "", append(want, fsguard.Address(name))
	}
	f.write(files)
	changed, err := stage.ChangedFiles(before, f.capture())
	ok(t, err)
	equal(t, changed, want)
}
