package main

import (
	"fmt"
	"strings"
)

// A backup is restic's repository of a workspace.
type backup struct {
	*workspace
	repository string
}

func (b *bench) backupOf(w *workspace) backup {
	r := backup{w, b.scratch(b.work)}
	w.do(r.restic("init")...)
	w.do(r.restic("backup", ".")...)
	return r
}

func (r backup) restic(args ...string) []string {
	return append([]string{"restic", "--quiet", "--insecure-no-password", "--repo", r.repository}, args...)
}

// database saves a 200 MiB SQLite database, which git ignores, after one row has changed.
func (b *bench) database() {
	if !b.has("sqlite3") {
		return
	}
	project := func() *workspace {
		w := &workspace{bench: b, dir: b.scratch(b.work)}
		w.gitDir = w.path(".git")
		w.do("git", "init", "-q")
		w.write(".gitignore", []byte(database+"\n"))
		w.do("sqlite3", database, "create table t(v); insert into t select hex(randomblob(2000)) from generate_series(1, 51200)")
		return w
	}
	update := func(w *workspace) []string {
		w.serial++
		return []string{"sqlite3", database, fmt.Sprintf("update t set v = hex(randomblob(2000)) where rowid = %d", 997*w.serial%51200)}
	}
	ours, largest := project(), int64(0)
	ours.sprawl("checkpoint")
	contestants := []contestant{{name: "sprawl", turn: func() {
		before := ours.diskUse()
		step := ours.timedSprawl(append([]string{"run", "--"}, update(ours)...)...)
		b.expect(strings.Join(step.Files, " ") == database, "the step changed %q", step.Files)
		largest = max(largest, ours.diskUse()-before)
	}}}
	if b.has("restic") {
		peer := b.backupOf(project())
		contestants = append(contestants, contestant{name: "restic", turn: func() {
			peer.timed(update(peer.workspace)...)
			peer.timed(peer.restic("backup", ".")...)
		}})
	}
	const title = "a step that changes one page of a 200 MiB ignored database"
	b.race(race{title: title, target: target{speedup: 2}, warmups: 1, runs: 5}, contestants...)
	b.add(row{work: title + ": most disk added", ours: size(largest), target: "under 2 MiB", verdict: verdict(largest < 2*mib)})
}

// recovery brings back a deleted repository with its files.
func (b *bench) recovery() {
	recovering := func(name string, w *workspace, restore ...[]string) contestant {
		return contestant{name: name, turn: func() {
			w.remove("")
			for _, argv := range restore {
				b.exec(command{argv: argv, timed: true})
			}
			b.expect(w.do("git", "status", "--porcelain") == "", "%s did not bring the files back", name)
		}}
	}
	ours := b.committed(medium(), "sprawl")
	ours.sprawl("checkpoint")
	contestants := []contestant{recovering("sprawl", ours, ours.argv("recover", ours.dir))}
	if b.has("restic") {
		peer := b.backupOf(b.committed(medium(), "restic"))
		contestants = append(contestants, recovering("restic", peer.workspace, peer.restic("restore", "latest", "--target", peer.dir), []string{"sync"}))
	}
	b.race(race{title: "recover a deleted folder, medium", target: target{speedup: 2}, runs: 3}, contestants...)
}
