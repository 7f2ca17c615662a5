package bundle

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

// The layout of a bundle.
const (
	manifestFile  fsguard.Address = "MANIFEST.json"
	ledgerFolder  fsguard.Address = "ledger"
	casFolder     fsguard.Address = "cas"
	cityFolder    fsguard.Address = "city"
	historyFolder fsguard.Address = "history"
	packFile                      = historyFolder + "/history.pack"
	refsFile                      = historyFolder + "/refs"
	copiedGit                     = cityFolder + "/.git" // only with a manifest of version 0
)

const (
	version = 1
	// A manifest opens with its digest, which covers every byte after it.
	digestLead = "{\n\t\"digest\": \""
	digestSize = 64
	// plainPerm is the mode of a bundle's files outside city/.
	plainPerm = 0o644
)

// Counts are what every manifest states, another tool's too.
type Counts struct {
	Records      uint64 `json:"records"`       // lines in the ledger
	Head         string `json:"head"`          // the hash of the last one
	CASObjects   int    `json:"cas_objects"`   // files under cas/
	Files        int    `json:"files"`         // files under city/
	HistoryPacks int    `json:"history_packs"` // 0 or 1
	HistoryRefs  int    `json:"history_refs"`  // HEAD included
}

// A Manifest describes a bundle. One of version 0 has only Counts.
type Manifest struct {
	Digest  string `json:"digest,omitempty"` // BLAKE3 of the rest of the manifest
	Version int    `json:"version,omitempty"`
	Counts

	// Plain is set if the history is that of a folder with no repository, and so
	// holds only checkpoints.
	Plain bool `json:"plain,omitempty"`

	// Config holds core.autocrlf, core.eol and core.filemode, where set.
	Config       map[string]string `json:"config,omitempty"`
	Shallow      []string          `json:"shallow,omitempty"` // commits whose parents are absent
	SkipWorktree []fsguard.Address `json:"skip_worktree,omitempty"`

	// These stayed behind. No ref reaches any stash but the newest.
	Excluded     []stage.Exclusion `json:"excluded,omitempty"`
	LFSObjects   []string          `json:"lfs_objects,omitempty"`
	OlderStashes int               `json:"older_stashes,omitempty"`
	// InVault are the private files of the checkpoints. No saved version of them travels.
	InVault []fsguard.Address `json:"in_vault,omitempty"`
	// Unavailable are the checkpoints that were damaged, and so are only listed.
	Unavailable []string `json:"unavailable,omitempty"`

	Perm     stage.Perm `json:"perm,omitempty"` // of the workspace's own folder
	Folders  []Folder   `json:"folders,omitempty"`
	Links    []Link     `json:"links,omitempty"`
	Contents []File     `json:"contents,omitempty"`
}

// A File is one file of a bundle. Its path is relative to the bundle.
type File struct {
	Path   fsguard.Address `json:"path"`
	Perm   stage.Perm      `json:"perm"`
	Size   int64           `json:"size"`
	Digest string          `json:"blake3"`
}

// A Folder is a folder of the workspace, empty or not.
type Folder struct {
	Path fsguard.Address `json:"path"`
	Perm stage.Perm      `json:"perm"`
}

// A Link is a symbolic link in the workspace.
type Link struct {
	Path fsguard.Address `json:"path"`
	// Target is any text. Its type keeps bytes that are not UTF-8 in JSON.
	Target fsguard.Address `json:"target"`
}

