package pack

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// maxRelists bounds the chase after an object that repacking keeps moving.
const maxRelists = 16

// A Store is the object database of one repository. It is safe for concurrent
// use, and stays right while other processes add, repack and prune objects.
type Store struct {
	objects *fsguard.Store
	packs   *fsguard.Store
	notes   *fsguard.Store
	// borrowed are read as alternates are, though no file says so.
	borrowed []*fsguard.Store

	tempPrefix string // of the temporaries that this store makes and sweeps
	sha256     bool   // see OpenSHA256

	inflaters inflaters
	encoders  encoders
	cache     baseCache
	inUse     sync.Map // names of the temporaries and notes of open batches

	// The bytes that merges have read to seek deltas, and of those the bytes
	// that they compared in full. Tests bound the work by them.
	examined, compared atomic.Int64

	mu     sync.Mutex
	view   *view
	stamps []stamp
}

// Close unmaps the store's files, as soon as no reader is using them.
func (s *Store) Close() error {
	if s == nil {
		return nil
	}
	s.encoders.first.Store(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.view != nil {
		s.view.release()
		s.view = nil
	}
	return nil
}

// freshness says how much acquire does to see other processes' changes.
type freshness int

const (
	asListed  freshness = iota // nothing
	ifChanged                  // one stat for each objects folder
	relisted
)

// acquire returns a view, which the caller releases. It is the same view for
// as long as the same packs are there.
func (s *Store) acquire(f freshness) (*view, error) {
	if err := s.checkOpen(); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	due := s.view == nil || f == relisted || f == ifChanged && slices.ContainsFunc(s.stamps, stamp.stale)
	if !due {
		return s.view.retain(), nil
	}
	next, stamps, err := newView(append([]*fsguard.Store{s.objects}, s.borrowed...), s.view, s.tailIn)
	if err != nil {
		return nil, err
	}
	s.stamps = stamps
	if s.view == nil || len(next.dirs) != len(s.view.dirs) || !slices.Equal(next.packs, s.view.packs) || (next.damaged == nil) != (s.view.damaged == nil) {
		s.view, next = next, s.view
	}
	if next != nil {
		next.release()
	}
	return s.view.retain(), nil
}

// retry runs try on newer views until it is done or the packs stop changing.
// git and Tidy both install an object's new home before they remove its old
// one, so an object that is missed twice in the same packs is not there.
func (s *Store) retry(f freshness, try func(*view) (done bool)) error {
	v, err := s.acquire(asListed)
	if err != nil {
		return err
	}
	defer func() { v.release() }()
	for tries := 0; !try(v); tries++ {
		next, err := s.acquire(f)
		if err != nil {
			return err
		}
		same := next == v
		v.release()
		v = next
		if same {
			break
		}
		if tries == maxRelists {
			return errKeepsChanging()
		}
	}
	return nil
}

func errKeepsChanging() error {
	return errs.New(errs.Busy, "the repository's packs keep changing").WithHint("try again once git has finished")
}

// Has reports whether the repository holds the object now. That does not keep
// git gc from pruning it a moment later, unless a ref reaches it.
func (s *Store) Has(id ID) (bool, error) { return s.has(id, true) }

// HasNamed is a cheaper Has for an object that a live ref names. That cannot have been
// pruned, so it is either in a pack once seen to have it, or was never fetched.
func (s *Store) HasNamed(id ID) (bool, error) { return s.has(id, false) }

// Lacking returns those of the objects that the repository does not hold now. Unlike a
// call of Has for each, it looks for other processes' changes only once. Beside an
// error, those that are in doubt count as lacking.
func (s *Store) Lacking(ids []ID) (lacking map[ID]bool, err error) {
	var failure error
	err = s.retry(ifChanged, func(v *view) bool {
		lacking, failure = map[ID]bool{}, nil
		for _, id := range ids {
			found, _, err := s.hasIn(v, id)
			if !found {
				lacking[id], failure = true, cmp.Or(failure, err)
			}
		}
		return false // a mapped pack may since have been pruned
	})
	if err != nil {
		lacking = map[ID]bool{}
		for _, id := range ids {
			lacking[id] = true
		}
	}
	return lacking, cmp.Or(err, failure)
}

func (s *Store) has(id ID, prunable bool) (bool, error) {
	var found bool
	var failure error
	err := s.retry(ifChanged, func(v *view) bool {
		var packed bool
		found, packed, failure = s.hasIn(v, id)
		return found && !(packed && prunable) // a mapped pack may since have been pruned
	})
	if err != nil {
		return false, err
	}
	return found, failure
}

func (s *Store) hasIn(v *view, id ID) (found, packed bool, err error) {
	for _, p := range v.packs {
		if _, ok := p.index.find(id); !ok {
			continue
		}
		err := p.open()
		if err == nil {
			return true, true, nil
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, errs.Corrupt) {
			return false, false, err
		}
	}
	for _, dir := range v.dirs {
		name, err := s.findLoose(dir, id)
		if err != nil {
			return false, false, err
		}
		// A power cut leaves git's unsynced loose objects empty.
		if stat, err := dir.Info(name); err != nil || stat.Size > 0 {
			return err == nil, false, err
		}
	}
	return false, false, nil
}

func looseName(id ID) string {
	name := id.String()
	return name[:2] + "/" + name[2:]
}
