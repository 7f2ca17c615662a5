//go:build hosts && linux

package hosttest

import (
	"fmt"
	"strings"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

// An agent is how to start one host offline, and how its tools are spelled.
type agent struct {
	name string
	// home has its settings, and env its variables, for a model at url and work in dir.
	home func(url, dir string) gittest.Tree
	env  func(url string) []string
	// start and resume are command lines, to which the prompt is added.
	start, resume []string

	read  func(path string) call
	write func(path, content string) call
	edit  func(path, old, new string) call
	shell func(command, description string) call
	// delegate starts a subagent and waits for it, unless the host does.
	delegate func(prompt string) []call
	// linger starts a command that outlasts its call, where that changes what hooks are sent.
	linger []call
	// finish ends a subagent, if its last word does not.
	finish []call

	// gaps are what the host does not tell its hooks, or show of theirs without a terminal.
	gaps string
}

func (a agent) lacks(what string) bool { return strings.Contains(a.gaps, what) }

func agents() []agent { return []agent{claude(), codex(), copilot(), opencode(), gemini()} }

func claude() agent {
	start := []string{"claude", "--permission-mode", "acceptEdits", "--allowedTools", "Bash Edit Write Read Agent",
		"--disallowedTools", "Bash(rm -rf test)", "--output-format", "stream-json", "--verbose"}
	return agent{
		name: "claude", start: append(start[:len(start):len(start)], "-p"), resume: append(start, "--continue", "-p"),
		home: func(_, _ string) gittest.Tree { return gittest.Tree{".claude/settings.json": "{}\n"} },
		env: func(url string) []string {
			return []string{"ANTHROPIC_BASE_URL=" + url, "ANTHROPIC_API_KEY=none", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"}
		},
		read: func(path string) call { return call{tool: "Read", args: fields{"file_path": path}} },
		write: func(path, content string) call {
			return call{tool: "Write", args: fields{"file_path": path, "content": content}}
		},
		edit: func(path, old, new string) call {
			return call{tool: "Edit", args: fields{"file_path": path, "old_string": old, "new_string": new}}
		},
		shell: func(command, description string) call {
			return call{tool: "Bash", args: fields{"command": command, "description": description}}
		},
		delegate: func(prompt string) []call {
			return []call{{tool: "Agent", args: fields{"description": "Help out", "prompt": prompt, "subagent_type": "general-purpose", "run_in_background": true}}}
		},
		linger: []call{{tool: "Bash", args: fields{"command": "sleep 2", "run_in_background": true}}},
	}
}

func codex() agent {
	// A person trusts the hooks once under /hooks, which takes a terminal.
	start := []string{"codex", "exec", "--dangerously-bypass-hook-trust", "--skip-git-repo-check", "--sandbox", "workspace-write"}
	patch := func(format string, args ...any) call {
		return call{tool: "apply_patch", text: "*** Begin Patch\n" + fmt.Sprintf(format, args...) + "*** End Patch\n"}
	}
	return agent{
		name: "codex", gaps: "description messages", start: start, resume: append(start, "resume", "--last"),
		home: func(url, dir string) gittest.Tree {
			return gittest.Tree{".codex/config.toml": `model = "gpt-5.5"
model_provider = "mock"
[features]
multi_agent_v2 = true
[sandbox_workspace_write]
exclude_slash_tmp = true # or it leaves empty folders there
[model_providers.mock]
name = "mock"
base_url = "` + url + `/v1"
env_key = "MOCK_KEY"
wire_api = "responses"
[projects."` + dir + `"]
trust_level = "trusted"
`}
		},
		env:   func(string) []string { return []string{"MOCK_KEY=none"} },
		read:  func(path string) call { return call{tool: "view_image", args: fields{"path": path}} },
		write: func(path, content string) call { return patch("*** Add File: %s\n+%s", path, content) },
		edit:  func(path, old, new string) call { return patch("*** Update File: %s\n@@\n-%s\n+%s\n", path, old, new) },
		shell: func(command, _ string) call { return call{tool: "exec_command", args: fields{"cmd": command}} },
		delegate: func(prompt string) []call {
			return []call{
				{namespace: "collaboration", tool: "spawn_agent", args: fields{"task_name": "helper", "message": prompt, "fork_turns": "none"}},
				{namespace: "collaboration", tool: "wait_agent", args: fields{"timeout_ms": 120000}},
			}
		},
		linger: []call{{tool: "exec_command", args: fields{"cmd": "sleep 60", "yield_time_ms": 250}}},
	}
}

func copilot() agent {
	return agent{
		name: "copilot", gaps: "model", start: []string{"copilot", "--deny-tool", "shell(rm -rf test)", "-p"}, resume: []string{"copilot", "--continue", "-p"},
		home: func(_, _ string) gittest.Tree { return gittest.Tree{".copilot/settings.json": "{}\n"} },
		env: func(url string) []string {
			return []string{"COPILOT_OFFLINE=true", "COPILOT_PROVIDER_BASE_URL=" + url + "/v1", "COPILOT_MODEL=mock", "COPILOT_ALLOW_ALL=true"}
		},
		read: func(path string) call { return call{tool: "view", args: fields{"path": path}} },
		write: func(path, content string) call {
			return call{tool: "create", args: fields{"path": path, "file_text": content}}
		},
		edit: func(path, old, new string) call {
			return call{tool: "edit", args: fields{"path": path, "old_str": old, "new_str": new}}
		},
		shell: func(command, description string) call {
			return call{tool: "bash", args: fields{"command": command, "description": description}}
		},
		delegate: func(prompt string) []call {
			return []call{{tool: "task", args: fields{"name": "helper", "description": "Help out", "prompt": prompt, "agent_type": "general-purpose", "mode": "sync"}}}
		},
	}
}

func opencode() agent {
	return agent{
		name: "opencode", start: []string{"opencode", "run"}, resume: []string{"opencode", "run", "--continue"},
		home: func(url, _ string) gittest.Tree {
			provider := fields{"npm": "@ai-sdk/openai-compatible", "options": fields{"baseURL": url + "/v1", "apiKey": "none"}, "models": fields{"mock": fields{}}}
			return gittest.Tree{".config/opencode/opencode.json": encode(fields{
				"model": "mock/mock", "provider": fields{"mock": provider}, "permission": fields{"bash": fields{"*": "allow", "rm -rf test": "deny"}},
			})}
		},
		// At each start it would otherwise retry for a minute to fetch a package.
		env: func(string) []string {
			return []string{"OPENCODE_DISABLE_MODELS_FETCH=true", "OPENCODE_DISABLE_AUTOUPDATE=true", "npm_config_offline=true", "npm_config_fetch_retries=0"}
		},
		read: func(path string) call { return call{tool: "read", args: fields{"filePath": path}} },
		write: func(path, content string) call {
			return call{tool: "write", args: fields{"filePath": path, "content": content}}
		},
		edit: func(path, old, new string) call {
			return call{tool: "edit", args: fields{"filePath": path, "oldString": old, "newString": new}}
		},
		shell: func(command, description string) call {
			return call{tool: "bash", args: fields{"command": command, "description": description}}
		},
		delegate: func(prompt string) []call {
			return []call{{tool: "task", args: fields{"description": "Help out", "prompt": prompt, "subagent_type": "general"}}}
		},
	}
}

func gemini() agent {
	start := []string{"gemini", "--yolo", "--model", "gemini-2.5-flash"}
	return agent{
		name: "gemini", gaps: "subagent", start: append(start[:len(start):len(start)], "--prompt"), resume: append(start, "--resume", "latest", "--prompt"),
		home: func(_, _ string) gittest.Tree {
			const policy = "[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = \"rm -rf test\"\ndecision = \"deny\"\npriority = 100\n"
			return gittest.Tree{".gemini/policies/deny.toml": policy, ".gemini/settings.json": encode(fields{
				"privacy": fields{"usageStatisticsEnabled": false}, "general": fields{"enableAutoUpdate": false},
				"security": fields{"auth": fields{"selectedType": "gemini-api-key"}},
			})}
		},
		env: func(url string) []string {
			return []string{"GOOGLE_GEMINI_BASE_URL=" + url, "GEMINI_API_KEY=none", "GEMINI_CLI_TRUST_WORKSPACE=true"}
		},
		read: func(path string) call { return call{tool: "read_file", args: fields{"file_path": path}} },
		write: func(path, content string) call {
			return call{tool: "write_file", args: fields{"file_path": path, "content": content}}
		},
		edit: func(path, old, new string) call {
			return call{tool: "replace", args: fields{"file_path": path, "instruction": "part", "old_string": old, "new_string": new}}
		},
		shell: func(command, description string) call {
			return call{tool: "run_shell_command", args: fields{"command": command, "description": description}}
		},
		delegate: func(prompt string) []call {
			return []call{{tool: "invoke_agent", args: fields{"agent_name": "generalist", "prompt": prompt}}}
		},
		finish: []call{{tool: "complete_task", args: fields{"result": fields{"response": "Done."}}}},
	}
}
