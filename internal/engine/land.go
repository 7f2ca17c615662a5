package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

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
// commit` would, but runs no hook and no filter.
func (tx *Tx) Land(ctx context.Context, req LandRequest) (*Landed, error) {
	if err := tx.CanCommit(); err != nil {
		return nil, err
	}
	who, err := req.clean(tx.Scanner)
	if err != nil {
		return nil, err
	}
	message := strings.TrimSpace(strings.ReplaceAll(tx.Scanner.MaskKnown(req.Message), "\r\n", "\n"))
	if message == "" {
		return nil, errs.New(errs.Invalid, "a commit needs a message").WithHint("give one with LandOptions.Message")
	}
	l := &landing{tx: tx, batch: tx.Store.Objects.NewBatch()}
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
	if err := l.checkNames(); err != nil {
		return nil, err
	}
	if len(l.files) == 0 {
		return nil, errs.New(errs.Precondition, "nothing to land: those paths are ignored, or as HEAD has them").
			WithHint("`git status` shows what has changed")
	}
	if err := l.sign(who, message, ""); err != nil {
		return nil, err
	}
	landed := &Landed{l.id.String(), l.tree.String(), tx.Head.Branch, l.files}
	return landed, tx.Log.Save(ctx, store.Save{Batch: l.batch, Record: func() error { return l.install(ctx, who) }})
}

// CanCommit refuses an owner in whose repository only git can make a commit.
func (tx *Tx) CanCommit() error {
	return cmp.Or(NeedFolder(tx.Owner), tx.Owner.Dir().NeedSHA1("commit in", "run `git add -A && git commit`"))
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

	oldRaw, raw     gitindex.File
	oldIndex, index *gitindex.Index
	tree, id        pack.ID
	files           []fsguard.Address
	commit          pack.Commit
}

// checkNames refuses, as git does, a path that names nothing at all.
func (l *landing) checkNames() error {
	for _, path := range l.scope {
		if st, err := l.tx.Root.Lstat(path); err != nil || st.Kind != fsguard.Missing || slices.ContainsFunc(l.files, path.Contains) {
			continue
		}
		if !slices.ContainsFunc(l.oldIndex.Entries, func(e gitindex.Entry) bool { return path.Contains(fsguard.Address(e.Path)) }) {
			return errs.New(errs.NotFound, "there is no %q to land", path).WithHint("paths are literal, and never patterns")
		}
	}
	return nil
}

// prepare works out the new index and its tree, and writes only to the batch.
func (l *landing) prepare(ctx context.Context, items []stage.Item) (err error) {
	if l.git, err = l.tx.Owner.Repository(); err != nil {
		return err
	}
	if busy, err := l.git.Operation(); err != nil {
		return err
	} else if busy.Name != "" && busy.Name != owner.Uncommitted {
		return errs.New(errs.Precondition, "a %s is in progress", busy.Name).WithHint("finish or abort it with git; `sprawlctl checkpoint` works meanwhile")
	}
	if l.oldRaw, err = l.git.ReadIndex(); err != nil {
		return err
	}
	l.oldIndex, err = l.oldRaw.Decode()
	if err := cmp.Or(err, l.tx.follow(ctx)); err != nil {
		return err
	}
	if err := l.oldIndex.Rewritable(); err != nil {
		return err
	}
	index := *l.oldIndex
	l.index = &index
	if l.index.Entries, err = l.addAll(ctx, items); err != nil {
		return err
	}
	trees := pack.Trees{}
	if l.tree, err = gitindex.Tree(trees, l.index.Entries, ""); err != nil {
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
	l.raw, err = l.index.Encode()
	return err
}

// compare lists what differs from HEAD, and scans it. The survey's scan is not
// enough, since it lets pass what a checkpoint holds, and a branch gets pushed.
func (l *landing) compare(ctx context.Context, trees pack.Trees, head pack.ID) error {
	changes, err := trees.Compare(l.tx.Store.Objects, head, l.tree)
	if err != nil {
		return err
	}
	moved := map[pack.ID]bool{}
	for _, c := range changes {
		moved[c.From.ID] = true
	}
	for _, c := range changes {
		l.files = append(l.files, c.Path)
		if !c.To.Mode.IsFile() || moved[c.To.ID] {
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
	if name, email, ok := l.git.Author(); ok {
		l.commit.Author.Name, l.commit.Author.Email = name, email
		l.commit.Committer = l.commit.Author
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
	action := "commit: "
	if l.tx.Head.Commit.IsZero() {
		action = "commit (initial): "
	}
	subject, _, _ := strings.Cut(l.commit.Message, "\n")
	by := l.commit.Committer
	log := &owner.Reflog{Name: by.Name, Email: by.Email, When: by.When, Message: action + subject}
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
	_, err := l.tx.Log.Add(who.Run, who.Actor, history.Landed{ID: l.id.String(), Branch: l.tx.Head.Branch, Changed: len(l.files)})
	return err
}
