package owner

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage/gitrules"
)

const maxIncludeDepth = 10 // as in git

// A configFile is one file's settings, with its includes not yet followed.
type configFile struct {
	*Config
	path string
}

// readConfig reads one file. An absent one is empty.
func readConfig(disk *fsguard.Store, path string) (configFile, error) {
	file := configFile{&Config{}, path}
	if path == "" || path == os.DevNull {
		return file, nil
	}
	data, err := readPath(disk, path)
	if absent(err) {
		return file, nil
	}
	if err == nil {
		file.settings, err = parseConfig(data)
	}
	if err != nil {
		code := errs.Corrupt
		if errs.CodeOf(err) == errs.IO { // which may pass, so nothing is given up for it
			code = errs.IO
		}
		return file, errs.New(code, "cannot read the git config %q: %w", path, err).
			WithHint("correct that file; git cannot read it either")
	}
	return file, nil
}

// loadConfig layers the machine's and the user's settings, then own, then the
// environment's. Outside a repository d is nil.
func loadConfig(disk *fsguard.Store, d *GitDir, own ...configFile) (*Config, error) {
	var files []configFile
	for _, path := range userConfigPaths() {
		file, err := readConfig(disk, path)
		if err != nil && !errors.Is(err, fs.ErrPermission) { // git forgives that after su
			return nil, err
		}
		files = append(files, file)
	}
	env, _ := envConfig()
	files = append(append(files, own...), env)

	in := includer{disk: disk, dir: d}
	config, err := in.expandAll(files)
	if err != nil || !in.askedForURLs {
		return config, err
	}
	// A hasconfig condition looks at remotes that later files define.
	for _, s := range config.settings {
		if strings.HasPrefix(s.key, "remote.") && strings.HasSuffix(s.key, ".url") {
			in.urls = append(in.urls, s.value)
		}
	}
	return in.expandAll(files)
}

func userConfigPaths() []string {
	var paths []string
	if !envBool("GIT_CONFIG_NOSYSTEM") {
		system, ok := os.LookupEnv("GIT_CONFIG_SYSTEM")
		if !ok {
			system = filepath.Join(installed().etc, "gitconfig")
		}
		paths = append(paths, installed().vendor, system)
	}
	if global, ok := os.LookupEnv("GIT_CONFIG_GLOBAL"); ok {
		return append(paths, global)
	}
	return append(paths, xdgPath("config"), homePath(".gitconfig"))
}

// homePath returns name in the home folder, or "" if there is none.
func homePath(name string) string {
	home := homeFolder(runtime.GOOS)
	if home == "" {
		return ""
	}
	return filepath.Join(home, name)
}

func xdgPath(name string) string {
	if base := os.Getenv("XDG_CONFIG_HOME"); base != "" {
		return filepath.Join(base, "git", name)
	}
	return homePath(filepath.Join(".config", "git", name))
}

func expandHome(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok && homePath(rest) != "" {
		return homePath(rest)
	}
	return path
}

// An includer follows include.path and includeIf.<condition>.path.
type includer struct {
	disk         *fsguard.Store
	dir          *GitDir
	urls         []string
	askedForURLs bool
}

func (in *includer) expandAll(files []configFile) (*Config, error) {
	config := &Config{}
	for _, file := range files {
		if err := in.expand(config, file, 0); err != nil {
			return nil, err
		}
	}
	return config, nil
}

func (in *includer) expand(into *Config, file configFile, depth int) error {
	if depth > maxIncludeDepth && len(file.settings) > 0 {
		return errs.New(errs.Corrupt, "git config includes are nested more than %d deep at %q", maxIncludeDepth, file.path).
			WithHint("look for a file that includes itself")
	}
	for _, s := range file.settings {
		into.settings = append(into.settings, s)
		if s.value == "" || !in.includes(s.key, file.path) {
			continue
		}
		included, err := readConfig(in.disk, resolve(filepath.Dir(file.path), expandHome(s.value)))
		if err != nil {
			return err
		}
		if err := in.expand(into, included, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// includes reports whether key, met in the file at from, includes a file.
func (in *includer) includes(key, from string) bool {
	if key == "include.path" {
		return true
	}
	condition, conditional := strings.CutPrefix(key, "includeif.")
	condition, path := strings.CutSuffix(condition, ".path")
	if !conditional || !path || in.dir == nil {
		return false
	}
	kind, glob, _ := strings.Cut(condition, ":")
	below := ""
	if strings.HasSuffix(glob, "/") {
		below = "/**"
	}
	switch kind {
	case "gitdir", "gitdir/i", "worktree", "worktree/i":
		glob = gitdirGlob(strings.TrimSuffix(glob, "/"), from) + below
		matches := func(path string) bool {
			return gitrules.MatchGlob(glob, filepath.ToSlash(path), strings.HasSuffix(kind, "/i"))
		}
		if strings.HasPrefix(kind, "worktree") {
			return matches(in.dir.workTree)
		}
		return matches(in.dir.Git.Root()) || in.dir.reachedAs(matches)
	case "onbranch":
		head, _ := in.dir.refs().read("HEAD") // Head reports one that is damaged
		branch, ok := strings.CutPrefix(head.Target, branchPrefix)
		return ok && gitrules.MatchGlob(strings.TrimSuffix(glob, "/")+below, branch, false)
	case "hasconfig":
		glob, ok := strings.CutPrefix(glob, "remote.*.url:")
		in.askedForURLs = in.askedForURLs || ok
		return ok && slices.ContainsFunc(in.urls, func(url string) bool { return gitrules.MatchGlob(glob, url, false) })
	}
	return false
}

// reachedAs tries the other name that git has for a .git folder: the one with its
// links left in, by way of $PWD if that is the top of the work tree.
func (d *GitDir) reachedAs(matches func(path string) bool) bool {
	if d.workTree == "" {
		return false
	}
	top, shells := d.workTree, os.Getenv("PWD")
	// Matching comes first, since it asks nothing of the disk.
	if !matches(filepath.Join(top, ".git")) && !matches(filepath.Join(shells, ".git")) {
		return false
	}
	if filepath.IsAbs(shells) && realOrSame(shells) == top {
		top = shells
	}
	info, err := os.Stat(filepath.Join(top, ".git"))
	return err == nil && info.IsDir() && matches(filepath.Join(top, ".git"))
}

// gitdirGlob makes the pattern of a gitdir or worktree condition absolute.
func gitdirGlob(glob, from string) string {
	switch first, _, _ := strings.Cut(glob, "/"); {
	case first == "~":
		return filepath.ToSlash(realOrSame(homePath(""))) + glob[1:]
	case first == ".":
		return escapeGlob(filepath.ToSlash(filepath.Dir(realOrSame(from)))) + glob[1:]
	case first == "" || filepath.IsAbs(glob):
		return glob
	}
	return "**/" + glob
}

func escapeGlob(literal string) string {
	return strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(literal)
}
