package timeline_test

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

// withPrivate is a project with private files of each kind, and one good step.
func withPrivate(t *testing.T) *fixture {
	f := start(t, tree{".gitignore": ".env\ndev.db\n/data\nnode_modules\nbuild\n*.log\n", ".env.example": "MODE=\n", "main.go": "v1"})
	f.write(tree{".env": "MODE=mine\n", "dev.db": "rows", "data/a.csv": "a", "data/old/000003.o": "b", "data/empty/": "", "weights": large})
	ok(t, os.Chmod(f.path(".env"), 0o600))
	f.edit(tree{"main.go": "v2"})
	return f
}

// inObjects reports whether any git object of the store has text in it.
func (f *fixture) inObjects(text string) bool {
	f.Helper()
	return strings.Contains(f.stored().git("cat-file --batch-all-objects --batch"), text)
}

func leftOf(trip *timeline.Trip) map[timeline.Address]bool {
	lost := map[timeline.Address]bool{}
	for _, l := range trip.Left {
		lost[l.Path] = l.Lost
	}
	return lost
}

func TestOnePlainUndoBringsBackPrivateFiles(t *testing.T) {
	for name, wreck := range map[string]func(*fixture){
		"git clean":         func(f *fixture) { f.git("clean -fdxq") },
		"overwritten":       func(f *fixture) { f.write(tree{".env": "MODE=\n"}) },
		"emptied":           func(f *fixture) { f.write(tree{"dev.db": ""}) },
		"token pasted":      func(f *fixture) { f.write(tree{"main.go": secret(1)}) },
		"large removed":     func(f *fixture) { f.remove("weights") },
		"folder renamed":    func(f *fixture) { ok(f, os.Rename(f.path("data"), f.path("data.old"))) },
		"file renamed":      func(f *fixture) { ok(f, os.Rename(f.path(".env"), f.path("env.bak"))) },
		"created":           func(f *fixture) { f.write(tree{"data/new/b.csv": "b"}) },
		"mode":              func(f *fixture) { ok(f, os.Chmod(f.path("dev.db"), 0o400)) },
		"link":              func(f *fixture) { f.remove(".env"); gittest.Symlink(f, ".env.example", f.path(".env")) },
		"rule gone":         func(f *fixture) { f.write(tree{".gitignore": "", ".env": "MODE=mine too\n"}) },
		"file in its place": func(f *fixture) { f.remove("data"); f.write(tree{"data": "flat"}) },
	} {
		t.Run(name, func(t *testing.T) {
			f := withPrivate(t)
			before := f.files()
			step := f.step(func() { wreck(f) })
			after := f.files()
			equal(t, step.Grade, repo.Complete)
			equal(t, step.Unsaved, nil)

			equal(t, f.undo().Left, nil)
			f.holds(before)
			f.redo()
			f.holds(after)
			f.undo()
			f.holds(before)
			equal(t, f.inObjects("MODE=mine"), false)
			equal(t, f.inObjects(strings.TrimSpace(secret(1))), false)
		})
	}
}

func TestAFileThatStopsBeingIgnoredIsNoChange(t *testing.T) {
	f := withPrivate(t)
	equal(t, f.edit(tree{".gitignore": ""}).Files, paths{".gitignore"})
	equal(t, f.inObjects("MODE=mine"), false)
	equal(t, f.status().Changes, nil)

	var said []string
	c, err := f.with(timeline.Options{Recovered: func(what string) { said = append(said, what) }}).tl.Checkpoint(f.ctx, timeline.CheckpointOptions{})
	ok(t, err)
	equal(t, c.Files, nil)
	equal(t, said, []string{`no longer ignored, and so now saved unencrypted like any other file: "data/a.csv" and 2 more`})
	equal(t, f.stored().git("show "+c.ID+":data/a.csv"), "a")
	equal(t, f.undo().ChangeCount, 1)
}

func TestACheckpointListsWhatTheVaultHolds(t *testing.T) {
	f := withPrivate(t)
	f.write(tree{"node_modules/x/index.js": "x", "server.log": "up"})
	c, err := f.tl.Checkpoint(f.ctx, timeline.CheckpointOptions{})
	ok(t, err)
	equal(t, c.Grade, repo.Complete)
	equal(t, c.Excluded, []stage.Exclusion{
		{Path: ".env", Reason: stage.Ignored, Size: 10, Private: true},
		{Path: "data", Reason: stage.Ignored, Folder: true, Private: true},
		{Path: "dev.db", Reason: stage.Ignored, Size: 4, Private: true},
		{Path: "node_modules", Reason: stage.Ignored, Folder: true, Rebuilt: true},
		{Path: "server.log", Reason: stage.Ignored, Rebuilt: true},
		{Path: "weights", Reason: stage.Large, Size: int64(len(large)), Private: true},
	})
	files, err := f.tl.FS(f.ctx, c.ID)
	ok(t, err)
	content, err := fs.ReadFile(files, "data/a.csv")
	ok(t, err)
	equal(t, string(content), "a")
}

