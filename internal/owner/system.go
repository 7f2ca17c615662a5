package owner

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// An installation is where a git keeps the machine's settings.
type installation struct {
	etc    string // has gitconfig and gitattributes
	vendor string // a config below that one, which only Apple's git has
}

// installed is that of the user's git. On Linux nearly every git uses /etc, so a
// checkpoint pays for no search, and [Checkout.checkSystemConfig] guards a commit.
var installed = sync.OnceValue(func() installation {
	if runtime.GOOS == "linux" {
		return installation{etc: "/etc"}
	}
	return findInstallation(runtime.GOOS, gitOnPath())
})

// gitOnPath returns the git that a shell would run, or "".
func gitOnPath() string {
	name := "git"
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		if path := filepath.Join(folder, name); filepath.IsAbs(path) && exists(path) {
			return path
		}
	}
	return ""
}

// findInstallation goes by where the program lies, since the product never runs git.
func findInstallation(system, program string) installation {
	var folders []string
	if program != "" && program != "/usr/bin/git" {
		// Homebrew's prefix is above the link, and that of a link made by hand above its target.
		for _, path := range [...]string{program, realOrSame(program)} {
			prefix := filepath.Dir(filepath.Dir(path))
			folders = append(folders, filepath.Join(prefix, "etc"))
			if system == "windows" { // from mingw64\bin, and from Scoop's shims
				folders = append(folders, filepath.Join(prefix, "..", "etc"), filepath.Join(prefix, "apps", "git", "current", "etc"))
			}
		}
	}
	if system == "windows" { // its installer can leave PATH alone
		folders = append(folders, filepath.Join(os.Getenv("LocalAppData"), "Programs", "Git", "etc"))
	}
	i := slices.IndexFunc(folders, func(etc string) bool { return filepath.IsAbs(etc) && exists(filepath.Join(etc, "gitconfig")) })
	switch {
	case i >= 0:
		return installation{etc: folders[i]}
	case system == "windows":
		return installation{etc: filepath.Join(cmp.Or(os.Getenv("ProgramFiles"), `C:\Program Files`), "Git", "etc")}
	case system == "darwin":
		return installation{"/etc", appleConfig()}
	}
	return installation{etc: "/etc"}
}

// appleConfig follows /usr/bin/git to the developer tools that it starts.
func appleConfig() string {
	chosen := os.Getenv("DEVELOPER_DIR")
	for _, tools := range [...]string{
		chosen, filepath.Join(chosen, "Contents/Developer"), "/var/db/xcode_select_link",
		"/Applications/Xcode.app/Contents/Developer", "/Library/Developer/CommandLineTools",
	} {
		if path := filepath.Join(tools, "usr/share/git-core/gitconfig"); filepath.IsAbs(path) && exists(path) {
			return path
		}
	}
	return ""
}

// homeFolder is git's $HOME, or "".
func homeFolder(system string) string {
	home := os.Getenv("HOME")
	if home != "" || system != "windows" {
		return home
	}
	// The share may be disconnected, and a service has system32 for one.
	drive, path := os.Getenv("HOMEDRIVE"), os.Getenv("HOMEPATH")
	service := strings.EqualFold(filepath.Clean(drive+path), filepath.Join(os.Getenv("SystemRoot"), "system32"))
	if drive != "" && path != "" && !service && exists(drive+path) {
		return drive + path
	}
	return os.Getenv("USERPROFILE")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
