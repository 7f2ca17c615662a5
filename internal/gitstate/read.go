package gitstate

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// A reader reads one repository, and stamps each thing before it does.
type reader struct {
	*capture
	dir     *owner.GitDir
	folder  fsguard.Address
	stamps  *owner.Stamps
	was     *Repo // in the previous state
	objects *pack.Store
	unsaved bool // the vault refused something
}

func (r *reader) read() (*Repo, error) {
	r.was, r.objects = cmp.Or(r.was, &Repo{}), r.dir.OpenObjects()
	defer func() { _ = r.objects.Close() }()
	repo := newRepo()
	for _, read := range [...]func(*Repo) error{r.refs, r.held, r.worktrees, r.settings, r.setup, r.stash, r.operation, r.index, r.cuts} {
		err := read(repo)
		if err != nil {
			return nil, err
		}
	}
	return repo, nil
}

// isLocal tells the refs that move one by one. `git maintenance` fills refs/prefetch
// on its own schedule.
func isLocal(name string) bool {
	return !slices.ContainsFunc([]string{remotePrefix, "refs/prefetch/", owner.OwnRefs, owner.RewrittenRefs, owner.StashRef + "/"},
		func(prefix string) bool { return strings.HasPrefix(name+"/", prefix) })
}

func (r *reader) refs(repo *Repo) error {
	r.dir.StampLooseRefs(r.stamps)
	err := r.readPacked(r.dir, r.folder)
	if err != nil {
		return err
	}
	// Unlike git, a script may write to the branch in place.
	if at, _ := r.dir.Head(); at.Branch != "" {
		r.stamps.Add(r.dir.Common, at.Branch)
	}
	values, err := r.dir.Values()
	for name, value := range values {
		switch {
		case err != nil:
		case r.hasToken(name) || r.hasToken(targetOf(value)):
		case isLocal(name):
			repo.refs[name] = value
		case strings.HasPrefix(name, remotePrefix) && targetOf(value) == "":
			repo.remotes[name], err = r.remote(name, value)
		}
	}
	return err
}

// remote reads the log of a ref that has moved. Only that tells a push from a fetch,
// and it may have expired by the time of a travel.
func (r *reader) remote(name, id string) (remote, error) {
	was := r.was.remotes[name]
	if was.id == id {
		return was, nil
	}
	log, err := r.dir.Log(name)
	for _, entry := range log {
		if entry.Message == "update by push" {
			was.pushed = entry.ID
		}
	}
	return remote{id, was.pushed}, err
}

func (r *reader) held(repo *Repo) error {
	held, err := r.dir.Held(r.stamps)
	for branch := range held {
		if !r.hasToken(branch) {
			repo.held[branch] = true
		}
	}
	return err
}

// worktrees relies on the stamps of held. It passes over forks, which are made beside
// the steps of other runs.
func (r *reader) worktrees(repo *Repo) error {
	trees, err := r.dir.Worktrees()
	for _, w := range trees {
		if w.ID != "" && !w.IsFork() && !r.hasToken(w.ID) && validFolder(w.ID) {
			repo.worktrees = append(repo.worktrees, w.ID)
		}
	}
	slices.Sort(repo.worktrees)
	return err
}

func (r *reader) settings(repo *Repo) error {
	all, err := r.dir.BranchSettings(r.stamps)
	for branch, text := range all {
		if r.hasToken(branch) {
			continue
		}
		s := settings{text: r.Scanner.MaskKnown(text)}
		if s.text != text {
			s.private, s.saved = true, r.save([]byte(text))
		}
		repo.settings[branch] = s
	}
	return err
}

func (r *reader) stash(repo *Repo) (err error) {
	repo.stash, err = r.dir.Stash()
	for i, entry := range repo.stash {
		mask := r.Scanner.MaskKnown
		repo.stash[i].Name, repo.stash[i].Email, repo.stash[i].Message = mask(entry.Name), mask(entry.Email), mask(entry.Message)
	}
	return err
}

