package fsguard_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/fsguard"
)

func TestALargeBatchIsSyncedBeforeAndAfterItsRenames(t *testing.T) {
	dir, want := t.TempDir(), tree{}
	ctx, ops := recording(t.Context(), dir)
	b := open(ctx, t, dir).NewBatch()
	for i := range 200 {
		name := fmt.Sprintf("d%d/f%d", i%20, i)
		want[name] = name
		ok(t, write(b, fsguard.Address(name), name, stat{}))
	}
	ok(t, b.Commit())
	want.Check(t, dir)

	all := ops()
	before, after := all[:strings.Index(all, "rename ")], all[strings.LastIndex(all, "rename "):]
	// Which of the two ways it takes depends on the filesystem.
	equal(t, strings.HasSuffix(before, "syncfs ., ") || strings.Count(before, "sync ") == 200, true)
	equal(t, strings.HasSuffix(after, "syncfs .") || strings.Count(after, "sync ") == 21, true)
}