func TestADiffNamesAPrivateFileAndShowsNoneOfIt(t *testing.T) {
	f := withPrivate(t)
	step := f.edit(tree{".env": "MODE=theirs\n", "main.go": "visible\n" + secret(1)})
	var names paths
	ok(t, f.tl.Diff(f.ctx, timeline.Comparison{From: step.Before, To: step.After}, func(p timeline.Patch) error {
		names = append(names, p.Path)
		if !p.Private || strings.Contains(p.Text, "MODE") || strings.Contains(p.Text, "visible") {
			t.Errorf("the patch of %s is %+v", p.Path, p)
		}
		return nil
	}))
	equal(t, names, paths{".env", "main.go"})
}

func TestAnIgnoredFileThatChangedSinceIsLeftAloneAndCanBeTakenBack(t *testing.T) {
	f := withPrivate(t)
	f.edit(tree{"main.go": "v3", "dev.db": "dropped"})
	f.write(tree{"dev.db": "the server's"})
	trip := f.undo()
	equal(t, leftOf(trip), map[timeline.Address]bool{"dev.db": false})
	equal(t, []string{f.files()["main.go"], f.files()["dev.db"]}, []string{"v2", "the server's"})

	f.travel(timeline.Travel{Kind: timeline.TakeBack, Target: trip.Target, Paths: paths{"dev.db"}})
	equal(t, f.files()["dev.db"], "rows")
	f.undo()
	equal(t, f.files()["dev.db"], "the server's")
}

func TestARewindCoversTheIgnoredFilesThatStepsChangedOrThatAreMissing(t *testing.T) {
	f := withPrivate(t)
	id := f.checkpoint()
	want := f.files()
	f.edit(tree{".env": "MODE=agent\n", "data/made.csv": "by a step"})
	mine := tree{"dev.db": "by a server", "data/mine.csv": "by hand"}
	f.write(mine)
	f.remove("data/a.csv")

	equal(t, leftOf(f.rewind(id)), map[timeline.Address]bool{"dev.db": false, "data/mine.csv": false})
	for name, content := range mine {
		want[name] = content
	}
	f.holds(want)
}

func TestRebuiltOutputAloneIsNoStep(t *testing.T) {
	f := withPrivate(t)
	equal(t, f.edit(tree{"build/app.js": "1", "node_modules/x/i.js": "x", "server.log": "up"}).Changed, 0)
	equal(t, f.step(func() { f.remove("build"); f.write(tree{"server.log": "down"}) }).Changed, 0)
	f.undo()
	equal(t, f.files()["main.go"], "v1")
}

func TestAnUndoNamesTheStepsThatItPassesOver(t *testing.T) {
	f := withPrivate(t)
	f.edit(tree{"build/app.js": "1"})
	cleaning := f.step(func() { f.remove("build") })
	equal(t, cleaning.Cleaned, paths{"build"})
	f.step(func() {})
	passed := f.undo().Passed
	equal(t, len(passed), 1)
	equal(t, passed[0].ID, cleaning.ID)
}

func TestOwnFilesAmongOutputComeBack(t *testing.T) {
	const program, object = "\x7fELF\x00", "d\x86\x03\x00"
	for name, c := range map[string]struct {
		rules       string
		own, output tree
	}{
		"bin":      {"bin/", tree{"bin/deploy.sh": "ssh"}, tree{"bin/app": program, "bin/linux/app": program, "bin/Debug/app.json": "{}"}},
		"bin/*":    {"bin/*", tree{"bin/deploy.sh": "ssh", "bin/ops/up.sh": "up"}, tree{"bin/app": program, "bin/ops/app": program}},
		"out":      {"out", tree{"out/run1/results.csv": "1,2", "out/logs/loss.csv": "3"}, tree{"out/run1/a.o": "o", "out/run.log": "log"}},
		"3D model": {"*.obj", tree{"art/ship.obj": "v 0 0 0"}, tree{"art/tool.obj": object}},
		"venv":     {"", tree{"tool/pyvenv.cfg": "home", "tool/scripts/up.sh": "mine", "tool/lib/python3/own.py": "mine"}, tree{"tool/lib/python3/site-packages/pip.py": "theirs"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, tree{".gitignore": c.rules, "main.go": "v1"})
			f.write(c.own)
			f.edit(tree{"main.go": "v2"})
			equal(t, f.step(func() { f.writeRunnable(c.output) }).Changed, 0)
			f.step(func() { f.git("clean -fdxq") })
			f.undo()
			files := f.files()
			equal(t, files["main.go"], "v2")
			for path, content := range c.own {
				equal(t, files[path], content)
			}
			for path := range c.output {
				equal(t, files[path], "")
			}
		})
	}
}

