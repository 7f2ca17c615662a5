package store

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/gitstate"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

// A keeper is a commit that keeps from git gc all that the owner's refs, stashes and
// operation named at a checkpoint. The commits among those tips are its parents, and
// its tree has the rest, each under its id: an annotated tag, which no object can
// refer to, as a blob. Many tips are spread over keepers of its own, its only
// parents, so that one which moves rewrites little.
const (
	keeperMessage = "Kept refs\n"
	spreadMessage = "Kept refs, in groups\n"
	maxTips       = 64
)

// Keep adds to batch a keeper of the tips, and returns it; zero if there is nothing
// to keep. What the pinned keeper previous has is not added again.
func (tx *Tx) Keep(ctx context.Context, batch *pack.Batch, tips []pack.ID, previous pack.ID) (pack.ID, error) {
	if len(tips) == 0 {
		return pack.ID{}, nil
	}
	// A stash or a tag changes nothing that [Log.Follow] looks at.
	if err := tx.Mirror(ctx); err != nil {
		return pack.ID{}, err
	}
	old, _ := tx.Objects.Commit(previous) // without it, all is added
	k := keeper{tx.Objects, batch, append(old.Parents, previous), map[pack.ID]int64{}}
	if len(tips) <= maxTips {
		return k.of(tips)
	}
	groups := map[byte][]pack.ID{}
	for _, id := range tips {
		groups[id[0]] = append(groups[id[0]], id)
	}
	var parents []pack.ID
	for _, first := range slices.Sorted(maps.Keys(groups)) {
		id, err := k.of(groups[first])
		if err := errors.Join(err, ctx.Err()); err != nil {
			return pack.ID{}, err
		}
		parents = append(parents, id)
	}
	return k.commit(spreadMessage, parents, nil, nil)
}

type keeper struct {
	objects *pack.Store
	batch   *pack.Batch
	held    []pack.ID
	dates   map[pack.ID]int64 // of the parents
}

// of passes over a tip that is missing or damaged, as it is for git too.
func (k keeper) of(tips []pack.ID) (pack.ID, error) {
	var parents []pack.ID
	var entries []pack.Entry
	tags, seen := map[pack.ID][]byte{}, map[pack.ID]bool{}
	for todo := slices.Clone(tips); len(todo) > 0; todo = todo[1:] {
		id := todo[0]
		if seen[id] {
			continue
		}
		seen[id] = true
		object, err := k.objects.Storer().EncodedObject(plumbing.AnyObject, id)
		if errors.Is(err, plumbing.ErrObjectNotFound) || errors.Is(err, errs.Corrupt) {
			continue
		} else if err != nil {
			return pack.ID{}, err
		}
		switch object.Type() {
		case plumbing.CommitObject:
			c, _ := k.objects.Commit(id) // one that is malformed has no date
			parents, k.dates[id] = append(parents, id), c.Committer.When.Unix()
		case plumbing.TreeObject:
			entries = append(entries, pack.Entry{Name: id.String(), Mode: filemode.Dir, ID: id})
		case plumbing.BlobObject:
			entries = append(entries, pack.Entry{Name: id.String(), Mode: filemode.Regular, ID: id})
		default:
			_, tag, err := k.objects.Read(id)
			if err != nil {
				return pack.ID{}, err
			}
			blob := pack.Hash(plumbing.BlobObject, tag)
			tags[blob], todo = tag, append(todo, targetOfTag(tag))
			entries = append(entries, pack.Entry{Name: id.String(), Mode: filemode.Regular, ID: blob})
		}
	}
	return k.commit(keeperMessage, parents, entries, tags)
}

func targetOfTag(tag []byte) pack.ID {
	line, _, _ := bytes.Cut(bytes.TrimPrefix(tag, []byte("object ")), []byte("\n"))
	return plumbing.NewHash(string(line))
}

