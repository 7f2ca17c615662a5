package owner

import (
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner/reftable"
)

// LogsIn returns a reader of the reflogs in a copy of a git folder, whose files read gives,
// or nil for one that is absent. Whatever the format of the refs, a log is in that of a file.
// One that cannot be read is "".
func LogsIn(read func(name string) ([]byte, error)) func(ref string) string {
	stack, err := reftable.Read(func(name string) ([]byte, error) { return read(tablesFolder + "/" + name) })
	return func(ref string) string {
		text, _ := read("logs/" + ref)
		if len(text) > 0 || err != nil {
			return string(text)
		}
		logs, _ := stack.Logs(ref)
		for _, l := range slices.Backward(logs) {
			log := Reflog{l.Name, l.Email, l.When, strings.ReplaceAll(strings.TrimSuffix(l.Message, "\n"), "\n", " ")}
			text = append(text, log.line(fromRaw(l.Old), fromRaw(l.New))...)
		}
		return string(text)
	}
}

// LogContinues reports whether a reflog has the last line of an earlier one. Those before
// it may have expired.
func LogContinues(log, earlier string) bool {
	last := strings.LastIndexByte(strings.TrimSuffix(earlier, "\n"), '\n') + 1
	return earlier != "" && strings.Contains(log, earlier[last:])
}

// soundLogs returns, of each reflog, the lines whose objects git still has. Any other
// would be damage to `git fsck`.
func (d *GitDir) soundLogs(logs map[string]string) map[string]string {
	if len(logs) == 0 {
		return nil
	}
	objects := d.OpenObjects()
	defer func() { _ = objects.Close() }()
	present := func(text string) bool {
		ref, ok := parseID([]byte(text))
		has, _ := objects.Has(ref.ID) // in doubt, the line goes
		return strings.Trim(text, "0") == "" || ok && has
	}
	sound := map[string]string{}
	for name, log := range logs {
		var kept strings.Builder
		for line := range strings.Lines(log) {
			ids := strings.SplitN(line, " ", 3)
			if len(ids) == 3 && strings.HasSuffix(line, "\n") && present(ids[0]) && present(ids[1]) {
				kept.WriteString(line)
			}
		}
		sound[name] = kept.String()
	}
	return sound
}

// oldLog returns what a ref's log starts with, unless an earlier attempt has begun it.
func (d fileRefs) oldLog(t *Transaction, name string) string {
	if t.oldLogs[name] == "" {
		return ""
	}
	if st, err := d.home(name).Info("logs/" + name); err != nil || st.Kind == fsguard.File {
		return ""
	}
	return t.oldLogs[name]
}

// oldLog returns the entries that a ref's log starts with, unless it has some.
func (d tableRefs) oldLog(t *Transaction, s *reftable.Stack, name string) (entries []reftable.Log, _ error) {
	if t.oldLogs[name] == "" {
		return nil, nil
	}
	if present, err := s.Logs(name); err != nil || len(present) > 0 {
		return nil, err
	}
	for line := range strings.Lines(t.oldLogs[name]) {
		if log, old, next, ok := parseLogLine(line); ok {
			entries = append(entries, log.record(name, old, next))
		}
	}
	return entries, nil
}
