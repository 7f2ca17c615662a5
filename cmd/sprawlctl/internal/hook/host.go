// Package hook connects coding agents to a timeline.
//
// A host is a program such as Claude Code that runs a command, with a JSON
// event on its standard input, around each prompt and tool call. [Host.Install]
// puts that command in a project's settings, [Host.InstallForUser] in the user's,
// and [Run] is what it does: a conversation is a run, a prompt is a checkpoint,
// and a tool call that can write is a step. A hook never blocks its host. When one
// fails, its [Reply] tells the person at once, and [Failures] tells afterwards.
//
// An event is read as a stream, and only the first 256 KiB of each string is kept.
// One that arrives twice counts once. Copilot and Cursor also run Claude Code's hooks,
// and their conversations keep their own names. A hook gives up 15 seconds before its
// host would, to record why: in the temporary folder if the store cannot be written.
//
// A step covers the files that its call names: a symlink with its target, and the real
// file behind a link or another spelling. It covers the whole workspace if one has hard
// links, is a dangling link, has ".." or a leading ~ or @ in its path, or is a relative
// path that Gemini's replace will have to search for.
//
// The note that tells the model of a travel has up to 20 paths or 2 KiB of them. They
// are JSON strings with <, > and invisible characters spelled out, so that none can
// pass for an instruction.
//
// # The settings file
//
// The installed command is "sprawlctl hook run claude || echo '{}'", which answers in
// place of a program that is missing or crashes. It has the absolute path if the PATH
// does not lead to the sprawlctl that installs. An older one that ends in "|| exit 1"
// still works, but lets a missing sprawlctl block Copilot, and lacks the events for
// subagents and denied calls.
//
// Installing adds one entry for each event and keeps every other byte. Uninstalling
// gives back the bytes that were there, and removes a file that installing made or
// found blank. Only Cursor's "version": 1 stays. The user's settings may be a link to
// anywhere, and a project's to within the workspace.
package hook

import (
	"slices"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/errs"
)

// A Host is one coding agent's hook protocol.
type Host struct {
	Name string
	// Settings is the file that holds its hooks, relative to the workspace.
	Settings string
	// Next is what a person must do before newly installed hooks run.
	Next string

	// shared is another of a project's files, which may turn all hooks off.
	shared string
	user   userSettings
	format format
	events []trigger
	// tick is the unit of a hook's time-out.
	tick time.Duration
	// projectVar names the project's folder, where an event's folder wanders.
	projectVar string
	tools      map[string]toolKind
	// readOnly lists the tools that write nothing in the workspace. One that only
	// starts a sub-agent is among them, since that agent's calls have hooks too.
	readOnly string
	// namespaces may stand before a tool's name, with no separator.
	namespaces []string
}

// userSettings say where a host reads the hooks of every folder.
type userSettings struct {
	// folder is the host's own, under the user's home. If variable is set, it
	// is below under that instead.
	folder, variable, below string
	file                    string
}

// A format is how a host's settings hold hooks.
type format int

const (
	grouped format = iota // each event has groups of commands
	flat                  // each event has commands
	byShell               // flat, with each command under its shell's name
	plugin                // JavaScript
)

// A trigger is a host's name for a moment.
type trigger struct {
	name string
	at   moment
}

type moment int

const (
	otherMoment moment = iota
	atPrompt
	beforeTool
	afterTool
	afterFailure
	afterBatch // of calls, with those that never ran
	atModel
	atSubagent
	atStop // of the agent or a subagent
	atExit
)

type toolKind int

const (
	unknownTool  toolKind = iota // may write anywhere
	shellTool                    // runs its input's command
	fileTool                     // writes the file that its input names
	guessingTool                 // a fileTool that searches for a file it does not find
	patchTool                    // its input holds a patch
)

// Hosts returns the hosts that sprawl knows.
func Hosts() []*Host { return []*Host{claude(), gemini(), codex(), cursor(), copilot(), opencode()} }

// Lookup returns the host of that name.
func Lookup(name string) (*Host, error) {
	var names []string
	for _, h := range Hosts() {
		if h.Name == name {
			return h, nil
		}
		names = append(names, h.Name)
	}
	return nil, errs.New(errs.Invalid, "%q is not a known host", name).WithHint("use one of %s", strings.Join(names, ", "))
}

func (h *Host) moment(event string) moment {
	if i := slices.IndexFunc(h.events, func(t trigger) bool { return t.name == event }); i >= 0 {
		return h.events[i].at
	}
	return otherMoment
}

func (h *Host) onlyReads(tool string) bool {
	for _, namespace := range h.namespaces {
		tool = strings.TrimPrefix(tool, namespace)
	}
	return slices.Contains(strings.Fields(h.readOnly), tool)
}
