package hook

import (
	"slices"

	"github.com/tailscale/hujson"
)

// A handler is one command in a host's settings. It has no matcher, because a
// tool that we have never heard of may write too.
type handler struct {
	Type    string `json:"type,omitempty"`
	Command string `json:"command"`
	Timeout int64  `json:"timeout"`
}

func (h *Host) entry(command string) any {
	run := handler{Command: command, Timeout: int64(hostTimeout / h.tick)}
	if h.flat {
		return run
	}
	run.Type = "command"
	return map[string][]handler{"hooks": {run}}
}

// add makes each of the host's events run command. A handler of ours that is
// there already keeps its place and whatever a person has changed in it.
func (h *Host) add(d *document, command string) error {
	if h.flat {
		if _, err := ensure(d, d.top, 1, "version", hujson.Int(1)); err != nil {
			return err
		}
	}
	hooks, err := ensure(d, d.top, 1, "hooks", &hujson.Object{})
	if err != nil {
		return err
	}
	for _, event := range h.events {
		entries, err := ensure(d, hooks, 2, event.name, &hujson.Array{})
		if err != nil {
			return err
		}
		ours := h.commandsIn(&hujson.Value{Value: entries})
		for _, v := range ours {
			if stringOf(v) != command {
				v.Value = hujson.String(command)
			}
		}
		if len(ours) == 0 {
			if err := d.push(entries, 3, h.entry(command)); err != nil {
				return err
			}
		}
	}
	return nil
}

// drop removes our handlers, and the lists and objects that held nothing else.
func (h *Host) drop(d *document) {
	dropFrom := func(list *hujson.Value, doomed func(*hujson.Value) bool) bool {
		if list == nil {
			return false
		}
		array, ok := list.Value.(*hujson.Array)
		return ok && removeElements(array, doomed)
	}
	entry := func(v *hujson.Value) bool { return h.isOurs(v) || dropFrom(member(v.Value, "hooks"), h.isOurs) }
	hooks := member(d.top, "hooks")
	if hooks == nil {
		return
	}
	events, ok := hooks.Value.(*hujson.Object)
	// Cursor requires "hooks", even if it is empty.
	if ok && removeMembers(events, func(list *hujson.Value) bool { return dropFrom(list, entry) }) && !h.flat {
		at := hooks.StartOffset
		removeMembers(d.top, func(v *hujson.Value) bool { return v.StartOffset == at })
	}
}

// blank is what drop leaves of a file that install made.
func (h *Host) blank() string {
	if h.flat {
		return "{\n  \"version\": 1,\n  \"hooks\": {}\n}\n"
	}
	return "{}\n"
}

func (h *Host) isOurs(handler *hujson.Value) bool {
	_, ours := h.programOf(stringOf(member(handler.Value, "command")))
	return ours
}

// commandsIn returns the commands of our handlers in v.
func (h *Host) commandsIn(v *hujson.Value) (commands []*hujson.Value) {
	for handler := range v.All() {
		if h.isOurs(handler) {
			commands = append(commands, member(handler.Value, "command"))
		}
	}
	return commands
}

// programsIn returns the programs that our handlers run.
func (h *Host) programsIn(d *document) (programs []string) {
	for _, command := range h.commandsIn(&d.value) {
		if program, _ := h.programOf(stringOf(command)); !slices.Contains(programs, program) {
			programs = append(programs, program)
		}
	}
	return programs
}
