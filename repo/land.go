package repo

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitdir"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/record"
	"github.com/sprawlctl/sprawl/internal/workspace"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/scan"
	"github.com/sprawlctl/sprawl/stage"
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
// commit` would, but runs no hook and no filter. It refuses a secret, a changed
// path under a filter, an index that it cannot rewrite without loss, a merge or
// rebase in progress, and a commit that would change nothing.
func (r *Repo) Land(ctx context.Context, req LandRequest) (landed *Landed, err error) {
	err = r.Update(ctx, func(tx *Tx) (err error) {
		landed, err = tx.Land(ctx, req)
		return err
	})
	if err != nil {
		return nil, err
	}
	return landed, nil
}

// Land is [Repo.Land] within a transaction.
func (tx *Tx) Land(ctx context.Context, req LandRequest) (*Landed, error) {
	who, err := req.clean(tx.s.Scanner)
	if err != nil {
		return nil, err
	}
	message := strings.TrimSpace(strings.ReplaceAll(tx.s.Scanner.MaskKnown(req.Message), "\r\n", "\n"))
	if message == "" {
		return nil, errs.New(errs.Invalid, "a commit needs a message").WithHint("give one with -m")
	}
	l := &landing{tx: tx, batch: tx.s.Objects.NewBatch()}
	defer l.batch.Close()
	if l.scope, err = req.Scope.Spelled(tx.s.Root); err != nil {
		return nil, err
	}
	items, findings, err := tx.Survey(ctx, l.scope, stage.SurveyOptions{Large: true, Generated: true})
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
	if err := l.batch.Flush(); err != nil {
		return nil, err
	}
	tx.pinned = true
	return &Landed{l.id.String(), l.tree.String(), tx.s.Head.Branch, l.files}, l.install(ctx, who)
}

// A landing is a commit on its way to the owner's branch.
type landing struct {
	tx    *Tx
	batch *pack.Batch
	scope stage.Scope
	// first: this is the first commit, and the batch has the files' raw blobs.
	first    bool
	withheld []scan.Finding                 // why the survey left files out
	findings []scan.Finding                 // the reasons to refuse
	copied   map[fsguard.Address]stage.Kind // from the disk into the batch

	oldRaw, raw     gitdir.RawIndex
	oldIndex, index *gitdir.Index
	tree, id        pack.ID
	files           []fsguard.Address
	commit          pack.Commit
}

// checkNames refuses, as git does, a path that names nothing at all.
func (l *landing) checkNames() error {
	for _, path := range l.scope {
		if st, err := l.tx.s.Root.Lstat(path); err != nil || st.Kind != fsguard.Missing || slices.ContainsFunc(l.files, path.Contains) {
			continue
		}
		if !slices.ContainsFunc(l.oldIndex.Entries, func(e gitdir.IndexEntry) bool { return path.Contains(fsguard.Address(e.Path)) }) {
			return errs.New(errs.NotFound, "there is no %q to land", path).WithHint("paths are literal, and never patterns")
		}
	}
	return nil
}

// prepare works out the new index and its tree, and writes only to the batch.
func (l *landing) prepare(ctx context.Context, items []stage.Item) (err error) {
	s := l.tx.s
	if busy, err := s.Git.Operation(); err != nil {
		return err
	} else if busy.Name != "" {
		return errs.New(errs.Precondition, "a %s is in progress", busy.Name).WithHint("finish or abort it with git; `sprawlctl checkpoint` works meanwhile")
	}
	if l.oldRaw, err = s.Git.ReadIndex(); err != nil {
		return err
	}
	if l.oldIndex, err = l.oldRaw.Decode(); err != nil {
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
	trees := workspace.Trees{}
	if l.tree, err = trees.FromIndex(l.index.Entries, ""); err != nil {
		return err
	}
	head, err := stage.OfCommit(l.tx, s.Head.Commit)
	if err != nil {
		return err
	}
	if err := trees.Store(l.batch, s.Objects, l.tree, head.Tree); err != nil {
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
func (l *landing) compare(ctx context.Context, trees workspace.Trees, head pack.ID) error {
	s := l.tx.s
	changes, err := trees.Compare(s.Objects, head, l.tree)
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
		found, err := l.scan(c.Path, c.To.ID)
		if c.To.Mode == filemode.Symlink {
			found = s.WithoutName(c.Path, found)
		}
		if err == nil && c.From.Mode.IsFile() {
			found, err = s.NewFindings(c.Path, found, []pack.ID{c.From.ID})
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		l.findings = append(l.findings, found...)
	}
	return nil
}

func (l *landing) scan(path fsguard.Address, id pack.ID) ([]scan.Finding, error) {
	kind, copied := l.copied[path]
	if !copied {
		return l.tx.s.ScanBlob(path, id)
	}
	content, err := l.tx.openLive(path, kind)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return l.tx.s.Scanner.Reader(path, content)
}

// sign adds the commit to the batch, in the owner's name if git knows it.
func (l *landing) sign(who Provenance, message, manifest string) (err error) {
	s := l.tx.s
	l.commit = who.commit(l.tree, s.Head.Commit, s.Now(), message, manifest)
	if name, email, ok := s.Git.Owner(); ok {
		l.commit.Author.Name, l.commit.Author.Email = name, email
		l.commit.Committer = l.commit.Author
	}
	l.id, err = addCommit(l.batch, l.commit)
	return err
}

// install moves the index and then the branch. A crash in between leaves the
// work staged; the other order would leave an index that undoes the commit.
func (l *landing) install(ctx context.Context, who Provenance) error {
	s := l.tx.s
	if err := s.SwapIndex(ctx, l.oldIndex.Digest(), l.raw); err != nil {
		return err
	}
	action := "commit: "
	if s.Head.Commit.IsZero() {
		action = "commit (initial): "
	}
	subject, _, _ := strings.Cut(l.commit.Message, "\n")
	by := l.commit.Committer
	log := &gitdir.Reflog{Name: by.Name, Email: by.Email, When: by.When, Message: action + subject}
	// Having got this far, finishing is the cleanest way to stop.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if err := s.Git.UpdateRef(ctx, cmp.Or(s.Head.Branch, "HEAD"), s.Head.Commit, l.id, log); err != nil {
		if head, headErr := s.Git.Head(); headErr == nil && head == s.Head {
			err = errors.Join(err, s.SwapIndex(ctx, l.index.Digest(), l.oldRaw))
		}
		return err
	}
	s.Head.Commit = l.id
	_, err := s.Add(ledger.Entry{
		Run: who.Run, Who: who.Actor, Kind: record.KindLanded,
		Data: map[string]any{"id": l.id.String(), "branch": s.Head.Branch, "changed": len(l.files)},
	})
	return err
}
