package home

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
)

const recordFile = "workspace.json"

// An Entry is one store of the home.
type Entry struct {
	ID  string
	Dir *fsguard.Store // a bare repository, unless it is an annex
	record

	home *Home
}

// Annex reports whether the entry is one of [Home.Annexes].
func (e *Entry) Annex() bool { return filepath.Base(e.home.stores.Root()) == annexesFolder }

// A record says whose a store is. One that is damaged reads as the zero record.
type record struct {
	Folder   path   `json:"folder"`
	Identity string `json:"identity,omitempty"`
	// Volume is where the folder's filesystem is mounted.
	Volume         path   `json:"volume"`
	VolumeIdentity string `json:"volume_identity,omitempty"`
	// Gone is when the folder was first found missing.
	Gone time.Time `json:"gone,omitzero"`
	// DaysGone counts the daily sweeps that have found it missing, which a jump of the clock adds only one to.
	DaysGone int `json:"days_gone,omitempty"`
}

// A path is escaped in JSON, which cannot hold every byte that a name can.
type path string

func (p path) MarshalText() ([]byte, error) {
	quoted := strconv.Quote(string(p))
	return []byte(quoted[1 : len(quoted)-1]), nil
}

func (p *path) UnmarshalText(text []byte) error {
	plain, err := strconv.Unquote(`"` + string(text) + `"`)
	*p = path(plain)
	return err
}

// describe returns the record of a folder as it is now.
func (h *Home) describe(folder string) record {
	volume, device := folder, h.device(folder)
	for parent := filepath.Dir(volume); parent != volume && h.device(parent) == device; parent = filepath.Dir(volume) {
		volume = parent
	}
	return record{Folder: path(folder), Identity: fsguard.Identity(folder), Volume: path(volume), VolumeIdentity: fsguard.Identity(volume)}
}

func (h *Home) device(folder string) uint64 {
	st, _ := h.root.At(folder).Info("") // none, for a folder that is not there
	return st.Device
}

// An id is a likeness of the folder's name, a dash, and this many random letters.
const idRandom = 10

func isID(name string) bool {
	likeness, random, _ := strings.Cut(name, "-")
	return len(random) == idRandom && likeness+random == plainName(likeness+random)
}

func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToLower(name))
}

// Entry returns the store with that id, or nil.
func (h *Home) Entry(id string) (*Entry, error) {
	if !isID(id) {
		return nil, nil
	}
	e := &Entry{ID: id, Dir: h.stores.Sub(id), home: h}
	data, err := e.Dir.ReadFile(recordFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, h.unreadable(err)
	}
	if json.Unmarshal(data, &e.record) != nil {
		e.record = record{}
	}
	return e, nil
}

// byPath and byIdentity name an index's file, which holds an id.
func byPath(folder path) string { return fmt.Sprintf(".by-path/%x", sha256.Sum256([]byte(folder))) }

func byIdentity(identity string) string { return ".by-identity/" + identity }

func (r record) indexFiles() []string {
	if r.Identity == "" {
		return []string{byPath(r.Folder)}
	}
	return []string{byPath(r.Folder), byIdentity(r.Identity)}
}

// indexed returns the store that an index's file leads to, or nil.
func (h *Home) indexed(name string) (*Entry, error) {
	id, err := h.stores.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, h.unreadable(err)
	}
	e, err := h.Entry(strings.TrimSpace(string(id)))
	if e == nil || e.Folder == "" || slices.Contains(e.indexFiles(), name) {
		return e, err
	}
	return nil, nil
}

// assign gives the store to a folder. The indexes come first, and count once the
// record agrees.
func (e *Entry) assign(r record) error {
	for _, name := range r.indexFiles() {
		if err := e.home.stores.WriteFile(name, []byte(e.ID+"\n"), 0o600); err != nil {
			return Explain(err)
		}
	}
	return e.write(r)
}

func (e *Entry) write(r record) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	e.record = r
	return Explain(e.Dir.WriteFile(recordFile, append(data, '\n'), 0o600))
}
