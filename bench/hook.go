package main

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// hook sets the two hook calls around a shell tool against two plain checkpoints.
func (b *bench) hook() {
	hooked, bare := b.committed(medium(), "sprawl"), b.committed(medium(), "spare")
	files := hooked.pick(3)
	b.race(quick("a hook pair around 3 edits, medium", target{within: 1.1}),
		contestant{name: "sprawl", turn: func() {
			call := fmt.Sprint("call-", hooked.serial)
			hooked.hookEvent(shellEvent("PreToolUse", call))
			hooked.edit(files...)
			hooked.hookEvent(shellEvent("PostToolUse", call))
			steps := hooked.sprawl("log").Steps
			if b.expect(len(steps) > 0, "the hooks recorded no step"); b.err == nil {
				hooked.expectCommit(steps[0].After, hooked.blobs(files))
			}
		}},
		contestant{name: "two checkpoints", turn: func() {
			bare.sprawlSave()
			bare.edit(files...)
			bare.expectCommit(bare.sprawlSave(), bare.blobs(files))
		}})
}

func shellEvent(name, call string) map[string]any {
	return toolEvent(name, call, "Bash", map[string]string{"command": "make generate"})
}

func toolEvent(name, call, tool string, input map[string]string) map[string]any {
	return map[string]any{"hook_event_name": name, "tool_name": tool, "tool_use_id": call, "tool_input": input}
}

// hookEvent is one timed call from Claude Code.
func (w *workspace) hookEvent(event map[string]any) {
	event["session_id"], event["cwd"] = "bench", w.dir
	payload, err := json.Marshal(event)
	w.ok(err)
	w.exec(command{dir: w.dir, argv: []string{w.sprawlctl, "hook", "run", "claude"}, stdin: bytes.NewReader(payload), timed: true})
}
