package owner

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/stage/gitrules"
)

// ruleTree is the files that random rules are tried on, and its folders with
// parents first.
func ruleTree() (files gittest.Tree, folders []string) {
	files, folders = gittest.Tree{}, []string{"", "a", "Dir", "a/a", "a/b", "Dir/b", "a/b/a"}
	for _, dir := range folders {
		for _, name := range []string{"ab", "a.c", "B.C", "c", "c ", "a b", "#c", "!c", "[c]", "c*", "é", "-", "c\\"} {
			files[path.Join(dir, name)] = ""
		}
	}
	return files, folders
}

func (d dice) glob() string {
	return d.pick("", "", "", "/") + d.some(1+d.IntN(3), "/", func() string {
		if d.IntN(2) == 0 {
			return d.pick("a", "a", "b", "c", "Dir", "dir", "*", "**", "**", "*.c")
		}
		// Gits disagree with each other on "**" inside a component.
		return strings.ReplaceAll(d.some(2, "", func() string {
			return d.pick("a", "b", "c", "B", ".c", ".C", "*", "*", "?", "[ab]", "[!a]", "[^/]", "[a-c]", "[A-C]", "[]a]", "[+-/]", "[/-9]", "[-/]",
				"[[:upper:]]", "[[:alpha:]/]", "[[:no:]]", "[", `\[c]`, `\*`, `\#`, `\!`, "#", `\ `, `\\`, `\/`, "é", "-")
		}), "**", "*")
	}) + d.pick("", "", "", "/")
}

// inherited calls push for each folder from the root down to file's own.
func inherited[T any](base T, file string, push func(T, string) T) T {
	stack := push(base, "")
	for i, c := range file {
		if c == '/' {
			stack = push(stack, file[:i])
		}
	}
	return stack
}

