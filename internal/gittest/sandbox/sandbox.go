// Package sandbox gives tests and benchmarks an environment of their own, in
// which neither git nor sprawl can find the user's settings, home or
// repositories.
package sandbox

import (
	"cmp"
	"errors"
	"go/build"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// StoreVariable, if set, becomes sprawl.store in every sandbox, so that the same
// tests run on both kinds of store.
const StoreVariable = "SPRAWL_TEST_STORE"

// inherited names what programs need to start, and the go command to build.
// Listing what stays covers the variables that git, sprawl and the agents have
// yet to invent. Go's own have no underscore, unlike GOOGLE_API_KEY.
var inherited = regexp.MustCompile(`(?i)^(PATH|(DY)?LD_LIBRARY_PATH|SystemRoot|SystemDrive|windir|ComSpec|PATHEXT|WINE.*|` + StoreVariable + `|` +
	`GO[A-Z0-9]+|CGO_.*|CC|CXX|(HTTPS?|NO)_PROXY|SSL_CERT_(FILE|DIR))$`)

// Variables returns the NAME=value pairs that make home the only source of
// settings, and end the search for a repository below home's parent. They are
// enough for an environment that is otherwise empty.
func Variables(home string) []string {
	env := []string{
		"HOME=" + home,
		"USERPROFILE=" + home,
		"AppData=" + filepath.Join(home, "AppData", "Roaming"),
		"LocalAppData=" + filepath.Join(home, "AppData", "Local"),
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_ATTR_NOSYSTEM=1",
		"GIT_CEILING_DIRECTORIES=" + filepath.Dir(home),
	}
	if kind := os.Getenv(StoreVariable); kind != "" {
		env = append(env, StoreVariable+"="+kind, "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=sprawl.store", "GIT_CONFIG_VALUE_0="+kind)
	}
	return env
}

// Enter replaces this process's environment. Home is an absolute path.
func Enter(home string) error {
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return err
	}
	var env []string
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if inherited.MatchString(name) {
			env = append(env, entry)
		}
	}
	env = append(env, goSettings()...)
	env = append(env, Variables(home)...)
	for _, name := range []string{"TMPDIR", "TMP", "TEMP", "GOTMPDIR"} {
		env = append(env, name+"="+temp)
	}
	err = os.MkdirAll(home, 0o700)
	os.Clearenv()
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		err = errors.Join(err, os.Setenv(name, value))
	}
	if err != nil {
		return err
	}
	return errors.Join(introduce(home), stopGoTelemetry())
}

// introduce gives git an identity, without which nothing lands. Any other config overrides this one.
func introduce(home string) error {
	dir := filepath.Join(home, ".config", "git")
	const config = "[user]\n\tname = Owner\n\temail = owner@example.com\n"
	return errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "config"), []byte(config), 0o600))
}

// stopGoTelemetry does what `go telemetry off` does. In a new home the go
// command would start a process that outlives it and goes on writing there.
func stopGoTelemetry() error {
	config, err := os.UserConfigDir()
	if err != nil {
		return err
	}
	dir := filepath.Join(config, "go", "telemetry")
	return errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, "mode"), []byte("off"), 0o600))
}

// goSettings pins what the go command would look for under the home folder,
// so that it keeps its caches. Asking `go env` would write telemetry there.
func goSettings() []string {
	config, _ := os.UserConfigDir()
	file := cmp.Or(os.Getenv("GOENV"), filepath.Join(config, "go", "env"))
	saved, _ := os.ReadFile(file) // by `go env -w`, if ever
	defaults := map[string]string{"GOENV": file, "GOPATH": build.Default.GOPATH}
	cache, err := os.UserCacheDir()
	if err == nil {
		defaults["GOCACHE"] = filepath.Join(cache, "go-build")
	}
	var env []string
	for name, value := range defaults {
		if os.Getenv(name) == "" && !strings.Contains("\n"+string(saved), "\n"+name+"=") {
			env = append(env, name+"="+value)
		}
	}
	return env
}
