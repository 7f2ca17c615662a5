package gitstate

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// A Kind is what a [Move] moves.
type Kind string

// The kinds.
const (
	Head      Kind = "head"
	Branch    Kind = "branch"
	Tag       Kind = "tag"
	Ref       Kind = "ref" // any other
	Upstream  Kind = "upstream"
	Setting   Kind = "setting" // a key of the config
	File      Kind = "file"    // a hook, or a file of rules
	Stash     Kind = "stash"
	Operation Kind = "operation"
	Index     Kind = "index"
	// Repository is a whole .git, which no plan of this package moves.
	Repository Kind = "repository"
)

const present = "present"

// A Move is one thing that a travel does to git.
type Move struct {
	Repo fsguard.Address `json:"repo,omitempty"` // the folder of a nested repository
	Kind Kind            `json:"kind"`
	Name string          `json:"name,omitempty"` // of a ref, in full; of a setting; of a file, from the git folder
	// From and To are "" for none. For a ref each is an id, or the name of another
	// ref. For an operation each is "merge", "rebase" or the like. For a setting or
	// a file each is "present", since its content may be a secret.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Leave and Return count a branch's commits, or stashes. They are zero if the
	// history is too long to count, or cannot be read.
	Leave  int `json:"leave,omitempty"`
	Return int `json:"return,omitempty"`
}

func refMove(folder fsguard.Address, name, from, to string) Move {
	m := Move{Repo: folder, Kind: Ref, Name: name, From: strings.TrimPrefix(from, "ref:"), To: strings.TrimPrefix(to, "ref:")}
	switch {
	case name == head:
		m.Kind = Head
	case strings.HasPrefix(name, branchPrefix):
		m.Kind = Branch
	case strings.HasPrefix(name, tagPrefix):
		m.Kind = Tag
	}
	return m
}

// String says what the move does, in git's words.
func (m Move) String() string { return within(m.Repo, m.backward()) }

func (m Move) backward() string {
	switch m.Kind {
	case Upstream:
		return "the upstream of " + short(m.Name) + " goes back to what it was"
	case Setting, File:
		name := "git's " + string(m.Kind) + " " + printable(m.Name)
		switch {
		case m.From == "":
			return name + " comes back"
		case m.To == "":
			return name + " is removed"
		}
		return name + " goes back to what it was"
	case Stash:
		return list(count(m.Return, "stash comes back", "stashes come back"), count(m.Leave, "stash is dropped", "stashes are dropped"))
	case Index:
		return "the index goes back to what it was"
	case Operation:
		switch {
		case m.To == "":
			return "the " + m.From + " is abandoned"
		case m.From == "":
			return "the " + m.To + " is under way again"
		}
		return "the " + m.To + " goes back to where it stood"
	case Head:
		if !strings.HasPrefix(m.To, "refs/") {
			return "HEAD goes back to " + short(m.To) + ", detached"
		}
		return "HEAD goes back to " + short(m.To)
	}
	commits := list(count(m.Leave, "commit leaves the branch", "commits leave the branch"), count(m.Return, "commit comes back", "commits come back"))
	switch {
	case m.From == "":
		return m.noun() + " comes back"
	case m.To == "" && m.Leave > 0:
		return m.noun() + " is deleted (" + count(m.Leave, "commit is", "commits are") + " on no other branch)"
	case m.To == "":
		return m.noun() + " is deleted"
	case commits != "":
		return m.arrow() + " (" + commits + ")"
	}
	return m.arrow()
}

// forward tells of m as something that a step did.
func (m Move) forward() string {
	switch m.Kind {
	case Upstream:
		return "upstream of " + short(m.Name) + " changed"
	case Stash:
		return list(count(m.Return, "stash pushed", "stashes pushed"), count(m.Leave, "stash dropped", "stashes dropped"))
	case Index:
		return "index changed"
	case Operation:
		switch {
		case m.To == "":
			return m.From + " ended"
		case m.From != m.To:
			return m.To + " begun"
		}
		return m.To + " went on"
	case Head:
		return "HEAD: " + short(m.From) + " -> " + short(m.To)
	}
	switch {
	case m.From == "":
		return m.noun() + " created"
	case m.To == "":
		return m.noun() + " deleted"
	}
	return m.arrow()
}

