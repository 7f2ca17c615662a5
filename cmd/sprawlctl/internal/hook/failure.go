package hook

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/scan"
)

// A Failure is the latest time that a host's hooks did not do their work.
type Failure struct {
	// Host is empty if the command line named none that is known.
	Host    string    `json:"host"`
	Code    errs.Code `json:"code"`
	Message string    `json:"message"`
	Hint    string    `json:"hint"`
	// Count is how many have failed from First to Last. All three are zero for
	// hooks that cannot start.
	Count int       `json:"count"`
	First time.Time `json:"first,omitzero"`
	Last  time.Time `json:"last,omitzero"`
}

// Remember records that a hook failed in the workspace that dir is in, if there
// is one. It returns the failure with any secret masked.
func Remember(ctx context.Context, host, dir string, cause error) error {
	ctx = context.WithoutCancel(ctx)
	scanner, err := scan.New(scan.Options{})
	if err != nil {
		return err
	}
	if _, err := Lookup(host); err != nil {
		host = ""
	}
	now := time.Now().UTC().Truncate(time.Second)
	f := Failure{
		Host: host, Code: errs.CodeOf(cause), Message: scanner.Mask(cause.Error()), Hint: scanner.Mask(errs.HintOf(cause)),
		Count: 1, First: now, Last: now,
	}
	masked := error(errs.New(f.Code, "%s", f.Message).WithHint("%s", f.Hint))
	// The caller reports the cause, which matters more than a failure to note it.
	if w, err := openWorkspace(ctx, surviving(ctx, dir), func(what string) { masked = adding(masked, what) }); err == nil {
		defer w.Close()
		_ = guarded(ctx, func() error { return note(ctx, w, f) })
	}
	return masked
}

// adding appends a remark to a failure, since a hook has only one line.
func adding(err error, remark string) error {
	return errs.New(errs.CodeOf(err), "%v; %s", err, remark).WithHint("%s", errs.HintOf(err))
}

func openWorkspace(ctx context.Context, dir string, say func(string)) (*engine.Workspace, error) {
	return engine.Open(ctx, dir, engine.Options{MustExist: true}, engine.Placing{Say: say})
}

func (f Failure) addTo(all []Failure) []Failure {
	if i := slices.IndexFunc(all, func(old Failure) bool { return old.Host == f.Host }); i >= 0 {
		f.Count, f.First = all[i].Count+1, all[i].First
		all = slices.Delete(all, i, i+1)
	}
	return slices.Insert(all, 0, f)
}

// Failures returns what is wrong with the hooks of the workspace that dir is
// in: those whose program is missing, then those remembered, newest first. A
// later success clears nothing, since it does not bring back the missed steps.
func Failures(ctx context.Context, dir string) ([]Failure, error) {
	all := []Failure{}
	w, err := openWorkspace(ctx, dir, nil)
	if errors.Is(err, errs.NotFound) {
		return all, nil
	} else if err != nil {
		return nil, err
	}
	defer w.Close()
	for _, h := range Hosts() {
		for _, s := range h.levels(w.Root()) {
			for _, program := range s.programs(ctx) {
				if _, err := exec.LookPath(program); err != nil {
					all = append(all, Failure{
						Host: h.Name, Code: errs.NotFound, Message: fmt.Sprintf("%s runs %s, which is not found", s.shown, program),
						Hint: fmt.Sprintf("run `%s` again", s.installer()),
					})
				}
			}
		}
	}
	return append(all, remembered(ctx, w)...), nil
}

// Forget clears the remembered failures of the workspace that dir is in: those of the
// hosts given, and those of no host.
func Forget(ctx context.Context, dir string, hosts ...*Host) error {
	w, err := openStoreless(ctx, dir)
	if err != nil {
		return err
	}
	defer w.Close()
	others := func(all []Failure) []Failure {
		return slices.DeleteFunc(all, func(f Failure) bool {
			return f.Host == "" || slices.ContainsFunc(hosts, func(h *Host) bool { return h.Name == f.Host })
		})
	}
	for _, folder := range failureFolders(ctx, w) {
		if len(readFailures(folder)) > 0 {
			err = errors.Join(err, amendFailures(ctx, folder, others))
		}
	}
	return err
}

// openStoreless neither needs a store nor makes one: hooks may precede or outlive it.
func openStoreless(ctx context.Context, dir string) (*engine.Workspace, error) {
	o, err := engine.Locate(ctx, dir)
	if err != nil {
		return nil, err
	}
	return engine.OpenOwner(ctx, o, engine.Options{}, engine.Placing{})
}
