package owner

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gittest"
)

func TestTheSystemConfigIsThatOfTheInstalledGit(t *testing.T) {
	needUnix(t)
	dir := folder(t)
	const apples = "Xcode.app/Contents/Developer/usr/share/git-core/gitconfig"
	gittest.Tree{
		"brew/Cellar/git/2/bin/git": "", "brew/bin/git": "-> ../Cellar/git/2/bin/git", "brew/etc/gitconfig": "",
		"conda/bin/git": "", "conda/etc/gitconfig": "", "own/bin/git": "-> ../../conda/bin/git", apples: "",
		"Portable/etc/gitconfig": "", "Local/Programs/Git/etc/gitconfig": "", "scoop/apps/git/current/etc/gitconfig": "",
	}.Write(t, dir)
	in := func(name string) string { return filepath.Join(dir, name) }
	t.Setenv("LocalAppData", in("Local"))
	t.Setenv("DEVELOPER_DIR", in("Xcode.app"))
	for _, c := range []struct{ system, program, etc, vendor string }{
		{"darwin", in("brew/bin/git"), in("brew/etc"), ""},
		{"darwin", in("own/bin/git"), in("conda/etc"), ""},
		{"darwin", "/usr/bin/git", "/etc", in(apples)},
		{"windows", in("Portable/cmd/git.exe"), in("Portable/etc"), ""},
		{"windows", in("Portable/mingw64/bin/git.exe"), in("Portable/etc"), ""},
		{"windows", in("scoop/shims/git.exe"), in("scoop/apps/git/current/etc"), ""},
		{"windows", "", in("Local/Programs/Git/etc"), ""},
		{"linux", "/usr/bin/git", "/etc", ""},
	} {
		found := findInstallation(c.system, c.program)
		same(t, c.program, []string{found.etc, found.vendor}, []string{c.etc, c.vendor})
	}
}

func TestOnLinuxASystemConfigElsewhereStopsACommitThatItBearsOn(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other systems read it")
	}
	root, prefix := gittest.Repo(t, nil), folder(t)
	c := opened(t, root)
	machines, _ := os.ReadFile("/etc/gitconfig")
	gittest.Tree{"bin/git": "", "etc/gitconfig": string(machines) + "\n[http]\nsslVerify\n"}.Write(t, prefix)
	t.Setenv("PATH", filepath.Join(prefix, "bin"))
	t.Setenv("GIT_CONFIG_NOSYSTEM", "0")
	check(t, c.CheckCommit())
	gittest.Tree{"etc/gitconfig": "[core]\nautocrlf\n"}.Write(t, prefix)
	wantCode(t, c.CheckCommit(), errs.Unsupported)
	t.Setenv("GIT_CONFIG_SYSTEM", filepath.Join(prefix, "etc", "gitconfig"))
	check(t, opened(t, root).CheckCommit())
}

func TestWindowsHasThreePlacesForAHome(t *testing.T) {
	dir := folder(t)
	gittest.Tree{"share/": "", "system32/": ""}.Write(t, dir)
	t.Setenv("HOME", "")
	t.Setenv("USERPROFILE", "profile")
	t.Setenv("SystemRoot", dir)
	t.Setenv("HOMEDRIVE", dir)
	for path, want := range map[string]string{"/share": dir + "/share", "/disconnected": "profile", "/system32": "profile", "": "profile"} {
		t.Setenv("HOMEPATH", path)
		same(t, path, homeFolder("windows"), want)
	}
	same(t, "on Linux", homeFolder("linux"), "")
	t.Setenv("HOME", "home")
	same(t, "HOME", homeFolder("windows"), "home")
}
