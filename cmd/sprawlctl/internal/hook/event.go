package hook

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/timeline"
)

const byteOrderMark = "\ufeff"

// An event is what a host sends. The hosts agree on most names, so one type
// has the fields of all.
type event struct {
	host *Host
	via  *Host // whose settings ran the hook

	Name         string   `json:"hook_event_name"`
	Session      string   `json:"session_id"`
	Conversation string   `json:"conversation_id"`
	Model        string   `json:"model"`
	Cwd          string   `json:"cwd"`
	Roots        []string `json:"workspace_roots"`
	Prompt       string   `json:"prompt"`

	Request struct {
		Model string `json:"model"`
	} `json:"llm_request"`

	// These are set in a subagent. Under Copilot it has a session of its own, and a Parent.
	Agent     string `json:"agent_id"`
	AgentType string `json:"agent_type"`
	Parent    string `json:"parent_agent_id"`

	// Each host has its own way to tell one turn from the next.
	PromptID     string `json:"prompt_id"`
	TurnID       string `json:"turn_id"`
	GenerationID string `json:"generation_id"`
	Timestamp    string `json:"timestamp"`

	Tool     string `json:"tool_name"`
	CallID   string `json:"tool_use_id"`
	Input    any    `json:"tool_input"`
	Response struct {
		Error any `json:"error"`
	} `json:"tool_response"`
	Interrupt   bool      `json:"is_interrupt"`
	FailureType string    `json:"failure_type"`
	Batch       []batched `json:"tool_calls"`
}

type batched struct {
	Tool   string `json:"tool_name"`
	CallID string `json:"tool_use_id"`
}

// readEvent does not wait for the end of r, which a host may leave open.
func readEvent(h *Host, r io.Reader) (*event, error) {
	e := &event{host: h, via: h}
	data, err := readPayload(r)
	if err == nil {
		err = json.Unmarshal(data, e)
	}
	// A tool's input and response have any shape, and the rest is still decoded.
	if _, odd := errors.AsType[*json.UnmarshalTypeError](err); odd {
		err = nil
	}
	if err == nil && e.Name == "" {
		err = errors.New("it has no hook_event_name")
	}
	if err != nil {
		return nil, errs.New(errs.Invalid, "standard input is not a hook event: %v", err).
			WithHint("%s runs this command itself, after `sprawlctl hook install %s`", h.Name, h.Name)
	}
	// Cursor and Copilot also run Claude Code's hooks. The one has its own names for
	// events, and the other marks its children and dates its events.
	switch {
	case h.Name != "claude":
	case cursor().moment(e.Name) != otherMoment:
		e.host = cursor()
	case os.Getenv("COPILOT_CLI") != "" && e.Timestamp != "":
		e.host = copilot()
	}
	return e, nil
}

func (e *event) moment() moment {
	switch at := e.host.moment(e.Name); at {
	case atPrompt:
		if e.Agent != "" {
			return atSubagent
		}
		if isNotification(e.Prompt) {
			return otherMoment
		}
	case beforeTool, afterTool, afterFailure:
		if e.host.onlyReads(e.Tool) {
			return otherMoment
		}
	case afterBatch:
		if !slices.ContainsFunc(e.Batch, func(c batched) bool { return !e.host.onlyReads(c.Tool) }) {
			return otherMoment
		}
	}
	return e.host.moment(e.Name)
}

// isNotification reports whether the host wrote a prompt itself, to tell the model that
// a subagent or a background command has ended. That opens no turn.
func isNotification(prompt string) bool {
	tag, _, closed := strings.Cut(strings.TrimSpace(prompt), ">")
	return closed && slices.Contains([]string{"<task-notification", "<system_notification", "<subagent_notification"}, tag)
}

// run names the conversation. A prefix of its id would not do: Codex's ids
// start with the time, and any id may hold what a ref cannot.
func (e *event) run() string {
	return e.host.Name + "-" + digest(cmp.Or(e.Conversation, e.Parent, e.Session))[:10]
}

// subagent names the one that the event is of, or is "".
func (e *event) subagent() string {
	if e.Agent == "" {
		return ""
	}
	return cmp.Or(e.AgentType, "subagent") + " " + digest(e.Agent)[:4]
}

// call is the same before and after a tool call. Gemini and Copilot give no id, but
// repeat the input.
func (e *event) call() string {
	if e.CallID != "" {
		return e.CallID
	}
	return digest(e.Agent, e.Tool, e.Input)
}

// key makes a second delivery of a request harmless. It is empty if the event
// has no id, since a prompt or a command may well be given twice on purpose.
func (e *event) key(id string, request any) string {
	if id == "" {
		return ""
	}
	// Some models number their calls afresh in each reply, so the id is not enough.
	return digest(e.run(), id, e.turn(), e.Input, request)
}

func (e *event) turn() string { return cmp.Or(e.PromptID, e.TurnID, e.GenerationID, e.Timestamp) }

func (e *event) outcome() timeline.Outcome {
	switch {
	case e.Interrupt:
		return timeline.Interrupted
	case e.FailureType == "permission_denied":
		return timeline.Denied
	case e.moment() == afterFailure, e.Response.Error != nil:
		return timeline.Failed
	}
	return timeline.Completed
}

func (e *event) input(field string) string {
	fields, _ := e.Input.(map[string]any)
	text, _ := fields[field].(string)
	return text
}

// files returns the paths that the call says it will write, as it spells them.
func (e *event) files() []string {
	switch e.host.tools[e.Tool] {
	case fileTool, guessingTool:
		if name := cmp.Or(e.input("file_path"), e.input("notebook_path"), e.input("path"), e.input("filePath")); name != "" {
			return []string{name}
		}
		patch, _ := e.Input.(string) // Copilot reports a patch as an edit
		return patchedFiles(patch)
	case patchTool:
		return patchedFiles(cmp.Or(e.input("command"), e.input("patchText")))
	}
	return nil
}

// patchedFiles returns the files in the headers of a Codex patch. Codex allows
// space around a header, so a line of context can pass for one, which only
// widens the scope.
func patchedFiles(patch string) (files []string) {
	if strings.HasSuffix(patch, cutMark) {
		return nil
	}
	for line := range strings.Lines(patch) {
		header, ok := strings.CutPrefix(strings.TrimSpace(line), "*** ")
		if !ok {
			continue
		}
		switch verb, name, _ := strings.Cut(header, ": "); verb {
		case "Add File", "Update File", "Delete File", "Move to":
			files = append(files, name)
		}
	}
	return files
}

func digest(values ...any) string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(values) // they are plain data, and a hash takes any write
	return hex.EncodeToString(sum.Sum(nil))
}
