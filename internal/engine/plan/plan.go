package plan

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitstate"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/lfs"
)

// A Planner has what every plan is checked against.
type Planner struct {
	Root   *fsguard.Root
	Folder Folder
	// Live is a capture of Root that covers the goals.
	Live    *stage.Snapshot
	Store   *store.Tx
	Vault   gitstate.Vault
	Dir     *owner.GitDir
	Now     time.Time // for reflogs
	Head    owner.Head
	Strict  bool // a hard-linked file is a conflict
	Swapped bool // another folder has taken the workspace's place
	// MaxChanges and MaxConflicts bound the lists of a preview.
	MaxChanges, MaxConflicts int64

	origin *Origin // of the move in hand
}

// A Plan is a move checked against the live workspace. It is good for as long
// as its transaction.
type Plan struct {
	Preview
	// Described is the whole list, of which the preview's Changes are the first.
	Described []Change

	*Planner
	move        Move
	index       *savedIndex // to install
	refs        *gitstate.Plan
	gift        *store.Gift // what the workspace's repository needs for that
	replenished bool        // see [Planner.fitIndex]
	// writes holds each path's live state, From, and its wanted one, To.
	writes    map[fsguard.Address]stage.Delta
	conflicts map[fsguard.Address]Conflict
	// onFolders are conflicts on folders, which count only if no file explains them.
	onFolders []Conflict
	general   []Conflict
	left      []history.Left
	passed    spared
	linked    map[fsguard.Address]bool // the hard-linked files among the writes
	// ignored has the reason for each goal that concerns an ignored path.
	ignored map[fsguard.Address]stage.Reason
	// vanished are the goals for what was never saved and is gone, by its mtime.
	vanished  map[int64]Goal
	unseen    map[fsguard.Address]stage.Node // as the target has them; see [Unseen]
	available map[pack.ID]bool               // in the vault
	databases map[fsguard.Address]database   // by main file
	partial   spared                         // the databases of which the target lacks a file
	merged    map[fsguard.Address][]byte     // the content of the writes that no checkpoint has
	// inside is what is to be taken back in the repositories that stay. Of those that are
	// apart, which came or went, replaced has the ones that the plan can see to.
	inside   gitstate.Change
	apart    map[fsguard.Address]bool
	replaced map[fsguard.Address]replacement
	refills  []refill
	// opens are the changes of mode that make closed paths readable.
	opens []stage.Delta
	// respelled are the paths that replace the same name in another case.
	respelled []fsguard.Address
}

// Plan works out what a move would write. It only reads. Conflicts are in the
// plan's preview, and are not an error.
func (in *Planner) Plan(ctx context.Context, move Move) (*Plan, error) {
	in.origin = move.origin
	passed, available := spared{}, map[pack.ID]bool{}
	for {
		p := &Plan{
			Planner: in, move: move, linked: map[fsguard.Address]bool{}, left: passed.list(),
			writes: make(map[fsguard.Address]stage.Delta, len(move.Goals)), conflicts: map[fsguard.Address]Conflict{},
			ignored: map[fsguard.Address]stage.Reason{}, vanished: map[int64]Goal{}, available: available,
			merged: map[fsguard.Address][]byte{}, unseen: map[fsguard.Address]stage.Node{},
		}
		if err := p.check(ctx, passed); err != nil {
			return nil, err
		}
		again, err := p.spare(passed)
		if err != nil {
			return nil, err
		}
		if !again {
			p.passed = passed
			p.summarize()
			return p, nil
		}
	}
}

