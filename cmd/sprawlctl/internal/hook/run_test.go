package hook

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/internal/gittest/stores"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestEachHostsOwnPayloadsCanBeUndone(t *testing.T) {
	const cursorCommon = `"conversation_id":"c1","generation_id":"g1","model":"m","cursor_version":"3.1","workspace_roots":["DIR"],"cwd":"","user_email":null`
	cursorEvents := [4]string{"beforeSubmitPrompt", "preToolUse", "postToolUse", "stop"}
	claudeEvents := [4]string{"UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"}
	const cursorEdit = `"tool_name":"Write","tool_use_id":"1","tool_input":{"file_path":"DIR/a.txt","content":"two"}`
	const cursorShell = `"tool_name":"Shell","tool_use_id":"2","tool_input":{"command":"make","working_directory":"DIR"}`
	for name, c := range map[string]struct {
		hosts                            []string // each event goes to all at once
		events                           [4]string
		mark, common, edit, shell, after string
	}{
		"claude": {[]string{"claude"}, claudeEvents, "", `"session_id":"s","transcript_path":"/t.jsonl","cwd":"DIR","permission_mode":"default"`,
			`"tool_name":"Edit","tool_use_id":"toolu_1","tool_input":{"file_path":"DIR/a.txt","old_string":"one","new_string":"two"}`,
			`"tool_name":"Bash","tool_use_id":"toolu_2","tool_input":{"command":"make","timeout":120000}`, `"tool_response":{"success":true}`},
		"gemini": {[]string{"gemini"}, [4]string{"BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent"}, "", `"session_id":"s","cwd":"DIR","timestamp":"2026-01-01T00:00:00Z"`,
			`"tool_name":"replace","tool_input":{"file_path":"a.txt","old_string":"one","new_string":"two"}`,
			`"tool_name":"run_shell_command","tool_input":{"command":"make"}`, `"tool_response":{"llmContent":"ok","returnDisplay":{}}`},
		"codex": {[]string{"codex"}, claudeEvents, "", `"session_id":"s","turn_id":"t","transcript_path":null,"cwd":"DIR","model":"m"`,
			`"tool_name":"apply_patch","tool_use_id":"call_1","tool_input":{"command":"*** Begin Patch\n*** Update File: a.txt\n@@\n-one\n+two\n*** End Patch\n"}`,
			`"tool_name":"Bash","tool_use_id":"call_2","tool_input":{"command":"make"}`, `"tool_response":"Success."`},
		"cursor":                    {[]string{"cursor"}, cursorEvents, byteOrderMark, cursorCommon, cursorEdit, cursorShell, `"tool_output":"{}","duration":5`},
		"cursor, through two files": {[]string{"cursor", "claude"}, cursorEvents, "", cursorCommon, cursorEdit, cursorShell, `"tool_output":"{}"`},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t, "", gittest.Tree{"a.txt": "one"})
			send := func(event int, rest string) {
				text := c.mark + `{"hook_event_name":"` + c.events[event] + `",` + c.common + "," + rest + "}\r\n"
				var group sync.WaitGroup
				for _, host := range c.hosts {
					group.Go(func() {
						if _, err := Run(t.Context(), host, "", strings.NewReader(strings.ReplaceAll(text, "DIR", filepath.ToSlash(a.dir)))); err != nil {
							t.Error(err)
						}
					})
				}
				group.Wait()
			}
			send(0, `"prompt":"\n Count on\nto two"`)
			send(1, c.edit)
			gittest.Tree{"a.txt": "two", "mine.txt": "a person's"}.Write(t, a.dir)
			send(2, c.edit+","+c.after)
			send(1, c.shell)
			gittest.Tree{"out/b.txt": "made"}.Write(t, a.dir)
			send(2, c.shell+","+c.after)
			send(3, `"stop_hook_active":false`)

			log := a.log()
			if len(log.Steps) != 2 || !strings.HasPrefix(log.Run, c.hosts[0]+"-") {
				t.Fatalf("run %s has steps %+v", log.Run, log.Steps)
			}
			if shell := log.Steps[0]; shell.Outcome != timeline.Completed || !slices.Equal(shell.Command, []string{"make"}) {
				t.Errorf("the command is %+v", shell)
			}
			var titles []string
			for _, c := range log.Checkpoints {
				if c.Title == "Count on" {
					titles = append(titles, c.ID)
				}
			}
			if len(titles) != 1 {
				t.Errorf("the prompt made %d checkpoints", len(titles))
			}
			a.undo()
			a.undo()
			gittest.Tree{"a.txt": "one", "mine.txt": "a person's"}.Check(t, a.dir)
		})
	}
}

