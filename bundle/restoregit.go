package bundle

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitdir"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/record"
	"github.com/sprawlctl/sprawl/pack"
)

// writeHistory fills the new repository.
func (r *restorer) writeHistory(ctx context.Context) error {
	if err := r.importHistory(ctx, r.ws.Objects); err != nil {
		return err
	}
	var shallow []byte
	for _, id := range r.history.shallow {
		shallow = fmt.Appendln(shallow, id)
	}
	if shallow != nil {
		if err := r.git.Git.WriteFile("shallow", shallow, 0o666); err != nil {
			return err
		}
	}
	if err := r.history.refs.write(r.git); err != nil {
		return err
	}
	return errors.Join(r.writeSettings(), r.logStash())
}

// logStash gives refs/stash the log entry without which git stash does not see it.
func (r *restorer) logStash() error {
	id, found, err := r.git.Ref(stashRef)
	if !found || err != nil {
		return err
	}
	stash, err := r.ws.Objects.Commit(id)
	if err != nil {
		return blame(refsFile, err)
	}
	title, _, _ := strings.Cut(stash.Message, "\n")
	entry := fmt.Appendf(nil, "%s %s %s <%s> %d +0000\t%s\n", pack.ID{}, id, record.DefaultActor, record.Email, r.ws.Now().Unix(), title)
	return r.git.Git.WriteFile("logs/"+stashRef, entry, 0o666)
}

// writeSettings puts the manifest's settings in the config of the new
// repository, which has one section.
func (r *restorer) writeSettings() error {
	settings := map[string]string{}
	maps.Copy(settings, r.m.Config)
	// Executable bits mean something only if they do at both ends.
	if settings["core.filemode"] == "true" {
		delete(settings, "core.filemode")
	}
	if r.sparse() {
		settings["core.sparsecheckout"] = "true"
	}
	if len(settings) == 0 {
		return nil
	}
	config, err := r.git.Git.ReadFile("config")
	if err != nil {
		return err
	}
	lines := slices.Collect(strings.Lines(string(config)))
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		lead := "\t" + strings.TrimPrefix(key, "core.") + " = "
		lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, lead) })
		lines = append(lines, lead+settings[key]+"\n")
	}
	return r.git.Git.WriteFile("config", []byte(strings.Join(lines, "")), 0o666)
}

// sparse reports whether a skip-worktree path is not among the files. Outside a
// sparse checkout it would count as deleted.
func (r *restorer) sparse() bool {
	absent := map[fsguard.Address]bool{}
	for _, path := range r.m.SkipWorktree {
		absent[cityFolder.Join(string(path))] = true
	}
	for _, f := range r.files {
		delete(absent, f.Path)
	}
	return len(absent) > 0
}

// writeIndex stages HEAD. An entry gets stat data only if its file holds that
// very blob. Without, git compares the content, as it must for a file that was
// edited or whose line endings were converted.
func (r *restorer) writeIndex() error {
	head, err := r.git.Head()
	if err != nil || head.Commit.IsZero() {
		return err
	}
	commit, err := r.ws.Objects.Commit(head.Commit)
	if err != nil {
		return err
	}
	skipped := make(map[fsguard.Address]bool, len(r.m.SkipWorktree))
	for _, path := range r.m.SkipWorktree {
		skipped[path] = true
	}
	index := gitdir.Index{Entries: make([]gitdir.IndexEntry, 0, len(r.written))}
	var add func(tree pack.ID, at fsguard.Address, skip bool) error
	add = func(tree pack.ID, at fsguard.Address, skip bool) error {
		entries, err := r.ws.Objects.Tree(tree)
		for i := 0; i < len(entries) && err == nil; i++ {
			e := entries[i]
			path := at.Join(e.Name)
			if e.Mode == filemode.Dir {
				err = add(e.ID, path, skip || skipped[path])
				continue
			}
			entry := gitdir.IndexEntry{Path: string(path), Mode: e.Mode, ID: e.ID, SkipWorktree: skip || skipped[path]}
			if file := r.written[path]; file.id == e.ID {
				entry.Stat = file.stat
			}
			index.Entries = append(index.Entries, entry)
			err = r.checkIndexSize(len(index.Entries))
		}
		return err
	}
	if err := add(commit.Tree, "", false); err != nil {
		return err
	}
	raw, err := index.Encode()
	if err != nil {
		return err
	}
	_, err = r.site.create(".git/index", plainPerm, writing(raw.Data))
	return err
}

// checkIndexSize stops at a tree that names the same subtrees over and over,
// which is tiny in a pack and endless as an index.
func (r *restorer) checkIndexSize(entries int) error {
	const absent = 10_000_000 // paths of HEAD that a sparse checkout may lack
	if entries > len(r.written)+absent {
		return damaged(packFile, "has over %d paths at HEAD", entries-1)
	}
	return nil
}

func linkID(target string) pack.ID { return pack.Hash(plumbing.BlobObject, []byte(target)) }

// recordArrival tells the timeline that whatever was under way belongs to
// another place, and is not to be resumed here.
func (r *restorer) recordArrival(ctx context.Context) error {
	s, err := r.ws.Write(ctx)
	if err != nil {
		return err
	}
	defer s.Close()
	_, err = s.Add(ledger.Entry{
		Run: record.DefaultRun, Who: record.DefaultActor, Kind: record.KindArrived,
		Keys: []string{record.Arrived}, Drops: []string{record.Fork},
	})
	if err != nil {
		return err
	}
	return s.Sync()
}
