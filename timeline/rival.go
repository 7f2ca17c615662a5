package timeline

import "slices"

// rivals reports whether other, which overlapped d, may have written the paths
// that changed during both. A step that nobody ended spans everyone's edits, so
// if it counted, one dead agent would stop every undo after it.
func (o *op) rivals(other, d *stepData) (bool, error) {
	switch {
	case !other.yields():
		return !slices.Contains(other.Reasons, Unattended), nil
	case len(other.Scope) == 0 && len(d.Scope) > 0:
		// d named its files, and the other call may never have run.
		return false, nil
	}
	return o.alive(other)
}
