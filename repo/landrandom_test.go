package repo_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/repo"
)

var landings = flag.Int("landings", 50, "how many seeds compare land with git")

func TestLandGivesGitsCommitOrRefusesUnderRandomSettings(t *testing.T) {
	compareLandings(t, *landings)
}

func compareLandings(t *testing.T, seeds int) {
	gittest.NeedUnix(t, "links, and a zone that git takes from TZ")
	local := time.Local
	time.Local = time.FixedZone("", 5*3600+1800)
	t.Cleanup(func() { time.Local = local })
	t.Setenv("TZ", "XXX-5:30")
	ran, landed := 0, 0
	for seed := range uint64(seeds) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			ran++
			if newTrial(t, seed).landBothWays() {
				landed++
			}
		})
	}
	t.Logf("%d of %d landed", landed, ran)
	if ran == seeds && landed < seeds/3 {
		t.Error("refusing is no way to agree with git")
	}
}

// A trial is a repository with random settings and changes, reached through a link or not.
type trial struct {
	*fixture
	*rand.Rand
	home, cwd, message string
	scope              paths
	folds              bool // the filesystem folds case
	// exotic is set by whatever land may refuse although git would commit.
	exotic bool
}

func (r *trial) oneIn(n int) bool           { return r.IntN(n) == 0 }
func (r *trial) pick(from ...string) string { return from[r.IntN(len(from))] }

// rarely is for what would waste one of the few slow trials that are about case.
func (r *trial) rarely(n int) bool { return r.oneIn(n) && !r.folds }

func (r *trial) setting(key, value string) string {
	section, name, _ := strings.Cut(key, ".")
	return fmt.Sprintf("[%s]\n%s=%q\n", section, name, value)
}

var trialFiles = []string{"a.txt", "b.txt", "run.sh", "Dir/c.txt", "Dir/d", "Dir/sub/e.txt", "other/f.txt", "other/g.o", "é.txt"}

func (r *trial) content() string {
	return strconv.Itoa(r.Int()) + r.pick("\n", "\n", "\r\n", "\r\nb\r\n", "\r\nb\n", "\x00\r\n", "\rb\r\n", "")
}

func newTrial(t *testing.T, seed uint64) *trial {
	home, err := filepath.EvalSymlinks(t.TempDir())
	ok(t, err)
	t.Setenv("HOME", home)
	r := &trial{fixture: &fixture{T: t, ctx: t.Context(), dir: filepath.Join(home, "real", "w")}, Rand: rand.New(rand.NewPCG(seed, 21)), home: home}
	tree{"real/w/": "", "link": "-> real"}.Write(t, home)
	r.cwd = filepath.Join(home, r.pick("real", "link"), "w")
	t.Chdir(r.cwd)
	_, err = os.Stat(filepath.Join(home, "REAL"))
	r.folds = err == nil

	r.commitFiles()
	r.changeFiles()
	r.configure()
	if r.rarely(4) {
		r.scope = paths{"new", "other"}
	}
	r.message = r.pick("Subject", "\n \n  Subject  twice \r\n\r\n\r\n# note\n; aside\nBody\t\n\n", "Subject\nmore\n")
	return r
}

func (r *trial) commitFiles() {
	files := tree{".gitignore": "*.O\n", "to-a": "-> a.txt"}
	if r.oneIn(2) {
		files[r.pick(".gitattributes", "other/.gitattributes")] = r.attributes()
	}
	for _, name := range trialFiles {
		files[name] = r.content()
	}
	r.write(files)
	ok(r, os.Chmod(r.path("run.sh"), 0o755))
	for _, name := range trialFiles { // or git would trust none of their stat data
		ok(r, os.Chtimes(r.path(name), time.Time{}, time.Unix(1e9, 0)))
	}
	r.run("init -q --template=", "-c core.autocrlf="+r.pick("false", "false", "input")+" add -Af", "commit -qm first")
	if r.rarely(6) {
		patterns := r.pick("other new", "Dir/sub new", "--no-cone *.txt /new/ !/Dir/sub/")
		r.run("sparse-checkout set " + patterns)
		r.exotic = strings.HasPrefix(patterns, "--no-cone") // which leaves .gitignore off the disk
	}
}

func (r *trial) attributes() string {
	return r.pick("*", "*.txt", "*.TXT") + " " + r.pick("text", "text=auto", "-text", "eol=crlf", "text=auto eol=crlf", "text eol=lf", "crlf=input") + "\n"
}

