//go:build hosts && linux

package hosttest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
)

type fields = map[string]any

// A call is one use of a tool. Codex's patches have text, and all others have args.
type call struct {
	namespace, tool string
	args            fields
	text            string
}

// A model answers in each vendor's protocol. A prompt names its script, as in
// "[[tidy]]", and gets that script's calls one at a time, and then "Done".
type model struct {
	url string

	mu       sync.Mutex
	scripts  map[string][]call
	calls    int
	requests []string
}

func newModel(t *testing.T) *model {
	m := &model{scripts: map[string][]call{}}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *model) script(name string, calls ...call) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.scripts[name] = calls
	return "[[" + name + "]]"
}

// heard returns the last request that offered tools.
func (m *model) heard() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Join(m.requests[max(len(m.requests)-1, 0):], "")
}

var scriptName = regexp.MustCompile(`\[\[(\w+)\]\]`)

// next returns the call to make, if any, and a fresh id.
func (m *model) next(body []byte) (c *call, id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls++
	id = fmt.Sprintf("call_%d", m.calls)
	var request struct{ Messages, Input, Contents, Tools []fields }
	_ = json.Unmarshal(body, &request) // a request of another shape gets no call
	if len(request.Tools) == 0 && !strings.Contains(string(body), `"additional_tools"`) {
		return nil, id // the host wants a title or the like
	}
	m.requests = append(m.requests, string(body))
	name := ""
	for _, message := range append(append(request.Messages, request.Input...), request.Contents...) {
		if message["role"] != "user" && message["type"] != "agent_message" {
			continue
		}
		for _, found := range scriptName.FindAllStringSubmatch(said(message), -1) {
			name = found[1]
		}
	}
	script := m.scripts[name]
	if len(script) == 0 {
		return nil, id
	}
	m.scripts[name] = script[1:]
	return &script[0], id
}

// said returns a message's text, without the results of tools, which may quote a prompt.
func said(message fields) (text string) {
	text, _ = message["content"].(string)
	for _, list := range []any{message["content"], message["parts"]} {
		parts, _ := list.([]any)
		for _, part := range parts {
			for _, key := range []string{"text", "encrypted_content"} {
				piece, _ := part.(fields)[key].(string)
				text += piece
			}
		}
	}
	return text
}

func encode(v any) string {
	data, _ := json.Marshal(v) // plain data
	return string(data)
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	for suffix, protocol := range map[string]func(*call, string) []fields{
		"/messages": anthropic, "/responses": responses, "/chat/completions": chat, ":streamGenerateContent": google,
	} {
		if !strings.HasSuffix(r.URL.Path, suffix) {
			continue
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range protocol(m.next(body)) {
			if name := event["type"]; name != nil {
				fmt.Fprintf(w, "event: %s\n", name)
			}
			fmt.Fprintf(w, "data: %s\n\n", encode(event))
		}
		if suffix == "/chat/completions" {
			fmt.Fprint(w, "data: [DONE]\n\n")
		}
		return
	}
	http.NotFound(w, r)
}

func anthropic(c *call, id string) []fields {
	block, delta, stop := fields{"type": "text", "text": ""}, fields{"type": "text_delta", "text": "Done."}, "end_turn"
	if c != nil {
		block = fields{"type": "tool_use", "id": id, "name": c.tool, "input": fields{}}
		delta, stop = fields{"type": "input_json_delta", "partial_json": encode(c.args)}, "tool_use"
	}
	usage := fields{"input_tokens": 1, "output_tokens": 1}
	return []fields{
		{"type": "message_start", "message": fields{"id": "msg_" + id, "type": "message", "role": "assistant", "model": "mock", "content": []any{}, "usage": usage}},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": fields{"stop_reason": stop}, "usage": usage},
		{"type": "message_stop"},
	}
}

func responses(c *call, id string) []fields {
	item := fields{"type": "message", "role": "assistant", "content": []fields{{"type": "output_text", "text": "Done."}}}
	switch {
	case c == nil:
	case c.text != "":
		item = fields{"type": "custom_tool_call", "call_id": id, "name": c.tool, "input": c.text}
	default:
		item = fields{"type": "function_call", "call_id": id, "name": c.tool, "arguments": encode(c.args)}
		if c.namespace != "" {
			item["namespace"] = c.namespace
		}
	}
	return []fields{
		{"type": "response.created", "response": fields{"id": id}},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": fields{"id": id, "usage": fields{"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}}},
	}
}

func chat(c *call, id string) []fields {
	delta, stop := fields{"role": "assistant", "content": "Done."}, "stop"
	if c != nil {
		function := fields{"name": c.tool, "arguments": encode(c.args)}
		delta, stop = fields{"role": "assistant", "tool_calls": []fields{{"index": 0, "id": id, "type": "function", "function": function}}}, "tool_calls"
	}
	chunk := func(choice fields) fields {
		return fields{"id": id, "object": "chat.completion.chunk", "created": 1, "model": "mock", "choices": []fields{choice}}
	}
	return []fields{chunk(fields{"index": 0, "delta": delta}), chunk(fields{"index": 0, "delta": fields{}, "finish_reason": stop})}
}

func google(c *call, _ string) []fields {
	part := fields{"text": "Done."}
	if c != nil {
		part = fields{"functionCall": fields{"name": c.tool, "args": c.args}}
	}
	return []fields{{"candidates": []fields{{"content": fields{"role": "model", "parts": []fields{part}}, "finishReason": "STOP"}}}}
}