func TestEachOfOverlappingCallsIsAStep(t *testing.T) {
	start := gittest.Tree{"a": "1", "b": "1"}
	a := newAgent(t, "claude", start)
	a.send("PreToolUse", write("x", "a"))
	gittest.Tree{"a": "2"}.Write(t, a.dir)
	a.send("PreToolUse", bash("y", "make"))
	a.send("PostToolUse", write("x", "a"))
	a.send("PostToolUse", write("x", "a"))
	gittest.Tree{"b": "2"}.Write(t, a.dir)
	a.send("PostToolUseFailure", bash("y", "make"))
	steps := a.log().Steps
	if len(steps) != 2 || steps[0].Outcome != timeline.Failed || steps[0].Changed != 1 || steps[1].Title != "Write a" {
		t.Errorf("the steps are %+v", steps)
	}
	a.undo()
	gittest.Tree{"a": "2", "b": "1"}.Check(t, a.dir)
	a.undo()
	start.Check(t, a.dir)
}

func TestDeniedCallsSwallowNothing(t *testing.T) {
	for _, stop := range []bool{false, true} {
		a := newAgent(t, "claude", gittest.Tree{"a": "1"})
		a.send("PreToolUse", bash("x", "rm -rf test"))
		a.send("PreToolUse", write("y", "a"))
		a.call(write("1", "a"), gittest.Tree{"a": "2"})
		a.call(bash("2", "sed"), gittest.Tree{"a": "3"})
		a.call(bash("3", "sed"), gittest.Tree{"a": "4"})
		if stop {
			a.send("Stop", nil)
			if steps := a.log().Steps; len(steps) != 5 || steps[0].Outcome == "" {
				t.Errorf("the steps are %+v", steps)
			}
		}
		for _, want := range []string{"3", "2", "1"} {
			if subject := a.undo().Subject; subject.Receipt != want {
				t.Errorf("undid %+v", subject)
			}
			gittest.Tree{"a": want}.Check(t, a.dir)
		}
	}
}

func TestACallThatNeverEndsBlocksNothing(t *testing.T) {
	for _, next := range []string{"Stop", "SessionEnd", "UserPromptSubmit", ""} {
		t.Run(next, func(t *testing.T) {
			a := newAgent(t, "claude", gittest.Tree{"a": "1"})
			a.send("PreToolUse", bash("x", "make"))
			gittest.Tree{"a": "2"}.Write(t, a.dir)
			if next != "" {
				a.send(next, nil)
				a.send(next, nil)
				if step := a.onlyStep(); step.Outcome != timeline.Interrupted {
					t.Errorf("the step is %+v", step)
				}
			}
			if subject := a.undo().Subject; !slices.Contains(subject.Reasons, timeline.Unattended) {
				t.Errorf("the undo says only %v", subject.Reasons)
			}
			a.send("PostToolUse", bash("x", "make"))
			gittest.Tree{"a": "1"}.Check(t, a.dir)
		})
	}
}

func TestADeadConversationDoesNotStopTheUndoOfAnother(t *testing.T) {
	dead := newAgent(t, "claude", gittest.Tree{"a": "1"})
	dead.send("PreToolUse", bash("x", "make"))
	next := dead
	next.session = "second"
	next.call(bash("y", "sed"), gittest.Tree{"a": "2"})
	next.call(write("z", "a"), gittest.Tree{"a": "3"})
	next.undo()
	gittest.Tree{"a": "2"}.Check(t, next.dir)

	// Which of two commands wrote the file is unknown while both may be running.
	if _, err := next.person().Undo(t.Context(), timeline.TravelOptions{}); !errors.Is(err, errs.Conflict) {
		t.Fatalf("undo beside a live command: %v", err)
	}
	later := must(timeline.Open(t.Context(), next.dir, timeline.Options{Run: next.log().Run, Clock: func() time.Time { return time.Now().Add(2 * lease) }}))(t)
	defer later.Close()
	if trip := must(later.Preview(t.Context(), timeline.Travel{Kind: timeline.Undo}))(t); trip.ConflictCount > 0 {
		t.Errorf("once the lease is over: %+v", trip.Conflicts)
	}
	must(later.Undo(t.Context(), timeline.TravelOptions{}))(t)
	gittest.Tree{"a": "1"}.Check(t, next.dir)
}