// check finds the writes and conflicts of every goal that is not passed over.
func (p *Plan) check(ctx context.Context, passed spared) error {
	if err := p.planRepositories(ctx); err != nil {
		return err
	}
	if folder := p.move.mends; folder != nil {
		if err := p.mendUnseen(ctx, *folder); err != nil {
			return err
		}
	}
	for _, step := range p.move.Git {
		p.left = append(p.left, step.Worktrees...)
	}
	goals, err := p.planOpens()
	if err == nil {
		goals, err = p.withDatabases(ctx, goals)
	}
	if err != nil {
		return err
	}
	for _, g := range goals {
		if _, pass := passed[g.Path]; pass {
			continue
		}
		if err := errors.Join(p.consider(g), ctx.Err()); err != nil {
			return err
		}
	}
	p.nameUnseen()
	for _, check := range []func() error{p.checkFolders, p.checkOwnFolder, p.checkOpened, p.checkWays, p.checkDatabases, p.checkWriters, p.checkCase, p.checkLinks, p.checkContent, p.checkRoot} {
		if err := check(); err != nil {
			return err
		}
	}
	return p.checkGit(ctx)
}

// summarize fills in the preview.
func (p *Plan) summarize() {
	writes := append(p.Writes(), p.opens...)
	slices.SortFunc(writes, stage.ByPath)
	digest := sha256.New()
	var line []byte
	for _, w := range writes {
		if w.From.Private != "" {
			// Its name in the vault is another once the travel has made the first key.
			st, _ := p.Root.Lstat(w.Path)
			w.From.ID, w.From.Mtime = pack.ID{}, st.Mtime
		}
		line = append(append(line[:0], w.Path...), 0)
		line = appendNode(appendNode(line, w.From), p.origin.steady(w))
		digest.Write(line)
	}
	p.Index = p.index != nil
	fmt.Fprintln(digest, p.Index)
	for _, m := range p.Git {
		fmt.Fprintf(digest, "%q\n", []string{string(m.Repo), m.Name, m.From, m.To, m.Text})
	}
	p.Digest = hex.EncodeToString(digest.Sum(nil)[:16])
	conflicts := slices.SortedFunc(maps.Values(p.conflicts), func(a, b Conflict) int { return cmp.Compare(a.Path, b.Path) })
	p.Described = p.describe(writes)
	p.Changes, p.ChangeCount = capped(p.Described, p.MaxChanges)
	p.Conflicts, p.ConflictCount = capped(append(p.general, conflicts...), p.MaxConflicts)
	p.Left, p.LeftCount = cappedLeft(p.left, p.MaxChanges)
}

// appendNode gives different nodes different bytes, in a tenth of the time that fmt takes.
func appendNode(b []byte, n stage.Node) []byte {
	b = append(append(b, n.ID[:]...), byte(n.Kind))
	for _, number := range [...]int64{int64(n.Perm), n.Size, n.Mtime} {
		b = binary.AppendVarint(b, number)
	}
	for _, flag := range [...]bool{n.LFS, n.IsFolder, n.Inside, n.Closed} {
		b = strconv.AppendBool(b, flag)
	}
	for _, why := range [...]stage.Reason{n.Private, n.Reason} {
		b = append(append(b, why...), 0)
	}
	return b
}

// Paths returns the paths that the plan writes, in no order. It is never nil.
func (p *Plan) Paths() []fsguard.Address {
	return slices.AppendSeq(p.Opened(), maps.Keys(p.writes))
}

// Writes returns, in byte order, each path that the plan writes: From is what stands
// there, and To what will.
func (p *Plan) Writes() []stage.Delta { return p.sortedIf(func(stage.Delta) bool { return true }) }

