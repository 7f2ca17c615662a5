package owner

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// UseGit is the hint for a commit that sprawl cannot make as git would.
const UseGit = "use `git add -A && git commit`"

func leaveToGit(format string, args ...any) error {
	return errs.New(errs.Unsupported, format, args...).WithHint(UseGit)
}

// CheckCommit refuses the settings under which only git can make git's commit.
func (c *Checkout) CheckCommit() error {
	for _, key := range [...]string{"commit.gpgSign", "core.ignoreStat"} {
		on, err := c.Config.Bool(key, false)
		if on || err != nil {
			return leaveToGit("%s is set, and sprawl cannot do what it asks", key)
		}
	}
	if encoding, set := c.Config.Get("i18n.commitEncoding"); set && !strings.EqualFold(strings.Replace(encoding, "-", "", 1), "utf8") {
		return leaveToGit("i18n.commitEncoding is %q, and sprawl writes only UTF-8", encoding)
	}
	if tree, _ := c.Config.Get("attr.tree"); tree+os.Getenv("GIT_ATTR_SOURCE") != "" {
		return leaveToGit("attr.tree or GIT_ATTR_SOURCE is set, and sprawl takes no attributes from a tree")
	}
	if _, whole := envConfig(); !whole {
		return leaveToGit("GIT_CONFIG_COUNT or GIT_CONFIG_PARAMETERS is malformed")
	}
	for _, s := range c.Config.settings {
		names := s.key == "core.excludesfile" || s.key == "core.attributesfile" || strings.HasPrefix(s.key, "include")
		if path := expandHome(s.value); names && (strings.HasPrefix(path, "~") || strings.HasPrefix(path, "%(prefix)/")) {
			return leaveToGit("sprawl cannot tell which file %s means by %q", s.key, s.value)
		}
	}
	return c.checkSystemConfig()
}

// CheckEnvironment refuses if a variable that [Find] ignores sends git elsewhere.
func (c *Checkout) CheckEnvironment() error {
	for _, v := range [...]struct{ name, ours string }{
		{"GIT_DIR", c.Git.Root()}, {"GIT_COMMON_DIR", c.Common.Root()}, {"GIT_WORK_TREE", c.root},
		{"GIT_INDEX_FILE", c.Git.Path("index")}, {"GIT_OBJECT_DIRECTORY", c.Common.Path("objects")},
	} {
		value := os.Getenv(v.name)
		gits := resolve(c.root, value) // git starts its hooks and aliases there
		if value != "" && !fsguard.Same(gits, v.ours) {
			return errs.New(errs.Unsupported, "%s sends git to %q, and sprawl works in %q", v.name, value, v.ours).WithHint("unset it, or " + UseGit)
		}
	}
	return nil
}

// checkSystemConfig refuses if the git on PATH has a system config other than the
// one that was read, and the difference could show in a commit.
func (c *Checkout) checkSystemConfig() error {
	_, named := os.LookupEnv("GIT_CONFIG_SYSTEM")
	if named || envBool("GIT_CONFIG_NOSYSTEM") {
		return nil
	}
	bearing := func(path string) []setting {
		file, _ := readConfig(c.Git, path) // git says what is wrong with it
		return slices.DeleteFunc(file.settings, func(s setting) bool {
			section, _, _ := strings.Cut(s.key, ".")
			return !slices.Contains(strings.Fields("attr author commit committer core i18n include includeif user"), section)
		})
	}
	ours, gits := filepath.Join(installed().etc, "gitconfig"), filepath.Join(findInstallation(runtime.GOOS, gitOnPath()).etc, "gitconfig")
	if ours == gits || slices.Equal(bearing(ours), bearing(gits)) {
		return nil
	}
	return errs.New(errs.Unsupported, "your git takes its system config from %q, and sprawl from %q", gits, ours).
		WithHint("set GIT_CONFIG_SYSTEM to the first, or " + UseGit)
}

// CleanMessage returns what `git commit -m` keeps of a message, with no final newline.
func (c *Checkout) CleanMessage(message string) (string, error) {
	mode, _ := c.Config.Get("commit.cleanup")
	verbose, _ := c.Config.Bool("commit.verbose", false) // git rejects a bad value itself
	comment := "#"
	for _, s := range c.Config.settings {
		if s.key == "core.commentchar" || s.key == "core.commentstring" {
			comment = s.value
		}
	}
	switch {
	case !utf8.ValidString(message):
		return "", leaveToGit("the message is not UTF-8")
	case verbose && strings.Contains(message, "- >8 -"):
		return "", leaveToGit("under commit.verbose git may cut the message at its scissors")
	case mode == "verbatim":
		return strings.TrimSuffix(message, "\n"), nil
	case mode == "strip" && strings.EqualFold(comment, "auto"),
		!slices.Contains([]string{"default", "whitespace", "scissors", "strip"}, cmp.Or(mode, "default")):
		return "", leaveToGit("sprawl cannot tell what commit.cleanup=%s does to the message", mode)
	}
	var lines []string
	for line := range strings.SplitSeq(message, "\n") {
		if mode == "strip" && strings.HasPrefix(line, comment) {
			continue
		}
		line = strings.TrimRight(line, blanks)
		if line != "" || len(lines) > 0 && lines[len(lines)-1] != "" {
			lines = append(lines, line)
		}
	}
	return strings.TrimSuffix(strings.Join(lines, "\n"), "\n"), nil
}
