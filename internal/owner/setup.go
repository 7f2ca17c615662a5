package owner

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// A Setup is how a repository is set up. It has three parts, each with items by name.
// An item of the config is a key with its lines. Any other is a file, by its path in the
// git folder, with its mode and content.
type Setup map[string]map[string]string

// The parts of a [Setup].
const (
	SetupConfig = "config" // but for [GitDir.BranchSettings], and the repository's format
	SetupHooks  = "hooks"
	SetupRules  = "rules" // what to ignore, convert and check out
)

const (
	maxSetupFile = 16 << 20 // a larger one is passed over
	linkMode     = "link"
)

// ruleFiles gives the git folder of each file of [SetupRules].
func (d *GitDir) ruleFiles() map[string]*fsguard.Store {
	return map[string]*fsguard.Store{
		"info/exclude": d.Common, "info/attributes": d.Common, "info/sparse-checkout": d.Git, "config.worktree": d.Git,
	}
}

// ReadSetup stamps and reads the repository's setup.
func (d *GitDir) ReadSetup(stamps *Stamps) (Setup, error) {
	stamps.Add(d.Common, configName, SetupHooks)
	data, err := d.Common.ReadFile(configName)
	if err != nil && !absent(err) {
		return nil, err
	}
	config, err := newConfigDraft(data)
	if err != nil {
		return nil, err
	}
	setup := Setup{SetupConfig: config.lines(), SetupHooks: {}, SetupRules: {}}
	maps.DeleteFunc(setup[SetupConfig], func(key, _ string) bool { return !isSetupKey(key) })

	read := func(part string, home *fsguard.Store, name string) {
		stamps.Add(home, name)
		if item := readSetupFile(home, name); item != "" {
			setup[part][name] = item
		}
	}
	rules := d.ruleFiles()
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		read(SetupRules, rules[name], name)
	}
	hooks, _ := d.Common.Names(SetupHooks) // git runs none that it cannot reach
	slices.Sort(hooks)
	for _, name := range hooks {
		if isHook(name) {
			read(SetupHooks, d.Common, path.Join(SetupHooks, name))
		}
	}
	return setup, nil
}

// isSetupKey leaves out what describes the repository's files, and so must stay as they are.
func isSetupKey(key string) bool {
	section, _, found := strings.Cut(key, ".")
	_, branch := branchOf(key[:strings.LastIndexByte(key, '.')+1])
	return found && !branch && section != "extensions" && key != "core.repositoryformatversion" && !strings.HasSuffix(key, ".promisor")
}

func isHook(name string) bool {
	return !strings.HasSuffix(name, ".sample") && !strings.HasSuffix(name, "~") && !strings.HasPrefix(name, ".") && !fsguard.Litter(name)
}

// readSetupFile gives "" for what cannot be read, and for what lies behind a link: that
// is a file of the workspace, or none of ours.
func readSetupFile(home *fsguard.Store, name string) string {
	if !ownFolder(home, name) {
		return ""
	}
	switch st, _ := home.Info(name); {
	case st.Kind == fsguard.Link:
		if target, err := home.Readlink(name); err == nil {
			return linkMode + " " + target
		}
	case st.Kind == fsguard.File && st.Size <= maxSetupFile:
		if data, err := home.ReadFile(name); err == nil {
			return strconv.FormatUint(uint64(st.Perm), 8) + " " + string(data)
		}
	}
	return ""
}

// ownFolder reports whether name is in home itself, or in a real or missing folder of it.
func ownFolder(home *fsguard.Store, name string) bool {
	st, _ := home.Info(path.Dir(name))
	return path.Dir(name) == "." || st.Kind == fsguard.Folder || st.Kind == fsguard.Missing
}

// awaits reports whether now is one side of s. The new one is found where a damaged .git
// has just been mended.
func (s Swap) awaits(now string) bool { return now == s.Old || now == s.New }

// setKeys makes the edits of [SetupConfig].
func (c *configDraft) setKeys(edits map[string]Swap) error {
	now := c.lines()
	for _, key := range slices.Sorted(maps.Keys(edits)) {
		if !edits[key].awaits(now[key]) {
			return ChangedMeanwhile("its config")
		}
		c.set(key, edits[key].New)
	}
	return nil
}

// A setupFile is a hook or a file of rules that a transaction replaces or removes.
type setupFile struct {
	path  string // from Common
	draft string // "" to remove it
}

// planSetupFiles drafts the hooks and rules. Git has no lock for them.
func (t *Transaction) planSetupFiles(setup map[string]map[string]Swap) error {
	d := t.dir
	for _, part := range [...]string{SetupHooks, SetupRules} {
		for _, name := range slices.Sorted(maps.Keys(setup[part])) {
			home := cmp.Or(d.ruleFiles()[name], d.Common)
			if !ownFolder(home, name) || !setup[part][name].awaits(readSetupFile(home, name)) {
				return ChangedMeanwhile(strconv.Quote(name))
			}
			file := setupFile{path: d.fromCommon(home, name)}
			if item := setup[part][name].New; item != "" {
				file.draft = path.Join("setup", name)
				if err := t.draftSetupFile(file.draft, item); err != nil {
					return err
				}
			}
			t.setup = append(t.setup, file)
		}
	}
	return nil
}

func (t *Transaction) draftSetupFile(name, item string) error {
	mode, content, _ := strings.Cut(item, " ")
	if mode == linkMode {
		t.drafts[name] = newFile{content: content, link: true}
		return nil
	}
	perm, err := strconv.ParseUint(mode, 8, 9)
	if err != nil {
		return errs.New(errs.Corrupt, "the saved copy of %q is damaged", path.Base(name))
	}
	t.drafts[name] = newFile{content: content, perm: uint32(perm)}
	return nil
}

func (t *Transaction) swapSetupFiles() error {
	common, folders := t.dir.Common, map[string]bool{}
	for _, file := range t.setup {
		folder := path.Dir(file.path)
		folders[folder] = true
		err := common.MakeDirs(folder)
		switch {
		case err != nil:
		case file.draft == "":
			err = common.Remove(file.path)
		default:
			err = common.Rename(t.folder+"/"+file.draft, file.path)
		}
		if err != nil && (file.draft != "" || !absent(err)) {
			return err
		}
	}
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		if err := common.SyncDir(folder); err != nil {
			return err
		}
	}
	return nil
}
