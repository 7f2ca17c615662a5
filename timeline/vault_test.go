package timeline_test

import (
	"bytes"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/bundle"
	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

// A vaulted fixture has a home and a key of its own.
type vaulted struct {
	*fixture
	home, key string
}

func withVault(t *testing.T, test func(*testing.T, vaulted)) {
	for _, kind := range []timeline.StoreKind{timeline.InHome, timeline.InGit} {
		t.Run(string(kind), func(t *testing.T) {
			v := vaulted{home: newHome(t), key: filepath.Join(t.TempDir(), "key")}
			t.Setenv("SPRAWL_KEY_FILE", v.key)
			v.fixture = at(t, gittest.Repo(t, tree{".gitignore": ".env\n*.db\n/data\nnode_modules\n", "main.go": "v1"}))
			v.git("config sprawl.store " + string(kind))
			test(t, v)
		})
	}
}

// pieces returns the files of every vault's folder of that name.
func (v vaulted) pieces(folder string) []string {
	found, err := filepath.Glob(filepath.Join(v.home, "*/*/private/vault/*", folder, "*"))
	ok(v, err)
	return found
}

func (f *fixture) read(checkpoint, path string) (string, error) {
	f.Helper()
	files, err := f.tl.FS(f.ctx, checkpoint)
	ok(f, err)
	content, err := fs.ReadFile(files, path)
	return string(content), err
}

func (f *fixture) gives(checkpoint, path, want string) {
	f.Helper()
	got, err := f.read(checkpoint, path)
	ok(f, err)
	equal(f, got == want, true)
}

// rows is incompressible, and long enough to be chunked.
func rows(seed byte) string {
	data := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

func TestPruneFreesThePrivateContentThatNoWorktreeNeeds(t *testing.T) {
	withVault(t, func(t *testing.T, v vaulted) {
		linked := filepath.Join(t.TempDir(), "linked")
		v.git("worktree add -q " + linked)
		other := at(t, linked)
		other.write(tree{"dev.db": rows(1)})
		theirs := other.checkpoint()
		for _, content := range []string{rows(1), rows(2), rows(3) + "old"} {
			v.write(tree{"dev.db": content})
			v.checkpoint()
		}
		v.write(tree{"dev.db": rows(3), "node_modules/x": "named"})
		last := v.checkpoint("dev.db", "node_modules/x")
		space := v.prune(timeline.PruneOptions{Keep: 1}).Space
		equal(t, [2]bool{space.Before > 3<<20, space.After>>20 == 2}, [2]bool{true, true})
		equal(t, v.sound().Private, len(v.pieces("files")))
		other.gives(theirs, "dev.db", rows(1))
		v.gives(last, "dev.db", rows(3))
		v.remove("node_modules/x")
		v.travel(timeline.Travel{Kind: timeline.TakeBack, Target: last, Paths: paths{"node_modules/x"}})
		equal(t, v.files()["node_modules/x"], "named")
	})
}

func TestGCFreesNothingPrivateInDoubt(t *testing.T) {
	withVault(t, func(t *testing.T, v vaulted) {
		v.write(tree{"dev.db": rows(1)})
		id := v.checkpoint()
		all := v.pieces("*")
		for _, file := range append(v.stored().under("sprawling/cas"), v.pieces("files")[0], v.key) {
			whole, err := os.ReadFile(file)
			ok(t, err)
			ok(t, os.Chmod(file, 0o600))
			ok(t, os.WriteFile(file, whole[:len(whole)/2], 0o600))
			v.gc()
			equal(t, v.pieces("*"), all)
			ok(t, os.WriteFile(file, whole, 0o600))
		}
		v.gives(id, "dev.db", rows(1))
		v.stored().remove("sprawling/ledger")
		v.gc()
		equal(t, v.pieces("*"), all) // the pin that is left needs them
	})
}

func TestForgetPurgesPrivateVersions(t *testing.T) {
	withVault(t, func(t *testing.T, v vaulted) {
		v.write(tree{".env": "kept", "data/a": rows(1), "only/x.db": "x", "node_modules/x": "1"})
		first := v.checkpoint()
		v.edit(tree{"data/a": rows(2), "main.go": secret(1)})
		v.edit(tree{"node_modules/x": "2"}, "node_modules/x")
		refused(t, failure(v.tryForget("data")), errs.Precondition, "git config --add sprawl.skip /data`")
		v.git("config --add sprawl.skip /data")
		equal(t, v.forget("data").Versions, 2)
		equal(t, v.pieces("chunks"), nil)

		v.remove("only")
		had := len(v.pieces("files"))
		v.forget("only", "node_modules/x")
		equal(t, len(v.pieces("files")), had-3)
		shown, err := v.tl.Repo().Show(v.ctx, first)
		ok(t, err)
		equal(t, slices.Contains(shown.Excluded, stage.Exclusion{Path: "data", Reason: stage.Forgotten, Folder: true}), true)
		v.gives(first, ".env", "kept")
		v.rewind(first)
		equal(t, v.files()["data/a"] == rows(2), true)
		equal(t, v.pieces("chunks"), nil)
	})
}

func TestForgetSaysWherePrivateBytesRemain(t *testing.T) {
	withVault(t, func(t *testing.T, v vaulted) {
		v.write(tree{".env": slipped, "data/copy": slipped})
		v.checkpoint()
		v.remove(".env")
		refused(t, failure(v.tryForget(".env")), errs.Precondition, "same bytes as \"data/copy\"")

		ok(t, os.Rename(v.key, v.key+".away"))
		v.remove("data")
		refused(t, failure(v.tryForget("data")), errs.Precondition, "key is missing")
		v.write(tree{"new.db": "makes a key"})
		v.checkpoint()
		refused(t, failure(v.tryForget("data")), errs.Precondition, "under another key")
		v.remove("new.db")
		ok(t, failure(v.tryForget("new.db")))
		ok(t, os.Rename(v.key+".away", v.key))

		v.write(tree{"staged": slipped})
		v.git("add staged")
		refused(t, failure(v.tryForget("data")), errs.Precondition, "it is staged")
		v.git("rm -qf staged")
		v.git("gc -q --prune=now")
		v.forget(".env", "data")
	})
}

func TestALostOrWrongKeyCostsOnlyPrivateFilesUntilItIsBack(t *testing.T) {
	withVault(t, func(t *testing.T, v vaulted) {
		v.write(tree{".env": "mine", "dev.db": rows(1)})
		before := v.files()
		step := v.edit(tree{".env": "wrecked", "dev.db": "", "main.go": "v2"})
		old := v.pieces("*")
		ok(t, os.Rename(v.key, v.key+".away"))
		for _, cause := range []string{"key is missing", "another key"} {
			audit, err := v.tl.Verify(v.ctx)
			refused(t, err, errs.Corrupt, `".env": `)
			refused(t, err, errs.Corrupt, cause)
			refused(t, err, errs.Corrupt, "SPRAWL_KEY_FILE")
			equal(t, len(audit.Damage), 2)
			refused(t, failure(v.read(step.Before, ".env")), errs.CodeOf(failure(v.read(step.Before, "dev.db"))), cause)
			v.gives(step.Before, "main.go", "v1")
			pruned, err := v.tl.Prune(v.ctx, timeline.PruneOptions{Damaged: true})
			ok(t, err)
			equal(t, pruned.Count, 0)
			v.checkpoint() // which makes a new key
		}
		equal(t, leftOf(v.undo()), map[timeline.Address]bool{".env": true, "dev.db": true})
		equal(t, v.files()["main.go"], "v1")
		v.gc()
		equal(t, slices.DeleteFunc(v.pieces("*"), func(path string) bool { return !slices.Contains(old, path) }), old)

		ok(t, os.Rename(v.key+".away", v.key))
		v.remove(".env")
		v.remove("dev.db")
		v.rewind(step.Before)
		v.holds(before)
	})
}

func TestADamagedChunkCostsOnlyItsFile(t *testing.T) {
	for name, harm := range map[string]func([]byte) []byte{
		"changed":   func(data []byte) []byte { data[len(data)/2] ^= 1; return data },
		"truncated": func(data []byte) []byte { return data[:len(data)-1] },
	} {
		t.Run(name, func(t *testing.T) {
			withVault(t, func(t *testing.T, v vaulted) {
				v.write(tree{".env": "mine", "dev.db": rows(1)})
				step := v.edit(tree{".env": "wrecked", "dev.db": "wrecked", "main.go": "v2"})
				chunk := v.pieces("chunks")[1]
				whole, err := os.ReadFile(chunk)
				ok(t, err)
				ok(t, os.WriteFile(chunk, harm(bytes.Clone(whole)), 0o600))

				audit, err := v.tl.Verify(v.ctx)
				refused(t, err, errs.Corrupt, `"dev.db": the vault's piece `+chunk+" is damaged")
				equal(t, len(audit.Damage), 1)
				equal(t, audit.Damage[0].Checkpoints, []string{step.Before})
				equal(t, leftOf(v.undo()), map[timeline.Address]bool{"dev.db": true})
				files := v.files()
				equal(t, []string{files[".env"], files["dev.db"], files["main.go"]}, []string{"mine", "wrecked", "v1"})
				v.gc()

				ok(t, os.WriteFile(chunk, whole, 0o600))
				v.sound()
				v.gives(step.Before, "dev.db", rows(1))
			})
		})
	}
}

func TestPrivateContentIsInNoFileOfTheHomeTheRepositoryOrABundle(t *testing.T) {
	withVault(t, func(t *testing.T, v vaulted) {
		token, long := strings.TrimSpace(secret(1)), rows(1)
		v.write(tree{".env": slipped, "dev.db": long, "data/a": strings.Repeat(slipped, 100), "node_modules/x": slipped + "1"})
		needles := []string{slipped, token, long[:32], long[len(long)-32:], v.blobOf(".env"), v.blobOf("dev.db")}
		v.edit(tree{"main.go": token})
		v.edit(tree{"node_modules/x": slipped + "2"}, "node_modules/x")
		v.step(func() { v.git("clean -fdxq") })
		v.undo()
		parcel, moved := filepath.Join(t.TempDir(), "parcel"), filepath.Join(t.TempDir(), "moved")
		m, err := bundle.Export(v.ctx, v.dir, parcel, bundle.ExportOptions{})
		ok(t, err)
		equal(t, m.InVault, paths{".env", "data/a", "dev.db", "main.go", "node_modules/x"})
		_, err = bundle.Restore(v.ctx, parcel, moved, bundle.RestoreOptions{})
		ok(t, err)

		const everything = "cat-file --batch-all-objects --batch"
		for _, dir := range []string{v.home, v.path(".git"), parcel} {
			all := everythingIn(t, dir)
			all["objects"], all["the bundle's objects"] = v.stored().git(everything), at(t, moved).stored().git(everything)
			for path, content := range all {
				if slices.ContainsFunc(needles, func(needle string) bool { return strings.Contains(path+content, needle) }) {
					t.Errorf("%s has private content", path)
				}
			}
		}
	})
}

func TestARestoredBundleWorksOnWithoutItsPrivateFiles(t *testing.T) {
	withVault(t, func(t *testing.T, v vaulted) {
		v.write(tree{".env": "mine"})
		step := v.step(func() { v.remove(".env"); v.write(tree{"main.go": "v2"}) })
		parcel, moved := filepath.Join(t.TempDir(), "parcel"), filepath.Join(t.TempDir(), "moved")
		ok(t, failure(bundle.Export(v.ctx, v.dir, parcel, bundle.ExportOptions{})))
		ok(t, failure(bundle.Restore(v.ctx, parcel, moved, bundle.RestoreOptions{})))
		f := at(t, moved)
		equal(t, f.sound().LeftBehind > 0, true)
		refused(t, failure(f.read(step.Before, ".env")), errs.NotFound, "bundle")
		equal(t, leftOf(f.undo()), map[timeline.Address]bool{".env": true})
		equal(t, f.files()["main.go"], "v1")

		f.write(tree{".env": "new here"})
		f.step(func() { f.remove(".env") })
		f.gc()
		f.undo()
		equal(t, f.files()[".env"], "new here")
		equal(t, f.sound().LeftBehind > 0, true)
		v.gives(step.Before, ".env", "mine")
	})
}
