package scan

import (
	"crypto/sha256"

	"github.com/sprawlctl/sprawl/fsguard"
)

// maxFindings bounds the findings listed for one file.
const maxFindings = 1000

// A report gathers one file's findings, which arrive in order, and applies the
// allow markers. A marker may follow a secret at any distance on its line, so
// the report remembers how it stood before the current line and can go back.
type report struct {
	path      fsguard.Address
	unbounded bool

	now, beforeRow tally
	lastRow        int // on which the latest finding ends
	allowedRow     int
}

type tally struct {
	listed []Finding
	// rest stands for everything past maxFindings. Its digest chains theirs, so
	// [Without] drops it only if every one of them is old.
	rest Finding
	// latest is held back, because another rule may yet match the same text.
	latest Finding
}

func (r *report) add(f Finding, row, lastRow int) {
	if row == r.allowedRow {
		return
	}
	if row > r.lastRow {
		r.beforeRow = r.now
	}
	r.lastRow = max(r.lastRow, lastRow)
	f.Path = r.path

	latest := &r.now.latest
	switch {
	case latest.covers(f):
		if latest.generic() && !f.generic() {
			latest.Rule = f.Rule
		}
	case f.covers(*latest):
		*latest = f
	default:
		r.settle()
		*latest = f
	}
}

// allow drops the findings that touch row.
func (r *report) allow(row int) {
	r.allowedRow = row
	if row <= r.lastRow {
		r.now = r.beforeRow
	}
}

func (r *report) settle() {
	t := &r.now
	switch {
	case t.latest.Length == 0:
	case r.unbounded || len(t.listed) < maxFindings:
		t.listed = append(t.listed, t.latest)
	default:
		if t.rest.Length == 0 {
			t.rest = t.latest
			t.rest.Rule = ruleMore
		}
		t.rest.digest = sha256.Sum256(append(t.rest.digest[:], t.latest.digest[:]...))
	}
}

func (r *report) finish() []Finding {
	r.settle()
	if r.now.rest.Length > 0 {
		return append(r.now.listed, r.now.rest)
	}
	return r.now.listed
}

func (f Finding) covers(g Finding) bool { return f.Start <= g.Start && g.end() <= f.end() }

// generic reports whether f's rule says nothing about who issued the secret.
func (f Finding) generic() bool {
	return f.Rule == ruleLabelled || f.Rule == ruleChosen || f.Rule == ruleBearer || f.Rule == ruleURL
}
