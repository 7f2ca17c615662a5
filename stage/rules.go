package stage

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitdir"
)

// A repository is the one whose rules govern a folder: the workspace's own, or
// one nested in it.
type repository struct {
	top      fsguard.Address
	ignore   *gitdir.Ignore // the rules from outside the work tree
	attrs    *gitdir.Attributes
	rules    uint64 // fingerprint of those, and of the settings
	key      uint64 // fingerprint of the index, HEAD and settings
	index    func() *gitdir.Index
	sparse   bool
	fileMode bool        // the disk's executable bits mean something
	fail     func(error) // ends the walk
}

func (w *walker) newRepository(git *gitdir.Dir, top fsguard.Address) (*repository, error) {
	ignore, attrs, digest, err := git.BaseRules()
	if err != nil {
		return nil, err
	}
	fileMode, err := git.Config.Bool("core.filemode", true)
	rules := fingerprint(w.settings(), strconv.AppendBool(digest[:], fileMode))
	return &repository{top: top, ignore: ignore, attrs: attrs, fileMode: fileMode, rules: rules, fail: func(err error) { w.fail(err) }}, err
}

// settings is a fingerprint of the choices that verdicts depend on.
func (w *walker) settings() uint64 {
	return fingerprint(0, fmt.Appendf(nil, "%d %q %v %v %v", w.s.Limits.FileSize, w.s.Allow, w.s.Rules, w.survey, w.SkipTemporary))
}

// path returns the path of a name in the folder at, as the repository has it.
func (g *repository) path(at *place, name string) string {
	path := at.addr.Join(name)
	if name == "" {
		path = at.addr
	}
	return strings.TrimPrefix(string(path[len(g.top):]), "/")
}

// enterNested switches to the rules of the repository whose .git is in at.
func (w *walker) enterNested(at *place, r *record) Reason {
	path := filepath.Join(w.s.Path, filepath.FromSlash(string(at.addr)))
	git, err := gitdir.Open(w.ctx, path)
	switch {
	case errors.Is(err, errs.NotFound):
		return ""
	case err != nil:
		// A repository we cannot read still has files, and .gitignore files.
		git, err = gitdir.Plain(w.ctx, path)
	case git.Common.Root() == w.s.Git.Common.Root():
		return Worktree
	default:
		head, _ := git.Head() // noted as having none
		operation, _ := git.Operation()
		r.head, r.operation = head.Commit, operation.String()
	}
	if err == nil {
		at.repo, err = w.newRepository(git, at.addr)
	}
	if err != nil {
		return Unreadable
	}
	st, _ := git.IndexStat()
	at.repo.key = fingerprint(w.top.key, fmt.Appendf(nil, "%v %v", st, r.head))
	at.repo.index = sync.OnceValue(func() *gitdir.Index {
		_, index, _ := readIndex(git)
		return index
	})
	r.nested, at.ignored = true, false
	return ""
}

const ignoreFile, attributesFile = ".gitignore", ".gitattributes"

// readRules fingerprints the rules in force in the folder. It reads the
// folder's own rule files only if their stamps have changed.
func (w *walker) readRules(at *place, r *record, has func(string) bool) {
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
func (at *place) ruleFile(name string) []byte {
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

func (at *place) ignoreRules() *gitdir.Ignore {
	rules, _ := at.ignore.get(func() (*gitdir.Ignore, error) {
		return stack(at, ignoreFile, at.repo.ignore, (*place).ignoreRules), nil
	})
	return rules
}

func (at *place) attributes() *gitdir.Attributes {
	rules, _ := at.attrs.get(func() (*gitdir.Attributes, error) {
		return stack(at, attributesFile, at.repo.attrs, (*place).attributes), nil
	})
	return rules
}

// stack puts the folder's own rule file on top of the rules above it, which
// at the top of a repository are base.
func stack[T interface{ Push(string, []byte) T }](at *place, name string, base T, of func(*place) T) T {
	rules := base
	if at.addr != at.repo.top {
		rules = of(at.parent)
	}
	if content := at.ruleFile(name); len(content) > 0 {
		return rules.Push(at.repo.path(at, ""), content)
	}
	return rules
}

func (w *walker) matches(at *place, name string, folder bool) bool {
	if w.survey.Ignored {
		return false
	}
	return at.ignoreRules().Match(at.repo.path(at, name), folder)
}

// tracked reports whether the index has the file e, or anything in the folder
// e. The answer is kept with the entry, so that the warm path never decodes the
// index.
func (w *walker) tracked(at *place, e *entry, folder bool) bool {
	if !e.is(asked) {
		index, path := at.repo.index(), at.repo.path(at, e.name)
		indexed, found := index.Find(path)
		if folder {
			found = indexed.Mode == filemode.Submodule || len(index.Under(path)) > 0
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

func (w *walker) filterOf(at *place, name string) filter {
	driver := strings.ToLower(at.attributes().Of(at.repo.path(at, name)).Filter)
	switch {
	case driver == "lfs" && at.repo == w.top:
		return lfsFilter
	case strings.Contains(driver, "crypt"), strings.Contains(driver, "secret"), strings.Contains(driver, "vault"),
		strings.HasPrefix(driver, "sops"), driver == "age", driver == "gpg", driver == "openssl", driver == "strongbox":
		return encryptingFilter
	}
	return noFilter
}
