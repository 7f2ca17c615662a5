package owner

import (
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
)

// A configDraft is a config file in pieces, so that an edit leaves the rest as it was written.
type configDraft struct {
	settings []setting // before any edit
	pieces   []piece
}

// A piece is a header, a setting, or the comments and blank lines between two of those.
type piece struct {
	section string // the prefix of its keys
	key     string // of a setting
	header  bool
	text    string
}

func newConfigDraft(data []byte) (_ *configDraft, err error) {
	text := configText(data)
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	c, done, within := &configDraft{}, 0, ""
	c.settings, err = scanConfig(text, func(section, key string, start, end int) {
		start = done + len(strings.TrimRight(text[done:start], " \t"))
		if rest, _, _ := strings.Cut(text[end:], "\n"); key == "" && end < len(text) && strings.Trim(rest, blanks) == "" {
			end += len(rest) + 1
		}
		c.pieces = append(c.pieces, piece{section: within, text: text[done:start]}, piece{section, key, key == "", text[start:end]})
		done, within = end, section
	})
	if err != nil {
		return nil, errs.New(errs.Corrupt, "cannot read the git config: %w", err).WithHint("correct that file; git cannot read it either")
	}
	c.pieces = append(c.pieces, piece{section: within, text: text[done:]})
	return c, nil
}

// lines returns the lines of each key, as they are written.
func (c *configDraft) lines() map[string]string {
	lines := map[string]string{}
	for _, p := range c.pieces {
		if p.key != "" {
			lines[p.key] += p.text
		}
	}
	return lines
}

// set puts lines in the place of a key's. As with `git config --unset`, a section goes
// with its last setting.
func (c *configDraft) set(key, lines string) {
	section := key[:strings.LastIndexByte(key, '.')+1]
	hasKey := func(p piece) bool { return p.key == key }
	at := slices.IndexFunc(c.pieces, hasKey)
	c.pieces = slices.DeleteFunc(c.pieces, hasKey)
	if lines == "" {
		if !slices.ContainsFunc(c.pieces, func(p piece) bool { return p.section == section && p.key != "" }) {
			c.pieces = slices.DeleteFunc(c.pieces, func(p piece) bool { return p.section == section && p.header })
		}
		return
	}
	for i := len(c.pieces); at < 0 && i > 0; i-- {
		if p := c.pieces[i-1]; p.section == section && (p.header || p.key != "") {
			at = i
		}
	}
	if at < 0 {
		c.pieces = append(c.pieces, piece{section: section, header: true, text: sectionHeader(section)})
		at = len(c.pieces)
	}
	c.pieces = slices.Insert(c.pieces, at, piece{section: section, key: key, text: lines})
}

func sectionHeader(section string) string {
	name, sub, found := strings.Cut(strings.TrimSuffix(section, "."), ".")
	if !found {
		return "[" + name + "]\n"
	}
	return "[" + name + ` "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(sub) + "\"]\n"
}

func (c *configDraft) String() string {
	var text strings.Builder
	for _, p := range c.pieces {
		text.WriteString(p.text)
	}
	return text.String()
}
