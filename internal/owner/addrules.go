package owner

import (
	"cmp"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/stage/gitrules"
)

// linksByDefault is core.symlinks where it is not set.
const linksByDefault = runtime.GOOS != "windows"

// Disk is what git's config says that the work tree's filesystem can do.
type Disk struct{ Symlinks, FileMode, IgnoreCase bool }

// Disk reads that.
func (d *GitDir) Disk() (Disk, error) {
	symlinks, linksErr := d.Config.Bool("core.symlinks", linksByDefault)
	fileMode, modeErr := d.Config.Bool("core.filemode", true)
	ignoreCase, caseErr := d.Config.Bool("core.ignoreCase", false)
	return Disk{symlinks, fileMode, ignoreCase}, cmp.Or(linksErr, modeErr, caseErr)
}

// AddRules are the settings that bear on `git add`, beside those of a capture.
type AddRules struct {
	Disk
	// Sparse has the patterns of a sparse checkout, or is nil.
	Sparse *gitrules.Ignore

	ctime, inode bool // git compares them
}

// AddRules reads them.
func (c *Checkout) AddRules() (r AddRules, err error) {
	flag := func(key string, def bool) bool {
		value, bad := c.Config.Bool(key, def)
		err = cmp.Or(err, bad)
		return value
	}
	r.Disk, err = c.Disk()
	checkStat, _ := c.Config.Get("core.checkStat")
	r.inode = !strings.EqualFold(checkStat, "minimal")
	r.ctime = flag("core.trustctime", true) && r.inode
	if !flag("core.sparseCheckout", false) || err != nil {
		return r, err
	}
	patterns, err := c.Git.ReadFile("info/sparse-checkout")
	if absent(err) {
		return r, nil // git then takes every path to be inside
	}
	r.Sparse = gitrules.NewIgnore(r.IgnoreCase).Push("", patterns)
	return r, err
}

// SameStat is git's test for a file that it need not read. now is from [Checkout.Recorded].
func (r AddRules) SameStat(now, indexed fsguard.Stat) bool {
	return indexed.Kind != fsguard.Missing && uint32(now.Size) == uint32(indexed.Size) && now.Mtime == indexed.Mtime &&
		(!r.ctime || now.Ctime == indexed.Ctime) && (!r.inode || uint32(now.Inode) == uint32(indexed.Inode))
}

// IgnoresSubmodule reports whether .gitmodules has ignore=all for the submodule at path.
func (c *Checkout) IgnoresSubmodule(path string) bool {
	modules, _ := readConfig(c.Git, filepath.Join(c.root, ".gitmodules")) // git says what is wrong with it
	return slices.ContainsFunc(modules.settings, func(s setting) bool {
		section, isPath := strings.CutSuffix(s.key, ".path")
		ignore, _ := modules.Get(section + ".ignore")
		return isPath && s.value == path && ignore == "all"
	})
}

// Filters reports whether git has a command for a filter's way in.
func (c *Checkout) Filters(driver string) bool {
	return c.Config.All("filter."+driver+".clean") != nil || c.Config.All("filter."+driver+".process") != nil
}
