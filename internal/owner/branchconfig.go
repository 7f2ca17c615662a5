package owner

import (
	"maps"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
)

const configName = "config"

// BranchSettings returns what the repository's own config file says of each branch,
// by full name, as lines in config syntax. `git branch -D` drops them all.
func (d *GitDir) BranchSettings(stamps *Stamps) (map[string]string, error) {
	stamps.Add(d.Common, configName)
	file, err := readConfig(d.Common, d.Common.Path(configName))
	return branchSettings(file.settings), err
}

func branchSettings(settings []setting) map[string]string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`, "\b", `\b`)
	lines := map[string]string{}
	for _, s := range settings {
		dot := strings.LastIndexByte(s.key, '.') + 1
		branch, ok := branchOf(s.key[:dot])
		if !ok {
			continue
		}
		value := escape.Replace(s.value)
		if strings.ContainsAny(value, "#;\r") || strings.Trim(value, " ") != value {
			value = `"` + value + `"`
		}
		if !s.bare {
			value = " = " + value
		}
		lines[branch] += "\t" + s.key[dot:] + value + "\n"
	}
	return lines
}

// branchOf returns the branch that a section is about, given the prefix of its keys.
func branchOf(section string) (string, bool) {
	name, ok := strings.CutPrefix(strings.TrimSuffix(section, "."), "branch.")
	return branchPrefix + name, ok && checkRef(branchPrefix+name) == nil
}

// withBranchSettings returns a config file with those branches' sections replaced,
// provided that they are as each edit expects.
func withBranchSettings(data []byte, edits map[string]Swap) ([]byte, error) {
	text := configText(data)
	var next strings.Builder
	from, keep := 0, true
	cut := func(section string, start int) {
		if keep {
			next.WriteString(text[from:start])
		}
		branch, ok := branchOf(section)
		_, edited := edits[branch]
		from, keep = start, !ok || !edited
	}
	settings, err := scanConfig(text, cut)
	if err != nil {
		return nil, errs.New(errs.Corrupt, "cannot read the git config: %w", err).WithHint("correct that file; git cannot read it either")
	}
	cut("", len(text))
	if next.Len() > 0 && !strings.HasSuffix(next.String(), "\n") {
		next.WriteByte('\n')
	}
	now := branchSettings(settings)
	for _, branch := range slices.Sorted(maps.Keys(edits)) {
		if now[branch] != edits[branch].Old {
			return nil, errMeanwhile("the settings of " + branch)
		}
		if edits[branch].New == "" {
			continue
		}
		header := `[branch "` + strings.ReplaceAll(strings.TrimPrefix(branch, branchPrefix), `"`, `\"`) + "\"]\n"
		// The lines may come from a bundle, and must open no other section.
		parsed, err := parseConfig([]byte(header + edits[branch].New))
		if err != nil || branchSettings(parsed)[branch] != edits[branch].New {
			return nil, errs.New(errs.Corrupt, "the saved settings of %q are damaged", branch)
		}
		next.WriteString(header + edits[branch].New)
	}
	return []byte(next.String()), nil
}
