package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/tailscale/hujson"

	"github.com/sprawlctl/sprawl/errs"
)

// A Check is what was found of one link in the chain from an agent to its checkpoints.
type Check struct {
	Name  string `json:"name"`
	Found string `json:"found"`
	Fault bool   `json:"fault"`
	// Mend is set for each fault, and for what may turn out to be one.
	Mend string `json:"mend,omitempty"`
}

// Faulty returns the check that an error stands for. mend serves if that has no hint.
func Faulty(name string, err error, mend string) Check {
	return Check{name, err.Error(), true, cmp.Or(errs.HintOf(err), mend)}
}

// Examine checks the workspace that dir is in, and there the hooks of each host that the
// user has. It writes nothing.
func Examine(ctx context.Context, dir string) ([]Check, error) {
	w, err := openStoreless(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	folder := Check{Name: "folder", Found: w.Root()}
	p, err := policyOf(ctx, dir)
	if _, refused := errors.AsType[Warning](err); refused {
		folder = Check{"folder", w.Root() + " is your home folder or the root of a filesystem, which hooks refuse", true, "start the agent in a project's folder"}
	} else if err != nil {
		folder = Faulty("folder", err, "correct the git config")
	} else if p.off {
		folder = Check{"folder", "sprawl.hooksOff turns the hooks off in " + w.Root(), true, "remove that entry, which `git config --show-origin --get-all sprawl.hooksOff` finds"}
	} else if capturing(ctx, w) {
		folder = Check{"folder", string(notYet), true, "wait for it"}
	}
	checks, known := []Check{folder}, readMemory(stateFolder(ctx, w))
	for _, h := range Hosts() {
		checks = append(checks, h.examine(ctx, w.Root(), known.Fired)...)
		if !folder.Fault && h.covers(ctx, w.Root()) && !p.adopts(ctx, h) && lacksStore(ctx, dir) {
			checks = append(checks, Check{h.Name, "this plain folder has no checkpoint, and its hooks cannot make the first", true, "run `sprawlctl checkpoint`"})
		}
	}
	if len(checks) == 1 {
		checks = append(checks, Check{"hooks", "no agent was found, and none has hooks", true, "run `sprawlctl hook install --user HOST`"})
	}
	for _, f := range remembered(ctx, w) {
		found := fmt.Sprintf("hooks have failed (%d in all), last at %s: %s", f.Count, f.Last.Local().Format(time.DateTime), f.Message)
		checks = append(checks, Check{cmp.Or(f.Host, "hooks"), found, true, cmp.Or(f.Hint, "mend the cause") + "; then run `sprawlctl doctor --clear`"})
	}
	return checks, nil
}

func lacksStore(ctx context.Context, dir string) bool {
	w, err := openWorkspace(ctx, dir, nil)
	if err == nil {
		defer w.Close()
	}
	return errors.Is(err, errs.NotFound)
}

func (h *Host) examine(ctx context.Context, root string, fired map[string]time.Time) (checks []Check) {
	var places []string
	for _, s := range h.levels(root) {
		if s.programs(ctx) != nil {
			places = append(places, s.shown)
		}
		if found, mend := s.fault(ctx); found != "" {
			checks = append(checks, Check{h.Name, s.shown + " " + found, true, mend})
		}
	}
	if h.shared != "" && places != nil {
		d, err := parseDocument(settingsFile{root: root, name: h.shared}.read(ctx))
		if err == nil && d.turnsHooksOff() != "" {
			checks = append(checks, Check{h.Name, h.shared + " turns all hooks off", true, "remove " + d.turnsHooksOff() + " from it"})
		}
	}
	where := "hooks in " + strings.Join(places, " and ")
	last, has := fired[h.Name]
	switch {
	case places == nil && h.Found(ctx):
		return append(checks, Check{h.Name, "it has no hooks", true, "run `sprawlctl hook install --user " + h.Name + "`"})
	case places == nil, checks != nil:
		return checks
	case !has:
		return []Check{{h.Name, where + ", which have not fired here yet", false, "if you have given it a prompt here, " + h.Next}}
	}
	return []Check{{Name: h.Name, Found: where + ", last fired here at " + last.Local().Format(time.DateTime)}}
}

// fault returns what keeps the hooks in a file from working, or "".
func (s settingsFile) fault(ctx context.Context) (found, mend string) {
	data, again := s.read(ctx), "run `"+s.installer()+"` again"
	if s.host.format != plugin {
		d, err := parseDocument(data)
		if err != nil {
			return "cannot be parsed: " + err.Error(), "correct it, and " + again
		}
		if setting := d.turnsHooksOff(); setting != "" {
			return "turns all hooks off", "remove " + setting + " from it"
		}
	}
	for _, program := range s.host.programsIn(data) {
		if _, err := exec.LookPath(program); err != nil {
			return "runs " + program + ", which is not found", again
		}
		if current, _ := s.host.with(data, program); current != nil {
			return "lacks some hooks, or has those of an earlier release", again
		}
		if checkout := s.checkout(ctx); checkout != nil && !s.user && !s.host.Tracked(ctx, s.root) {
			const inSight = "is in git's sight, so `git stash -u` would stop the hooks"
			if excluded, _ := checkout.Common.ReadFile(excludeFile); !strings.Contains(string(excluded), s.excludeComment()) {
				return inSight, again
			}
			if s.host.Unignored(ctx, s.root) {
				return inSight, "a line with ! in a .gitignore overrules info/exclude; ignore the file below that line"
			}
		}
	}
	return "", ""
}

// turnsHooksOff returns the host's own setting that does so, or "".
func (d *document) turnsHooksOff() string {
	is := func(v *hujson.Value, kind hujson.Kind) bool { return v != nil && v.Value.Kind() == kind }
	if is(member(d.top, "disableAllHooks"), 't') {
		return "disableAllHooks"
	}
	if config := member(d.top, "hooksConfig"); config != nil && is(member(config.Value, "enabled"), 'f') {
		return "hooksConfig.enabled"
	}
	return ""
}
