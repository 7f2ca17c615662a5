package stage

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// A limitError ends a walk that is past the limit on paths or on depth.
type limitError struct {
	error
	// listings are the folders that may be the cause. They are read once the walk has ended.
	listings *[]listing
}

func (e *limitError) Unwrap() error { return e.error }

// A listing is how many names a walk found in a folder.
type listing struct {
	folder fsguard.Address
	names  int
}

func (w *walker) noteListing(folder fsguard.Address, names int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listings = append(w.listings, listing{folder, names})
}

func (w *walker) checkPaths(n int64) error {
	if n <= w.Limits.Paths {
		return nil
	}
	return overLimit("the workspace has too many paths", "sprawl.maxPaths", w.Limits.Paths, &w.listings)
}

func (w *walker) checkDepth(at *visit) error {
	if at.depth <= w.Limits.Depth {
		return nil
	}
	cause := []listing{{at.addr, math.MaxInt32}} // however many names it had before
	return overLimit("the workspace has a folder that lies too deep", "sprawl.maxDepth", w.Limits.Depth, &cause)
}

func overLimit(what, setting string, limit int64, listings *[]listing) error {
	err := errs.OverLimit(what, setting, limit)
	return &limitError{errs.New(errs.Exhausted, "%w", err).WithHint("move the excess out of the workspace, or %s", errs.HintOf(err)), listings}
}

// withinLimits runs capture. Past a limit it says where the excess lies or, under
// [Limits.LeaveOutExcess], tries again without that folder, and then without any new one.
func withinLimits(req Request, capture func(Request) error) error {
	err := capture(req)
	over, found := errors.AsType[*limitError](err)
	if !found {
		return err
	}
	excess := req.mostGrown(*over.listings)
	if req.Limits.LeaveOutExcess && req.isNew(excess) {
		req.isExcess = func(folder fsguard.Address) bool { return folder == excess }
		err = capture(req)
	}
	if _, found = errors.AsType[*limitError](err); found && req.Limits.LeaveOutExcess {
		req.isExcess = req.isNew
		err = capture(req)
	}
	over, found = errors.AsType[*limitError](err)
	if !found {
		return err
	}
	where := "its top folder"
	if excess = req.mostGrown(*over.listings); excess != "" {
		where = fmt.Sprintf("%.200q", excess)
	}
	return errs.New(errs.Exhausted, "%w, and the excess is in %s", over.error, where)
}

// isNew reports whether nothing is saved in a folder, so that a restore has nothing to
// bring back there.
func (r *Request) isNew(folder fsguard.Address) bool {
	for _, s := range [...]*Snapshot{r.Previous, r.Restored} {
		if s == nil {
			continue
		}
		if n, err := s.Node(folder); err != nil || n.Kind == Folder {
			return false
		}
	}
	return folder != ""
}

// mostGrown returns the deepest folder that has over half of the names which the previous
// capture lacks. A new folder counts as a whole.
func (r *Request) mostGrown(listings []listing) (most fsguard.Address) {
	growth := map[fsguard.Address]int{}
	for _, l := range listings {
		folder := r.cutAtNew(l.folder)
		var had []string
		if r.Previous != nil && !r.isNew(folder) {
			had, _ = r.Previous.Names(folder) // what cannot be read counts as new
		}
		grown := max(l.names-len(had), 0)
		for ; folder != ""; folder = folder.Dir() {
			growth[folder] += grown
		}
		growth[""] += grown
	}
	for folder, grown := range growth {
		if grown > growth[""]/2 && len(folder) > len(most) {
			most = folder
		}
	}
	return most
}

// cutAtNew returns the outermost new folder on the way to path, or else path.
func (r *Request) cutAtNew(path fsguard.Address) (folder fsguard.Address) {
	for name := range strings.SplitSeq(string(path), "/") {
		folder = folder.Join(name)
		if r.isNew(folder) {
			return folder
		}
	}
	return path
}
