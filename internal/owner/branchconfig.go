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

// setBranches replaces those branches' sections, provided that they are as each edit expects.
func (c *configDraft) setBranches(edits map[string]Swap) error {
	now := branchSettings(c.settings)
	for _, branch := range slices.Sorted(maps.Keys(edits)) {
		if now[branch] != edits[branch].Old {
			return ChangedMeanwhile("the settings of " + branch)
		}
		section := "branch." + strings.TrimPrefix(branch, branchPrefix) + "."
		c.pieces = slices.DeleteFunc(c.pieces, func(p piece) bool { return p.section == section })
		if edits[branch].New == "" {
			continue
		}
		text := sectionHeader(section) + edits[branch].New
		// The lines may come from a bundle, and must open no other section.
		parsed, err := parseConfig([]byte(text))
		if err != nil || branchSettings(parsed)[branch] != edits[branch].New {
			return errs.New(errs.Corrupt, "the saved settings of %q are damaged", branch)
		}
		c.pieces = append(c.pieces, piece{section: section, text: text})
	}
	return nil
}
