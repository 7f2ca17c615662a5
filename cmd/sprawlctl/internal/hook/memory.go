package hook

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/timeline"
)

const memoryFile = "hook-memory.json"

// A memory is what one hook of a workspace leaves for the next. No step depends on it,
// so it is not synced, and a failure to read or write it is no error.
type memory struct {
	// Captured is set once the slow first capture has been made.
	Captured bool `json:"captured"`
	// Fired is when each host last ran a hook.
	Fired map[string]time.Time `json:"fired"`
	// Conversations has the last few, the latest first.
	Conversations []conversation `json:"conversations"`
}

type conversation struct {
	Run    string `json:"run"`
	Prompt string `json:"prompt"` // the checkpoint of its last
	Model  string `json:"model"`  // which not every event names
	// Subagents has the prompt that began each one that is running.
	Subagents map[string]string `json:"subagents"`
}

// of returns the conversation that an event belongs to. A subagent's own subagent
// names only its parent.
func (m *memory) of(e *event) conversation {
	talk := conversation{Run: e.run()}
	for _, c := range m.Conversations {
		_, own := c.Subagents[e.Agent]
		_, parents := c.Subagents[e.Parent]
		if c.Run == talk.Run || e.Parent != "" && (own || parents) {
			talk = c
			break
		}
	}
	talk.Model = cmp.Or(e.Model, e.Request.Model, talk.Model)
	return talk
}

func (c conversation) promptOf(subagent *event) string {
	return cmp.Or(c.Subagents[subagent.Agent], c.Subagents[subagent.Parent], c.Prompt)
}

// keep returns a conversation to change, which is then the latest.
func (m *memory) keep(run string) *conversation {
	const most = 32
	talk := conversation{Run: run}
	if i := slices.IndexFunc(m.Conversations, func(c conversation) bool { return c.Run == run }); i >= 0 {
		talk = m.Conversations[i]
		m.Conversations = slices.Delete(m.Conversations, i, i+1)
	}
	if talk.Subagents == nil {
		talk.Subagents = map[string]string{}
	}
	m.Conversations = slices.Insert(m.Conversations[:min(len(m.Conversations), most-1)], 0, talk)
	return &m.Conversations[0]
}

func (m *memory) note(v *visit, succeeded bool) {
	m.Fired[v.host.Name] = time.Now().UTC().Truncate(time.Second)
	m.Captured = m.Captured || succeeded && v.moment() == atPrompt
	switch talk := m.keep(v.talk.Run); {
	case v.Agent == "":
		talk.Model = v.talk.Model
	case v.moment() == atStop:
		delete(talk.Subagents, v.Agent)
	default:
		talk.Subagents[v.Agent] = talk.promptOf(v.event)
	}
}

func workspaceOf(t *timeline.Timeline) *engine.Workspace { return (*engine.Workspace)(t.Repo()) }

// stateFolder returns the workspace's, or nil until it has one.
func stateFolder(ctx context.Context, w *engine.Workspace) *fsguard.Store {
	folder, err := w.Folder(ctx)
	if err == nil {
		_, err = folder.Stat("")
	}
	if err != nil {
		return nil
	}
	return folder
}

func recall(ctx context.Context, t *timeline.Timeline) *memory {
	return readMemory(stateFolder(ctx, workspaceOf(t)))
}

func readMemory(folder *fsguard.Store) *memory {
	m := &memory{}
	if folder != nil {
		data, _ := folder.ReadFile(memoryFile)
		_ = json.Unmarshal(data, m)
	}
	if m.Fired == nil {
		m.Fired = map[string]time.Time{}
	}
	return m
}

func memorize(ctx context.Context, t *timeline.Timeline, change func(*memory)) {
	folder := stateFolder(ctx, workspaceOf(t))
	if folder == nil {
		return
	}
	_ = locked(ctx, folder, func() error {
		m := readMemory(folder)
		before := encode(m)
		change(m)
		if after := encode(m); after != before {
			return folder.WriteCache(memoryFile, []byte(after))
		}
		return nil
	})
}
