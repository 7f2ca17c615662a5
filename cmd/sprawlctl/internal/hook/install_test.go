package hook

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/tailscale/hujson"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

func settingsAsPeopleSaveThem() []string {
	return []string{
		"{\n  \"z\": 1e3,\n  \"a\": \"<\\u00e9>\"\n}\n",
		byteOrderMark + "{\r\n\t\"model\": \"m\"\r\n}\r\n",
		"// mine\n{\n    \"a\": 1, // why\n    /* more */ \"b\": [] // last\n}\n// end",
		"{\n  \"a\": 1,\n}",
		`{"a":1}`,
		"{}\n", "{\r\n}\r\n", "{\n  \"a\": 1,\n  \"hooks\": {}\n}\n", `{"hooks": {"Stop": [ ]}}`,
		"{\n  // nothing yet\n}\n",
		`{"hooks": 1, "hooks": {"Stop": [{"hooks": [{"command": "say done"}]}], "Other": []}}`,
		`{"hooks":{"Stop":[{"hooks":[{"command":"other hook run claude"},{"command":"make && sprawlctl hook run claude"},{"command":"sprawlctl hook run codex"}]}]}}`,
	}
}

func TestInstallRepeatsAndUninstallGivesBackTheSameBytes(t *testing.T) {
	h, dir := claude(), gittest.Repo(t, nil)
	for _, original := range settingsAsPeopleSaveThem() {
		gittest.Tree{h.Settings: original}.Write(t, dir)
		if must(h.Uninstall(t.Context(), dir))(t) {
			t.Errorf("uninstall found something of ours in %q", original)
		}
		old := "/old place/sprawlctl"
		if runtime.GOOS == "windows" { // where no quoting is portable
			old = "/old/sprawlctl"
		}
		must(h.Install(t.Context(), dir, old))(t)
		if !must(h.Install(t.Context(), dir, PortableProgram))(t) || must(h.Install(t.Context(), dir, PortableProgram))(t) {
			t.Errorf("only the install that moves the program should change %q", original)
		}
		text := gittest.Read(t, dir)[h.Settings]
		if strings.Count(text, `"sprawlctl hook run claude`) != len(h.events) || strings.Contains(text, old) {
			t.Errorf("installed as\n%s", text)
		}
		if strings.Contains(original, "\r\n") && strings.Count(text, "\n") != strings.Count(text, "\r\n") {
			t.Errorf("the line endings are mixed in %q", text)
		}
		must(h.Uninstall(t.Context(), dir))(t)
		gittest.Tree{h.Settings: original}.Check(t, dir)
	}
}

func TestFreshSettingsHaveEachHostsShapeAndLeaveNoTrace(t *testing.T) {
	for host, want := range map[string]string{
		"claude":  `"PreToolUse":[{"hooks":[{"type":"command","command":"RUN","timeout":300}]}]`,
		"gemini":  `"BeforeTool":[{"hooks":[{"type":"command","command":"RUN","timeout":300000}]}]`,
		"copilot": `"PreToolUse":[{"type":"command","` + map[bool]string{false: "bash", true: "powershell"}[runtime.GOOS == "windows"] + `":"RUN","timeoutSec":300}]`,
		"codex":   `"PreToolUse":[{"hooks":[{"type":"command","command":"RUN","timeout":300}]}]`,
		"cursor":  `"preToolUse":[{"command":"RUN","timeout":300}]`,
	} {
		h, dir := must(Lookup(host))(t), gittest.Repo(t, nil)
		must(h.Install(t.Context(), dir, PortableProgram))(t)
		var got bytes.Buffer
		err := json.Compact(&got, []byte(gittest.Read(t, dir)[h.Settings]))
		if want = strings.Replace(want, "RUN", must(h.command(PortableProgram, runtime.GOOS, beforeTool))(t), 1); err != nil || !strings.Contains(got.String(), want) {
			t.Errorf("%s: %v in %s", host, err, &got)
		}
		must(h.Uninstall(t.Context(), dir))(t)
		gittest.Tree{}.Check(t, dir)
	}
}

func TestEmptySettingsOutliveTheHooksOfAVersionedHost(t *testing.T) {
	h, dir := cursor(), gittest.Repo(t, nil)
	for _, original := range []string{"{}", "{\n  \"version\": 1,\n  \"hooks\": {}\n}\n"} {
		tree := gittest.Tree{h.Settings: original}
		tree.Write(t, dir)
		must(h.Install(t.Context(), dir, PortableProgram))(t)
		must(h.Uninstall(t.Context(), dir))(t)
		tree.Check(t, dir)
	}
}

func TestUninstallKeepsWhatAPersonAddedBesideOurs(t *testing.T) {
	h, dir := claude(), gittest.Repo(t, nil)
	gittest.Tree{h.Settings: "{\"hooks\": {\"Stop\": [{\"hooks\": [ // both\n{\"command\": \"sprawlctl hook run claude\"}, {\"command\": \"mine\"}]}]}}"}.Write(t, dir)
	must(h.Uninstall(t.Context(), dir))(t)
	gittest.Tree{h.Settings: "{\"hooks\": {\"Stop\": [{\"hooks\": [ // both\n {\"command\": \"mine\"}]}]}}"}.Check(t, dir)
}