// save returns zero if the vault cannot keep data.
func (r *reader) save(data []byte) pack.ID {
	if r.Vault == nil {
		return pack.ID{}
	}
	name, err := r.Vault.PutBytes(data)
	if err != nil {
		r.unsaved = true
		return pack.ID{}
	}
	return name
}

// still reports whether saving the same content again would gain nothing.
func (r *reader) still(k kept) bool {
	if r.Vault == nil {
		return k.saved.IsZero()
	}
	return !k.saved.IsZero() && r.Vault.Has(k.saved)
}

func digestParts(files owner.OperationFiles) map[string]string {
	digests := map[string]string{}
	for name, part := range files.Parts() {
		// The name of a label comes from a commit's message.
		if strings.HasPrefix(name, owner.RewrittenRefs) {
			name = fmt.Sprintf("%s%.8x", owner.RewrittenRefs, sha256.Sum256([]byte(name)))
		}
		digests[name] = fmt.Sprintf("%.8x", sha256.Sum256(joinFiles(part)))
	}
	return digests
}

func (r *reader) operation(repo *Repo) error {
	name, files, err := r.dir.ReadOperation(r.stamps)
	if err != nil || len(files) == 0 {
		return err
	}
	repo.operation = operation{name, digestParts(files), r.was.operation.kept}
	if !repo.operation.is(r.was.operation) || !r.still(r.was.operation.kept) {
		repo.operation.kept = kept{r.save(joinFiles(files)), r.namedIn(files)}
	}
	return nil
}

// namedIn returns the objects that an operation's files name. A word that is no object
// may be a secret in a patch.
func (r *reader) namedIn(files owner.OperationFiles) (ids []string) {
	notHex := func(c rune) bool { return (c < '0' || c > '9') && (c < 'a' || c > 'f') }
	for _, content := range files {
		for word := range strings.FieldsFuncSeq(content, notHex) {
			if len(word) < 2*len(pack.ID{}) || !validID(word) {
				continue
			}
			if has, _ := r.objects.Has(keyOf(word)); has {
				ids = append(ids, word)
			}
		}
	}
	// The list of a cherry-pick or revert has short ids, of commits that a ref, a log or
	// FETCH_HEAD led to.
	var short []string
	for line := range strings.Lines(files["sequencer/todo"]) {
		if words := strings.Fields(line); len(words) > 1 {
			short = append(short, words[1])
		}
	}
	if len(short) > 0 {
		roots, _ := r.dir.Roots() // without them, the local refs still keep theirs
		ids = append(ids, newHistory(r.objects).expand(short, append(owner.Tips(roots.Refs), roots.Logged...))...)
	}
	return objectsIn(ids)
}

func (r *reader) index(repo *Repo) error {
	if r.folder == "" { // a checkpoint has the workspace's own
		return nil
	}
	file, decoded, err := r.readIndex(r.dir, r.folder)
	if err != nil {
		return err
	}
	repo.index = index{decoded.Digest(), r.was.index.kept}
	if repo.index.entries == r.was.index.entries && r.still(r.was.index.kept) {
		return nil
	}
	file, err = file.WithoutCaches()
	if err != nil {
		return err
	}
	saved := r.save(joinFiles(map[string]string{
		"index": string(file.Data), "shared": string(file.Shared), "mtime": strconv.FormatInt(file.Mtime, 10),
	}))
	repo.index.kept = kept{saved, r.stagedIn(decoded, repo)}
	return nil
}

// stagedIn returns HEAD's commit and the staged objects that it lacks, which are few.
func (r *reader) stagedIn(staged *gitindex.Index, repo *Repo) []string {
	standing := repo.standing()
	base := repo.refs[standing[len(standing)-1]]
	ids := map[pack.ID]string{}
	for e := range staged.All() {
		if e.Mode != filemode.Submodule && !e.IntentToAdd {
			ids[e.ID] = e.Tail.Text(e.ID)
		}
	}
	committed, _ := gitindex.FromTree(r.objects, newHistory(r.objects).commit(keyOf(base)).tree, math.MaxInt32)
	for _, e := range committed.Entries { // as far as they could be read
		delete(ids, e.ID)
	}
	return objectsIn(append(slices.Collect(maps.Values(ids)), base))
}
