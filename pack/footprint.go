package pack

import (
	"maps"
	"slices"
)

// Footprint returns the bytes that the objects take outside our packs: what
// git gc has taken over of them. An object in several places counts once, and
// not at all if one of those is ours or an alternate.
func (s *Store) Footprint(objects Set) (bytes int64, err error) {
	if err := s.checkWritable(); err != nil {
		return 0, err
	}
	v, err := s.acquire(relisted)
	if err != nil {
		return 0, err
	}
	defer v.release()
	notes, err := s.notes.Names("")
	if err != nil {
		return 0, err
	}
	left := maps.Clone(objects)
	var theirs []*packFile
	for _, p := range v.packs {
		if listed(notes, p.name) {
			for i := range p.index.count() {
				delete(left, p.index.id(i))
			}
		} else if p.dir.Path("") == s.packs.Path("") && p.open() == nil {
			theirs = append(theirs, p)
		}
	}
	for _, p := range theirs {
		bytes += p.take(left)
	}
	for id := range left {
		st, err := s.objects.Info(looseName(id))
		if err != nil {
			return 0, err
		}
		bytes += st.Size
	}
	return bytes, nil
}

// take removes from objects those that the pack has, and returns their bytes.
func (p *packFile) take(objects Set) (bytes int64) {
	var starts []int64
	for id := range objects {
		offset, ok := p.index.locate(id)
		if !ok {
			continue
		}
		if starts == nil {
			for i := range p.index.count() {
				starts = append(starts, p.index.offset(i))
			}
			starts = append(starts, int64(len(p.data)))
			slices.Sort(starts)
		}
		if i, _ := slices.BinarySearch(starts, offset+1); i < len(starts) {
			bytes += starts[i] - offset
		}
		delete(objects, id)
	}
	return bytes
}