func TestSettingsThatCannotBeEditedAreLeftAlone(t *testing.T) {
	h, outside := claude(), t.TempDir()
	gittest.Tree{"s.json": "{}"}.Write(t, outside)
	for _, content := range []string{
		`{"key": hunter2}`, `{"a": 1`, `[]`, `{"hooks": []}`, `{"hooks": {"Stop": {}}}`, "\xff\xfe{\x00}\x00",
		"-> " + filepath.Join(outside, "s.json"), "-> nowhere",
	} {
		dir, tree := gittest.Repo(t, nil), gittest.Tree{h.Settings: content}
		tree.Write(t, dir)
		_, err := h.Install(t.Context(), dir, PortableProgram)
		if manual, ok := errors.AsType[*ManualError](err); !ok || !json.Valid([]byte(manual.Lines)) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", content, err)
		}
		tree.Check(t, dir)
	}
	gittest.Tree{"s.json": "{}"}.Check(t, outside)
}

func TestALinkInTheWorkspaceAndThePermissionsAreKept(t *testing.T) {
	gittest.NeedUnix(t, "Unix permissions")
	h, dir := gemini(), gittest.Repo(t, nil)
	tree := gittest.Tree{h.Settings: "-> ../agents.json", "agents.json": "{}\n"}
	tree.Write(t, dir)
	file := filepath.Join(dir, "agents.json")
	if err := os.Chmod(file, 0o600); err != nil {
		t.Fatal(err)
	}
	mode := must(os.Stat(file))(t).Mode()
	must(h.Install(t.Context(), dir, PortableProgram))(t)
	if !bytes.Contains(must(os.ReadFile(file))(t), []byte("hook run")) || must(os.Stat(file))(t).Mode() != mode {
		t.Error("the link's target has no hooks, or another mode")
	}
	must(h.Uninstall(t.Context(), dir))(t)
	tree.Check(t, dir)
}

func TestTheCommandSurvivesAShellAndNeverVetoes(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs sh")
	}
	h := gemini()
	program := filepath.Join(t.TempDir(), "it's $HOME `id` \"a\\b\" é;*", "sprawlctl")
	command := must(h.command(program, "linux", beforeTool))(t)
	if got, ours := h.programOf(command); got != program || !ours || strings.Contains(command, "$HOME") {
		t.Errorf("%s runs %s", command, got)
	}
	shell := func(want string) {
		t.Helper()
		cmd := exec.Command("sh", "-c", command)
		if out, _ := cmd.Output(); string(out) != want || cmd.ProcessState.ExitCode() != 0 {
			t.Errorf("it printed %q and ended with %v", out, cmd.ProcessState)
		}
	}
	shell("{}\n")
	gittest.Tree{"sprawlctl": "#!/bin/sh\necho \"$@\"; exit 2"}.Write(t, filepath.Dir(program))
	if err := os.Chmod(program, 0o755); err != nil {
		t.Fatal(err)
	}
	shell("hook run gemini\n{}\n")
	if _, err := h.command("C:/Program Files/sprawlctl.exe", "windows", beforeTool); err == nil {
		t.Error("a path that needs quotes was accepted for Windows")
	}
}

func FuzzSettings(f *testing.F) {
	for _, text := range settingsAsPeopleSaveThem() {
		f.Add([]byte(text))
	}
	f.Add([]byte("{\"hooks\":{\"Stop\":[1 ,//a\n{\"command\":\"sprawlctl hook run claude\"}//b\n]} , \"a\":1}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		h := claude()
		installed, err := edited(data, func(d *document) error { return h.add(d, PortableProgram) })
		if installed == nil || err != nil {
			return
		}
		removed := must(edited(installed, func(d *document) error { h.drop(d); return nil }))(t)
		if len(removed) == 0 { // the file goes
			removed = []byte("{}")
		}
		plain := func(text []byte) bool { return json.Valid(bytes.TrimPrefix(text, []byte(byteOrderMark))) }
		if plain(data) && !(plain(installed) && plain(removed)) {
			t.Fatalf("no longer plain JSON:\n%s\n%s", installed, removed)
		}
		// Apart from the hooks, the members are what they were.
		others := func(text []byte) (members []string) {
			for _, m := range must(parseDocument(text))(t).top.Members {
				if stringOf(&m.Name) != "hooks" {
					members = append(members, stringOf(&m.Name), hujson.Value{Value: m.Value.Value}.String())
				}
			}
			return members
		}
		if before, after := strings.Join(others(data), "\n"), strings.Join(others(removed), "\n"); before != after {
			t.Fatalf("%q became %q", data, removed)
		}
	})
}
