package gitstate

import (
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
)

// How many commits a walk may visit: for a count or a search, and to learn whether a
// commit was pushed.
const (
	shortWalk = 10_000
	longWalk  = 200_000
)

// A history reads commits of either hash, from the first store that has them.
type history struct {
	stores  []*pack.Store
	commits map[pack.ID]commit
}

// A commit is zero if it is missing, as beyond the edge of a shallow clone.
type commit struct {
	id      string
	tree    pack.ID
	parents []pack.ID
	when    int64
}

func newHistory(stores ...*pack.Store) *history {
	return &history{slices.DeleteFunc(stores, func(s *pack.Store) bool { return s == nil }), map[pack.ID]commit{}}
}

// keyOf returns what finds an object in a store, or zero if value is no id.
func keyOf(value string) pack.ID {
	ref, _ := owner.ParseValue(value)
	return ref.ID
}

func (h *history) content(key pack.ID) []byte {
	for _, store := range h.stores {
		kind, content, err := store.Read(key)
		if err == nil && kind == plumbing.CommitObject {
			return content
		}
	}
	return nil
}

func (h *history) commit(key pack.ID) commit {
	c, known := h.commits[key]
	if known || key.IsZero() {
		return c
	}
	content := h.content(key)
	headers, _, _ := strings.Cut(string(content), "\n\n")
	for line := range strings.SplitSeq(headers, "\n") {
		switch field, value, _ := strings.Cut(line, " "); field {
		case "tree":
			c.tree, c.id = keyOf(value), key.String()
			if len(value) == 2*sha256.Size {
				c.id = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "commit %d\x00%s", len(content), content)))
			}
		case "parent":
			c.parents = append(c.parents, keyOf(value))
		case "committer":
			when, _ := owner.ParseTime(strings.TrimSpace(value[strings.LastIndexByte(value, '>')+1:]))
			c.when = when.Unix()
		}
	}
	h.commits[key] = c
	return c
}

// between returns the commits that from reaches and none of stops does, as `git
// rev-list` finds them: newest first, until only older ones that stops reach are left.
// If that takes over limit visits, it is not whole, and may have too few or too many.
func (h *history) between(from string, stops []string, limit int) (found map[pack.ID]bool, whole bool) {
	return h.beyond([]pack.ID{keyOf(from)}, keysOf(stops), limit)
}

func keysOf(values []string) (keys []pack.ID) {
	for _, value := range values {
		keys = append(keys, keyOf(value))
	}
	return keys
}

// Boundary returns the commits at which the history of tips joins that of stops. It
// is none if the two lie too far apart to tell.
func Boundary(objects *pack.Store, tips, stops []pack.ID) map[pack.ID]bool {
	h, boundary := newHistory(objects), map[pack.ID]bool{}
	found, whole := h.beyond(tips, stops, longWalk)
	if !whole {
		return nil
	}
	edge := slices.Clone(tips)
	for key := range found {
		edge = append(edge, h.commit(key).parents...)
	}
	for _, key := range edge {
		if !found[key] && h.commit(key).id != "" {
			boundary[key] = true
		}
	}
	return boundary
}

// beyond is [history.between] for many tips.
func (h *history) beyond(tips, stops []pack.ID, limit int) (found map[pack.ID]bool, whole bool) {
	type mark struct{ stopped, queued bool }
	marks, open := map[pack.ID]mark{}, 0 // open counts those queued and not stopped
	var queue []pack.ID                  // newest last
	add := func(key pack.ID, stopped bool) {
		m, seen := marks[key]
		c := h.commit(key)
		if c.id == "" || m.stopped || seen && !stopped {
			return
		}
		marks[key] = mark{stopped, true}
		if m.queued {
			open--
			return
		}
		if !stopped {
			open++
		}
		queue = slices.Insert(queue, sort.Search(len(queue), func(i int) bool { return h.commits[queue[i]].when >= c.when }), key)
	}
	for _, stop := range stops {
		add(stop, true)
	}
	for _, tip := range tips {
		add(tip, false)
	}

	found = map[pack.ID]bool{}
	oldest, slop := int64(math.MaxInt64), 5 // as in git, against clocks that were wrong
	for ; len(queue) > 0 && limit > 0; limit-- {
		key := queue[len(queue)-1]
		c, stopped := h.commits[key], marks[key].stopped
		if open == 0 && c.when < oldest {
			slop--
		}
		if open == 0 && (slop < 0 || len(found) == 0) {
			return found, true
		}
		queue, marks[key] = queue[:len(queue)-1], mark{stopped, false}
		if stopped {
			delete(found, key)
		} else {
			found[key], oldest, open = true, min(oldest, c.when), open-1
		}
		for _, parent := range c.parents {
			add(parent, stopped)
		}
	}
	return found, len(queue) == 0
}

// shares reports whether tips reach a commit that from reaches and stops do not. It
// says so too if the history is too long to tell.
func (h *history) shares(from string, stops, tips []string) bool {
	stops = objectsIn(slices.Clone(stops))
	tips = slices.DeleteFunc(objectsIn(tips), func(tip string) bool {
		_, stopped := slices.BinarySearch(stops, tip)
		return stopped
	})
	if len(tips) == 0 {
		return false
	}
	all, _ := h.between(from, stops, longWalk)
	if len(all) == 0 {
		return false
	}
	own, whole := h.between(from, append(tips, stops...), longWalk)
	for key := range all {
		whole = whole && own[key]
	}
	return !whole
}

// expand returns in full the commits near tips whose ids start with one of short.
func (h *history) expand(short []string, tips []pack.ID) (ids []string) {
	seen := map[pack.ID]bool{}
	for ; len(tips) > 0 && len(seen) < shortWalk && len(ids) < len(short); tips = tips[1:] {
		if seen[tips[0]] {
			continue
		}
		c := h.commit(tips[0])
		seen[tips[0]], tips = true, append(tips, c.parents...)
		if slices.ContainsFunc(short, func(prefix string) bool { return strings.HasPrefix(c.id, prefix) }) {
			ids = append(ids, c.id)
		}
	}
	return ids
}
