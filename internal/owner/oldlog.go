package owner

import (
	"context"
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
		return logText(logs)
	}
}

// logText gives a table's entries, newest first, the format of a file.
func logText(logs []reftable.Log) string {
	var text strings.Builder
	for _, l := range slices.Backward(logs) {
		log := Reflog{l.Name, l.Email, l.When, strings.ReplaceAll(strings.TrimSuffix(l.Message, "\n"), "\n", " ")}
		text.WriteString(log.line(fromRaw(l.Old), fromRaw(l.New)))
	}
	return text.String()
}

// LogContinues reports whether a reflog has the last line of an earlier one. Those before
// it may have expired.
func LogContinues(log, earlier string) bool {
	return earlier != "" && strings.Contains(log, lastLine(earlier))
}

// LogEndsAt reports whether a reflog's last line leaves its ref with that value.
func LogEndsAt(log, value string) bool {
	_, _, next, ok := parseLogLine(lastLine(log))
	return ok && next.Value() == value
}

func lastLine(log string) string {
	return log[strings.LastIndexByte(strings.TrimSuffix(log, "\n"), '\n')+1:]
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

// withOldLog returns a ref's present log, which may be a namesake's, behind the one that it
// had. It is "" if there is nothing to add, as after an earlier attempt.
func (t *Transaction) withOldLog(name, present string) string {
	old := t.oldLogs[name]
	if old == "" || LogContinues(present, old) {
		return ""
	}
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(present)), func(line string) bool { return strings.Contains(old, line) })
	return old + strings.Join(lines, "")
}

// restoreLog gives a ref, which is locked, the log that it had.
func (d fileRefs) restoreLog(ctx context.Context, t *Transaction, name string) error {
	if t.oldLogs[name] == "" {
		return nil
	}
	home, file := d.home(name), "logs/"+name
	if st, err := home.Info(file); err != nil || st.Kind != fsguard.File {
		return d.appendLog(ctx, name, t.oldLogs[name])
	}
	present, err := home.ReadFile(file)
	log := t.withOldLog(name, string(present))
	if err != nil || log == "" {
		return err
	}
	// Git would take a temporary file among the logs for that of a ref.
	draft := t.folder + "/log"
	if err := d.Common.WriteFile(draft, []byte(log), 0o666); err != nil {
		return err
	}
	return d.Common.Rename(draft, d.fromCommon(home, file))
}

// restoreLog has a change give a ref the log that it had.
func (d tableRefs) restoreLog(t *Transaction, c *reftable.Change, s *reftable.Stack, name string) error {
	if t.oldLogs[name] == "" {
		return nil
	}
	present, err := s.Logs(name)
	text := t.withOldLog(name, logText(present))
	if err != nil || text == "" {
		return err
	}
	c.DropLogs = append(c.DropLogs, present...)
	for line := range strings.Lines(text) {
		if log, old, next, ok := parseLogLine(line); ok {
			c.Logs = append(c.Logs, log.record(name, old, next))
		}
	}
	return nil
}