func TestOnlyATrueRepeatIsDropped(t *testing.T) {
	a := newAgent(t, "claude", gittest.Tree{"a": "1"})
	a.call(bash("call_0", "one"), gittest.Tree{"a": "2"})
	a.call(bash("call_0", "one"), nil)
	a.onlyStep()
	a.call(bash("call_0", "two"), gittest.Tree{"a": "3"})
	a.call(bash("", "again"), gittest.Tree{"a": "4"})
	a.call(bash("", "again"), gittest.Tree{"a": "5"})
	for _, want := range []string{"4", "3", "2", "1"} {
		a.undo()
		gittest.Tree{"a": want}.Check(t, a.dir)
	}
}

func TestAnUnknownToolCoversTheWholeWorkspace(t *testing.T) {
	a := newAgent(t, "claude", gittest.Tree{"a": "1"})
	for _, input := range []any{fields{"file_path": "other", "command": 7}, "text", nil} {
		a.call(fields{"tool_name": "mcp__files__move", "tool_input": input, "tool_response": []int{1}}, gittest.Tree{"a": "2"})
		a.undo()
		gittest.Tree{"a": "1"}.Check(t, a.dir)
	}
}

func TestAReadOnlyToolOpensNothing(t *testing.T) {
	a := newAgent(t, "claude", gittest.Tree{"a": "1"})
	for tool, wantOpen := range map[string]bool{"Read": false, "Grep": false, "Bash": true} {
		var once sync.Once
		opened := false
		ctx := fsguard.WithFaults(t.Context(), func(fsguard.Op) error { once.Do(func() { opened = true }); return nil })
		_, err := Run(ctx, "claude", a.dir, strings.NewReader(`{"hook_event_name":"PreToolUse","tool_name":"`+tool+`"}`))
		if err != nil || opened != wantOpen {
			t.Errorf("%s: opened is %v, error %v", tool, opened, err)
		}
	}
}

func TestAStepOpenedByHandIsLeftToItsOwner(t *testing.T) {
	a := newAgent(t, "claude", gittest.Tree{"a": "1"})
	a.send("PreToolUse", bash("x", "sprawlctl begin"))
	begun := must(a.person().Begin(t.Context(), timeline.StepOptions{Lease: time.Hour}))(t)
	a.send("PostToolUse", bash("x", "sprawlctl begin"))
	a.send("Stop", nil)
	if last := a.log().Steps[0]; last.ID != begun.ID || last.Outcome != "" {
		t.Errorf("the last step is %+v", last)
	}
}

func TestASecretInAPromptOrCommandIsNotStored(t *testing.T) {
	secret := "ghp" + "_" + "u8Jq2Zk4Vb7Xn1Ls9Rt" + "3Wc6Yd0Hf5Mg2Pa7E"
	a := newAgent(t, "claude", gittest.Tree{"a": "1"})
	a.send("UserPromptSubmit", fields{"prompt": "use " + secret + "\n" + strings.Repeat("a long log\n", 100_000)})
	a.call(bash("x", "TOKEN="+secret+" make"), nil)
	if err := Remember(t.Context(), "claude", a.dir, errors.New(secret)); strings.Contains(err.Error(), secret) {
		t.Error("the error holds the secret")
	}
	stored := gittest.Git(t, stores.Git(t, a.dir), "cat-file", "--batch-all-objects", "--batch")
	for _, content := range gittest.Read(t, stores.State(t, a.dir)) {
		stored += content
	}
	if strings.Contains(stored, secret) || !strings.Contains(stored, "use [redacted]") {
		t.Error("the secret was stored, or the title was not")
	}
}

func TestAHookMakesNoWorkspace(t *testing.T) {
	a := agent{t, "claude", t.TempDir(), "s"}
	t.Setenv("GIT_CEILING_DIRECTORIES", filepath.Dir(a.dir))
	if err := a.try("UserPromptSubmit", nil); !errors.Is(err, errs.NotFound) {
		t.Errorf("got %v", err)
	}
	if left := must(os.ReadDir(a.dir))(t); len(left) > 0 {
		t.Errorf("it made %v", left)
	}
	if kept, err := timeline.FindWorkspace(t.Context(), a.dir); !errors.Is(err, errs.NotFound) {
		t.Errorf("the home has %+v: %v", kept, err)
	}
}

