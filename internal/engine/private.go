package engine

import (
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/internal/vault"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

// A sink is the vault as one capture sees it. One that only looks puts nothing.
type sink struct {
	*vault.Vault
	batch  *vault.Batch
	usable func() bool
}

func (s sink) Usable() bool { return s.usable() }
func (s sink) Size() int64  { return s.batch.Size() }

func (s sink) Put(content io.ReaderAt, size, room int64) (pack.ID, error) {
	return s.batch.Put(content, size, room)
}

// UsesVault reports whether new checkpoints save private files. The strict policy
// refuses them, or leaves them out.
func (tx *Tx) UsesVault() (bool, error) {
	on, err := tx.Owner.Dir().Config.Bool("sprawl.vault", true)
	return on && !tx.strict(), err
}

// privacyOf is that of a capture into batch, or with nil of one that only looks.
func (tx *Tx) privacyOf(req Request, purpose Purpose, batch *vault.Batch) (p stage.Privacy, err error) {
	on, err := tx.UsesVault()
	if !on || err != nil {
		return p, err
	}
	p.Named, p.Restored = req.Named, purpose.Restored
	p.Hold, err = tx.inStep()
	if err != nil {
		return p, err
	}
	p.Hold = p.Hold || purpose.Rescue
	v := tx.Store.Vault
	p.Vault = sink{v, batch, sync.OnceValue(func() bool {
		if batch == nil {
			return v.Trouble() == nil
		}
		err := v.Ready()
		if err != nil {
			tx.workspace.placing.say(fmt.Sprintf("private files are not saved, because %v", err))
		}
		return err == nil
	})}
	if tx.Store.Kind == store.Git && !purpose.first {
		folder, err := tx.Store.Git.Common.Stat(".")
		if err != nil {
			return p, err
		}
		p.Readers = stage.Perm(folder.Mode().Perm()) & 0o044
	}
	return p, nil
}

// sayUnignored tells of the private files that the draft, now saved, has as ordinary
// ones because no rule ignores them any more. No list of changes has those that are
// as they were.
func (d *Draft) sayUnignored() {
	previous := d.previous.Snapshot
	if previous.Manifest.Notes == d.Snapshot.Manifest.Notes || previous.Tree == d.Snapshot.Tree {
		return
	}
	files, _ := previous.Private() // it is only a remark
	files = slices.DeleteFunc(files, func(was stage.Delta) bool {
		now, _ := d.Snapshot.Node(was.Path)
		return !was.To.Ignored() || !now.Stored() || now.Private != ""
	})
	if len(files) == 0 {
		return
	}
	more := ""
	if len(files) > 1 {
		more = fmt.Sprintf(" and %d more", len(files)-1)
	}
	d.tx.workspace.placing.say(fmt.Sprintf("no longer ignored, and so now saved unencrypted like any other file: %q%s", files[0].Path, more))
}

// inStep reports whether any run has a step open.
func (tx *Tx) inStep() (bool, error) {
	for _, err := range tx.Log.Range(history.OpenKey, "") {
		return true, err
	}
	return false, nil
}
