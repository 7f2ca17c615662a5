package gitstate

import (
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// basics returns which a .git has of the parts that no git command removes. Stamps would
// not do, since pins change the folder of packs.
func (c *capture) basics(folder fsguard.Address) (found []string) {
	git := c.disk.Sub(string(folder.Join(".git")))
	for _, name := range [...]string{"config", "hooks"} {
		st, _ := git.Info(name) // a .git that is a file has none
		if st.Kind != fsguard.Missing {
			found = append(found, name)
		}
	}
	files, _ := git.Names("objects/pack")
	// A git store adds packs itself, and one state must stay one checkpoint.
	store, _ := git.Info("sprawling")
	if store.Kind == fsguard.Missing && slices.ContainsFunc(files, func(name string) bool { return strings.HasSuffix(name, ".pack") }) {
		found = append(found, "packs")
	}
	modules, _ := git.Names("modules")
	for _, name := range slices.DeleteFunc(modules, fsguard.Litter) {
		found = append(found, "modules-"+digestOf([]byte(name))[:8]) // the name may have a token in it
	}
	return found
}

// Damage says how a repository has been wrecked since it was as before, or is "". Only a
// copy of the whole .git mends that.
func Damage(before, after *Repo) string {
	switch {
	case before == nil || after == nil || before.Unknown:
		return ""
	case after.Unknown:
		return "repository made unreadable"
	}
	var lost []string
	for _, name := range before.basics {
		if !slices.Contains(after.basics, name) {
			kind, _, _ := strings.Cut(name, "-")
			lost = append(lost, kind)
		}
	}
	if len(lost) == 0 {
		return ""
	}
	slices.Sort(lost)
	return "git's " + strings.Join(slices.Compact(lost), " and ") + " deleted"
}

// describeDamage adds lost objects to [Damage], unless all packs went.
func describeDamage(before, after *Repo) string {
	damage := Damage(before, after)
	if len(Lost(before, after)) == 0 || strings.Contains(damage, "packs") {
		return damage
	}
	return list(damage, "git's objects deleted or damaged")
}
