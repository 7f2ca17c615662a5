package timeline

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/internal/engine"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/repocopy"
	"github.com/sprawlctl/sprawl/internal/vault"
	"github.com/sprawlctl/sprawl/repo"
	"github.com/sprawlctl/sprawl/restore/sealed"
	"github.com/sprawlctl/sprawl/stage"
)

// Status says what is and is not protected now.
type Status struct {
	Run    string `json:"run"`
	Cursor string `json:"cursor"`
	Head   string `json:"head"`
	Branch string `json:"branch"`
	// Missing is set if the workspace's folder is gone.
	Missing bool `json:"missing"`
	// Last is the workspace's last checkpoint, of any run, and Changes is what
	// has happened since it, or since HEAD if it is "".
	Last    string        `json:"last"`
	Changes []repo.Change `json:"changes"`
	// Grade, Reasons and Excluded are those of a checkpoint made now.
	Grade    repo.Grade        `json:"grade"`
	Reasons  []stage.Reason    `json:"reasons"`
	Excluded []stage.Exclusion `json:"excluded"`
	// Repositories has each .git of the workspace, its own first.
	Repositories []Repository `json:"repositories"`
	Open         []OpenStep   `json:"open_steps"`
	// HalfMadeFork is a fork that a crash cut short.
	HalfMadeFork *Fork           `json:"half_made_fork,omitempty"`
	Guards       []sealed.Change `json:"guards"`
	Store        Store           `json:"store"`
	Vault        Vault           `json:"vault"`
	HiddenStores []Workspace     `json:"hidden_stores"`
	Storage      Storage         `json:"storage"`
	Watcher      Watching        `json:"watcher"`
}

// Vault is the state of the place for private files. [Status.Excluded] marks those
// that it would take.
type Vault struct {
	// On is false under sprawl.vault=false and under the strict policy.
	On bool `json:"on"`
	// Key is the path of the key file, which is made with the first private file.
	Key string `json:"key"`
	// Skip has the patterns of sprawl.skip.
	Skip []string `json:"skip"`
	// Trouble, if set, is why it can take no file, and the way out.
	Trouble string `json:"trouble,omitempty"`
	// Lost, if set, is why a private file of the last checkpoint is not to be found
	// there, as when the key has gone. [Timeline.Verify] checks them all.
	Lost string `json:"lost,omitempty"`
}

// A Repository says whether a .git could be rebuilt if it were deleted.
type Repository struct {
	// Folder holds it, and is "" for the workspace's own.
	Folder Address `json:"folder"`
	// Covered is set if the repository copy has it, as of the last checkpoint.
	// Otherwise Reason is one of the Copy constants.
	Covered bool         `json:"covered"`
	Reason  stage.Reason `json:"reason,omitempty"`
}

// Why a [Repository] is not covered.
const (
	CopyDue        = repocopy.Unsaved    // no checkpoint has met it yet
	CopyOverBudget = repocopy.OverBudget // an earlier copy may still be there
	CopyFailed     = repocopy.Failed     // the same
	CopyNoVault    = repocopy.NoVault
	CopyHoldsStore = repocopy.HoldsStore // the copy would go with it

	CopyDeleted stage.Reason = "deleted" // since the last checkpoint, which has a copy
)

func repositories(last, live stage.Manifest) []Repository {
	all := []Repository{}
	for _, r := range live.Repositories {
		// A look copies nothing, so only the last capture knows how that goes.
		was := last.Repository(r.Folder)
		if r.Reason == CopyDue && was.ID == r.ID && was.Reason != CopyNoVault && was.Reason != CopyHoldsStore {
			r = was
		}
		all = append(all, Repository{r.Folder, r.Reason == "", r.Reason})
	}
	for _, was := range last.Repositories {
		moved := slices.ContainsFunc(live.Repositories, func(r stage.RepositoryCopy) bool { return r.ID == was.ID })
		if was.Copy != "" && !moved && live.Repository(was.Folder).ID == "" {
			all = append(all, Repository{Folder: was.Folder, Reason: CopyDeleted})
		}
	}
	slices.SortFunc(all, func(a, b Repository) int { return cmp.Compare(a.Folder, b.Folder) })
	return all
}

// An OpenStep is a step of any run that has not ended.
type OpenStep struct {
	Step
	// Live is false if its lease is dead. The next writer then closes it, or
	// resumes it if it repeats the travel that opened it.
	Live bool `json:"live"`
}

