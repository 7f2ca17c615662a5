package fsguard

import "crypto/rand"

// MakesLinks reports whether a symbolic link can be made in the store, by
// making one.
func (s *Store) MakesLinks() (bool, error) {
	name := partName(rand.Text())
	// Only the result counts: Wine reports success and makes no link.
	_ = s.Symlink("nowhere", name)
	made, _ := s.Info(name)
	return made.Kind == Link, s.RemoveAll(name)
}

// Mounting returns text that changes when the machine restarts and, on Linux,
// when the filesystem is mounted anew: whenever writes that nobody synced may
// have been lost. It may also change for no such reason.
func (r *Root) Mounting() string { return mounting(r.top.self.file) }
