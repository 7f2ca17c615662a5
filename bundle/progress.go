package bundle

import "sync"

// Progress is how far the work has come. Files and git objects are handled
// side by side, and a total grows as more is found.
type Progress struct {
	Files, TotalFiles     int
	Objects, TotalObjects int
}

// A meter passes progress on, one call at a time.
type meter struct {
	report func(Progress) // may be nil
	mu     sync.Mutex
	now    Progress
}

func (m *meter) update(change func(*Progress)) {
	if m.report != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		change(&m.now)
		m.report(m.now)
	}
}

func (m *meter) expectFiles(n int) { m.update(func(p *Progress) { p.TotalFiles += n }) }
func (m *meter) fileDone()         { m.update(func(p *Progress) { p.Files++ }) }

// objects is a pack.Progress.
func (m *meter) objects(done, total int) {
	m.update(func(p *Progress) { p.Objects, p.TotalObjects = done, total })
}
