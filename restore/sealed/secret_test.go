package sealed_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/faulttest"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/restore/sealed"
	"github.com/sprawlctl/sprawl/timeline"
)

// token is made up, and in two parts so that no scanner finds it here.
const token = "ghp_" + "x7Qm2Lp9Zr4Tb8Kc1Vn6Hd3Wf5Js0YgA2eUo"

// withSecret puts the token across the end of data's second block.
func withSecret(data []byte) []byte {
	data = slices.Clone(data)
	copy(data[2*block-10:], "\n"+token+"\n")
	return data
}

// A lenient fixture has the command line's policy, and a home and key of its own.
type lenient struct {
	*fixture
	home, key string
}

func newLenient(t *testing.T) lenient {
	t.Helper()
	dir := t.TempDir()
	l := lenient{home: t.TempDir(), key: filepath.Join(t.TempDir(), "key")}
	t.Setenv("SPRAWL_HOME", l.home)
	t.Setenv("SPRAWL_KEY_FILE", l.key)
	gittest.Git(t, dir, "init", "-q")
	tl, err := timeline.Open(t.Context(), dir, timeline.Options{})
	l.fixture = &fixture{TB: t, before: withSecret(noise(1, 2*block+100)), after: withSecret(noise(2, 3*block+7))}
	l.ok(err)
	l.repo = tl.Repo()
	t.Cleanup(func() {
		l.ok(tl.Close())
		l.ok(unseal(dir))
		l.ok(unseal(l.home))
	})
	l.write(target, l.before)
	return l
}

// leaks returns the files of the home and of .git that have text in the clear.
func (l lenient) leaks(text string) (paths []string) {
	for _, root := range []string{l.home, l.path(".git")} {
		_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
				paths = append(paths, path)
			}
			return nil
		})
	}
	return paths
}

func (l lenient) hides(text string) {
	l.Helper()
	if paths := l.leaks(text); paths != nil {
		l.Fatalf("the secret is in %q", paths)
	}
}

func (l lenient) rollsBack() {
	l.Helper()
	l.succeeds(l.rollback())
	l.rests(sealed.RolledBack)
}

func (l lenient) flip(part string, at int) {
	l.Helper()
	data := l.read(l.evidence(part))
	data[(at+len(data))%len(data)] ^= 1
	l.tamper(part, func() { l.write(l.evidence(part), data) })
}

func TestNoCrashLeavesASecretInTheClear(t *testing.T) {
	for what, arrange := range map[string]func(lenient){
		"kept":  func(l lenient) { copy(l.after, l.before[:block]) }, // which leaves a hole in replaced
		"added": func(l lenient) { l.before = noise(1, 2*block+100) },
	} {
		for at, reached := int64(1), true; reached && !t.Failed(); at += faulttest.Stride() {
			reached = false
			t.Run(fmt.Sprint(what, at), func(t *testing.T) {
				l, crash := newLenient(t), faulttest.CrashAt(at)
				arrange(l)
				l.write(target, l.before)
				if what == "added" { // it differs only in the rollback
					l.succeeds(l.apply())
				}
				doomed, err := timeline.Open(t.Context(), l.repo.Root(), timeline.Options{}) // as another process would
				l.ok(err)
				_, _ = sealed.Apply(crash.In(t.Context()), doomed.Repo(), request(), l.migrate)
				_, _ = sealed.Rollback(crash.In(t.Context()), doomed.Repo(), name)
				l.ok(doomed.Close())
				reached = crash.Reached()
				l.hides(token)
				_, _ = l.apply()
				l.rollsBack()
				l.hides(token)
			})
		}
	}
}

func TestASecretByNameIsEncryptedAndItsDeletedFileComesBack(t *testing.T) {
	for _, content := range []string{"", "A=plain words\n", strings.Repeat("A=plain words\n#\n", block/16)} {
		l := newLenient(t)
		l.write(".env", []byte(content))
		l.succeeds(sealed.Apply(t.Context(), l.repo, sealed.Request{Name: name, Target: ".env"}, func(context.Context) error {
			return os.Remove(l.path(".env"))
		}))
		l.hides("plain words")
		l.succeeds(l.rollback())
		l.holds(".env", []byte(content))
	}
}

func TestAnEncryptedBackupGivesItsBytesOnceAFileThatMovedOnIsOutOfTheWay(t *testing.T) {
	l := newLenient(t)
	l.succeeds(l.apply())
	l.write(target, []byte("later work"))
	if _, err := l.rollback(); errs.CodeOf(err) != errs.Conflict || !strings.Contains(errs.HintOf(err), "move the file away") {
		t.Fatal(err)
	}
	l.ok(os.Rename(l.path(target), l.path("later")))
	l.succeeds(l.rollback())
	l.holds(target, l.before)
	l.holds("later", []byte("later work"))
	l.hides(token)
}