// ReadManifest returns the manifest of the bundle in dir. It checks the
// manifest itself and no other file.
func ReadManifest(ctx context.Context, dir string) (*Manifest, error) {
	root, err := openBundle(ctx, dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return readManifest(root)
}

func openBundle(ctx context.Context, dir string) (*fsguard.Root, error) {
	if info, err := fsguard.OpenStore(ctx, dir).Stat(""); errors.Is(err, fs.ErrNotExist) {
		return nil, errs.New(errs.NotFound, "there is no bundle at %q", dir).WithHint("check the path")
	} else if err == nil && !info.IsDir() {
		return nil, errs.New(errs.Invalid, "%q is a file, and a bundle is a folder", dir).
			WithHint("name the folder that holds %s; unpack an archive first", manifestFile)
	}
	return fsguard.OpenRoot(ctx, dir)
}

func readManifest(root *fsguard.Root) (*Manifest, error) {
	data, err := readWhole(root, manifestFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errs.New(errs.Corrupt, "%q has no %s", root.Path(), manifestFile).
			WithHint("name the folder that `sprawlctl bundle export` made, or copy it again")
	} else if err != nil {
		return nil, err
	}
	return parseManifest(data)
}

// readWhole reads a file that has to be parsed in memory.
func readWhole(root *fsguard.Root, path fsguard.Address) ([]byte, error) {
	const largest = 1 << 30 // room for more paths than a workspace may have
	f, err := root.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	st, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if st.Size > largest {
		return nil, damaged(path, "is larger than any export writes")
	}
	data := make([]byte, st.Size)
	_, err = io.ReadFull(f, data)
	return data, err
}

// encode returns the manifest's file, and sets its digest.
func (m *Manifest) encode() ([]byte, error) {
	m.Digest = strings.Repeat("0", digestSize)
	data, err := json.MarshalIndent(m, "", "\t")
	if err != nil {
		return nil, err
	}
	data = append(data, '\n')
	m.Digest = string(ledger.Sum(data[len(digestLead)+digestSize:]))
	copy(data[len(digestLead):], m.Digest)
	return data, nil
}

func parseManifest(data []byte) (*Manifest, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	// JSON has no raw line break in a string, so this loses nothing.
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	}
	m := &Manifest{Counts: Counts{CASObjects: -1, Files: -1}}
	err := json.Unmarshal(data, m)
	switch {
	case m.Version > version:
		return nil, errs.New(errs.Unsupported, "%s has format %d, and this sprawl reads up to %d", manifestFile, m.Version, version).
			WithHint("upgrade sprawl")
	case err != nil:
		return nil, damaged(manifestFile, "cannot be read: %v", err)
	case len(m.Head) != digestSize || strings.Trim(m.Head, "0123456789abcdef") != "":
		return nil, damaged(manifestFile, `has no valid "head"`)
	case min(m.CASObjects, m.Files, m.HistoryPacks, m.HistoryRefs) < 0:
		return nil, damaged(manifestFile, "lacks a count, or has a negative one")
	case m.Version == 0 && m.Digest == "" && m.Contents == nil:
		return &Manifest{Counts: m.Counts}, nil
	}
	rest, sealed := bytes.CutPrefix(data, []byte(digestLead+m.Digest))
	if !sealed || m.Version != version || string(ledger.Sum(rest)) != m.Digest {
		return nil, damaged(manifestFile, "does not match its own digest")
	}
	if err := errors.Join(m.checkSettings(), m.checkPaths()); err != nil {
		return nil, err
	}
	return m, nil
}

// countsOnly reports whether the manifest is of version 0, which lists no files and has no digests.
func (m *Manifest) countsOnly() bool { return m.Version == 0 }

// settings returns the git settings that travel, with the values they may have.
func settings() map[string][]string {
	return map[string][]string{
		"core.autocrlf": {"true", "false", "input"},
		"core.eol":      {"lf", "crlf", "native"},
		"core.filemode": {"true", "false"},
	}
}

func (m *Manifest) checkSettings() error {
	for key, value := range m.Config {
		if !slices.Contains(settings()[key], value) {
			return damaged(manifestFile, "sets %q to %q, which no bundle may", key, value)
		}
	}
	for _, id := range m.Shallow {
		if _, err := pack.ParseID(id); err != nil {
			return damaged(manifestFile, "has the shallow boundary %q, which is no object id", id)
		}
	}
	return nil
}

// checkPaths makes sure that the workspace's paths form a tree: each is named
// once, may be written, and lies in a listed folder, so never behind a link.
func (m *Manifest) checkPaths() error {
	kinds := map[fsguard.Address]fsguard.Kind{"": fsguard.Folder}
	var err error
	add := func(path fsguard.Address, kind fsguard.Kind) {
		switch {
		case err != nil:
		case kinds[path] != fsguard.Missing:
			err = damaged(manifestFile, "lists %q twice", path)
		case kinds[path.Dir()] != fsguard.Folder || path.Dir().Join(path.Base()) != path:
			err = damaged(manifestFile, "lists %q outside any of its folders", path)
		default:
			kinds[path], err = kind, checkName(path, kind)
		}
	}
	for _, f := range m.Folders {
		add(f.Path, fsguard.Folder)
	}
	for _, f := range m.Contents {
		if path, ok := inCity(f.Path); ok {
			add(path, fsguard.File)
		}
	}
	for _, l := range m.Links {
		if l.Target == "" || strings.ContainsRune(string(l.Target), 0) {
			return damaged(manifestFile, "gives the link %q no valid target", l.Path)
		}
		add(l.Path, fsguard.Link)
	}
	return err
}

// checkName judges the last component of a path in the workspace.
func checkName(path fsguard.Address, kind fsguard.Kind) error {
	if path.Base() == ".sprawling" && path.Dir() != "" {
		return nil
	}
	if err := fsguard.CheckName(path.Base(), kind == fsguard.Link); err != nil {
		return errs.New(errs.CodeOf(err), "the bundle holds %q: %w", cityFolder.Join(string(path)), err).
			WithHint("rename or remove that path in the workspace and export it again")
	}
	return nil
}

// inCity returns the place in the workspace of a path in the bundle.
func inCity(path fsguard.Address) (fsguard.Address, bool) {
	rest, ok := strings.CutPrefix(string(path), string(cityFolder+"/"))
	return fsguard.Address(rest), ok
}

const recopyHint = "copy the bundle again from its source, or export it again"

// damaged refuses a bundle by the name of one of its files.
func damaged(path fsguard.Address, format string, args ...any) *errs.Error {
	return errs.New(errs.Corrupt, "%q in the bundle "+format, append([]any{path}, args...)...).WithHint(recopyHint)
}
