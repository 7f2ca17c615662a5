package gitstate

import (
	"encoding/binary"
	"encoding/hex"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/pack"
)

// An inventory lists the files in a folder of objects, so that the next one tells which
// have gone. It has each pack and index, with its size, and each folder of loose objects,
// with its stamp and then the id and size of each.
type inventory map[string]string

const (
	packPrefix = "pack/"
	stampSize  = 3 * 8
	looseSize  = len(pack.ID{}) + 4
)

// takeInventory lists only the folders of loose objects whose stamps differ from those in
// was. So it misses a loose object that is cut short in place, until its folder changes.
func takeInventory(objects *fsguard.Store, was inventory, withPacks bool, now int64) (inventory, error) {
	names, err := objects.Names("")
	is := make(inventory, len(was))
	for i := 0; err == nil && i < len(names); i++ {
		switch name := names[i]; {
		case len(name) == 2 && strings.Trim(name, "0123456789abcdef") == "":
			is[name], err = listLoose(objects, name, was[name], now)
		case name+"/" == packPrefix && withPacks:
			err = is.addPacks(objects)
		}
	}
	return is, err
}

func (v inventory) addPacks(objects *fsguard.Store) error {
	names, err := objects.Names(path.Clean(packPrefix))
	for _, name := range names {
		if ext := path.Ext(name); ext != ".pack" && ext != ".idx" || name[0] == '.' {
			continue
		}
		st, err := objects.Info(packPrefix + name)
		if err != nil {
			return err
		}
		v[packPrefix+name] = strconv.FormatInt(st.Size, 10)
	}
	return err
}

func listLoose(objects *fsguard.Store, folder, was string, now int64) (string, error) {
	st, err := objects.Info(folder)
	if err != nil {
		return "", err
	}
	list := make([]byte, 0, stampSize)
	for _, field := range [...]uint64{st.Inode, uint64(st.Mtime), uint64(st.Ctime)} {
		list = binary.BigEndian.AppendUint64(list, field)
	}
	if strings.HasPrefix(was, string(list)) {
		return was, nil
	}
	if st.Kind != fsguard.Folder || !st.SettledAt(now) || !objects.FolderTimesMove(folder) {
		copy(list, strings.Repeat("?", stampSize)) // which no stamp equals
	}
	if st.Kind == fsguard.File {
		return string(list), nil
	}
	names, err := objects.Names(folder)
	for _, name := range names {
		id, notHex := hex.DecodeString(folder + name)
		if notHex != nil || len(id) < len(pack.ID{}) {
			continue
		}
		file, err := objects.Info(folder + "/" + name)
		if err != nil {
			return "", err
		}
		if file.Size > 0 {
			list = binary.BigEndian.AppendUint32(append(list, id[:len(pack.ID{})]...), uint32(file.Size))
		}
	}
	return string(list), err
}

// goneFrom returns the loose objects and the packs that is lacks, or has at another size.
func (v inventory) goneFrom(is inventory) (loose []pack.ID, packs []string) {
	for name, was := range v {
		file, packed := strings.CutPrefix(name, packPrefix)
		switch {
		case was == is[name]:
		case packed:
			packs = append(packs, strings.TrimSuffix(file, path.Ext(file)))
		default:
			gone := looseIn(was)
			for entry := range looseIn(is[name]) {
				delete(gone, entry)
			}
			loose = slices.AppendSeq(loose, maps.Values(gone))
		}
	}
	slices.Sort(packs)
	return loose, slices.Compact(packs)
}

// looseIn returns the objects in the list of a folder, by their entries in it.
func looseIn(list string) map[string]pack.ID {
	ids := map[string]pack.ID{}
	for at := stampSize; at+looseSize <= len(list); at += looseSize {
		entry := list[at:][:looseSize]
		ids[entry] = pack.ID([]byte(entry))
	}
	return ids
}
