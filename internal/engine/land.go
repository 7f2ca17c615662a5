package engine

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/scan"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/stage/gitindex"
)

// A LandRequest asks for a commit on the owner's branch.
type LandRequest struct {
	Provenance
	Message string
	Scope   stage.Scope
}

// Landed is a commit on the owner's branch.
type Landed struct {
	ID     string            `json:"id"`
	Tree   string            `json:"tree"`
	Branch string            `json:"branch"` // "" if HEAD is detached
	Files  []fsguard.Address `json:"files"`
}

// Land commits the scope to the current branch as `git add -A <scope> && git
// commit` would, but runs no hook and no filter. intend is called before the branch moves.
func (tx *Tx) Land(ctx context.Context, req LandRequest, intend func(*Landed) error) (*Landed, error) {
	l, err := tx.newLanding()
	if err != nil {
		return nil, err
	}
	who, err := req.clean(tx.Scanner)
	err = cmp.Or(err, l.git.CheckEnvironment())
	if err != nil {
		return nil, err
	}
	message, err := l.git.CleanMessage(tx.Scanner.MaskKnown(req.Message))
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(message) == "" {
		return nil, errs.New(errs.Invalid, "a commit needs a message").WithHint("give one with LandOptions.Message")
	}
	l.batch = tx.Store.Objects.NewBatch()
	defer l.batch.Close()
	if l.scope, err = req.Scope.Spelled(tx.Root); err != nil {
		return nil, err
	}
	items, findings, err := tx.Survey(ctx, l.scope, stage.Include{Large: true, Generated: true})
	if err != nil {
		return nil, err
	}
	l.withheld = findings
	if err := l.prepare(ctx, items); err != nil {
		return nil, err
	}
	if err := l.checkNames(items); err != nil {
		return nil, err
	}
	if len(l.files) == 0 {
		return nil, errs.New(errs.Precondition, "nothing to land: whatever git does not ignore there is as HEAD has it").
			WithHint("`git status` shows what has changed")
	}
	if err := cmp.Or(l.nameless, l.sign(who, message, "")); err != nil {
		return nil, err
	}
	landed := &Landed{l.id.String(), l.tree.String(), tx.Head.Branch, l.files}
	return landed, tx.Log.Save(ctx, store.Save{
		Batch: l.batch, BeforePins: func() error { return intend(landed) }, Record: func() error { return l.install(ctx, who) },
	})
}

// HasLanded reports whether a commit is on the line of first parents of its branch.
func (tx *Tx) HasLanded(l *Landed) (bool, error) {
	objects, id, tip := tx.Store.Known, plumbing.NewHash(l.ID), tx.Head.Commit
	if l.Branch != tx.Head.Branch && l.Branch != "" {
		var err error
		tip, _, err = tx.Owner.Dir().Ref(l.Branch)
		if err != nil {
			return false, err
		}
	}
	for tip != id {
		c, err := objects.Commit(tip)
		if errors.Is(err, errs.NotFound) || err == nil && len(c.Parents) == 0 {
			return false, nil
		} else if err != nil {
			return false, err
		}
		tip = c.Parents[0]
	}
	return true, nil
}

// CanCommit refuses an owner in whose repository only git can make a commit.
func (tx *Tx) CanCommit() error {
	_, err := tx.newLanding()
	return err
}

func (tx *Tx) newLanding() (l *landing, err error) {
	if err := cmp.Or(NeedFolder(tx.Owner), tx.Owner.Dir().NeedSHA1("commit in", owner.UseGit)); err != nil {
		return nil, err
	}
	l = &landing{tx: tx}
	if l.git, err = tx.Owner.Repository(); err != nil {
		return nil, err
	}
	l.author, l.committer, err = l.git.Signatures(tx.Now())
	if errors.Is(err, owner.ErrNoIdentity) {
		l.nameless, err = err, nil
	}
	return l, cmp.Or(l.git.CheckCommit(), err)
}