// String says in one short line what the steps did, such as "main: 63bc415 -> 4517785".
func (c Change) String() string {
	const most = 4
	var told []string
	for _, folder := range keys(c, nil) {
		for _, text := range c[folder].tell() {
			told = append(told, within(folder, text))
		}
	}
	if len(told) > most {
		told = append(told[:most-1], fmt.Sprintf("and %d more", len(told)-most+1))
	}
	return strings.Join(told, "; ")
}

func (c *RepoChange) tell() (told []string) {
	switch {
	case c.Created && c.Deleted:
		return []string{"repository replaced"}
	case c.Created:
		return []string{"repository created"}
	case c.Deleted:
		return []string{"repository deleted"}
	}
	var moves []Move
	if o := c.operation; o != nil && !o.before.is(o.after) {
		moves = append(moves, Move{Kind: Operation, From: o.before.name, To: o.after.name})
	}
	for _, name := range keys(c.refs, nil) {
		if s := c.refs[name]; s.before != s.after {
			moves = append(moves, refMove("", name, s.before, s.after))
		}
	}
	for _, name := range keys(c.settings, nil) {
		if !c.comesOrGoes(name) {
			moves = append(moves, Move{Kind: Upstream, Name: name})
		}
	}
	for _, s := range c.stashes {
		moves = append(moves, Move{Kind: Stash, Return: len(s.after.without(s.before)), Leave: len(s.before.without(s.after))})
	}
	if c.index != nil && len(moves) == 0 {
		moves = append(moves, Move{Kind: Index})
	}
	told = []string{c.Damage}
	for _, m := range moves {
		told = append(told, m.forward())
	}
	for _, part := range keys(c.setup, nil) {
		if !strings.Contains(c.Damage, part) {
			told = append(told, "git's "+part+" changed")
		}
	}
	return slices.DeleteFunc(told, func(text string) bool { return text == "" })
}

// comesOrGoes reports whether the steps created or deleted a ref.
func (c *RepoChange) comesOrGoes(name string) bool {
	return (c.refs[name].before == "") != (c.refs[name].after == "")
}

func (m Move) noun() string { return string(m.Kind) + " " + short(m.Name) }

func (m Move) arrow() string {
	name := m.noun()
	if m.Kind == Branch {
		name = short(m.Name)
	}
	return name + ": " + short(m.From) + " -> " + short(m.To)
}

// short returns a ref's name or value as git would show it.
func short(value string) string {
	const digits = 7
	if validID(value) {
		return value[:digits]
	}
	value = strings.TrimPrefix(value, "ref:")
	for _, prefix := range [...]string{branchPrefix, tagPrefix, remotePrefix} {
		if name, ok := strings.CutPrefix(value, prefix); ok {
			return printable(name)
		}
	}
	if value == "" {
		return "nothing"
	}
	return printable(value)
}

// printable quotes a name that could disturb a terminal.
func printable(name string) string {
	quoted := strconv.Quote(name)
	if quoted[1:len(quoted)-1] != name {
		return quoted
	}
	return name
}

func within(folder fsguard.Address, text string) string {
	if folder == "" {
		return text
	}
	return "in " + printable(string(folder)) + ", " + text
}

// count is "" for none.
func count(n int, one, many string) string {
	switch n {
	case 0:
		return ""
	case 1:
		return "1 " + one
	}
	return strconv.Itoa(n) + " " + many
}

func list(items ...string) string {
	return strings.Join(slices.DeleteFunc(items, func(item string) bool { return item == "" }), ", ")
}
