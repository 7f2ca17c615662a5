package main

import (
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progress is the bar on stderr. It appears only on a terminal, and only once
// the work has proved long.
type progress struct {
	to *printer

	mu    sync.Mutex
	since time.Time
	what  string
	bar   *progressbar.ProgressBar
}

func newProgress(to *printer) *progress { return &progress{to: to, since: time.Now()} }

// count shows work whose end is not known.
func (p *progress) count(what string, files, bytes int64) {
	if p.to.terminal {
		p.show(what, what+": "+plural(files, "file")+", "+byteSize(bytes), files, -1)
	}
}

// show moves the bar of one stage of work. total is -1 if it is not known.
func (p *progress) show(what, label string, done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.to.terminal || time.Since(p.since) < 300*time.Millisecond {
		return
	}
	if p.bar == nil || what != p.what {
		p.remove()
		p.what = what
		p.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(p.to.w), progressbar.OptionThrottle(80*time.Millisecond),
			progressbar.OptionSpinnerType(9), progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish())
	}
	p.bar.Describe(label)
	_ = p.bar.Set64(done) // only decoration
}

// clear takes the bar away, before anything else is printed.
func (p *progress) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.remove()
	p.since = time.Now()
}

func (p *progress) remove() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
