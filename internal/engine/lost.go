package engine

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/home"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/stage"
)

// A Lost is a workspace of the home whose folder, or whose .git, is gone. For a
// linked worktree only the Folder and the State are its own, and the rest is the store's.
type Lost struct {
	HomeEntry
	// OnlyGit is set if the folder is still there.
	OnlyGit bool `json:"only_git"`
	// Removed is set for a linked worktree that git no longer knows; see [Removed].
	Removed bool `json:"removed,omitempty"`
	// Last is the last checkpoint that had what is gone.
	Last Summary `json:"last"`
}

// ListLost returns the workspaces that could be recovered. It writes nothing. Beside
// the error of a store that cannot be read, it has those of the others.
func ListLost(ctx context.Context) ([]Lost, error) {
	entries, err := entriesAndAnnexes(ctx)
	all := []Lost{}
	for _, e := range entries {
		if !e.Annex() {
			lost, failed := lostIn(ctx, e)
			all, err = append(all, lost...), errors.Join(err, failed)
		}
	}
	// These come last, since a folder's present store goes before one that it once had.
	for _, e := range entries {
		var failed error
		all, failed = listRemoved(ctx, all, e)
		err = errors.Join(err, failed)
	}
	return all, cmp.Or(ctx.Err(), err)
}

func lostIn(ctx context.Context, e *home.Entry) (all []Lost, err error) {
	s, err := store.OpenHome(ctx, e.Dir.Root(), nil, time.Now)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	tx := s.Read(ctx)
	defer tx.End()
	add := func(id, folder string, state home.State, had func(*stage.Snapshot) bool) error {
		log, err := tx.Log(ctx, id)
		if err != nil {
			return err
		}
		last, err := lastWith(log, had)
		if last != nil {
			entry := describeEntry(ctx, e)
			entry.Folder, entry.State = folder, state
			all = append(all, Lost{HomeEntry: entry, OnlyGit: state != home.Gone, Last: SummaryOf(last)})
		}
		return err
	}
	folder, state := e.Locate()
	switch git := repositoryOf(ctx, folder); {
	case state == home.Unreachable:
	case state == home.Gone:
		err = add("", folder, state, hasFolder)
	case git == nil:
		_, err = owner.Open(ctx, folder)
		if errors.Is(err, owner.ErrNoRepository) {
			err = add("", folder, state, hasRepository)
		} else {
			err = nil // a .git that will not open is not gone
		}
	default:
		var worktrees []*owner.Checkout
		worktrees, err = git.DesertedWorktrees()
		for _, w := range worktrees {
			state := home.Present
			if w.Gone() {
				state = home.Gone
			}
			err = errors.Join(err, add(w.StateID(), w.Root(), state, hasFolder))
		}
	}
	return all, err
}

func hasFolder(s *stage.Snapshot) bool { return !s.Manifest.Missing }

func hasRepository(s *stage.Snapshot) bool { return s.Manifest.Head != "" || s.Manifest.Branch != "" }

// LastWhole returns the last checkpoint that had what live lacks of a folder: its
// repository if it had another before the present one, and else the folder itself.
func (tx *Tx) LastWhole(live *stage.Snapshot, folder fsguard.Address) (string, error) {
	now := live.Manifest.Repository(folder)
	var first map[string]uint64
	var err error
	if now.ID != "" && !now.Broken {
		first, err = tx.firstSeen(folder)
	}
	if err != nil {
		return "", err
	}
	// One that came after the present one and has gone again, as in a recovery, is not lost.
	present, known := first[now.ID]
	hasOther := func(s *stage.Snapshot) bool {
		was := s.Manifest.Repository(folder)
		return was.ID != "" && was.ID != now.ID && !was.Broken && (!known || first[was.ID] < present)
	}
	last, err := lastWith(tx.Log, hasOther)
	if last == nil && err == nil {
		// A folder that has been made again, by an editor say, is as empty as a missing one.
		holds := func(s *stage.Snapshot) bool {
			names, _ := s.Names(folder)
			return len(names) > 0
		}
		if !holds(live) {
			last, err = lastWith(tx.Log, holds)
		}
	}
	if last != nil || err != nil {
		return SummaryOf(last).ID, err
	}
	return "", errs.New(errs.NotFound, "there is nothing to recover: %q has lost neither its folder nor its .git since any checkpoint", filepath.Join(tx.Owner.Root(), string(folder))).
		WithHint("`sprawlctl restore ID PATH` puts back missing files, and `sprawlctl log` lists the checkpoints")
}

// firstSeen returns where in the ledger each sound repository of a folder first appears.
func (tx *Tx) firstSeen(folder fsguard.Address) (map[string]uint64, error) {
	first := map[string]uint64{}
	_, err := lastWhere(tx.Log, func(seq uint64, s *stage.Snapshot) bool {
		r := s.Manifest.Repository(folder)
		earlier, known := first[r.ID]
		if r.ID != "" && !r.Broken && (!known || seq < earlier) {
			first[r.ID] = seq
		}
		return false
	})
	return first, err
}

// lastWith returns the last checkpoint, of any run, that can be read and passes the
// test, or nil.
func lastWith(log *store.Log, test func(*stage.Snapshot) bool) (*history.Checkpoint, error) {
	return lastWhere(log, func(_ uint64, s *stage.Snapshot) bool { return test(s) })
}

func lastWhere(log *store.Log, test func(seq uint64, s *stage.Snapshot) bool) (last *history.Checkpoint, err error) {
	passes := func(c *history.Checkpoint) bool {
		s, err := log.Snapshot(c)
		return err == nil && test(c.Seq, s)
	}
	for cursor, err := range history.Series[history.Checkpoint](log.View, history.CursorKey(""), 0) {
		if err != nil {
			return nil, err
		}
		// One that repeats an earlier state within a second is listed only there.
		if (last == nil || cursor.Seq > last.Seq) && passes(cursor) {
			last = cursor
		}
		for c, err := range history.Series[history.Checkpoint](log.View, history.CheckpointsKey(cursor.Run), 0) {
			if err != nil {
				return nil, err
			}
			if last != nil && c.Seq < last.Seq {
				break
			}
			if passes(c) {
				last = c
				break
			}
		}
	}
	return last, nil
}

// pointToRecover gives another hint to the error of work that needs a repository, if
// the workspace has had one.
func (tx *Tx) pointToRecover(err error) error {
	if !errors.Is(err, owner.ErrNoRepository) {
		return tx.explainEmpty(err)
	}
	if tx.Owner.Gone() {
		return NeedFolder(tx.Owner)
	}
	last, _ := lastWith(tx.Log, hasRepository) // it only adds a hint
	if last == nil {
		return err
	}
	return errs.New(errs.CodeOf(err), "%w", err).WithHint("checkpoint %s had one: `sprawlctl recover` brings it back", history.Short(last.ID))
}

// explainEmpty gives another hint to the error of a search in a plain folder that has
// no history, which is all that a deleted git store leaves.
func (tx *Tx) explainEmpty(err error) error {
	if errs.CodeOf(err) != errs.NotFound {
		return err
	}
	_, plain := tx.Owner.Repository()
	count, unknown := tx.Count()
	if plain == nil || count > 0 || unknown != nil {
		return err
	}
	return errs.New(errs.NotFound, "%w", err).WithHint("this folder has no checkpoints; %s", GitStoreHint)
}
