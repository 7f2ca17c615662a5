package hook

import (
	"bytes"
	"cmp"
	"runtime"
	"slices"

	"github.com/tailscale/hujson"

	"github.com/sprawlctl/sprawl/errs"
)

// A handler is one command in a host's settings. It has no matcher, because a
// tool that we have never heard of may write too.
type handler struct {
	Type       string `json:"type,omitempty"`
	Command    string `json:"command,omitempty"`
	Bash       string `json:"bash,omitempty"`
	PowerShell string `json:"powershell,omitempty"`
	Timeout    int64  `json:"timeout,omitempty"`
	Seconds    int64  `json:"timeoutSec,omitempty"`
}

func (h *Host) entry(command string) any {
	timeout := int64(hostTimeout / h.tick)
	switch {
	case h.format == flat:
		return handler{Command: command, Timeout: timeout}
	case h.format == byShell && runtime.GOOS == "windows":
		return handler{Type: "command", PowerShell: command, Seconds: timeout}
	case h.format == byShell:
		return handler{Type: "command", Bash: command, Seconds: timeout}
	}
	return map[string][]handler{"hooks": {{Type: "command", Command: command, Timeout: timeout}}}
}

// with returns settings in which the hooks run program, or nil if they do already.
func (h *Host) with(data []byte, program string) ([]byte, error) {
	if h.format == plugin {
		return withPlugin(data, program)
	}
	return edited(data, func(d *document) error { return h.add(d, program) })
}

// without returns settings that have no hooks of ours, or nil if they have none already.
// They are empty if the file held nothing else.
func (h *Host) without(data []byte) ([]byte, error) {
	switch {
	case h.format != plugin:
		return edited(data, func(d *document) error { h.drop(d); return nil })
	case pluginProgram(data) != nil:
		return []byte{}, nil
	}
	return nil, nil
}

// edited returns data as change leaves it, or nil if it changes nothing.
func edited(data []byte, change func(*document) error) ([]byte, error) {
	d, err := parseDocument(data)
	if err != nil {
		return nil, errs.New(errs.Invalid, "%w", err)
	}
	before := d.text()
	if err := change(d); err != nil {
		return nil, errs.New(errs.Invalid, "%w", err)
	}
	if after := d.text(); !bytes.Equal(before, after) {
		return after, nil
	}
	return nil, nil
}

// add makes each of the host's events run program. A handler of ours that is
// there already keeps its place and whatever a person has changed in it.
func (h *Host) add(d *document, program string) error {
	if h.format != grouped {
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
		command, err := h.command(program, runtime.GOOS, event.at)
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
	if !ok || !removeMembers(events, func(list *hujson.Value) bool { return dropFrom(list, entry) }) {
		return
	}
	version := member(d.top, "version")
	switch {
	case h.format == grouped:
		at := hooks.StartOffset
		d.emptied = removeMembers(d.top, func(v *hujson.Value) bool { return v.StartOffset == at })
	case version != nil && len(d.top.Members) == 2: // beside anything else, Cursor requires both
		d.emptied = removeMembers(d.top, func(*hujson.Value) bool { return true })
	}
	d.emptied = d.emptied && len(bytes.Trim(slices.Concat(d.value.BeforeExtra, d.value.AfterExtra), space)) == 0
}

func commandOf(handler *hujson.Value) *hujson.Value {
	return cmp.Or(member(handler.Value, "command"), member(handler.Value, "bash"), member(handler.Value, "powershell"))
}

func (h *Host) isOurs(handler *hujson.Value) bool {
	_, ours := h.programOf(stringOf(commandOf(handler)))
	return ours
}

// commandsIn returns the commands of our handlers in v.
func (h *Host) commandsIn(v *hujson.Value) (commands []*hujson.Value) {
	for handler := range v.All() {
		if h.isOurs(handler) {
			commands = append(commands, commandOf(handler))
		}
	}
	return commands
}

// programsIn returns the programs that our handlers run.
func (h *Host) programsIn(data []byte) (programs []string) {
	if h.format == plugin {
		return pluginProgram(data)
	}
	d, err := parseDocument(data)
	if err != nil {
		return nil
	}
	for _, command := range h.commandsIn(&d.value) {
		if program, _ := h.programOf(stringOf(command)); !slices.Contains(programs, program) {
			programs = append(programs, program)
		}
	}
	return programs
}