// Storage is what checkpoints take, against their limits.
type Storage struct {
	Used           int64 `json:"used"` // bytes, for all worktrees
	Quota          int64 `json:"quota"`
	Checkpoints    int64 `json:"checkpoints"`
	MaxCheckpoints int64 `json:"max_checkpoints"`
	// NearLimit is set from four fifths of the quota or, under the strict policy,
	// of MaxCheckpoints.
	NearLimit bool `json:"near_limit"`
	// OverBudget is set once the quota is used up, and in a [Status] also while it
	// has no room for some file.
	OverBudget bool `json:"over_budget"`
}

// Status looks at the workspace. It writes and repairs nothing.
func (t *Timeline) Status(ctx context.Context) (*Status, error) {
	status, err := view(ctx, t, (*op).status)
	if err != nil {
		return nil, err
	}
	if status.Store, err = t.Store(ctx); err != nil {
		return nil, err
	}
	if status.HiddenStores, err = t.HiddenStores(ctx); err != nil {
		return nil, err
	}
	status.Guards, err = sealed.List(ctx, t.Repo())
	return status, err
}

func (o *op) status() (*Status, error) {
	// Nothing else would tell of a bad value where only hooks write.
	if _, err := o.tx.Keep(); err != nil {
		return nil, err
	}
	cursor, err := o.tx.Latest(history.CursorKey(o.who.Run))
	if err != nil {
		return nil, err
	}
	last, err := o.tx.Previous()
	if err != nil {
		return nil, err
	}
	live, err := o.tx.Foresee(o.ctx)
	if err != nil {
		return nil, err
	}
	deltas, err := stage.Diff(last.Snapshot, live)
	if err != nil {
		return nil, err
	}
	s := &Status{
		Run: o.who.Run, Cursor: cursor.ID, Head: live.Manifest.Head, Branch: live.Manifest.Branch, Missing: live.Manifest.Missing,
		Last: last.Summary.ID, Changes: engine.ChangesOf(deltas), Open: []OpenStep{}, Watcher: o.watching(),
		Repositories: repositories(last.Snapshot.Manifest, live.Manifest),
	}
	// Until there is a store, an empty one in .git stands in for it.
	setting, _ := o.tx.Owner.Dir().Config.Get("sprawl.store")
	if s.Last == "" && !strings.EqualFold(setting, string(InGit)) && live.Manifest.Repository("").Reason == CopyHoldsStore {
		s.Repositories[0].Reason = CopyDue
	}
	if s.Excluded, err = live.Excluded(); err != nil {
		return nil, err
	}
	s.Grade, s.Reasons = history.GradeOf(s.Excluded, live.Manifest.Index.Unsaved())
	if s.Vault, err = o.vault(last.Snapshot); err != nil {
		return nil, err
	}
	open, err := o.openSteps()
	if err != nil {
		return nil, err
	}
	for _, d := range open {
		live, err := o.alive(d)
		if err != nil {
			return nil, err
		}
		s.Open = append(s.Open, OpenStep{d.Step, live})
	}
	if fork, alive, err := o.pendingFork(); err != nil {
		return nil, err
	} else if fork != nil && !alive {
		s.HalfMadeFork = &fork.Fork
	}
	s.Storage, err = o.storage()
	if slices.Contains(s.Reasons, stage.OverBudget) {
		s.Storage.OverBudget = true
	}
	return s, err
}

func (o *op) vault(last *stage.Snapshot) (v Vault, err error) {
	v.Key, _ = vault.KeyPath() // its error is the vault's trouble too
	v.Skip = append([]string{}, o.tx.Owner.Dir().Config.All("sprawl.skip")...)
	if v.On, err = o.tx.UsesVault(); err != nil {
		return v, err
	}
	if trouble := o.tx.Store.Vault.Trouble(); trouble != nil && v.On {
		v.Trouble = plan.WithHint(trouble)
		return v, nil
	}
	files, err := last.Private()
	missing := slices.IndexFunc(files, func(f stage.Delta) bool { return !o.tx.Store.Vault.Has(f.To.ID) })
	if missing >= 0 {
		v.Lost = plan.WithHint(o.tx.Store.Vault.Check(files[missing].To.ID))
	}
	return v, err
}

// Storage is that part of [Timeline.Status], without the walk.
func (t *Timeline) Storage(ctx context.Context) (Storage, error) { return view(ctx, t, (*op).storage) }

func (o *op) storage() (s Storage, err error) {
	s.Quota, s.MaxCheckpoints = o.tx.Limits.Bytes, o.tx.Limits.Checkpoints
	if s.Used, err = o.tx.Store.Used(); err != nil {
		return s, err
	}
	s.Checkpoints, err = o.tx.Count()
	s.NearLimit = s.Used >= s.Quota/5*4 || o.opts.Strict && s.Checkpoints*5 >= s.MaxCheckpoints*4
	s.OverBudget = s.Used >= s.Quota
	return s, err
}
