package repocopy

import (
	"bytes"
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
)

// A Request says what to capture.
type Request struct {
	Nested   []fsguard.Address // the folders of the nested repositories, in any order
	Previous []Record          // of the latest checkpoint
	// Now is the time by the filesystem's own clock, in nanoseconds.
	Now int64
	// Room is how many bytes may be added. A hard link takes none.
	Room int64
	// GitStore says that the workspace's own .git holds the store.
	GitStore bool
	// Settle, unless nil, makes durable whatever may name a pooled file, before any is removed.
	Settle func() error
	// ReadOnly writes nothing. Each record has the right id, and the previous copy.
	ReadOnly bool
}

// A Result has a record for each .git, sorted by folder.
type Result struct {
	Records []Record
	Added   int64 // bytes, in the vault and by copy in the pools
	// Trouble says why records are [Failed] or have just become [OverBudget].
	Trouble error
}

// Capture brings the copies up to date, durably. For a .git that has not changed it
// costs a few dozen lstats, and gives the previous record.
func (c Copies) Capture(ctx context.Context, req Request) Result {
	folders := append([]fsguard.Address{""}, req.Nested...)
	slices.Sort(folders)
	p := c.newCapture(ctx, req)
	for _, folder := range slices.Compact(folders) {
		r, err := p.record(ctx, folder)
		if err != nil {
			p.Trouble = errors.Join(p.Trouble, fmt.Errorf("%s was not copied: %w", folder.Join(dotGit), err))
		}
		if r.ID != "" {
			p.Records = append(p.Records, r)
		}
	}
	if p.walked {
		for folder := range p.memos() {
			if !slices.Contains(folders, folder) {
				delete(p.memos(), folder)
			}
		}
		p.save(ctx, memosFile, p.memos())
		p.save(ctx, signsFile, p.signs)
	}
	return p.Result
}

// Matches reports whether a capture would give a .git the copy that its record has. It
// writes nothing.
func (c Copies) Matches(ctx context.Context, r Record) bool {
	if r.Reason != Unsaved || r.Copy == "" {
		return r.Copy != ""
	}
	git := fsguard.OpenStore(ctx, c.Root).Sub(string(r.Folder.Join(dotGit)))
	w := c.newCapture(ctx, Request{ReadOnly: true}).newWalk(git, r)
	t, err := w.top(ctx)
	return err == nil && w.sameAsOld(t)
}

func (c Copies) newCapture(ctx context.Context, req Request) *capture {
	p := &capture{Copies: c, Request: req, signs: map[fsguard.Address]*signs{}}
	p.oldSigns = sync.OnceValue(func() map[fsguard.Address]*signs { return load[*signs](ctx, p, signsFile) })
	p.memos = sync.OnceValue(func() map[fsguard.Address]memo { return load[memo](ctx, p, memosFile) })
	return p
}

type capture struct {
	Copies
	Request
	Result
	oldSigns func() map[fsguard.Address]*signs
	signs    map[fsguard.Address]*signs
	memos    func() map[fsguard.Address]memo
	walked   bool
}

func (p *capture) previous(match func(Record) bool) Record {
	i := slices.IndexFunc(p.Previous, match)
	if i < 0 {
		return Record{}
	}
	return p.Previous[i]
}

func (p *capture) record(ctx context.Context, folder fsguard.Address) (Record, error) {
	git := fsguard.OpenStore(ctx, p.Root).Sub(string(folder.Join(dotGit)))
	was := p.previous(func(r Record) bool { return r.Folder == folder })
	id, broken, err := identify(git)
	if err != nil { // what cannot be seen must not pass for deleted
		was.Reason = Failed
		return was, err
	}
	if was.ID != id {
		was = p.previous(func(r Record) bool { return r.ID == id })
	}
	r := Record{Folder: folder, ID: id, Broken: broken}
	switch {
	case id == "":
		return r, nil
	case folder == "" && p.GitStore:
		r.Reason = HoldsStore
		return r, nil
	case p.Vault == nil:
		r.Reason = NoVault
		return r, nil
	}
	known := p.oldSigns()[folder]
	if known != nil && known.Record == was && was.ID == id && known.hold(git, p.Room-p.Added) {
		p.signs[folder] = known
		return was, nil
	}
	r.Copy = was.Copy
	if p.ReadOnly {
		r.Reason = Unsaved
		return r, nil
	}
	return p.update(ctx, git, r)
}

