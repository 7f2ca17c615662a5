package workspace

import "github.com/sprawlctl/sprawl/internal/watch"

// Changes returns the workspace's watcher, in this process or another, and a
// function to call when done with it. It is errs.NotFound if none runs.
func (s *Session) Changes() (source watch.Source, done func(), err error) {
	if watcher := s.Watcher.Load(); watcher != nil {
		return watcher, func() {}, nil
	}
	client, err := watch.Dial(s.Path, s.Git.State)
	if err != nil {
		return nil, nil, err
	}
	return client, func() { _ = client.Close() }, nil
}