func TestAKeyThatCannotBeReadJustNowIsNotTakenForLost(t *testing.T) {
	l := newLenient(t)
	l.succeeds(l.apply())
	failing := fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if op.Path == l.key {
			return fs.ErrPermission
		}
		return nil
	})
	if _, err := sealed.Rollback(failing, l.repo, name); errs.CodeOf(err) != errs.IO || strings.Contains(errs.HintOf(err), "guard complete") {
		t.Fatalf("%v: %s", err, errs.HintOf(err))
	}
	l.succeeds(l.rollback())
}

func TestABackupIsPlainWithoutASecretOrAVault(t *testing.T) {
	clean := newLenient(t)
	clean.before = noise(1, block)
	clean.write(target, clean.before)
	clean.succeeds(clean.apply())
	clean.rests(sealed.Applied)

	off := newLenient(t)
	gittest.Git(t, off.repo.Root(), "config", "sprawl.vault", "false")
	off.succeeds(off.apply())
	off.rests(sealed.Applied)
	gittest.Git(t, off.repo.Root(), "config", "sprawl.vault", "true")
	off.rollsBack()

	strict := newFixture(t)
	strict.before = withSecret(strict.before)
	strict.write(target, strict.before)
	strict.succeeds(strict.apply())
	strict.rests(sealed.Applied)
}

func TestAnEncryptedBackupStaysSoWhenTheVaultIsTurnedOff(t *testing.T) {
	l := newLenient(t)
	l.after = noise(2, 3*block)
	l.succeeds(l.apply())
	gittest.Git(t, l.repo.Root(), "config", "sprawl.vault", "false")
	l.tear()
	l.hides(token)
	l.rollsBack()
}

func TestAnUnusableVaultRefusesASecretBeforeTheCommand(t *testing.T) {
	l := newLenient(t)
	l.write(l.key, []byte("no key"))
	l.fails(errs.Corrupt)(l.apply())
	if l.hides(token); l.runs != 0 {
		t.Fatal("the command ran")
	}

	l.before = noise(1, block)
	l.write(target, l.before)
	l.succeeds(l.apply())
	l.fails(errs.Corrupt)(l.rollback())
	l.holds(target, l.after)
	l.hides(token)
}

func TestWithoutItsKeyABackupVerifiesAndCompletesButDoesNotRollBack(t *testing.T) {
	l := newLenient(t)
	l.succeeds(l.apply())
	key := l.read(l.key)
	l.ok(os.Remove(l.key))
	l.fails(errs.NotFound)(l.rollback())
	l.succeeds(l.verify())
	l.write(l.key, []byte("SPRAWL-KEY-"+strings.Repeat("ab", 32)))
	l.fails(errs.NotFound)(l.rollback())
	l.holds(target, l.after)

	l.write(l.key, key)
	l.tear()
	l.ok(os.Remove(l.key))
	l.fails(errs.NotFound)(l.rollback())
	l.succeeds(l.complete())
	l.rests(sealed.Completed)
}

func TestATornFileWhoseReplacedBlocksCannotBeReadIsMadeAnew(t *testing.T) {
	for code, spoil := range map[errs.Code]func(lenient){
		errs.NotFound: func(l lenient) { l.ok(os.Remove(l.key)) },
		errs.Conflict: func(l lenient) { l.flip("rollback-work/replaced", -10) },
	} {
		l := newLenient(t)
		l.before = noise(1, 2*block+100)
		l.write(target, l.before)
		l.succeeds(l.apply())
		l.tear()
		spoil(l)
		l.fails(code)(l.rollback())
		l.ok(os.Remove(l.path(target)))
		l.rollsBack()
	}
}

func TestAChangedByteOfAnEncryptedBackupIsFoundBeforeTheFileIsTouched(t *testing.T) {
	l := newLenient(t)
	l.succeeds(l.apply())
	untouched := fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
		if op.Name == "write" && strings.HasSuffix(op.Path, target) {
			t.Errorf("%v", op)
		}
		return nil
	})
	for _, at := range []int{0, 30, 60, 80, 100, 105, block, -10, -1} {
		l.flip("backup/before", at)
		for _, key := range []string{l.key + ".lost", l.key} {
			t.Setenv("SPRAWL_KEY_FILE", key)
			l.fails(errs.Corrupt)(l.verify())
		}
		l.fails(errs.Corrupt)(sealed.Rollback(untouched, l.repo, name))
		l.flip("backup/before", at)
	}
	l.rollsBack()
}
