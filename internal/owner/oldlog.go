package owner

import (
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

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
