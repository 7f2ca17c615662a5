package hook

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/internal/gittest"
	"github.com/sprawlctl/sprawl/timeline"
)

func TestMain(m *testing.M) { gittest.Main(m) }

type fields = map[string]any

// An agent plays one conversation of a host.
type agent struct {
	*testing.T
	host, dir, session string
}

func newAgent(t *testing.T, host string, files gittest.Tree) agent {
	return agent{t, host, gittest.Repo(t, files), "first"}
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func (a agent) try(event string, more fields) error {
	_, err := a.ask(event, more)
	return err
}

func (a agent) ask(event string, more fields) (*Reply, error) {
	all := fields{"hook_event_name": event, "session_id": a.session, "cwd": a.dir}
	maps.Copy(all, more)
	return Run(a.Context(), a.host, a.dir, strings.NewReader(string(must(json.Marshal(all))(a))))
}

func (a agent) send(event string, more fields) {
	a.Helper()
	if err := a.try(event, more); err != nil {
		a.Fatal(err)
	}
}

func write(id, path string) fields {
	return fields{"tool_name": "Write", "tool_use_id": id, "tool_input": fields{"file_path": path}}
}

func bash(id, command string) fields {
	return fields{"tool_name": "Bash", "tool_use_id": id, "tool_input": fields{"command": command}}
}

// call is a tool call of Claude Code or Codex that writes changes.
func (a agent) call(tool fields, changes gittest.Tree) {
	a.Helper()
	a.send("PreToolUse", tool)
	changes.Write(a, a.dir)
	a.send("PostToolUse", tool)
}

// person opens the workspace as a plain sprawlctl does.
func (a agent) person() *timeline.Timeline {
	t := must(timeline.Open(a.Context(), a.dir, timeline.Options{Run: timeline.LastActive, MustExist: true}))(a)
	a.Cleanup(func() { _ = t.Close() })
	return t
}

func (a agent) log() *timeline.Log {
	return must(a.person().Log(a.Context(), timeline.LogOptions{}))(a)
}

func (a agent) onlyStep() timeline.Step {
	a.Helper()
	steps := a.log().Steps
	if len(steps) != 1 {
		a.Fatalf("want one step, got %+v", steps)
	}
	return steps[0]
}

func (a agent) undo() *timeline.Trip {
	a.Helper()
	return must(a.person().Undo(a.Context(), timeline.TravelOptions{}))(a)
}

func (a agent) failures() []Failure { return must(Failures(a.Context(), a.dir))(a) }