func (r *trial) changeFiles() {
	for _, name := range trialFiles {
		_, absent := os.Lstat(r.path(name))
		switch n := r.IntN(12); {
		case absent != nil:
		case n < 3:
			r.write(tree{name: r.content()})
		case n == 3:
			r.remove(name)
		case n == 4:
			ok(r, os.Chtimes(r.path(name), time.Time{}, time.Unix(11e8, 0)))
		case n == 5:
			ok(r, os.Chmod(r.path(name), 0o755))
			ok(r, os.Chtimes(r.path(name), time.Time{}, time.Unix(12e8, 0))) // git may overlook a ctime's nanoseconds
		}
	}
	r.write(tree{"new/" + r.pick("h.txt", "H"): r.content(), r.pick("new/i.o", "new/i.o", "Dir/j.txt", "other/k.txt"): r.content()})
	if r.oneIn(4) {
		r.remove("to-a")
		r.write(tree{"to-a": r.pick("b.txt", "-> b.txt")})
	}
	if r.oneIn(3) {
		r.write(tree{r.pick(".git/info/attributes", "new/.gitattributes", "attributes"): r.attributes()})
	}
	if r.oneIn(12) || r.folds {
		name := r.pick("a.txt", "run.sh", "Dir", "Dir", "Dir/sub", "Dir/c.txt", "other/g.o", "é.txt")
		upper := filepath.Join(filepath.Dir(name), strings.ToUpper(filepath.Base(name)))
		if os.Rename(r.path(name), r.path("aside")) == nil {
			ok(r, os.Rename(r.path("aside"), r.path(upper)))
			r.exotic = r.exotic || !r.folds || name == "é.txt" || name == "other/g.o"
		}
	}
}

// configure spreads settings over all the places that git reads.
func (r *trial) configure() {
	choices := map[string][]string{
		"core.autocrlf": {"true", "input", "false"}, "core.eol": {"lf", "crlf"}, "core.safecrlf": {"true", "warn", "false"},
		"core.filemode": {"false"}, "core.symlinks": {"false"}, "core.ignoreCase": {"true"}, "core.precomposeUnicode": {"true"},
		"core.trustctime": {"false"}, "core.checkStat": {"minimal"}, "core.logAllRefUpdates": {"false", "always"},
		"core.attributesFile": {"~/real/w/attributes"}, "core.commentChar": {";"}, "commit.cleanup": {"strip", "verbatim", "scissors"},
		"commit.gpgSign": {"false"}, "i18n.commitEncoding": {"UTF-8"}, "user.useConfigOnly": {"true"},
		"user.name": {" 'Ann' ", "Zoë <O'Neil>!"}, "user.email": {"<ann@example.com>", "zoe@example.com", ""},
		"author.name": {"Author", ""}, "author.email": {"author@example.com"}, "committer.name": {"Committer"}, "committer.email": {"c@example.com"},
	}
	keys := slices.Sorted(maps.Keys(choices))
	some := func(add func(key, value string)) {
		for range r.IntN(3) {
			key := r.pick(keys...)
			add(key, r.pick(choices[key]...))
		}
	}
	local, err := os.ReadFile(r.path(".git/config"))
	ok(r, err)
	files := tree{"system": r.setting("user.name", "System") + r.setting("user.email", "system@example.com"), "real/w/.git/config": string(local)}
	if r.rarely(12) {
		files["system"], r.exotic = "", true
	}
	for _, name := range []string{"system", ".config/git/config", ".gitconfig", "included", "real/w/.git/config"} {
		some(func(key, value string) { files[name] += r.setting(key, value) })
	}
	files["included"] += r.setting("user.email", "included@example.com")
	files[".gitconfig"] += fmt.Sprintf("[includeIf %q]\npath=included\n", r.pick("gitdir:~/link/", "gitdir:~/real/", "gitdir/i:LINK/w/", "onbranch:main", "onbranch:other"))
	if r.rarely(10) {
		key, value, _ := strings.Cut(r.pick("commit.gpgSign=true", "i18n.commitEncoding=ISO-8859-1", "core.ignoreStat=true", "attr.tree=HEAD"), "=")
		files["real/w/.git/config"] += r.setting(key, value)
		r.exotic = true
	}
	if r.folds && r.oneIn(8) {
		files["real/w/.git/config"] += r.setting("core.ignoreCase", "false")
		r.exotic = true
	}
	files.Write(r, r.home)

	env, count := map[string]string{"GIT_CONFIG_NOSYSTEM": "0", "GIT_CONFIG_SYSTEM": filepath.Join(r.home, "system")}, 0
	count, _ = strconv.Atoi(os.Getenv("GIT_CONFIG_COUNT"))
	some(func(key, value string) {
		env[fmt.Sprint("GIT_CONFIG_KEY_", count)], env[fmt.Sprint("GIT_CONFIG_VALUE_", count)] = key, value
		count++
	})
	env["GIT_CONFIG_COUNT"] = strconv.Itoa(count)
	some(func(key, value string) {
		env["GIT_CONFIG_PARAMETERS"] += fmt.Sprintf(r.pick("'%s'='%s' ", "'%s=%s' "), key, strings.NewReplacer("'", `'\''`, "!", `'\!'`).Replace(value))
	})
	for _, name := range []string{"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL", "EMAIL", "GIT_REFLOG_ACTION"} {
		if r.oneIn(5) {
			env[name] = strings.ToLower(name)
		}
	}
	for _, name := range []string{"GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"} {
		if r.oneIn(3) {
			env[name] = r.pick("1112911993 +0200", "@1112911993", "@5 -0130", "2005-04-07T22:13:13", "2005-04-07T22:13:13.719Z",
				"2005-04-07 22:13:13 -0700", "2005-04-07T22:13:13+05:45", "Thu, 07 Apr 2005 22:13:13 +0200", "Thu Apr 7 22:13:13 2005 +0200", "", "07.04.2005 22:13")
			r.exotic = r.exotic || env[name] == "07.04.2005 22:13"
		}
	}
	for name, value := range env {
		r.Setenv(name, value)
	}
}

