package hook

import "time"

func claude() *Host {
	return &Host{
		Name: "claude", Settings: ".claude/settings.local.json", tick: time.Second, projectVar: "CLAUDE_PROJECT_DIR",
		user: userSettings{folder: ".claude", variable: "CLAUDE_CONFIG_DIR", file: "settings.json"},
		Next: "restart Claude Code", shared: ".claude/settings.json",
		events: []trigger{
			{"UserPromptSubmit", atPrompt}, {"PreToolUse", beforeTool}, {"PostToolUse", afterTool},
			{"PostToolUseFailure", afterFailure}, {"PostToolBatch", afterBatch},
			{"SubagentStart", atSubagent}, {"SubagentStop", atStop}, {"Stop", atStop}, {"SessionEnd", atExit},
		},
		tools: map[string]toolKind{
			"Write": fileTool, "Edit": fileTool, "MultiEdit": fileTool, "NotebookEdit": fileTool,
			"Bash": shellTool, "PowerShell": shellTool,
		},
		readOnly: `Read Glob Grep LS LSP NotebookRead WebFetch WebSearch ToolSearch Agent Task AskUserQuestion
			TodoWrite TaskCreate TaskGet TaskList TaskUpdate TaskOutput BashOutput EnterPlanMode ExitPlanMode
			ListMcpResourcesTool ReadMcpResourceTool ListAgents SendMessage ScheduleWakeup ReportFindings`,
	}
}

func gemini() *Host {
	return &Host{
		Name: "gemini", Settings: ".gemini/settings.json", tick: time.Millisecond,
		user: userSettings{folder: ".gemini", variable: "GEMINI_CLI_HOME", below: ".gemini", file: "settings.json"},
		Next: "restart Gemini CLI, and trust the folder if it asks",
		events: []trigger{
			{"BeforeAgent", atPrompt}, {"BeforeModel", atModel}, {"BeforeTool", beforeTool}, {"AfterTool", afterTool},
			{"AfterAgent", atStop}, {"SessionEnd", atExit},
		},
		tools: map[string]toolKind{"write_file": fileTool, "replace": guessingTool, "run_shell_command": shellTool},
		readOnly: `read_file read_many_files list_directory glob grep_search search_file_content web_fetch
			google_web_search get_internal_docs list_mcp_resources read_mcp_resource activate_skill invoke_agent
			complete_task ask_user write_todos update_topic enter_plan_mode exit_plan_mode list_background_processes`,
	}
}

func codex() *Host {
	return &Host{
		Name: "codex", Settings: ".codex/hooks.json", tick: time.Second,
		user: userSettings{folder: ".codex", variable: "CODEX_HOME", file: "hooks.json"},
		Next: "restart Codex and trust the hooks under /hooks; until then it skips them",
		events: []trigger{
			{"UserPromptSubmit", atPrompt}, {"PreToolUse", beforeTool}, {"PostToolUse", afterTool},
			{"SubagentStart", atSubagent}, {"SubagentStop", atStop}, {"Stop", atStop},
		},
		tools:      map[string]toolKind{"apply_patch": patchTool, "Bash": shellTool},
		namespaces: []string{"collaboration", "multi_agent_v1", "clock"},
		readOnly: `update_plan view_image request_user_input tool_search web_search sleep curr_time
			spawn_agent wait_agent send_message send_input followup_task interrupt_agent resume_agent close_agent
			list_agents list_agent_models list_mcp_resources list_mcp_resource_templates read_mcp_resource`,
	}
}

func cursor() *Host {
	return &Host{
		Name: "cursor", Settings: ".cursor/hooks.json", tick: time.Second, format: flat,
		user: userSettings{folder: ".cursor", file: "hooks.json"},
		Next: "restart Cursor, and trust the workspace if it asks",
		events: []trigger{
			{"beforeSubmitPrompt", atPrompt}, {"preToolUse", beforeTool}, {"postToolUse", afterTool},
			{"postToolUseFailure", afterFailure}, {"stop", atStop}, {"sessionEnd", atExit},
		},
		tools:    map[string]toolKind{"Write": fileTool, "Delete": fileTool, "Shell": shellTool},
		readOnly: `Read Grep Glob List ReadLints WebFetch WebSearch Task`,
	}
}

// copilot answers Claude Code's names for events with that host's names for most tools.
func copilot() *Host {
	return &Host{
		Name: "copilot", Settings: ".github/hooks/sprawl.json", tick: time.Second, format: byShell,
		user: userSettings{folder: ".copilot", variable: "COPILOT_HOME", file: "hooks/sprawl.json"},
		Next: "restart Copilot CLI, and trust the folder if it asks",
		events: []trigger{
			{"UserPromptSubmit", atPrompt}, {"PreToolUse", beforeTool}, {"PostToolUse", afterTool},
			{"PostToolUseFailure", afterFailure}, {"Stop", atStop}, {"SessionEnd", atExit},
		},
		tools: map[string]toolKind{"Write": fileTool, "Edit": fileTool, "Bash": shellTool},
		readOnly: `Read Glob Grep WebFetch WebSearch Agent AskUserQuestion TodoWrite list_bash skill sql report_intent
			session_store_sql read_agent list_agents write_agent fetch_copilot_cli_documentation`,
	}
}

// opencode has no events of this kind. Our plugin sends them.
func opencode() *Host {
	return &Host{
		Name: "opencode", Settings: ".opencode/plugins/sprawl.js", format: plugin,
		user: userSettings{folder: ".config/opencode", variable: "XDG_CONFIG_HOME", below: "opencode", file: "plugins/sprawl.js"},
		Next: "restart opencode",
		events: []trigger{
			{"UserPromptSubmit", atPrompt}, {"PreToolUse", beforeTool}, {"PostToolUse", afterTool},
			{"PostToolUseFailure", afterFailure}, {"Stop", atStop},
		},
		tools:    map[string]toolKind{"write": fileTool, "edit": fileTool, "multiedit": fileTool, "apply_patch": patchTool, "bash": shellTool},
		readOnly: `read glob grep list lsp skill task question todoread todowrite webfetch websearch codesearch plan_enter plan_exit`,
	}
}
