package stage

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage/gitindex"
	"github.com/sprawlctl/sprawl/stage/gitrules"
)

// A repository is the one whose rules govern a folder: the workspace's own, or
// one nested in it.
type repository struct {
	Repository
	top   fsguard.Address
	rules uint64 // fingerprint of its rules, and of the settings
	key   uint64 // fingerprint of the index, HEAD and settings
	index func() *gitindex.Index
	fail  func(error) // ends the walk

	spellings lazy[map[string]string] // of the index's paths, by [gitrules.Lower]
}

func (w *walker) newRepository(git Repository, top fsguard.Address) *repository {
	git.Ignore = cmp.Or(git.Ignore, gitrules.NewIgnore(false))
	if git.Attributes == nil {
		git.Attributes = gitrules.NewAttributes(nil, false)
	}
	if git.ReadIndex == nil {
		git.ReadIndex = func() (gitindex.File, error) { return gitindex.File{}, nil }
	}
	settings := fmt.Appendf(nil, "%d %s %v %v %v %v %q %q", w.Limits.FileSize, w.Scanner, w.Include, w.SkipTemporary, git.NoFileMode, git.LFS != nil, w.Protect, w.Skip)
	if git.NoSymlinks {
		settings = append(settings, " no links"...)
	}
	return &repository{Repository: git, top: top, rules: fingerprint(0, settings, git.RulesDigest[:]), fail: w.check}
}

// asksOfEveryFile reports whether the index has a say in files that no rule names.
func (g *repository) asksOfEveryFile() bool { return g.Sparse || g.NoFileMode || g.NoSymlinks }

// path returns the path of a name in the folder at, as the repository has it.
func (g *repository) path(at *visit, name string) string {
	path := at.addr.Join(name)
	if name == "" {
		path = at.addr
	}
	return strings.TrimPrefix(string(path[len(g.top):]), "/")
}

// enterNested switches to the rules of the repository whose .git is in at.
func (w *walker) enterNested(at *visit, r *record) Reason {
	git, why := Repository{}, Nested
	if w.Repository.Nested != nil {
		git, why = w.Repository.Nested(at.addr)
	}
	if why != Nested {
		at.emptyGit = why == ""
		return why
	}
	git.Sparse, git.LFS = false, nil // its files are stored as they lie
	nested := w.newRepository(git, at.addr)
	at.repo = nested
	at.repo.key = fingerprint(w.top.key, fmt.Appendf(nil, "%v %v", git.IndexStat, git.Head))
	at.repo.index = sync.OnceValue(func() *gitindex.Index {
		_, index, _ := readIndex(nested.ReadIndex)
		return index
	})
	r.head, r.operation = git.headText(), git.Operation
	r.nested, at.ignored = true, false
	return ""
}

const ignoreFile, attributesFile = ".gitignore", ".gitattributes"

// readRules fingerprints the rules in force in the folder. It reads the
// folder's own rule files only if their stamps have changed.
func (w *walker) readRules(at *visit, r *record, has func(string) bool) {
	at.rules = at.repo.rules
	if at.addr != at.repo.top {
		at.rules = at.parent.rules
	}
	if at.ignored {
		at.rules = fingerprint(at.rules, []byte("ignored"))
	}
	at.hasIgnore, at.hasAttrs = has(ignoreFile), has(attributesFile)
	if !at.hasIgnore && !at.hasAttrs {
		r.ruleStamps, r.ruleText = 0, 0
		return
	}
	ignore, _ := at.dir.Lstat(ignoreFile)
	attrs, _ := at.dir.Lstat(attributesFile)
	stamps := fingerprint(0, fmt.Appendf(nil, "%v %v", stampOf(ignore), stampOf(attrs)))
	if stamps != r.ruleStamps {
		r.ruleStamps, r.ruleText = 0, fingerprint(0, at.ruleFile(ignoreFile), at.ruleFile(attributesFile))
		if w.settled(ignore) && w.settled(attrs) {
			r.ruleStamps = stamps
		}
	}
	// The same text means something else in another folder.
	at.rules = fingerprint(at.rules^r.ruleText, []byte(at.addr))
}

// ruleFile returns nothing for one that is a link, forbidden or huge, which git
// passes over too. Any other failure ends the walk: going on without the rules
// would store what they keep out, and the cache would keep that verdict.
func (at *visit) ruleFile(name string) []byte {
	if name == ignoreFile && !at.hasIgnore || name == attributesFile && !at.hasAttrs {
		return nil
	}
	content, err := readRuleFile(at.dir, name)
	switch {
	case err == nil, errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission), errors.Is(err, errs.Alias), errors.Is(err, errs.Precondition):
	default:
		at.repo.fail(err)
	}
	return content
}

func readRuleFile(dir *fsguard.Dir, name string) ([]byte, error) {
	f, err := dir.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	const gitsLimit = 100 << 20
	if st, err := f.Stat(); err != nil || st.Size > gitsLimit {
		return nil, err
	}
	return io.ReadAll(f)
}

func (at *visit) ignoreRules() *gitrules.Ignore {
	rules, _ := at.ignore.get(func() (*gitrules.Ignore, error) {
		return stack(at, ignoreFile, at.repo.Ignore, (*visit).ignoreRules), nil
	})
	return rules
}

func (at *visit) attributes() *gitrules.Attributes {
	rules, _ := at.attrs.get(func() (*gitrules.Attributes, error) {
		return stack(at, attributesFile, at.repo.Attributes, (*visit).attributes), nil
	})
	return rules
}

// stack puts the folder's own rule file on top of the rules above it, which
// at the top of a repository are base.
func stack[T interface{ Push(string, []byte) T }](at *visit, name string, base T, of func(*visit) T) T {
	rules := base
	if at.addr != at.repo.top {
		rules = of(at.parent)
	}
	if content := at.ruleFile(name); len(content) > 0 {
		return rules.Push(at.repo.path(at, ""), content)
	}
	return rules
}

func (w *walker) matches(at *visit, name string, folder bool) bool {
	if w.Include.Ignored {
		return false
	}
	return at.ignoreRules().Match(at.repo.path(at, name), folder)
}

// tracked reports whether the index has the file e, or anything in the folder
// e. The answer is kept with the entry, so that the warm path never decodes the
// index.
func (w *walker) tracked(at *visit, e *entry, folder bool) bool {
	if !e.is(asked) {
		index, path := at.repo.index(), at.repo.indexedPath(at.repo.path(at, e.name))
		indexed, found := index.Find(path)
		if folder {
			found = indexed.Mode == filemode.Submodule || index.Under(path).Len() > 0
		}
		e.set(asked, true)
		e.set(tracked, found)
	}
	return e.is(tracked)
}

type filter int

const (
	noFilter filter = iota // none that changes how we store a file
	lfsFilter
	encryptingFilter
)

func filterOf(at *visit, name string) filter {
	driver := strings.ToLower(at.attributes().Of(at.repo.path(at, name)).Filter)
	switch {
	case driver == "lfs" && at.repo.LFS != nil:
		return lfsFilter
	case strings.Contains(driver, "crypt"), strings.Contains(driver, "secret"), strings.Contains(driver, "vault"),
		strings.HasPrefix(driver, "sops"), driver == "age", driver == "gpg", driver == "openssl", driver == "strongbox":
		return encryptingFilter
	}
	return noFilter
}