func (f *fixture) writeRunnable(files tree) {
	f.Helper()
	gittest.NeedUnix(f, "modes")
	f.write(files)
	for path := range files {
		ok(f, os.Chmod(f.path(path), 0o755))
	}
}

func TestABuildThatMakesBinIsNoStep(t *testing.T) {
	f := start(t, tree{".gitignore": "/bin", "main.go": "v1"})
	f.edit(tree{"main.go": "v2"})
	equal(t, f.step(func() { f.writeRunnable(tree{"bin/linux/app": "\x7fELF"}) }).Changed, 0)
	equal(t, f.step(func() { f.remove("bin") }).Changed, 0)
	f.step(func() { f.writeRunnable(tree{"bin/app": "\x7fELF", "main.go": "v3"}) })
	f.undo()
	equal(t, []string{f.files()["main.go"], f.files()["bin/app"]}, []string{"v2", "\x7fELF"})
}

func TestAnOwnFileInThePlaceOfOutputIsSaved(t *testing.T) {
	f := start(t, tree{".gitignore": "/bin\n*.obj\n"})
	f.writeRunnable(tree{"bin/tool": "\x7fELF", "ship.obj": "\x00"})
	for range 2 {
		time.Sleep(30 * time.Millisecond) // so that the stamps are trusted
		f.checkpoint()
	}
	f.write(tree{"bin/tool": "#!/bin/sh", "ship.obj": "v 0 0 0"})
	want := f.files()
	f.step(func() { f.git("clean -fdxq") })
	f.undo()
	f.holds(want)
}

func TestAnOwnFileThatOutputReplacedComesBack(t *testing.T) {
	for path, rule := range map[string]string{"bin/tool": "/bin", "out/run/tool": "out/*", "tool": "/tool", "ship.obj": "*.obj"} {
		t.Run(path, func(t *testing.T) {
			f := start(t, tree{".gitignore": rule})
			f.writeRunnable(tree{path: "#!/bin/sh"})
			before := f.files()
			step := f.edit(tree{path: "\x7fELF\x00"})
			after := f.files()
			equal(t, step.Files, paths{timeline.Address(path)})
			f.checkpoint()
			equal(t, len(f.undo().Left), 0)
			f.holds(before)
			f.redo()
			f.holds(after)

			f.edit(tree{path: "\x7fELF\x00 built again"})
			f.step(func() { f.remove(path) })
			for range 3 {
				f.undo()
			}
			f.holds(before)
		})
	}
}

func TestDeletingTheLastOwnFileOfAnEnvironmentIsUndone(t *testing.T) {
	f := start(t, tree{"main.go": "v1"})
	f.write(tree{"tool/pyvenv.cfg": "home", "tool/bin/activate": "1", "tool/lib/site-packages/pip.py": "theirs", "tool/own.py": "mine"})
	before := f.files()
	step := f.step(func() { f.remove("tool/own.py"); f.write(tree{"tool/bin/activate": "2"}) })
	after := f.files()
	equal(t, step.Files, paths{"tool/bin/activate", "tool/own.py"})
	equal(t, len(step.Unsaved), 0)
	f.checkpoint()
	equal(t, len(f.undo().Left), 0)
	f.holds(before)
	f.redo()
	f.holds(after)
}

func TestOutputInAFolderThatIsNowLeftOutIsLostOnlyIfItIsGone(t *testing.T) {
	f := start(t, tree{"main.go": "v1"})
	f.write(tree{"tool/kept/node_modules/a.js": "1", "tool/gone/node_modules/a.js": "1"})
	f.step(func() { f.write(tree{"tool/CACHEDIR.TAG": ""}); f.remove("tool/gone/node_modules") })
	equal(t, leftOf(f.undo()), map[timeline.Address]bool{"tool/gone/node_modules": true})
}

func TestOutputDoesNotMakeBinBulky(t *testing.T) {
	f := start(t, tree{".gitignore": "/bin"})
	files := tree{"bin/run.sh": "mine"}
	for i := range 5100 {
		files[fmt.Sprintf("bin/%d.class", i)] = ""
	}
	f.write(files)
	f.step(func() { f.remove("bin") })
	f.undo()
	equal(t, f.files()["bin/run.sh"], "mine")
}