func (k keeper) commit(message string, parents []pack.ID, entries []pack.Entry, blobs map[pack.ID][]byte) (pack.ID, error) {
	tree, err := pack.EncodeTree(entries)
	if err != nil {
		return pack.ID{}, err
	}
	// git's walks stop early at a commit that is older than its parents.
	date := int64(1)
	for _, parent := range parents {
		date = max(date, k.dates[parent])
	}
	who := pack.Signature{Name: stage.Actor, Email: stage.Email, When: time.Unix(date, 0).UTC()}
	commit := pack.Commit{Tree: pack.Hash(plumbing.TreeObject, tree), Parents: parents, Author: who, Committer: who, Message: message}
	data := commit.Encode()
	id := pack.Hash(plumbing.CommitObject, data)
	k.dates[id] = date
	if slices.Contains(k.held, id) {
		return id, nil
	}
	for blob, content := range blobs {
		err = errors.Join(err, k.batch.Add(plumbing.BlobObject, blob, content))
	}
	return id, errors.Join(err, k.batch.Add(plumbing.TreeObject, commit.Tree, tree), k.batch.Add(plumbing.CommitObject, id, data))
}

// keptTag returns the annotated tag with that id from one of the keepers, or nil.
func (tx *Tx) keptTag(id pack.ID, keepers []pack.ID) []byte {
	for _, keeper := range keepers {
		commit, _ := tx.Objects.Commit(keeper) // one from a bundle is not here
		if commit.Message == spreadMessage {
			if tag := tx.keptTag(id, commit.Parents); tag != nil {
				return tag
			}
		}
		entries, _ := tx.Objects.Tree(commit.Tree)
		if e, found := pack.FindEntry(entries, id.String()); found && e.ID != id {
			_, tag, _ := tx.Objects.Read(e.ID)
			return tag
		}
	}
	return nil
}

// A Gift is what the owner's repository lacks of some tips.
type Gift struct {
	tx   *Tx
	tips []pack.ID // that the store has
	tags [][]byte
}

// Gift looks for the tips in the store, and among the tags of the keepers. It writes
// nothing, and fails with [errs.NotFound] for one that is nowhere and not optional.
func (tx *Tx) Gift(tips, keepers []pack.ID, optional map[pack.ID]bool) (*Gift, error) {
	g := &Gift{tx: tx}
	for todo := slices.Clone(tips); len(todo) > 0; todo = todo[1:] {
		if !tx.lacks(todo[0]) {
			g.tips = append(g.tips, todo[0])
			continue
		}
		tag := tx.keptTag(todo[0], keepers)
		if tag == nil && optional[todo[0]] {
			continue
		} else if tag == nil {
			return nil, errs.New(errs.NotFound, "neither git nor the store has %s any more", history.Short(todo[0].String()))
		}
		g.tags, todo = append(g.tags, tag), append(todo, targetOfTag(tag))
	}
	return g, nil
}

// Give calls publish once the owner has the tips and all that they reach.
func (g *Gift) Give(ctx context.Context, publish func() error) error {
	tx := g.tx
	batch := tx.Owned.NewBatch()
	defer batch.Close()
	withTags := func() error {
		for _, tag := range g.tags {
			if err := batch.Add(plumbing.TagObject, pack.Hash(plumbing.TagObject, tag), tag); err != nil {
				return err
			}
		}
		if err := batch.Flush(); err != nil {
			return err
		}
		return publish()
	}
	if !tx.follows() {
		return withTags() // pins keep the rest in this very repository
	}
	objects, err := tx.beyondOwned(ctx, g.tips)
	if err != nil {
		return err
	}
	return tx.give(ctx, objects, withTags)
}

// beyondOwned returns what the tips reach and the owner's refs are not seen to. That
// git has such an object proves nothing, since git gc may be about to prune it. The
// cost follows how far the tips are from the refs, and not the length of the history.
func (tx *Tx) beyondOwned(ctx context.Context, tips []pack.ID) (pack.Set, error) {
	refs, err := tx.Owner.Refs("refs/")
	if err != nil {
		return nil, err
	}
	joins := gitstate.Boundary(tx.Objects, tips, owner.Tips(refs))
	maps.DeleteFunc(joins, func(id pack.ID, _ bool) bool {
		has, _ := tx.Owned.Has(id) // the owner may be shallower than the store
		return !has
	})
	tips = slices.DeleteFunc(slices.Clone(tips), func(id pack.ID) bool { return joins[id] })
	if len(tips) == 0 {
		return nil, nil
	}
	boundary := slices.Collect(maps.Keys(joins))
	cuts, err := tx.Git.Shallow() // git gc drops the owner's along with the commit
	if err != nil {
		return nil, err
	}
	objects, err := tx.whole(ctx, tips, append(cuts, boundary...)...)
	if err != nil {
		return nil, err
	}
	return objects, tx.omitReached(ctx, objects, boundary, boundary)
}
