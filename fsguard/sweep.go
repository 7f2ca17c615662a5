package fsguard

// SweepParts removes the parts that crashed writers left directly in the
// folder dir. One that is being written stays.
func (s *Store) SweepParts(dir string) error {
	folder := s.Sub(dir)
	names, err := folder.Names("")
	for _, name := range names {
		if isPart(name) && err == nil {
			err = folder.sweepPart(name)
		}
	}
	return err
}
