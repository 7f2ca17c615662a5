package store

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/vault"
	"github.com/sprawlctl/sprawl/pack"
)

// A Save is something new for the store. Only Batch and Record are required.
type Save struct {
	Batch   *pack.Batch
	Private *vault.Batch
	Content [][]byte
	Pins    map[string]pack.ID
	// Other is the bytes that the caller has stored by itself, for the quota.
	Other int64
	// Meanwhile is work to do while the disk does its own.
	Meanwhile func() error
	// BeforePins runs once the objects and the content are durable.
	BeforePins func() error
	// Record queues the records, once all that they speak of is durable.
	Record func() error
}

// loosePins is the most pins that are written as files of their own.
const loosePins = 3

// Save is the order of writes: the pack, the vault and the content, all at once; then the
// pins that name them; then the records. A crash at any point leaves a repository
// that git accepts, and at worst a pin that nobody was told of.
func (l *Log) Save(ctx context.Context, s Save) error {
	git := l.tx.Git
	l.tx.stored += s.Other
	var g errgroup.Group
	if s.Private != nil {
		l.tx.stored += s.Private.Size()
		g.Go(s.Private.Flush)
	}
	// The vault of a git store may be on another drive, and each turn between two costs a flush.
	if l.tx.Kind == Git {
		if err := g.Wait(); err != nil {
			return err
		}
	}
	g.Go(s.Batch.Flush)
	for _, data := range s.Content {
		l.tx.stored += int64(len(data))
		g.Go(func() error {
			_, err := l.Content.Put(data)
			return err
		})
	}
	prepared := make(chan *owner.Pin, loosePins)
	if len(s.Pins) <= loosePins {
		for name, id := range s.Pins {
			g.Go(func() error {
				pin, err := git.PreparePin(name, id)
				if err == nil {
					prepared <- pin
				}
				return err
			})
		}
	}
	err := errors.Join(call(s.Meanwhile), g.Wait())
	l.tx.saved = true
	if err == nil {
		err = call(s.BeforePins)
	}
	close(prepared)
	for pin := range prepared {
		if err == nil {
			err = pin.Commit()
		}
		pin.Abort()
	}
	if err == nil && len(s.Pins) > loosePins {
		err = git.PinAll(ctx, s.Pins)
	}
	if err != nil {
		return err
	}
	return s.Record()
}

func call(f func() error) error {
	if f == nil {
		return nil
	}
	return f()
}