// bare runs git with no setting of the test's own.
func (r *trial) bare(args ...string) (string, error) {
	out, err := exec.Command("git", args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("git %v: %w\n%s", args, err, out)
	}
	return string(out), err
}

func (r *trial) commitWithGit() error {
	add := []string{"add", "-A", "--"}
	for _, path := range r.scope {
		add = append(add, string(path))
	}
	_, err := r.bare(add...)
	if err == nil {
		_, err = r.bare("-c", "maintenance.auto=false", "commit", "-qm", r.message)
	}
	return err
}

// outcome is the commit, the index and the reflog, without our trailers and the present time.
func (r *trial) outcome() string {
	const log = "log -g --date=raw --format=%gn|%ge|%gd|%gs "
	var all string
	for _, question := range []string{"cat-file commit HEAD", "ls-files -sv", log + "HEAD", log + "main"} {
		out, err := r.bare(strings.Fields(question)...)
		ok(r, err)
		out, _, _ = strings.Cut(out, "\nSprawling-Run: ")
		all += out
	}
	return regexp.MustCompile(`\b(1[6-9]|2\d)\d{8} `).ReplaceAllString(all, "now ")
}

// landBothWays gives land the repository, and git the same as it was before. Both see
// the very same files, so that their stat data counts.
func (r *trial) landBothWays() (landed bool) {
	saved := filepath.Join(r.home, "saved")
	ok(r, os.CopyFS(saved, os.DirFS(r.path(".git"))))
	index, err := os.Stat(r.path(".git/index"))
	ok(r, err)
	ok(r, os.Chtimes(filepath.Join(saved, "index"), time.Time{}, index.ModTime()))
	before := r.outcome()

	_, refusal := open(r.ctx, r.T, r.cwd, repo.Options{Lenient: true}).Land(r.ctx, repo.LandRequest{Message: r.message, Scope: r.scope})
	ours := r.outcome()
	if refusal != nil {
		equal(r, ours, before)
		if !strings.Contains(errs.HintOf(refusal), "git commit") {
			r.Fatalf("%v does not name git commit: %s", refusal, errs.HintOf(refusal))
		}
		if !r.exotic && r.commitWithGit() == nil {
			r.Fatalf("git commits, and land refuses: %v", refusal)
		}
		return false
	}
	r.remove(".git")
	ok(r, os.Rename(saved, r.path(".git")))
	ok(r, r.commitWithGit())
	equal(r, ours, r.outcome())
	return true
}