func TestRandomIgnoreRulesMatchAsInGit(t *testing.T) {
	t.Parallel()
	needUnix(t)
	root := gittest.Repo(t, nil)
	files, folders := ruleTree()
	files.Write(t, root)
	paths, total := append(slices.Sorted(maps.Keys(files)), folders[1:]...), 0
	for seed := range uint64(300) {
		r := newDice(seed)
		rules := gittest.Tree{".git/config": "[core]\nexcludesFile=.git/mine\nignoreCase=" + strconv.FormatBool(seed%4 == 0)}
		for _, name := range []string{".git/mine", ".git/info/exclude", ".gitignore", "a/.gitignore", "Dir/.gitignore", "a/b/.gitignore"} {
			rules[name] = r.saved(r.some(4, "\n", func() string {
				return r.pick("", "", "!") + r.glob() + r.pick("", "", "", "", "", " ", "  ", `\`)
			}))
		}
		rules.Write(t, root)
		base, _, _, err := baseRules(opened(t, root))
		check(t, err)
		stacks := map[string]*gitrules.Ignore{}
		var ignored func(name string) bool
		ignored = func(name string) bool {
			dir := path.Dir(name)
			if stacks[dir] == nil {
				stacks[dir] = inherited(base, name, func(g *gitrules.Ignore, dir string) *gitrules.Ignore {
					return g.Push(dir, []byte(rules[path.Join(dir, ".gitignore")]))
				})
			}
			return dir != "." && ignored(dir) || stacks[dir].Match(name, slices.Contains(folders, name))
		}
		want := gitWith(t, root, paths, "check-ignore", "--no-index", "--stdin", "-z")
		total += len(want)
		for _, name := range paths {
			if got := ignored(name); got != slices.Contains(want, name) {
				t.Fatalf("seed %d: %q ignored is %t, unlike in git\n%q", seed, name, got, rules)
			}
		}
	}
	if total == 0 {
		t.Error("nothing was ever ignored")
	}
}

func TestRandomAttributesResolveAsInGit(t *testing.T) {
	t.Parallel()
	needUnix(t)
	root := gittest.Repo(t, nil)
	files, _ := ruleTree()
	paths, total := slices.Sorted(maps.Keys(files)), 0
	names := []string{"filter", "text", "eol", "working-tree-encoding", "ident"}
	for seed := range uint64(200) {
		r := newDice(seed)
		rules := gittest.Tree{".git/config": "[core]\nattributesFile=.git/mine\nignoreCase=" + strconv.FormatBool(seed%4 == 0)}
		for _, name := range []string{".git/mine", ".git/info/attributes", ".gitattributes", "a/.gitattributes", "a/b/.gitattributes"} {
			rules[name] = r.saved(r.some(5, "\n", func() string {
				subject := r.pick(r.glob(), r.glob(), r.glob(), "*", "[attr]"+r.pick("m", "n", "binary"),
					r.pick(`"a b"`, `"c "`, `"\303\251"`, `"c\\\\"`, `"open`, "!c", "# c"))
				return r.pick("", "", " \t") + subject + r.pick(" ", "\t") + r.some(3, " ", func() string {
					return r.pick("text", "-text", "!text", "text=auto", "-text=x", "eol=lf", "eol=crlf", "!eol", "filter=lfs", "filter=x", "-filter",
						"ident", "-ident", "working-tree-encoding=UTF-16", "binary", "-binary", "m", "n", "-m", "!n", "m=1", "b@d")
				})
			}))
		}
		rules.Write(t, root)
		_, base, _, err := baseRules(opened(t, root))
		check(t, err)
		out := gitWith(t, root, paths, append([]string{"check-attr", "--stdin", "-z"}, names...)...)
		for record := range slices.Chunk(out, 3*len(names)) {
			value := func(i int, none ...string) string {
				if v := record[3*i+2]; v != "unspecified" && !slices.Contains(none, v) {
					return v
				}
				return ""
			}
			want := gitrules.Attrs{Filter: value(0, "unset"), Text: value(1), EOL: value(2), Encoding: value(3), Ident: value(4) == "set"}
			got := inherited(base, record[0], func(a *gitrules.Attributes, dir string) *gitrules.Attributes {
				return a.Push(dir, []byte(rules[path.Join(dir, ".gitattributes")]))
			}).Of(record[0])
			if got != want {
				t.Fatalf("seed %d: %q has %+v, in git %+v\n%q", seed, record[0], got, want, rules)
			}
			if got != (gitrules.Attrs{}) {
				total++
			}
		}
	}
	if total == 0 {
		t.Error("nothing ever had an attribute")
	}
}

func TestTheDigestFollowsEveryBaseRule(t *testing.T) {
	dir, root := home(t, nil), gittest.Repo(t, nil)
	seen := map[[32]byte]bool{}
	digest := func() [32]byte {
		_, _, digest, err := baseRules(opened(t, root))
		check(t, err)
		return digest
	}
	for _, change := range []struct{ dir, name, content string }{
		{dir, "unrelated", ""}, {dir, ".config/git/ignore", "x"}, {dir, ".config/git/attributes", "x"},
		{root, ".git/info/exclude", "x"}, {root, ".git/info/attributes", "x"},
		{dir, ".gitconfig", "[core]\nexcludesFile=~/unrelated"}, {dir, "unrelated", "y"},
		{root, ".git/config", fmt.Sprint("[core]\nignoreCase=", !must(opened(t, root).Config.Bool("core.ignoreCase", false)))},
	} {
		gittest.Tree{change.name: change.content}.Write(t, change.dir)
		if seen[digest()] {
			t.Errorf("writing %s left the digest as it was", change.name)
		}
		seen[digest()] = true
	}
	same(t, "unchanged rules", seen[digest()], true)
}

func TestCleanStoresWhatGitAddDoes(t *testing.T) {
	t.Parallel()
	for seed, autocrlf := range []string{"false", "true", "input"} {
		r, root := newDice(uint64(seed)), gittest.Repo(t, nil)
		content := func() string {
			return r.some(4, "", func() string {
				return r.pick("a\r\n", "b\r\n", "c\n", strings.Repeat("d", 128)+"\r\n", "\t\x1b", byteOrderMark, r.pick("\r", "\x00", "\x01", "\x7f", "\x1a"))
			})
		}
		before, after, rules := gittest.Tree{}, gittest.Tree{}, ""
		for i := range 200 {
			name := strconv.Itoa(i)
			if after[name] = content(); i%2 == 0 {
				before[name] = "old" + content()
			}
			rules += name + r.pick("", "", " text", " -text", " text=auto", " text=auto", " text=input", " text=odd", " binary") +
				r.pick("", "", "", " eol=lf", " eol=crlf", " eol=odd") + r.pick("", "", "", "", " crlf", " -crlf", " crlf=input", " working-tree-encoding=UTF-8") + "\n"
		}
		before.Write(t, root)
		git(t, root, "-c", "core.autocrlf=false", "add", "-A")
		after.Write(t, root)
		gittest.Tree{".git/info/attributes": rules}.Write(t, root)
		git(t, root, "config", "core.autocrlf", autocrlf)
		git(t, root, "config", "core.eol", r.pick("lf", "crlf"))
		git(t, root, "add", "-A")

		d := opened(t, root)
		_, attrs, _, err := baseRules(d)
		check(t, err)
		staged := must(must(d.ReadIndex()).Decode())
		same(t, "files staged", staged.Len(), len(after))
		for e := range staged.All() {
			a := attrs.Of(e.Path)
			got := must(d.Clean(a, []byte(after[e.Path]), func() ([]byte, error) { return []byte(before[e.Path]), nil }))
			if plumbing.ComputeHash(plumbing.BlobObject, got) != e.ID || !d.MayConvert(a) && string(got) != after[e.Path] {
				t.Fatalf("autocrlf=%s, %+v: %q over %q became %q, unlike in git", autocrlf, a, after[e.Path], before[e.Path], got)
			}
		}
	}
}

func TestCleanRefusesWhatOnlyGitCanConvert(t *testing.T) {
	d := &Checkout{}
	for _, a := range []gitrules.Attrs{{Filter: "lfs", Text: "unset"}, {Ident: true}, {Encoding: "UTF-16"}} {
		_, err := d.Clean(a, []byte("x"), nil)
		wantCode(t, err, errs.Unsupported)
		same(t, "MayConvert", d.MayConvert(a), true)
	}
	same(t, "MayConvert with no attributes", d.MayConvert(gitrules.Attrs{}), false)
	lost := errors.New("lost")
	_, err := d.Clean(gitrules.Attrs{Text: "auto"}, []byte("x\r\n"), func() ([]byte, error) { return nil, lost })
	same(t, "an unreadable indexed blob", errors.Is(err, lost), true)
}

func BenchmarkIgnoreMatch(b *testing.B) {
	rules := ".*\n*.asn1.[ch]\n*.c.[012]*.*\n*.o.*\n\\#*#\n/arch/*/include/generated/\n"
	for i := range 30 {
		rules += fmt.Sprintf("*.x%c\n/top%d\nname%d\n", 'a'+i%26, i, i)
	}
	g := new(gitrules.Ignore).Push("", []byte(rules))
	for b.Loop() {
		g.Match("drivers/net/ethernet/intel/e1000/e1000_main.c", false)
	}
}
