package gitstate

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/pack"
)

// settle captures until the stamps are older than a tick of the filesystem's clock.
func (w *world) settle() {
	time.Sleep(40 * time.Millisecond)
	w.state()
}

// opened returns the files that a capture reads, and fails if it finds a change.
func (w *world) opened() (names []string) {
	req := w.req
	req.Load = func(string) ([]byte, error) { panic("the previous state was loaded") }
	result := must(Capture(fsguard.WithFaults(w.Context(), func(op fsguard.Op) error {
		if strings.HasPrefix(op.Path, req.Root) {
			names = append(names, filepath.Base(op.Path))
		}
		return nil
	}), req))
	same(w, "the digest", result.Digest, req.Previous)
	return names
}

func TestAnUnchangedRepositoryIsNotRead(t *testing.T) {
	inEachFormat(t, func(w *world) {
		w.do("tag v1; write a 2; stash; !merge feat")
		w.settle()
		same(w, "files read", w.opened(), nil)
		saved := len(w.req.Vault.(memoryVault))
		w.do("write b feat; status; update-index --force-write-index")
		same(w, "refs are read after git status", slices.ContainsFunc(w.opened(), func(name string) bool { return name == "v1" || name == "tables.list" }), false)
		dir := must(open(w.Context(), w.req.Root, folder))
		for i := range 3 {
			check(w, dir.PinAll(w.Context(), map[string]pack.ID{fmt.Sprint("refs/sprawling/", i): keyOf(w.git("rev-parse HEAD"))}))
			w.opened()
		}
		w.req.Cache = nil
		w.state()
		same(w, "files in the vault", len(w.req.Vault.(memoryVault)), saved)
	})
}

func TestTheCacheMissesNoChange(t *testing.T) {
	for _, kind := range []string{"files linked", "reftable linked"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, kind)
			w.do("write a 2; stash; write a 3; stash; tag a/b/c; tag packed; pack-refs --all")
			for command := range strings.SplitSeq("tag -d packed; tag a/b/d; stash drop stash@{1}; branch -u feat; -C ../main switch feat; update-index --chmod=+x b; "+
				"reset -q --hard; bisect start; bisect bad; update-ref ORIG_HEAD feat; bisect reset; !cherry-pick feat~1; cherry-pick --quit", ";") {
				w.settle()
				before := w.req.Previous
				w.do(command)
				w.state()
				same(t, "a change by "+command, w.req.Previous != before, true)
			}
		})
	}
}

func TestTipsNameWhatOnlyAnOperationOrAnIndexKeeps(t *testing.T) {
	for _, kind := range []string{"files", "files sha256"} {
		w := newWorld(t, kind)
		picks := strings.Fields(w.git("rev-parse feat~1 feat"))
		w.do("branch -D feat; !cherry-pick " + strings.Join(picks, " ") + "; write c staged; add c")
		want := append(picks, strings.Fields(w.git("rev-parse HEAD :c :3:a"))...)
		slices.Sort(want)
		got := w.state()[folder].Tips()
		autoMerge, _ := gittest.Try(t, w.dir, "rev-parse", "AUTO_MERGE")
		same(t, "tips", slices.DeleteFunc(got, func(id string) bool { return id == autoMerge }), want)
	}
}

func TestNoSecretLiesInTheState(t *testing.T) {
	token := "ghp_" + "Zx8Qm2Lk9Vb4Nc7Rt1Yw5Hs3Jd6Fg0PaE2uK"
	w := newWorld(t, "files")
	w.do(strings.ReplaceAll("tag TOKEN; write a 2; stash push -m TOKEN; branch other; config branch.other.remote https://me:TOKEN@example.com/r; "+
		"write TOKEN 1; add .; commit -m x; !merge feat -m TOKEN", "TOKEN", token))
	state, before := w.state(), w.look()
	same(t, "the token is in the clear", bytes.Contains(state.Encode(), []byte(token)), false)
	private := 0
	for _, repo := range state {
		private += len(repo.Private())
	}
	same(t, "private names", private, 3)
	w.reverse(w.step("merge --abort; stash clear; branch -D other"))
	w.arrive("after undo", before)
	same(t, "the message", bytes.Contains(must(os.ReadFile(filepath.Join(w.dir, ".git", "MERGE_MSG"))), []byte(token)), true)
}

func TestARepositoryThatCannotBeReadNeverMoves(t *testing.T) {
	w := newWorld(t, "files")
	change := w.step("tag v1")
	before, broken := w.state(), filepath.Join(w.dir, ".git", "refs", "heads", "broken")
	check(t, os.WriteFile(broken, nil, 0o666))
	same(t, "unknown", w.state()[folder].Unknown, true)
	damage := Diff(before, w.state())
	same(t, "the change", damage.String(), "in repo, repository made unreadable")
	same(t, "its moves", w.reverse(damage), "")
	same(t, "conflicts", w.reasons(change), "unreadable")
	check(t, os.Remove(broken))
	same(t, "once it is mended", w.reverse(change), "tag v1 is deleted")
	same(t, "with no repository", Diff(before, nil).String(), "in repo, repository deleted")
}

func TestCountingStopsOnALongHistory(t *testing.T) {
	h := newHistory()
	id := func(n int) string { return fmt.Sprintf("%040x", n) }
	for n := 1; n <= 3*shortWalk; n++ {
		h.commits[keyOf(id(n))] = commit{id: id(n), parents: []pack.ID{keyOf(id(n - 1))}, when: int64(n)}
	}
	found, whole := h.between(id(3*shortWalk), []string{id(3*shortWalk - 2)}, 10)
	same(t, "near the tip", fmt.Sprint(len(found), whole), "2 true")
	found, whole = h.between(id(3*shortWalk), nil, shortWalk)
	same(t, "all of it", fmt.Sprint(len(found), whole), fmt.Sprint(shortWalk, false))
}

func FuzzDecodeAcceptsOnlyWhatEncodeWrites(f *testing.F) {
	id := strings.Repeat("ab", 20)
	sound := header + strings.ReplaceAll(`repo ""
ref HEAD ref:refs/heads/main
ref "refs/heads/caf\xe9" ID
remote refs/remotes/origin/main ID ""
held refs/heads/other
private refs/heads/a "\tremote = [redacted]\n" ID
settings refs/heads/main "\tremote = origin\n"
stash ID "1700000000 -0230" Owner o@example.com "On main: x"
unlogged ID
operation merge ID
part MERGE_HEAD 0123
named ID
repo "in/a folder"
index 0123 ID
staged ID
repo lost
unknown
`, "ID", id)
	same(f, "the sound state", string(must(Decode([]byte(sound))).Encode()), sound)
	f.Add([]byte(sound))
	for _, bad := range [][2]string{
		{"repo lost", "repo ../lost"}, {"repo lost", "repo lost/.git"}, {"ref HEAD", "ref config"}, {`caf\xe9`, `../../x\xe9`},
		{`"refs/heads/caf\xe9"`, "refs/sprawling/x"}, {"ref:refs/heads/main", "ref:../x"}, {"operation merge", `operation "\x1b"`}, {"named ab", "named a"},
	} {
		data := []byte(strings.Replace(sound, bad[0], bad[1], 1))
		_, err := Decode(data)
		same(f, "refused with "+bad[1], err != nil, true)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		splitFiles(data)
		state, err := Decode(data)
		if err != nil {
			return
		}
		same(t, "the encoding", string(state.Encode()), string(data))
		same(t, "changes from itself", len(Diff(state, state)), 0)
		_ = Diff(must(Decode([]byte(sound))), state).Inverse().String()
	})
}
