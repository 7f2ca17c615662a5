package gitstate

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
)

const header = "sprawl git state 1\n"

// Encode returns s as sorted lines of words, so that equal states give equal bytes and
// a small change a small delta. A state with no repository gives none.
func (s State) Encode() []byte {
	if len(s) == 0 {
		return nil
	}
	data := []byte(header)
	line := func(words ...string) {
		for _, word := range words {
			if word == "" || strings.ContainsFunc(word, func(c rune) bool { return c <= ' ' || c >= 0x7f || c == '"' }) {
				word = strconv.QuoteToASCII(word)
			}
			data = append(append(data, word...), ' ')
		}
		data[len(data)-1] = '\n'
	}
	for _, folder := range slices.Sorted(maps.Keys(s)) {
		line("repo", string(folder))
		s[folder].encode(line)
	}
	return data
}

func (r *Repo) encode(line func(...string)) {
	if r.Unknown {
		line("unknown")
		return
	}
	if len(r.basics) > 0 {
		line(append([]string{"has"}, r.basics...)...)
	}
	for _, id := range r.lost {
		line("lost", id)
	}
	for _, id := range r.cuts {
		line("cut", id)
	}
	for _, name := range keys(r.refs, nil) {
		line("ref", name, r.refs[name])
	}
	for _, name := range keys(r.remotes, nil) {
		line("remote", name, r.remotes[name].id, r.remotes[name].pushed)
	}
	for _, name := range keys(r.held, nil) {
		line("held", name)
	}
	for _, name := range r.worktrees {
		line("worktree", name)
	}
	for _, name := range keys(r.settings, nil) {
		if s := r.settings[name]; s.private {
			line("private", name, s.text, s.saved.String())
		} else {
			line("settings", name, s.text)
		}
	}
	for _, name := range keys(r.setup, nil) {
		line("setup", name, r.setup[name].digest, r.setup[name].saved.String())
	}
	for _, e := range r.stash {
		if e.Logged() {
			line("stash", e.ID, fmt.Sprint(e.When.Unix(), e.When.Format(" -0700")), e.Name, e.Email, e.Message)
		} else {
			line("unlogged", e.ID)
		}
	}
	if o := r.operation; len(o.parts) > 0 {
		line("operation", o.name, o.saved.String())
		for _, name := range keys(o.parts, nil) {
			line("part", name, o.parts[name])
		}
		for _, id := range o.needs {
			line("named", id)
		}
	}
	if r.index.entries != "" {
		line("index", r.index.entries, r.index.saved.String())
		for _, id := range r.index.needs {
			line("staged", id)
		}
	}
}

// Decode undoes [State.Encode]. It trusts nothing, since data may come from a bundle,
// and accepts only what Encode would write.
func Decode(data []byte) (State, error) {
	s, r, number := State{}, newRepo(), 1
	for line := range strings.Lines(strings.TrimPrefix(string(data), header)) {
		number++
		words := splitWords(strings.TrimSuffix(line, "\n"))
		if len(words) == 2 && words[0] == "repo" && validFolder(words[1]) {
			r = newRepo()
			s[fsguard.Address(words[1])] = r
		} else if len(words) == 0 || !r.decode(words[0], words[1:]) {
			return nil, damaged("line %d makes no sense", number)
		}
	}
	if !bytes.Equal(s.Encode(), data) {
		return nil, damaged("its lines are not in order")
	}
	return s, nil
}

func damaged(format string, args ...any) error {
	return errs.New(errs.Corrupt, "a checkpoint's git state is damaged: "+format, args...).
		WithHint("TravelOptions.FilesOnly leaves git as it is")
}

// splitWords returns nil for a line that is malformed.
func splitWords(line string) (words []string) {
	for line != "" {
		word, rest, _ := strings.Cut(line, " ")
		if line[0] == '"' {
			quoted, err := strconv.QuotedPrefix(line)
			if err != nil {
				return nil
			}
			word, _ = strconv.Unquote(quoted)
			rest = strings.TrimPrefix(line[len(quoted):], " ")
		}
		words, line = append(words, word), rest
	}
	return words
}

func validFolder(folder string) bool {
	_, err := fsguard.ParseAddress(folder)
	return folder == "" || err == nil
}

