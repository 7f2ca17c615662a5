package pack

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// git keeps two caches that break if what they name goes: the multi-pack
// index names packs, and the commit graph names commits. Either is one file or
// a folder of layers, made of chunks.
const (
	midxName        = "multi-pack-index"
	midxHeaderSize  = 12
	graphHeaderSize = 8
)

// mergeable drops from ours the packs that git or the owner depends on by
// name. files is the listing of the pack folder.
func (s *Store) mergeable(ours, files []string) ([]string, error) {
	return s.removable(slices.DeleteFunc(slices.Clone(ours), func(name string) bool {
		return listed(files, name+".promisor") || listed(files, name+".bitmap") || listed(files, name+".mtimes")
	}), files)
}

// removable deletes from packs those that a .keep or the multi-pack index holds.
func (s *Store) removable(packs, files []string) ([]string, error) {
	if listed(files, midxName+".lock") {
		return nil, nil // the index being written may name any of them
	}
	packs = slices.DeleteFunc(packs, func(name string) bool { return listed(files, name+".keep") })
	err := eachLayer(s.packs, midxName, midxName+".d", ".midx", func(data []byte) {
		names := chunk(data, midxHeaderSize, "PNAM")
		packs = slices.DeleteFunc(packs, func(name string) bool {
			return names == nil || bytes.Contains(names, []byte(name)) // if unreadable, it may name any
		})
	})
	return packs, err
}

// spareGraphed returns those of ids that the commit graph does not list.
func (s *Store) spareGraphed(ids []ID) ([]ID, error) {
	err := eachLayer(s.objects.Sub("info"), "commit-graph", "commit-graphs", ".graph", func(data []byte) {
		table, ok := parseIDTable(chunk(data, graphHeaderSize, "OIDF"), chunk(data, graphHeaderSize, "OIDL"), 0)
		if !ok {
			return
		}
		ids = slices.DeleteFunc(ids, func(id ID) bool {
			_, found := table.find(id)
			return found
		})
	})
	return ids, err
}

func eachLayer(dir *fsguard.Store, single, folder, suffix string, visit func(data []byte)) error {
	layers, err := dir.Names(folder)
	if err != nil {
		return err
	}
	names := []string{single}
	for _, layer := range layers {
		if strings.HasSuffix(layer, suffix) {
			names = append(names, folder+"/"+layer)
		}
	}
	for _, name := range names {
		m, err := dir.Map(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		visit(m.Bytes())
		if err := m.Close(); err != nil {
			return err
		}
	}
	return nil
}

// chunk returns a chunk, or nil. The table after the header has a name and an
// offset for each, and ends with a zero name and the offset of the end.
func chunk(data []byte, headerSize int, name string) []byte {
	const rowSize = 12
	for at := headerSize; at+2*rowSize <= len(data) && data[at] != 0; at += rowSize {
		start, end := binary.BigEndian.Uint64(data[at+4:]), binary.BigEndian.Uint64(data[at+rowSize+4:])
		if string(data[at:at+4]) == name && start <= end && end <= uint64(len(data)) {
			return data[start:end]
		}
	}
	return nil
}
