// Package hook connects coding agents to a timeline.
//
// A host is a program such as Claude Code that runs a command, with a JSON
// event on its standard input, around each prompt and tool call. [Host.Install]
// puts that command in a project's settings, and [Run] is what it does: a
// conversation is a run, a prompt is a checkpoint, and a tool call that can
// write is a step. Nobody is watching when a hook fails, so [Failures] tells
// afterwards.
package hook

import (
	"slices"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/errs"
)

// A Host is one coding agent's hook protocol.
type Host struct {
	Name string
	// Settings is the file that holds its hooks, relative to the workspace.
	Settings string
	// Next is what a person must do before newly installed hooks run.
	Next string

	events []trigger
	// flat settings list an event's commands directly, not in matcher groups.
	flat bool
	// tick is the unit of a hook's time-out.
	tick time.Duration
	// projectVar names the project's folder, where an event's folder wanders.
	projectVar string
	tools      map[string]toolKind
	// readOnly lists the tools that write nothing in the workspace. One that only
	// starts a sub-agent is among them, since that agent's calls have hooks too.
	readOnly string
}

// A trigger is a host's name for a moment.
type trigger struct {
	name string
	at   moment
}

type moment int

const (
	otherMoment moment = iota
	atPrompt
	beforeTool
	afterTool
	afterFailure
	atStop
)

type toolKind int

const (
	unknownTool  toolKind = iota // may write anywhere
	shellTool                    // runs its input's command
	fileTool                     // writes the file that its input names
	guessingTool                 // a fileTool that searches for a file it does not find
	patchTool                    // its input's command is a patch
)

// Hosts returns the hosts that sprawl knows.
func Hosts() []*Host { return []*Host{claude(), gemini(), codex(), cursor()} }

// Lookup returns the host of that name.
func Lookup(name string) (*Host, error) {
	var names []string
	for _, h := range Hosts() {
		if h.Name == name {
			return h, nil
		}
		names = append(names, h.Name)
	}
	return nil, errs.New(errs.Invalid, "%q is not a known host", name).WithHint("use one of %s", strings.Join(names, ", "))
}

func (h *Host) moment(event string) moment {
	if i := slices.IndexFunc(h.events, func(t trigger) bool { return t.name == event }); i >= 0 {
		return h.events[i].at
	}
	return otherMoment
}

func (h *Host) onlyReads(tool string) bool { return slices.Contains(strings.Fields(h.readOnly), tool) }

func claude() *Host {
	return &Host{
		Name: "claude", Settings: ".claude/settings.local.json", tick: time.Second, projectVar: "CLAUDE_PROJECT_DIR",
		Next: "restart Claude Code",
		events: []trigger{
			{"UserPromptSubmit", atPrompt}, {"PreToolUse", beforeTool}, {"PostToolUse", afterTool},
			{"PostToolUseFailure", afterFailure}, {"Stop", atStop}, {"SessionEnd", atStop},
		},
		tools: map[string]toolKind{
			"Write": fileTool, "Edit": fileTool, "MultiEdit": fileTool, "NotebookEdit": fileTool,
			"Bash": shellTool, "PowerShell": shellTool,
		},
		readOnly: `Read Glob Grep LS LSP NotebookRead WebFetch WebSearch ToolSearch Agent Task AskUserQuestion
			TodoWrite TaskCreate TaskGet TaskList TaskUpdate TaskOutput BashOutput EnterPlanMode ExitPlanMode
			ListMcpResourcesTool ReadMcpResourceTool`,
	}
}

func gemini() *Host {
	return &Host{
		Name: "gemini", Settings: ".gemini/settings.json", tick: time.Millisecond,
		Next: "restart Gemini CLI, and trust the folder if it asks",
		events: []trigger{
			{"BeforeAgent", atPrompt}, {"BeforeTool", beforeTool}, {"AfterTool", afterTool},
			{"AfterAgent", atStop}, {"SessionEnd", atStop},
		},
		tools: map[string]toolKind{"write_file": fileTool, "replace": guessingTool, "run_shell_command": shellTool},
		readOnly: `read_file read_many_files list_directory glob grep_search search_file_content web_fetch
			google_web_search get_internal_docs list_mcp_resources read_mcp_resource activate_skill invoke_agent
			complete_task ask_user write_todos update_topic enter_plan_mode exit_plan_mode`,
	}
}

func codex() *Host {
	return &Host{
		Name: "codex", Settings: ".codex/hooks.json", tick: time.Second,
		Next: "restart Codex and trust the hooks under /hooks; until then it skips them",
		events: []trigger{
			{"UserPromptSubmit", atPrompt}, {"PreToolUse", beforeTool}, {"PostToolUse", afterTool}, {"Stop", atStop},
		},
		tools: map[string]toolKind{"apply_patch": patchTool, "Bash": shellTool},
		readOnly: `update_plan view_image request_user_input spawn_agent wait_agent
			list_mcp_resources list_mcp_resource_templates read_mcp_resource`,
	}
}

func cursor() *Host {
	return &Host{
		Name: "cursor", Settings: ".cursor/hooks.json", tick: time.Second, flat: true,
		Next: "restart Cursor, and trust the workspace if it asks",
		events: []trigger{
			{"beforeSubmitPrompt", atPrompt}, {"preToolUse", beforeTool}, {"postToolUse", afterTool},
			{"postToolUseFailure", afterFailure}, {"stop", atStop}, {"sessionEnd", atStop},
		},
		tools:    map[string]toolKind{"Write": fileTool, "Delete": fileTool, "Shell": shellTool},
		readOnly: `Read Grep Glob List ReadLints WebFetch WebSearch Task`,
	}
}
