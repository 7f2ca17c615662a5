package hook

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/timeline"
)

// A policy is what the settings say about hooks in one workspace.
type policy struct {
	off bool
	// mayAdopt is set if a plain folder can be given a store with nothing written in it.
	mayAdopt bool
	// wait is how long the first capture may hold up the agent.
	wait time.Duration
}

// adopts reports whether the host's hooks give a store to a plain folder that has none.
func (p policy) adopts(ctx context.Context, h *Host) bool { return p.mayAdopt && h.coversAll(ctx) }

// policyOf refuses, with a [Warning], a folder that is never a workspace.
func policyOf(ctx context.Context, folder string) (p policy, err error) {
	p.wait = 20 * time.Second
	o, err := engine.Locate(ctx, folder)
	if err != nil {
		return p, nil // opening it will say why, or find what it was deleted from
	}
	config := o.Dir().Config
	p.off, err = config.Bool("sprawl.hooksOff", false)
	if err != nil { // the last entry is no boolean, but a folder
		p.off = slices.ContainsFunc(config.All("sprawl.hooksOff"), func(entry string) bool { return names(entry, o.Root()) })
	}
	if p.off {
		return p, nil
	}
	err = owner.CheckRoot(o)
	if errors.Is(err, errs.Exhausted) {
		return p, Warning(fmt.Sprintf("nothing here can be undone, because %v; start the agent in a project's folder, "+
			"or silence this with `git config --global --add sprawl.hooksOff %s`", err, Quote(filepath.ToSlash(o.Root()))))
	} else if err != nil {
		return p, err
	}
	store, _ := config.Get("sprawl.store")
	p.mayAdopt = !strings.EqualFold(store, string(timeline.InGit))
	if text, set := config.Get("sprawl.hookWait"); set {
		p.wait, err = engine.ParseAge(text)
	}
	if err != nil {
		return p, errs.New(errs.Invalid, "sprawl.hookWait: %w", err).WithHint("set it with `git config sprawl.hookWait 20s`, or unset it")
	}
	return p, nil
}

// names reports whether an entry is root or, if it ends in "/*", a folder above that.
func names(entry, root string) bool {
	entry, below := strings.CutSuffix(entry, "/*")
	if home, err := os.UserHomeDir(); err == nil && (entry == "~" || strings.HasPrefix(entry, "~/")) {
		entry = home + entry[1:]
	}
	if !filepath.IsAbs(entry) {
		return false
	}
	inside, within := addressOf(filepath.Clean(entry), root)
	return within && below == (inside != "")
}
