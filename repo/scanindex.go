package repo

import (
	"bytes"
	"context"
	"encoding/hex"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitdir"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/scan"
	"github.com/sprawlctl/sprawl/stage"
)

// indexToCommit returns the index that git would commit. Under `git commit -a`
// and `git commit PATH` that is a temporary one, which git names to its hooks.
func (tx *Tx) indexToCommit() (*gitdir.Index, error) {
	read := tx.s.Git.ReadIndex
	if path := os.Getenv("GIT_INDEX_FILE"); path != "" && !tx.s.Plain() {
		read = func() (gitdir.RawIndex, error) { return tx.readIndexAt(path) }
	}
	raw, err := read()
	if err != nil {
		return nil, err
	}
	return raw.Decode()
}

func (tx *Tx) readIndexAt(path string) (raw gitdir.RawIndex, err error) {
	git := tx.s.Git.Git
	raw.Data, err = git.At(tx.s.Path).At(filepath.Dir(path)).ReadFile(filepath.Base(path))
	if os.IsNotExist(err) {
		return raw, nil // to git, an empty index
	}
	if err != nil {
		return raw, err
	}
	names, err := git.Names(".")
	for _, name := range names {
		// A split index holds the checksum that its other half is named after.
		suffix, shared := strings.CutPrefix(name, "sharedindex.")
		if sum, _ := hex.DecodeString(suffix); shared && len(sum) > 0 && bytes.Contains(raw.Data, sum) {
			raw.Shared, err = git.ReadFile(name)
		}
	}
	return raw, err
}

// scanIndex adds to found, the secrets of the surveyed items, those that only
// the staged version of a file holds.
func (tx *Tx) scanIndex(ctx context.Context, index *gitdir.Index, scope stage.Scope, items []stage.Item, found []scan.Finding) ([]scan.Finding, error) {
	scanned := make(map[fsguard.Address]pack.ID, len(items))
	for _, item := range items {
		if item.Stored() {
			scanned[item.Path] = item.ID
		}
	}
	known := map[fsguard.Address][]scan.Finding{}
	for _, f := range found {
		known[f.Path] = append(known[f.Path], f)
	}
	for _, e := range index.Entries {
		path := fsguard.Address(e.Path)
		if !e.Mode.IsFile() || e.IntentToAdd || !scope.Contains(path) || scanned[path] == e.ID {
			continue
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		staged, err := tx.s.ScanBlob(path, e.ID)
		if err != nil {
			return nil, err
		}
		if e.Mode == filemode.Symlink {
			staged = tx.s.WithoutName(path, staged)
		}
		shown := tx.s.Scanner.MaskPath(path)
		for _, f := range scan.Without(staged, known[shown]) {
			if !slices.Contains(known[shown], f) { // as one about the name may be
				known[shown] = append(known[shown], f)
				f.Staged = true
				found = append(found, f)
			}
		}
	}
	return found, nil
}
