package stage

// countAhead is called for each file that is read. Once those are a twentieth of the limit on
// paths it counts the rest by name, so that a refusal does not wait until all are stored.
func (w *walker) countAhead() error {
	if w.reads.Add(1) <= w.Limits.Paths/20 || w.Only != nil {
		return nil
	}
	_, err := w.counted.get(func() (struct{}, error) {
		return struct{}{}, walkNames(w.Request, func(names *walker) error {
			names.countOnly = true
			return names.walk(w.ctx, focusOnScope(names.Scope))
		})
	})
	return err
}

// walkNames runs work with a walker that starts from nothing, and reads no file but
// those of git's rules.
func walkNames(req Request, work func(*walker) error) error {
	req.Cache, req.Previous, req.Into = nil, nil, nil
	req.Repository.Sparse = false // what is not on disk has no name to find
	return withWalker(req, func(w *walker) error {
		w.namesOnly = true
		return work(w)
	})
}
