package main

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
)

const database = "data.db"

// migration is a command that changes the guarded file.
func migration() []string { return []string{"sh", "-c", "echo migrated >>" + database} }

// guard changes a 2 GiB file under a backup, and rolls the change back.
func (b *bench) guard() {
	guarding := func(name string, apply, rollback func(*workspace)) contestant {
		w := &workspace{bench: b, dir: b.scratch(b.work)}
		w.do("git", "init", "-q")
		w.write(".gitignore", []byte(database+"\n"))
		w.writeNoise(database, 2<<30)
		before := w.checksum(database)
		return contestant{name: name, turn: func() {
			w.serial++
			apply(w)
			b.expect(w.checksum(database) != before, "%s did not run the change", name)
			rollback(w)
			b.expect(w.checksum(database) == before, "%s did not bring the file back", name)
		}}
	}
	contestants := []contestant{guarding("sprawl", func(w *workspace) {
		w.timedSprawl(append([]string{"guard", "apply", fmt.Sprint("change-", w.serial), database, "--"}, migration()...)...)
	}, func(w *workspace) {
		w.timedSprawl("guard", "rollback", fmt.Sprint("change-", w.serial))
	})}
	if b.has("sha256sum") {
		// The least that gives a receipt of before and after, and checks both before rolling back.
		contestants = append(contestants, guarding("cp, sha256sum, sync", func(w *workspace) {
			w.timed("cp", database, "backup")
			w.timed("sha256sum", "backup")
			w.timed("sync")
			w.timed(migration()...)
			w.timed("sha256sum", database)
			w.timed("sync")
		}, func(w *workspace) {
			w.timed("sha256sum", database, "backup")
			w.timed("cp", "backup", database)
			w.timed("sync")
			w.timed("rm", "backup")
		}))
	}
	b.race(race{title: "guard apply and rollback, 2 GiB", target: target{memory: 32 * mib}, runs: 1}, contestants...)
}

func (w *workspace) writeNoise(name string, size int64) {
	if w.err != nil {
		return
	}
	if f, err := os.Create(w.path(name)); w.ok(err) {
		_, err = io.Copy(f, noise(0, size))
		w.ok(errors.Join(err, f.Close()))
	}
}

func (w *workspace) checksum(name string) uint32 {
	sum := crc32.NewIEEE()
	w.ok(readInto(sum, w.path(name)))
	return sum.Sum32()
}
