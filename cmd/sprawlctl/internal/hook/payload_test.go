package hook

import (
	"encoding/json"
	"io"
	"runtime"
	"strings"
	"testing"
)

type endless string

func (e endless) Read(p []byte) (n int, _ error) {
	for len(p)-n >= len(e) {
		n += copy(p[n:], e)
	}
	return n, nil
}

func TestAHugePayloadTakesLittleMemory(t *testing.T) {
	for _, c := range []struct{ before, unit, after string }{
		{`"prompt":"`, `\n`, `"`},
		{`"tool_response":[`, `1,`, `1]`},
		{`"tool_response":{`, `"":1,`, `"a":1}`},
	} {
		const size = 20_000_000
		in := io.MultiReader(strings.NewReader(`{`+c.before), io.LimitReader(endless(c.unit), size),
			strings.NewReader(c.after+`,"hook_event_name":"PreToolUse","tool_name":"Write","tool_input":{"file_path":"a"}}`), endless("never read"))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		e := must(readEvent(claude(), in))(t)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > size/2 || len(e.files()) != 1 {
			t.Errorf("%s: %d bytes for the files %q", c.before, used, e.files())
		}
	}
}

func TestAStringIsCutBetweenCharacters(t *testing.T) {
	for _, unit := range []string{`\u00e9`, `\\`, `\"`, "é"} {
		for shift := range len(unit) {
			text := strings.Repeat("x", shift) + strings.Repeat(unit, maxString/len(unit)+2)
			var got struct{ A, B string }
			err := json.Unmarshal(must(readPayload(strings.NewReader(`{"a":"`+text+`","b":"}"}`)))(t), &got)
			if err != nil || !strings.HasSuffix(got.A, cutMark) || strings.Contains(got.A, "\ufffd") || got.B != "}" {
				t.Errorf("%s after %d: %v", unit, shift, err)
			}
		}
	}
}

func TestAPatchThatWasCutCoversTheWholeWorkspace(t *testing.T) {
	patch := "*** Add File: a\n" + strings.Repeat("+line\n", maxString/5) + "*** Delete File: b\n"
	event := encode(fields{"hook_event_name": "PreToolUse", "tool_name": "apply_patch", "tool_input": fields{"command": patch}})
	if files := must(readEvent(codex(), strings.NewReader(event)))(t).files(); files != nil {
		t.Errorf("it names only %q", files)
	}
}