// attempts is how often a .git is read while git keeps changing it.
const attempts = 5

// update is given the record with the last good copy.
func (p *capture) update(ctx context.Context, git *fsguard.Store, r Record) (_ Record, err error) {
	p.walked = true
	var w *walk
	var name string
	for attempt := 1; attempt <= attempts; attempt++ {
		w = p.newWalk(git, r)
		name, err = w.run(ctx, attempt == attempts)
		p.Added += w.copied
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errs.Conflict) {
			break
		}
	}
	switch {
	case err == nil:
		r.Copy, w.memo.Copy = name, name
		p.memos()[r.Folder] = w.memo
		p.Added += w.stored
	case errors.Is(err, errs.Exhausted):
		r.Reason = OverBudget
	default:
		r.Reason = Failed
		return r, err
	}
	w.signs.Record = r
	p.signs[r.Folder] = &w.signs
	return r, err
}

// signs tell cheaply that a .git is as a record has it.
type signs struct {
	Record Record
	Room   int64
	Stamps *owner.Stamps
	// Names has a digest of the names in each git folder, whose own stamp is no use:
	// `git status` changes it.
	Names map[string]string
}

func (s *signs) hold(git *fsguard.Store, room int64) bool {
	if s.Record.Reason == OverBudget && room > s.Room || !s.Stamps.Hold(git) {
		return false
	}
	return s.sameNames(git)
}

func (s *signs) sameNames(git *fsguard.Store) bool {
	for at, was := range s.Names {
		names, err := namesIn(git, at, gitRole, s.Record.Folder == "")
		if err != nil || digest(names) != was {
			return false
		}
	}
	return true
}

// The cache's files. The second is read only when a .git has changed.
const (
	signsFile = "copy-signs"
	memosFile = "copy-memos"
)

// sealing encrypts the cache's files, since a path in .git may have a token in it. It
// also returns what ties them to the vault and the pools that they speak of.
func (p *capture) sealing(ctx context.Context) (cipher.AEAD, []byte) {
	var pooled string
	pools, _ := p.pools(ctx, false) // without them no seal matches
	if pools != nil {
		st, _ := pools.Info("")
		pooled = cmp.Or(fsguard.Identity(pools.Root()), fmt.Sprint(st.Inode))
	}
	secret := p.Vault.Name(pack.ID{}) // no blob has this id, so the name is stored nowhere
	key := sha256.Sum256(secret[:])
	block, _ := aes.NewCipher(key[:]) // these two fail only for other sizes
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead, []byte(digest(p.Root, p.Vault.Identity(), pooled))
}

func load[T any](ctx context.Context, p *capture, file string) map[fsguard.Address]T {
	all := map[fsguard.Address]T{}
	data, _ := p.Cache.ReadFile(file) // only a cache
	aead, about := p.sealing(ctx)
	data, err := aead.Open(nil, nil, data, about)
	if err != nil || gob.NewDecoder(bytes.NewReader(data)).Decode(&all) != nil {
		clear(all)
	}
	return all
}

func (p *capture) save(ctx context.Context, file string, all any) {
	var data bytes.Buffer
	if gob.NewEncoder(&data).Encode(all) == nil {
		aead, about := p.sealing(ctx)
		_ = p.Cache.WriteCache(file, aead.Seal(nil, nil, data.Bytes(), about)) // only a cache
	}
}
