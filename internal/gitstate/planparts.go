package gitstate

import (
	"cmp"
	"errors"
	"maps"
	"strconv"
	"strings"

	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

func (r *repoPlan) load(name pack.ID) ([]byte, error) {
	if r.vault == nil || name.IsZero() {
		return nil, errors.New("the vault was off or full")
	}
	return r.vault.Read(name)
}

func (r *repoPlan) loadFiles(name pack.ID) (map[string]string, error) {
	data, err := r.load(name)
	files, ok := splitFiles(data)
	if !ok {
		err = errors.New("its copy is damaged")
	}
	return files, err
}

func (r *repoPlan) planOperation() {
	s, now := r.change.operation, r.live.operation
	if s == nil {
		return
	}
	// After a crash some parts are old, some new and some missing.
	goneOn := s.before.is(s.after) && !now.is(s.before)
	for name, digest := range now.parts {
		goneOn = goneOn || digest != s.before.parts[name] && digest != s.after.parts[name]
	}
	var files map[string]string
	switch {
	case s.broken:
		r.conflict(GoneOn, "a git operation began, went on or ended between the steps")
		return
	case goneOn && len(now.parts) == 0:
		r.conflict(GoneOn, "the %s has ended since", s.after.name)
		return
	case goneOn:
		r.conflict(GoneOn, "a git %s has begun or gone on since; finish or abort it first", now.name)
		return
	case now.is(s.before):
		return
	case len(s.before.parts) > 0:
		var err error
		files, err = r.loadFiles(s.before.saved)
		if err != nil {
			r.conflict(Unsaved, "the %s cannot come back: %v", s.before.name, err)
			return
		}
	}
	r.move(Move{Kind: Operation, From: now.name, To: s.before.name}, s.before.needs...)
	r.edit.Operation = func(found owner.OperationFiles) (owner.OperationFiles, error) {
		if !maps.Equal(digestParts(found), now.parts) {
			return nil, owner.ChangedMeanwhile("the operation under way")
		}
		return files, nil
	}
}

// planSettings lets a branch's settings come and go with it, whatever they are by now.
func (r *repoPlan) planSettings() {
	onDisk, err := r.dir.BranchSettings(&owner.Stamps{}) // unmasked
	if err != nil {
		r.conflict(Unreadable, "%v", err)
	}
	names := keys(r.change.settings, nil)
	for name, s := range r.change.refs {
		if _, ok := r.change.settings[name]; !ok && s.before == "" && s.after != "" && onDisk[name] != "" {
			names = append(names, name) // it has been given an upstream since
		}
	}
	for _, name := range names {
		s, now, whole := r.change.settings[name], r.live.settings[name], r.change.comesOrGoes(name)
		text := s.before.text
		switch {
		case now.text == text, !whole && sameUpstream(now, s.before):
			continue
		case !whole && (s.broken || !sameUpstream(now, s.after)):
			r.conflict(Moved, "the upstream of %s has been changed since", short(name))
			continue
		case s.before.private:
			data, err := r.load(s.before.saved)
			if err != nil {
				r.Left = append(r.Left, Conflict{r.folder, Unsaved, "the settings of " + short(name) + " hold a secret and cannot come back: " + err.Error()})
				continue
			}
			text = string(data)
		}
		r.edit.Settings[name] = owner.Swap{Old: onDisk[name], New: text}
		if ref := r.edit.Refs[name]; !whole || ref.Old == ref.New {
			r.move(Move{Kind: Upstream, Name: name})
		}
	}
}

func (r *repoPlan) planStash() {
	now := stackOf(r.live.stash)
	next := now.reversed(r.change.stashes)
	if len(r.change.stashes) == 0 || next.is(now) {
		return
	}
	var needs []string
	for i, e := range next {
		if now.find(e) >= 0 {
			continue
		}
		needs = append(needs, e.ID)
		// What was masked is in the commit too.
		if start, _, masked := strings.Cut(e.Message, "[redacted]"); masked {
			_, message, _ := strings.Cut(string(r.history.content(keyOf(e.ID))), "\n\n")
			if message != "" && strings.HasPrefix(message, start) {
				next[i].Message = strings.Join(strings.Fields(message), " ")
			}
		}
	}
	r.move(Move{Kind: Stash, Return: len(needs), Leave: len(now.without(next))}, needs...)
	r.edit.Stash = func(entries []owner.LogEntry) (will []owner.LogEntry, _ error) {
		found := stackOf(entries)
		if !found.is(now) {
			return nil, owner.ChangedMeanwhile("the stash")
		}
		for _, e := range next {
			if at := found.find(e); at >= 0 {
				e = found[at] // unmasked
			}
			will = append(will, e.LogEntry)
		}
		return will, nil
	}
}

func (r *repoPlan) planIndex() {
	s, now := r.change.index, r.live.index.entries
	if s == nil || now == s.before.entries {
		return
	}
	if now != s.after.entries {
		r.conflict(Staged, "something else has been staged or unstaged since")
		return
	}
	file, err := r.loadIndex(s.before)
	switch {
	case err == nil:
		r.edit.Index, r.edit.Entries = &file, now
		r.move(Move{Kind: Index}, s.before.needs...)
	case r.change.operation == nil:
		r.Left = append(r.Left, Conflict{r.folder, Unsaved, "the index cannot come back: " + err.Error()})
	default: // HEAD would move from under it
		r.conflict(Unsaved, "the index cannot come back: %v", err)
	}
}

func (r *repoPlan) loadIndex(saved index) (gitindex.File, error) {
	files, err := r.loadFiles(saved.saved)
	file := gitindex.File{SHA256: r.dir.SHA256}
	if err != nil || files["index"] == "" {
		return file, err
	}
	file.Data, file.Shared = []byte(files["index"]), []byte(files["shared"])
	file.Mtime, _ = strconv.ParseInt(files["mtime"], 10, 64) // 0 vouches for no file
	file.SharedName, err = file.Link()
	_, decodeErr := file.Decode()
	return file, cmp.Or(err, decodeErr)
}