// A landing is a commit on its way to the owner's branch.
type landing struct {
	tx    *Tx
	git   *owner.Checkout
	batch *pack.Batch
	scope stage.Scope
	// first: this is the first commit, and the batch has the files' raw blobs.
	first    bool
	withheld []scan.Finding                 // why the survey left files out
	findings []scan.Finding                 // the reasons to refuse
	copied   map[fsguard.Address]stage.Kind // from the disk into the batch

	author, committer pack.Signature
	nameless          error // why there are none
	uncommitted       bool  // the commit ends an [owner.Uncommitted]

	oldRaw, raw     gitindex.File
	oldIndex, index *gitindex.Index
	tree, id        pack.ID
	files           []fsguard.Address
	commit          pack.Commit
}

// checkNames refuses, as git does, a named path that cannot be added.
func (l *landing) checkNames(items []stage.Item) error {
	for _, path := range l.scope {
		if slices.ContainsFunc(l.files, path.Contains) {
			continue
		}
		entries := slices.Collect(l.index.Under(string(path)).All())
		if e, found := l.index.Find(string(path)); found {
			entries = append(entries, e)
		}
		st, err := l.tx.Root.Lstat(path)
		switch {
		case slices.ContainsFunc(entries, func(e gitindex.Entry) bool { return !e.SkipWorktree }):
		case len(entries) > 0:
			return errs.New(errs.Precondition, "%q is marked skip-worktree, or is outside the sparse checkout", path).
				WithHint("leave it out, or use `git add --sparse -A && git commit`")
		case l.inSubmodule(path):
			return errs.New(errs.Precondition, "%q is in a submodule", path).WithHint("land or `git commit` it there")
		case err == nil && st.Kind == fsguard.Missing:
			if _, was := l.oldIndex.Find(string(path)); !was && l.oldIndex.Under(string(path)).Len() == 0 {
				return errs.New(errs.NotFound, "there is no %q to land", path).WithHint("paths are literal, and never patterns")
			}
		case slices.ContainsFunc(items, func(item stage.Item) bool { return item.Reason == stage.Ignored && item.Path.Contains(path) }):
			return errs.New(errs.Precondition, "%q is ignored", path).WithHint("leave it out, or use `git add -f` and `git commit`")
		}
	}
	return nil
}

func (l *landing) inSubmodule(path fsguard.Address) bool {
	return path != "" && (l.isGitlink(path.Dir()) || l.inSubmodule(path.Dir()))
}

func (l *landing) isGitlink(path fsguard.Address) bool {
	e, _ := l.oldIndex.Find(string(path))
	return e.Mode == filemode.Submodule
}

// prepare works out the new index and its tree, and writes only to the batch.
func (l *landing) prepare(ctx context.Context, items []stage.Item) (err error) {
	l.uncommitted, err = l.git.CheckOperation()
	if err != nil {
		return err
	}
	if l.oldRaw, err = l.git.ReadIndex(); err != nil {
		return err
	}
	l.oldIndex, err = l.oldRaw.Decode()
	if err := cmp.Or(err, l.tx.follow(ctx)); err != nil {
		return err
	}
	draft, err := l.oldIndex.Edit()
	if err != nil {
		return err
	}
	if draft.Entries, err = l.addAll(ctx, items); err != nil {
		return err
	}
	if l.raw, err = draft.Encode(); err != nil {
		return err
	}
	if l.index, err = l.raw.Decode(); err != nil {
		return err
	}
	trees := pack.Trees{}
	if l.tree, err = l.index.Tree(trees); err != nil {
		return err
	}
	head, err := stage.OfCommit(l.tx.Store.Objects, l.tx.Head.Commit)
	if err != nil {
		return err
	}
	if err := trees.Store(l.batch, l.tree, head.Tree); err != nil {
		return err
	}
	if err := l.compare(ctx, trees, head.Tree); err != nil {
		return err
	}
	if len(l.findings) > 0 {
		return scan.Refusal(l.findings)
	}
	return nil
}

