package stage

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/klauspost/compress/zlib"

	"github.com/sprawlctl/sprawl/errs"
)

// A chain stores notes or an index file as what changed since an earlier one. It
// is the digests of its pieces: a whole file, then deltas, each against what those
// before it make. A step adds one piece, and so one file, whatever the size.
type chain []string

const (
	maxChain = 16
	// block is what the smallest file takes on most disks.
	block = 4 << 10
	// maxChained bounds what a delta from a bundle can make us allocate.
	maxChained = 1 << 30
)

// Pieces returns the digests under which the content store has one of
// [Manifest.Files]. All but the first are small.
func (m Manifest) Pieces(digest string) []string {
	if pieces := m.Chains[digest]; len(pieces) > 0 || digest == "" {
		return pieces
	}
	return []string{digest}
}

// setChains gives m, for each file it names, the chain from the first of known
// that has one. A nil chain stands for a whole file.
func (m *Manifest) setChains(known ...map[string][]string) {
	m.Chains = nil
	for _, digest := range m.Files() {
		i := slices.IndexFunc(known, func(chains map[string][]string) bool {
			_, found := chains[digest]
			return found
		})
		if i < 0 || len(known[i][digest]) < 2 {
			continue
		}
		if m.Chains == nil {
			m.Chains = map[string][]string{}
		}
		m.Chains[digest] = known[i][digest]
	}
}

// file returns the file with that digest, which m names.
func (c Content) file(m Manifest, digest string) ([]byte, error) {
	if len(m.Chains[digest]) == 0 {
		return c.read(digest)
	}
	data, err := c.replay(m.Chains[digest])
	if err == nil && sum(data) != digest {
		return nil, errs.New(errs.Corrupt, "the pieces of %s do not match its digest", digest).WithHint("run `sprawlctl verify`")
	}
	return data, err
}

func (c Content) replay(pieces chain) (data []byte, err error) {
	for i, digest := range pieces {
		piece, err := c.read(digest)
		if err != nil {
			return nil, err
		}
		if i > 0 {
			piece, err = patch(data, piece)
		}
		if err != nil {
			return nil, errs.New(errs.Corrupt, "the delta %s does not apply: %w", digest, err).WithHint("run `sprawlctl verify`")
		}
		data = piece
	}
	return data, nil
}

// A chained is a file as it is to be stored. It has no pieces if it is stored already.
type chained struct {
	digest string
	pieces chain
	piece  []byte // the one that is new
}

// chainOn returns data as the change from the snapshot's file with the digest like.
// Unless it is to be stored, the change is not worked out.
func (s *Snapshot) chainOn(like string, data []byte, storing bool) chained {
	f := chained{digest: sum(data)}
	if like == f.digest {
		if _, err := s.content.file(s.Manifest, like); err == nil {
			return f
		}
	}
	var old chain
	if storing {
		old = s.Manifest.Pieces(like)
	}
	return s.content.extend(old, f.digest, data)
}

// extend stores data, which has that digest, on top of old. If old is of no use, or
// damaged, the one piece is data itself.
func (c Content) extend(old chain, digest string, data []byte) chained {
	if len(data) > block && len(data) <= maxChained {
		kept := c.worthKeeping(old)
		base, err := c.replay(kept)
		if err == nil && len(base) > 0 {
			delta := diff(base, data)
			if len(delta) < len(data)/2 {
				return chained{digest, append(slices.Clip(kept), sum(delta)), delta}
			}
		}
	}
	return chained{digest, chain{digest}, data}
}

// worthKeeping returns the start of old, for the next delta to build on. That
// delta takes in a last one of under a block. In a full chain it takes in all
// that are no larger than those after them together, so that a change is stored
// again only when it joins as much again.
func (c Content) worthKeeping(old chain) chain {
	full, dropped := len(old) >= maxChain, 0
	for len(old) > 1 || len(old) == 1 && dropped > block {
		last, err := c.read(old[len(old)-1])
		limit := max(block, dropped)
		if full && dropped == 0 {
			limit = maxChained
		}
		if err == nil && (len(last) > limit+limit/2 || !full && dropped > 0) {
			break
		}
		old, dropped = old[:len(old)-1], dropped+len(last)
	}
	return old
}

// diff returns git's delta from base to target, deflated.
func diff(base, target []byte) []byte {
	var delta []byte
	if len(target) > 64*block {
		delta = splice(base, target)
	}
	if delta == nil {
		delta = packfile.DiffDelta(base, target)
	}
	var out bytes.Buffer
	z := zlib.NewWriter(&out)
	_, _ = z.Write(delta) // a buffer takes all
	_ = z.Close()
	return out.Bytes()
}

func patch(base, delta []byte) ([]byte, error) {
	z, err := zlib.NewReader(bytes.NewReader(delta))
	if err != nil {
		return nil, err
	}
	delta, err = io.ReadAll(io.LimitReader(z, maxChained))
	if err != nil {
		return nil, err
	}
	_, n := binary.Uvarint(delta) // the base's size
	size, _ := binary.Uvarint(delta[max(n, 0):])
	if size > maxChained {
		return nil, errors.New("its result is too large")
	}
	return packfile.PatchDelta(base, delta)
}