func TestARareFileInACrowdedFolderIsSaved(t *testing.T) {
	f := start(t, tree{".gitignore": ".env\n*.jpg\n", "pics/index.md": "pics"})
	crowd := tree{"pics/.env": "MODE=mine"}
	for i := range 5001 {
		crowd[fmt.Sprintf("pics/%d.jpg", i)] = "jpg"
	}
	f.write(crowd)
	f.step(func() { f.remove("pics/.env"); f.remove("pics/7.jpg") })
	equal(t, leftOf(f.undo()), map[timeline.Address]bool{"pics/7.jpg": true})
	equal(t, f.files()["pics/.env"], "MODE=mine")
}

func TestAStepThatChangedOnlyWhatIsNotSavedIsStillAStep(t *testing.T) {
	for _, setting := range []string{"sprawl.vault false", "sprawl.skip .env"} {
		t.Run(setting, func(t *testing.T) {
			f := withPrivate(t)
			f.git("config " + setting)
			step := f.edit(tree{".env": "MODE=lost for good\n"})
			equal(t, len(step.Unsaved), 1)
			trip := f.undo()
			equal(t, trip.Subject.ID, step.ID)
			equal(t, leftOf(trip), map[timeline.Address]bool{".env": true})
			equal(t, f.files()["main.go"], "v2")
		})
	}
}

func TestAFileThatAStepNamesIsSavedWhereverItLies(t *testing.T) {
	f := withPrivate(t)
	f.write(tree{"node_modules/x/index.js": "theirs", "node_modules/x/gone.js": "gone"})
	id := f.checkpoint()
	before := f.files()
	named := paths{"node_modules/x/gone.js", "node_modules/x/index.js", "node_modules/x/new.js", "notes.log"}
	step := f.step(func() {
		f.write(tree{"node_modules/x/index.js": "patched", "node_modules/x/new.js": "new", "notes.log": "mine"})
		f.remove("node_modules/x/gone.js")
	}, named...)
	equal(t, step.Files, named)
	after := f.files()
	f.checkpoint()

	f.undo()
	f.holds(before)
	f.redo()
	f.holds(after)
	f.rewind(id)
	f.holds(before)
	f.undo()
	f.holds(after)
}

func TestABulkyFolderIsListedAndNeverLostToAnUndo(t *testing.T) {
	f := withPrivate(t)
	many := tree{}
	for i := range 5001 {
		many[fmt.Sprintf("data/%d/%d", i%7, i)] = ""
	}
	f.write(many)
	status := f.status()
	equal(t, status.Reasons, []stage.Reason{stage.Bulky})
	equal(t, status.Excluded[1], stage.Exclusion{Path: "data", Reason: stage.Bulky, Folder: true})

	f.step(func() { ok(t, os.Rename(f.path("data"), f.path("data.old"))) })
	equal(t, leftOf(f.undo()), map[timeline.Address]bool{"data": true, "data.old": false})
	equal(t, f.files()["data.old/a.csv"], "a")
}

func TestProtectOverridesTheTable(t *testing.T) {
	f := withPrivate(t)
	f.git("config --add sprawl.protect build/state/keep.db")
	f.git("config --add sprawl.protect *.log")
	f.write(tree{"build/state/keep.db": "kept", "build/state/other": "not", "build/app.js": "not", "audit.log": "kept"})
	f.step(func() { f.remove("build"); f.remove("audit.log") })
	f.undo()
	files := f.files()
	equal(t, []string{files["build/state/keep.db"], files["audit.log"], files["build/state/other"], files["build/app.js"]}, []string{"kept", "kept", "", ""})
}

func TestAForkGetsThePrivateFiles(t *testing.T) {
	f := withPrivate(t)
	fork, err := f.tl.Fork(f.ctx, timeline.ForkOptions{Checkpoint: f.checkpoint(), Dir: t.TempDir() + "/try", Branch: "try"})
	ok(t, err)
	f.files().Check(t, fork.Dir)
	equal(t, f.inObjects("MODE=mine"), false)
}

func TestAFileLessReadableThanTheRepositoryStaysOutOfIt(t *testing.T) {
	gittest.NeedUnix(t, "modes")
	f := start(t, tree{"main.go": "v1"})
	f.git("config sprawl.store git")
	f.write(tree{"diary": "dear diary", "closed/letter": "dear reader"})
	ok(t, os.Chmod(f.path("diary"), 0o600))
	ok(t, os.Chmod(f.path("closed"), 0o700))
	before := f.files()
	f.step(func() { f.remove("diary"); f.remove("closed") })
	f.undo()
	f.holds(before)
	equal(t, f.inObjects("dear"), f.inHome())
}

func TestTheStrictPolicyHasNoVault(t *testing.T) {
	f := withPrivate(t).with(timeline.Options{Strict: true})
	_, err := f.tl.Travel(f.ctx, timeline.Travel{Kind: timeline.TakeBack, Target: f.checkpoint(), Paths: paths{".env"}})
	refused(t, err, errs.Precondition, "left out")
}