func TestFailuresAreRememberedUntilTheNextInstall(t *testing.T) {
	a := newAgent(t, "claude", gittest.Tree{"a": "1"})
	a.send("UserPromptSubmit", nil)
	gittest.Git(t, a.dir, "config", "sprawl.maxPaths", "1")
	gittest.Tree{"a": "2", "b": "2"}.Write(t, a.dir)
	for range 2 {
		if err := a.try("PreToolUse", bash("x", "make")); !errors.Is(err, errs.Exhausted) {
			t.Fatalf("got %v", err)
		}
	}
	gittest.Git(t, a.dir, "config", "--unset", "sprawl.maxPaths")
	a.call(bash("y", "make"), nil)
	if f := a.failures(); len(f) != 1 || f[0].Host != "claude" || f[0].Count != 2 || !strings.Contains(f[0].Hint, "sprawl.maxPaths") {
		t.Fatalf("the failures are %+v", f)
	}
	must(claude().Install(t.Context(), a.dir, must(Program())(t)))(t)
	if f := a.failures(); len(f) != 0 {
		t.Errorf("after install: %+v", f)
	}
	must(claude().Install(t.Context(), a.dir, "/gone/sprawlctl"))(t)
	if f := a.failures(); len(f) != 1 || !strings.Contains(f[0].Message, "/gone/sprawlctl") {
		t.Errorf("with the program gone: %+v", f)
	}
}

func TestAPanicOrASilentHostIsAFailureLikeAnyOther(t *testing.T) {
	a := newAgent(t, "claude", gittest.Tree{"a": "1"})
	var once sync.Once
	panicking := fsguard.WithFaults(t.Context(), func(fsguard.Op) error { once.Do(func() { panic("boom") }); return nil })
	if _, err := Run(panicking, "claude", a.dir, strings.NewReader(`{"hook_event_name":"UserPromptSubmit"}`)); err == nil || !strings.Contains(err.Error(), "boom") {
		t.Errorf("got %v", err)
	}
	silent, host := io.Pipe()
	defer host.Close()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ended, "claude", a.dir, silent); err == nil {
		t.Error("no error without an event")
	}
	if f := a.failures(); len(f) != 1 || f[0].Count != 2 {
		t.Errorf("the failures are %+v", f)
	}
}

func FuzzEvent(f *testing.F) {
	f.Add(`{"hook_event_name":"PreToolUse","session_id":"../A b","tool_name":"apply_patch","tool_input":{"command":"*** Add File: a\n+x"}}`)
	f.Add(byteOrderMark + `{"hook_event_name":"stop","workspace_roots":[1],"tool_input":[]}`)
	f.Fuzz(func(t *testing.T, text string) {
		e, err := readEvent(codex(), strings.NewReader(text))
		if err != nil {
			return
		}
		if run := e.run(); len(run) != len("codex-")+10 || e.call() == "" {
			t.Errorf("run %q, call %q", run, e.call())
		}
		if slices.Contains(e.files(), "") {
			t.Error("a patch names a file with no name")
		}
	})
}

func TestAnEditOfAFileThatGitIgnoresCanBeUndone(t *testing.T) {
	for _, path := range []string{".env", "node_modules/x/index.js", "node_modules/x/new.js"} {
		t.Run(path, func(t *testing.T) {
			files := gittest.Tree{".gitignore": ".env\nnode_modules\n", ".env": "MODE=mine", "node_modules/x/index.js": "theirs", "a.txt": "one"}
			a := newAgent(t, "claude", files)
			a.call(write("1", "a.txt"), gittest.Tree{"a.txt": "two"})
			a.call(write("2", filepath.Join(a.dir, path)), gittest.Tree{path: "the agent's"})
			a.undo()
			files["a.txt"] = "two"
			files.Check(t, a.dir)
		})
	}
}

func TestThePersonIsToldWhenAPrivateFileBecomesOrdinary(t *testing.T) {
	a := newAgent(t, "claude", gittest.Tree{".gitignore": "notes\n"})
	a.call(bash("1", "write"), gittest.Tree{"notes": "mine"})
	a.call(bash("2", "unignore"), gittest.Tree{".gitignore": ""})
	if err := a.try("PreToolUse", bash("3", "ls")); err == nil || !strings.Contains(err.Error(), `unencrypted like any other file: "notes"`) {
		t.Errorf("the hook said: %v", err)
	}
}