// sortedIf returns the writes that are wanted, by path. It sorts the paths, which are
// far less to move.
func (p *Plan) sortedIf(wanted func(stage.Delta) bool) []stage.Delta {
	paths := make([]fsguard.Address, 0, len(p.writes))
	for path, w := range p.writes {
		if wanted(w) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	writes := make([]stage.Delta, len(paths))
	for i, path := range paths {
		writes[i] = p.writes[path]
	}
	return writes
}

// conflict records the first conflict found at a path.
func (p *Plan) conflict(path fsguard.Address, kind ConflictKind, format string, args ...any) {
	c := Conflict{Path: path, Kind: kind, Detail: fmt.Sprintf(format, args...)}
	if path == "" {
		p.general = append(p.general, c)
	} else if _, known := p.conflicts[path]; !known {
		p.conflicts[path] = c
	}
}

// consider is the three-way comparison of one path.
func (p *Plan) consider(g Goal) error {
	live, err := p.Live.Node(g.Path)
	if live.Kind == stage.Sparse && live == g.Expect && !(stage.Delta{From: g.Want, To: live}).SparseOnly() {
		live, g.Expect = stage.Node{}, stage.Node{}
	}
	if err == nil && p.move.Merge && live.Kind != stage.LeftOut && !p.Live.Same(live, g.Want) {
		g, err = p.weave(g, live)
	}
	if err != nil || p.Live.Same(live, g.Want) || p.savedLate(g.Path, g.Want, live) || live.Kind == stage.Sparse || g.Want.Kind == stage.Sparse {
		return err
	}
	if leaves, err := p.leavesOtherVCS(g, live); leaves || err != nil {
		return err
	}
	p.noteIgnored(g, live)
	switch {
	case g.Want.Kind == stage.LeftOut && live.Inside && p.stillThere(g.Path, g.Want):
		return nil
	case g.Want.Kind == stage.LeftOut:
		p.noteUnseen(g, live)
		if live.Kind == stage.Absent && g.Want.Mtime != 0 && !g.Want.Inside {
			p.vanished[g.Want.Mtime] = g
		}
		// A file that has merely stopped being ignored has lost nothing.
		if lost := !live.Stored() || g.Want.Reason.LowersGrade(); !g.Want.Inside && (live.Kind != stage.Folder || !g.Want.IsFolder) {
			// Version 1 does not tell a .env from output, so its loss is not played down.
			rebuilt := g.Want.Rebuilt() && (!lost || p.move.Target.Manifest.Version != 1)
			p.left = append(p.left, history.Left{Path: g.Path, Reason: g.Want.Reason, Lost: lost, Rebuilt: rebuilt})
		}
		return nil
	case live.Kind == stage.LeftOut:
		return p.considerUnsaved(g, live)
	case live.Kind == stage.Folder && g.Want.Kind == stage.Folder && g.Expect.Kind != stage.Folder && p.move.Resume == nil:
		return nil // someone has made it meanwhile, and its permissions are theirs
	}
	p.writes[g.Path] = stage.Delta{Path: g.Path, From: live, To: g.Want}
	switch c := p.drift(g, live); {
	case c.Kind == "":
	case live.Kind == stage.Folder && g.Want.Kind == stage.Absent, live.Kind == stage.Absent && g.Want.Kind == stage.Folder:
		p.onFolders = append(p.onFolders, c)
	default:
		p.conflicts[g.Path] = c
	}
	return nil
}

// savedLate reports whether live is the very file that a checkpoint left out, as
// for lack of room. Its size and time are all that was kept of it then.
func (p *Plan) savedLate(path fsguard.Address, then, live stage.Node) bool {
	if then.Kind != stage.LeftOut || then.Mtime == 0 || then.Inside || live.Kind != stage.File {
		return false
	}
	st, err := p.Root.Lstat(path)
	return err == nil && st.Size == then.Size && st.Mtime == then.Mtime
}

// stillThere asks the disk whether what a checkpoint left out is at path, as far as that
// checkpoint knew it. No capture says so once a folder above is left out too.
func (p *Plan) stillThere(path fsguard.Address, then stage.Node) bool {
	st, err := p.Root.Lstat(path)
	if err != nil || st.Kind == fsguard.Missing || then.IsFolder != (st.Kind == fsguard.Folder) {
		return false
	}
	return then.Rebuilt() || st.Mtime == then.Mtime && (then.IsFolder || st.Size == then.Size)
}

// drift returns the conflict, if any, of writing over live.
func (p *Plan) drift(g Goal, live stage.Node) Conflict {
	// A folder gets its permissions last, and a swap passes through absence.
	halfway := live.Kind == stage.Folder || live.Kind == stage.Absent && g.Want.Kind != g.Expect.Kind
	switch {
	case g.Contested != "":
		return Conflict{Path: g.Path, Kind: ExternalChange, Detail: g.Contested, Step: g.Rival}
	case p.Live.Same(live, g.Expect), p.savedLate(g.Path, g.Expect, live), halfway && p.move.Resume != nil:
		return Conflict{}
	case live.Kind == stage.Link && g.Expect.Kind != stage.Link:
		return Conflict{Path: g.Path, Kind: RedirectedPath, Detail: "a link stands there now"}
	case live.Kind == stage.Absent:
		if _, err := p.Root.Lstat(g.Path); errors.Is(err, errs.Alias) {
			return Conflict{Path: g.Path, Kind: RedirectedPath, Detail: "a folder above it is a link now"}
		}
		return Conflict{Path: g.Path, Kind: ExternalChange, Detail: "it has been deleted since"}
	case g.Expect.Kind == stage.Absent:
		return Conflict{Path: g.Path, Kind: ExternalChange, Detail: "something else has been put there"}
	}
	return Conflict{Path: g.Path, Kind: ExternalChange, Detail: "it has been changed since"}
}

// considerUnsaved handles a path that the live capture left out, and so has to
// be looked at on disk.
func (p *Plan) considerUnsaved(g Goal, live stage.Node) error {
	st, err := p.Root.Lstat(g.Path)
	discard := slices.Contains(p.move.Discard, g.Path) && (st.Kind == fsguard.File || st.Kind == fsguard.Link)
	write := stage.Delta{Path: g.Path, From: live, To: g.Want}
	switch {
	case g.Want.Kind == stage.Absent && !discard:
		// A name with a token in it is listed masked, and so is not found.
		if st.Kind != fsguard.Missing || err != nil || live.Reason == stage.Sensitive && !live.Inside {
			p.left = append(p.left, history.Left{Path: g.Path, Reason: live.Reason, Rebuilt: live.Rebuilt()})
		}
		return nil
	case g.Want.Kind == stage.Folder && st.Kind == fsguard.Folder:
		return nil
	case live.Reason == stage.Junction, errors.Is(err, errs.Alias):
		p.conflict(g.Path, RedirectedPath, "a link is in the way")
	case err != nil, live.Reason == stage.Worktree:
		p.conflict(g.Path, Unrecoverable, "it lies in a folder that cannot be saved (%s)", live.Reason)
	case st.Kind == fsguard.Missing:
		write.From = stage.Node{}
	case g.Want.Stored() && p.holds(g.Path, g.Want):
		return nil
	case !discard:
		p.conflict(g.Path, Unrecoverable, "what stands there cannot be saved (%s)", live.Reason)
	}
	p.writes[g.Path] = write
	return nil
}

// checkContent refuses a target whose content is gone before anything is written.
func (p *Plan) checkContent() error {
	writes := p.sortedIf(func(w stage.Delta) bool {
		return w.To.Stored() && w.To.Private == "" && w.To.ID != w.From.ID && p.merged[w.Path] == nil && !p.origin.has(w.To)
	})
	ids := make([]pack.ID, len(writes))
	for i, w := range writes {
		ids[i] = w.To.ID
	}
	lacking, err := p.Store.Objects.Lacking(ids)
	if err != nil {
		return err
	}
	for _, w := range writes {
		if lacking[w.To.ID] {
			return errs.New(errs.Precondition, "the checkpoint is unavailable: the content of %q is gone", w.Path).
				WithHint("`sprawlctl verify` names the damage")
		}
		if _, rebuilt := p.replaced[""]; !w.To.LFS || rebuilt {
			continue
		}
		if pointer, ok := lfs.Read(p.Store.Objects, w.To.ID); !ok || !pointer.In(p.Dir.LFS()) {
			return errs.New(errs.Precondition, "the local LFS store no longer has the content of %q", w.Path).WithHint("run `git lfs fetch --all`")
		}
	}
	return nil
}