func validID(text string) bool {
	ref, ok := owner.ParseValue(text)
	return ok && !ref.ID.IsZero()
}

func validWord(text string) bool {
	return text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyz0123456789- ") == ""
}

func isBranch(name string) bool { return strings.HasPrefix(name, branchPrefix) && owner.Readable(name) }

// decode takes one line. Decode's last check refuses a vault name that does not parse.
func (r *Repo) decode(kind string, w []string) bool {
	saved := func() pack.ID {
		name, _ := pack.ParseID(w[len(w)-1])
		return name
	}
	switch n := len(w); {
	case kind == "unknown" && n == 0:
		r.Unknown = true
		return true
	case kind == "has" && n > 0:
		r.basics = w
		return validWord(strings.Join(w, " "))
	case kind == "lost" && n == 1:
		r.lost = append(r.lost, w[0])
		return validID(w[0]) && (len(r.lost) == 1 || r.lost[len(r.lost)-2] < w[0])
	case kind == "cut" && n == 1:
		r.cuts = append(r.cuts, w[0])
		return validID(w[0])
	case kind == "ref" && n == 2:
		_, ok := owner.ParseValue(w[1])
		r.refs[w[0]] = w[1]
		return ok && w[1] != "" && owner.Readable(w[0]) && isLocal(w[0])
	case kind == "remote" && n == 3:
		r.remotes[w[0]] = remote{w[1], w[2]}
		return strings.HasPrefix(w[0], remotePrefix) && owner.Readable(w[0]) && validID(w[1]) && (w[2] == "" || validID(w[2]))
	case kind == "held" && n == 1:
		r.held[w[0]] = true
		return owner.Readable(w[0])
	case kind == "worktree" && n == 1:
		r.worktrees = append(r.worktrees, w[0])
		return w[0] != "" && validFolder(w[0])
	case kind == "settings" && n == 2:
		r.settings[w[0]] = settings{text: w[1]}
		return isBranch(w[0])
	case kind == "private" && n == 3:
		r.settings[w[0]] = settings{w[1], true, saved()}
		return isBranch(w[0])
	case kind == "setup" && n == 3:
		r.setup[w[0]] = setupPart{w[1], saved()}
		return validWord(w[1]) && slices.Contains([]string{owner.SetupConfig, owner.SetupHooks, owner.SetupRules}, w[0])
	case kind == "stash" && n == 5:
		when, ok := owner.ParseTime(w[1])
		r.stash = append(r.stash, owner.LogEntry{ID: w[0], Reflog: owner.Reflog{When: when, Name: w[2], Email: w[3], Message: w[4]}})
		return ok && validID(w[0])
	case kind == "unlogged" && n == 1:
		r.stash = append(r.stash, owner.LogEntry{ID: w[0]})
		return validID(w[0])
	case kind == "operation" && n == 2:
		r.operation = operation{w[0], map[string]string{}, kept{saved: saved()}}
		return validWord(w[0])
	case kind == "part" && n == 2 && r.operation.parts != nil:
		r.operation.parts[w[0]] = w[1]
		return validWord(w[1])
	case kind == "named" && n == 1:
		r.operation.needs = append(r.operation.needs, w[0])
		return validID(w[0])
	case kind == "index" && n == 2:
		r.index = index{w[0], kept{saved: saved()}}
		return validWord(w[0])
	case kind == "staged" && n == 1:
		r.index.needs = append(r.index.needs, w[0])
		return validID(w[0])
	}
	return false
}

// joinFiles makes one of several, for the vault or the cache.
func joinFiles(files map[string]string) (data []byte) {
	for _, name := range keys(files, nil) {
		for _, text := range [...]string{name, files[name]} {
			data = append(binary.AppendUvarint(data, uint64(len(text))), text...)
		}
	}
	return data
}

func splitFiles(data []byte) (files map[string]string, ok bool) {
	files = map[string]string{}
	for len(data) > 0 {
		var pair [2]string
		for i := range pair {
			size, n := binary.Uvarint(data)
			if n <= 0 || size > uint64(len(data)-n) {
				return nil, false
			}
			pair[i], data = string(data[n:][:size]), data[n:][size:]
		}
		files[pair[0]] = pair[1]
	}
	return files, true
}