// compare lists what differs from HEAD, and scans it. The survey's scan is not
// enough, since it lets pass what a checkpoint holds, and a branch gets pushed.
func (l *landing) compare(ctx context.Context, trees pack.Trees, head pack.ID) error {
	changes, err := trees.Compare(l.tx.Store.Objects, head, l.tree)
	if err != nil {
		return err
	}
	moved, ids := map[pack.ID]bool{}, make([]pack.ID, len(changes))
	for i, c := range changes {
		moved[c.From.ID], ids[i] = true, c.To.ID
	}
	// What a first commit's capture has only just added, it has scanned.
	var scanned map[pack.ID]bool
	if l.first {
		if scanned, err = l.tx.Store.Known.Lacking(ids); err != nil {
			return err
		}
	}
	for _, c := range changes {
		l.files = append(l.files, c.Path)
		if !c.To.Mode.IsFile() || moved[c.To.ID] || scanned[c.To.ID] {
			continue
		}
		found, err := l.scan(c)
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		l.findings = append(l.findings, found...)
	}
	return nil
}

// scan returns the secrets that a file gains.
func (l *landing) scan(c pack.TreeDelta) ([]scan.Finding, error) {
	var committed []pack.ID
	if c.From.Mode.IsFile() {
		committed = append(committed, c.From.ID)
	}
	kind, copied := l.copied[c.Path]
	if !copied {
		return l.tx.blobs().Stored(c.Path, c.To.Mode, c.To.ID, committed...)
	}
	content, err := l.tx.openLive(c.Path, kind)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	found, err := l.tx.Scanner.Reader(c.Path, content)
	if err != nil {
		return nil, err
	}
	return l.tx.blobs().Fresh(c.Path, c.To.Mode, found, committed...)
}

// sign adds the commit to the batch, in the owner's name if git knows it.
func (l *landing) sign(who Provenance, message, manifest string) (err error) {
	l.commit = who.commit(l.tree, l.tx.Head.Commit, l.tx.Now(), message, manifest)
	if l.nameless == nil {
		l.commit.Author, l.commit.Committer = l.author, l.committer
	}
	l.id, err = addCommit(l.batch, l.commit)
	return err
}

// install gives the owner the commit.
func (l *landing) install(ctx context.Context, who Provenance) error {
	return l.tx.Store.GiveCommit(ctx, l.id, l.tx.Head.Commit, func() error { return l.advance(ctx, who) })
}

// advance moves the index and then the branch. A crash in between leaves the
// work staged; the other order would leave an index that undoes the commit.
func (l *landing) advance(ctx context.Context, who Provenance) error {
	if err := l.git.SwapIndex(ctx, l.tx.Store.Owned, l.tx.Head, l.oldIndex.Digest(), l.raw); err != nil {
		return err
	}
	action, named := os.LookupEnv("GIT_REFLOG_ACTION")
	switch {
	case named:
	case l.tx.Head.Commit.IsZero():
		action = "commit (initial)"
	default:
		action = "commit"
	}
	subject, _, _ := strings.Cut(l.commit.Message, "\n")
	by := l.commit.Committer
	log := &owner.Reflog{Name: by.Name, Email: by.Email, When: by.When, Message: action + ": " + subject}
	// Having got this far, finishing is the cleanest way to stop.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if err := l.git.UpdateRef(ctx, cmp.Or(l.tx.Head.Branch, "HEAD"), l.tx.Head.Commit, l.id, log); err != nil {
		if head, headErr := l.git.Head(); headErr == nil && head == l.tx.Head {
			err = errors.Join(err, l.git.SwapIndex(ctx, l.tx.Store.Owned, l.tx.Head, l.index.Digest(), l.oldRaw))
		}
		return err
	}
	l.tx.Head.Commit = l.id
	if l.uncommitted {
		_ = l.git.EndUncommitted(ctx) // the commit stands, and git's next one clears the message too
	}
	_, err := l.tx.Log.Add(who.Run, who.Actor, history.Landed{ID: l.id.String(), Branch: l.tx.Head.Branch, Changed: len(l.files)})
	return err
}
