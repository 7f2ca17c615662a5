package fsguard

import "crypto/rand"

// SupportsLinks reports whether a symbolic link can be made in the store, by
// making one.
func (s *Store) SupportsLinks() (bool, error) {
	name := partName(rand.Text())
	// Only the result counts: Wine reports success and makes no link.
	_ = s.Filesystem().Symlink("nowhere", name)
	made, _ := s.Info(name)
	return made.Kind == Link, s.RemoveAll(name)
}

// MountID returns text that changes when the machine restarts and, on Linux,
// when the filesystem is mounted anew: whenever writes that nobody synced may
// have been lost. It may also change for no such reason.
func (r *Root) MountID() string { return mountID(r.top.self.file) }
