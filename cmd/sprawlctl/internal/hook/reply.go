package hook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/sprawlctl/sprawl/timeline"
)

// A Reply is what a hook has to say to its host, and through it to a person and a model.
type Reply struct {
	Untold
	// Repeated is set if the person has been told of such an error in this turn.
	Repeated bool

	host        *Host
	event, note string
}

// ReplyTo returns an empty reply. A host that is not known gets the usual form.
func ReplyTo(host string) *Reply {
	h, err := Lookup(host)
	if err != nil {
		h = claude()
	}
	return &Reply{host: h}
}

// Output returns what the host is to read, with a message for the person unless that is "".
func (r *Reply) Output(message string) string {
	fields, before := map[string]any{}, ""
	switch {
	case message == "":
	case r.host.format == byShell:
		before = r.host.notice(message) + "\n"
	default:
		fields[r.host.messageField()] = message
	}
	switch {
	case r.note == "":
	case r.host.format == byShell:
		fields["additionalContext"] = r.note
	case r.host.format == flat:
		fields["additional_context"] = r.note
	default:
		fields["hookSpecificOutput"] = map[string]string{"hookEventName": r.event, "additionalContext": r.note}
	}
	return before + encode(fields) + "\n"
}

// notice returns a line of output that only shows a message.
func (h *Host) notice(message string) string {
	if h.format == byShell {
		return encode(map[string]string{"type": "progress", "message": message})
	}
	return encode(map[string]string{h.messageField(): message})
}

func (h *Host) messageField() string {
	if h.format == flat {
		return "user_message"
	}
	return "systemMessage"
}

func encode(v any) string {
	data, _ := json.Marshal(v) // it is plain data
	return string(data)
}

func (r *Reply) add(u Untold) {
	r.Changed, r.LeftOut = append(r.Changed, u.Changed...), append(r.LeftOut, u.LeftOut...)
}

// tellModel says what has changed under the model, in less than any host would cut.
func (r *Reply) tellModel(root string, t timeline.Travelled) {
	const most, mostBytes = 20, 2 << 10
	if len(t.Paths) == 0 && t.Git == "" {
		return
	}
	r.note += fmt.Sprintf("Since the previous prompt, work in %s was undone or restored with sprawlctl.", inert(root))
	if len(t.Paths) > 0 {
		n := min(len(t.Paths), most)
		for n > 1 && len(inert(t.Paths[:n])) > mostBytes {
			n--
		}
		r.note += " These paths changed, so read them again before you rely on them: " + inert(t.Paths[:n])
		if len(t.Paths) > n {
			r.note += fmt.Sprintf(" and %d more", len(t.Paths)-n)
		}
		r.note += "."
	}
	if t.Git != "" {
		r.note += " In git: " + inert(t.Git) + "."
	}
	r.note += "\n"
}

// inert returns names as JSON that spells out <, > and whatever a person would not see,
// so that none can pass for an instruction or close the host's tag.
func inert(names any) string {
	var text []byte
	for _, r := range encode(names) {
		if unicode.IsPrint(r) {
			text = utf8.AppendRune(text, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			text = fmt.Appendf(text, `\u%04x`, unit)
		}
	}
	return string(text)
}

// toldThisTurn reports whether the person has had such an error since the last prompt.
// That is noted in the temporary folder, since the workspace may be what failed.
func (e *event) toldThisTurn(ctx context.Context, err error) (told bool) {
	prompt := e.moment() == atPrompt
	if err == nil && !prompt {
		return false
	}
	if err != nil {
		_ = spares(ctx).MkdirAll("", 0o700) // without it the person is told each time
	}
	// What a subagent's hook says may stay in that subagent's own transcript.
	folder := spare(ctx, e.run()+e.Agent)
	if folder == nil {
		return false
	}
	if _, absent := folder.Stat(""); absent != nil && err == nil {
		return false
	}
	kind := "failure"
	if _, is := errors.AsType[Warning](err); is {
		kind = "warning"
	}
	_ = locked(ctx, folder, func() error {
		for _, name := range []string{"failure", "warning"} {
			// The same prompt comes twice if the hooks are installed twice.
			if turn, _ := folder.ReadFile(name); prompt && (string(turn) != e.turn() || e.turn() == "") {
				_ = folder.Remove(name)
			}
		}
		_, absent := folder.Stat(kind)
		told = absent == nil
		if told || err == nil {
			return nil
		}
		return folder.WriteCache(kind, []byte(e.turn()))
	})
	return told
}
