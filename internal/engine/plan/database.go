package plan

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/parallel"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/sqlite"
)

// A SQLite database is written whole or not at all, since a sidecar corrupts any
// content but the one that it was written for. Whatever stands in the way of one of
// its files is said of the main file.

// A database is the goals for a main file and its sidecars, in that order.
type database []Goal

// withDatabases returns the goals with one for every file of each database that they
// touch. A file that had none is expected to be as it is wanted.
func (p *Plan) withDatabases(ctx context.Context, goals []Goal) ([]Goal, error) {
	p.databases, p.partial = map[fsguard.Address]database{}, spared{}
	given := make(map[fsguard.Address]*Goal, len(goals))
	var mains []fsguard.Address
	for i, g := range goals {
		given[g.Path] = &goals[i]
		if g.Want.Kind == stage.File || g.Expect.Kind == stage.File || g.Expect.Kind == stage.LeftOut {
			mains = append(mains, sqlite.Main(g.Path))
		}
	}
	slices.Sort(mains)
	mains = slices.Compact(mains)
	found := make([]database, len(mains))
	err := parallel.Each(ctx, len(mains), func(i int) (err error) {
		found[i], err = p.databaseAt(mains[i], given)
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, db := range found {
		if db != nil {
			p.databases[mains[i]] = db
		}
	}
	goals = slices.DeleteFunc(slices.Clone(goals), func(g Goal) bool { return p.databases[sqlite.Main(g.Path)] != nil || isWALIndex(g) })
	for _, path := range slices.Sorted(maps.Keys(p.databases)) {
		goals = append(goals, p.databases[path]...)
	}
	return goals, nil
}

// isWALIndex reports whether a goal is for shared memory, whose coming and going is no news.
func isWALIndex(g Goal) bool {
	unsaved := func(n stage.Node) bool { return n.Kind == stage.Absent || n.Reason == stage.Temporary }
	return strings.HasSuffix(string(g.Path), sqlite.Index) && unsaved(g.Want) && unsaved(g.Expect)
}

// databaseAt returns nil unless path is a database that has, had or is to have a sidecar.
func (p *Plan) databaseAt(path fsguard.Address, given map[fsguard.Address]*Goal) (_ database, err error) {
	sidecars, db := false, make(database, 0, 3)
	for _, file := range sqlite.Files(path) {
		var g Goal
		found := given[file] != nil
		if found {
			g = *given[file]
		} else if p.move.Target.Manifest.Scope.Contains(file) {
			g.Want, err = p.move.Target.Node(file)
		}
		live, liveErr := p.Live.Node(file)
		if err != nil || liveErr != nil || g.Want.Kind == stage.Folder || live.Kind == stage.Folder {
			return nil, cmp.Or(err, liveErr)
		}
		// Of a file that was saved by name, the target may know nothing more.
		if file != path && g.Want.Inside && db[0].Want.Kind != stage.LeftOut {
			g.Want = stage.Node{}
		}
		if !found {
			g.Path, g.Expect = file, g.Want
		}
		// An interrupted attempt may have stopped while the main file was away.
		if file == path && p.move.Resume != nil && live.Kind == stage.Absent {
			g.Expect = live
		}
		sidecars = sidecars || file != path && (g.Want.Kind != stage.Absent || g.Expect.Kind != stage.Absent || live.Kind != stage.Absent)
		db = append(db, g)
	}
	if !sidecars || !p.isDatabase(db) {
		return nil, nil
	}
	return slices.Clone(db), nil // so that only a database costs an allocation
}

// isDatabase goes by the content of the files, as they are or as they are wanted.
func (in *Planner) isDatabase(db database) bool {
	return sqlite.Found(in.Root.Open, db[0].Path) || slices.ContainsFunc(db, in.wantsDatabase)
}

func (in *Planner) wantsDatabase(g Goal) bool {
	if g.Want.Kind != stage.File {
		return false
	}
	content, err := in.source().Open(g.Want)
	if err != nil {
		return true // so that nothing is written without it
	}
	defer content.Close()
	start, err := io.ReadAll(io.LimitReader(content, sqlite.MagicSize))
	return err != nil || sqlite.Magic(start)
}

// checkDatabases finds those that would not come out whole.
func (p *Plan) checkDatabases() error {
	for path, db := range p.databases {
		if !p.writesAny(db) {
			continue
		}
		for _, g := range db {
			live, err := p.Live.Node(g.Path)
			if err != nil {
				return err
			}
			if g.Path == path {
				p.noteIgnored(g, live)
			}
			p.checkMember(path, g, live)
		}
	}
	return nil
}

func (p *Plan) checkMember(db fsguard.Address, g Goal, live stage.Node) {
	_, written := p.writes[g.Path]
	c, conflicts := p.conflicts[g.Path]
	switch {
	case conflicts && g.Path != db:
		delete(p.conflicts, g.Path)
		p.conflict(db, c.Kind, "%s: %s", g.Path.Base(), c.Detail)
	case written, conflicts, live == g.Want && !live.Inside, p.Live.Same(live, g.Want) && live.Stored():
	case g.Want.Kind == stage.LeftOut && !isEmpty(g.Want):
		p.partial[db] = history.Left{Path: db, Reason: g.Want.Reason, Lost: true, Detail: g.Path.Base() + " was not saved"}
	case live.Kind == stage.LeftOut && !isEmpty(live) && p.occupied(g.Path) && !(g.Want.Stored() && p.holds(g.Path, g.Want)):
		p.conflicts[db] = Conflict{Path: db, Kind: Unrecoverable, Detail: g.Path.Base() + " cannot be saved (" + string(live.Reason) + ")"}
	}
}

// isEmpty reports whether a file that was left out is known to have nothing in it.
func isEmpty(n stage.Node) bool { return n.Size == 0 && n.Mtime != 0 && !n.Inside }

func (p *Plan) writesAny(db database) bool {
	return slices.ContainsFunc(db, func(g Goal) bool { return p.replaces(g.Path) })
}

// replaces reports whether the plan changes more of a path than its mode.
func (p *Plan) replaces(path fsguard.Address) bool {
	w, written := p.writes[path]
	return written && !p.modeOnly(w)
}

// lateDatabases adds to late those that a program has opened, or that have changed
// in a file which the plan does not write, since the plan was made.
func (p *Plan) lateDatabases(late spared) {
	for path, db := range p.databases {
		changed := func(g Goal) bool {
			_, written := p.writes[g.Path]
			return !written && (g.Want.Kind == stage.Absent && p.hasContent(g.Path) || g.Want.Stored() && !p.holds(g.Path, g.Want))
		}
		if p.writesAny(db) && (len(p.stayInUse([]fsguard.Address{path})) > 0 || slices.ContainsFunc(db, changed)) {
			late[path] = history.Left{Path: path, Reason: stage.Reason(InUse), Detail: "a program used it while the restore was starting"}
		}
	}
}

func (p *Plan) hasContent(path fsguard.Address) bool {
	st, _ := p.Root.Lstat(path)
	return st.Size > 0
}

// withdrawDatabases durably removes each main file that is to change along with a
// sidecar, and marks it to be written last. Wherever a crash then falls, SQLite finds
// the old database, the new one or none.
func (p *Plan) withdrawDatabases(batch *fsguard.Batch, edits []edit) error {
	withdrawn := false
	for i := range edits {
		e := &edits[i]
		if db := p.databases[e.Path]; db == nil || !p.replaces(e.Path) || !p.writesAny(db[1:]) {
			continue
		}
		err := batch.Remove(e.Path, e.was)
		if err != nil {
			return err
		}
		e.was, e.last, withdrawn = fsguard.Stat{}, true, true
	}
	if !withdrawn {
		return nil
	}
	return batch.Commit()
}
