package pack

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"hash/fnv"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
)

// stampsFile, in the objects folder, marks a store as a mirror. For each of
// the 256 folders of loose objects it has a hash of how that folder stood, here
// and in the source, when the two last held the same objects. It is never
// synced, since a wrong hash matches nothing.
const (
	stampsFile = "info/sprawl-mirror"
	stampSize  = 8
)

// readStamps returns zeros for what it cannot read.
func (s *Store) readStamps() []byte {
	stamps := make([]byte, 256*stampSize)
	data, _ := s.objects.ReadFile(stampsFile)
	copy(stamps, data)
	return stamps
}

func (s *Store) writeStamps(stamps, was []byte) error {
	marked, err := s.isMirror()
	if err != nil || marked && bytes.Equal(stamps, was) {
		return err
	}
	if err := s.objects.MakeDirs("info"); err != nil {
		return err
	}
	return overwrite(s.objects, stampsFile, stamps)
}

func (s *Store) isMirror() (bool, error) {
	st, err := s.objects.Info(stampsFile)
	return st.Kind != fsguard.Missing, err
}

// takeLoose stages the loose objects of dirs that s lacks, and returns those
// left over. It lists only the folders whose stamps have changed, and updates these.
func (s *Store) takeLoose(ctx context.Context, in *intake, dirs []*fsguard.Store, stamps []byte) (left []ID, err error) {
	all := append([]*fsguard.Store{s.objects}, dirs...)
	timesMove := map[uint64]bool{}
	for i := range 256 {
		folder, known := hex.EncodeToString([]byte{byte(i)}), stamps[i*stampSize:][:stampSize]
		stamp, err := stampFolder(all, folder, timesMove)
		if err != nil {
			return nil, err
		}
		if stamp != nil && bytes.Equal(stamp, known) {
			continue
		}
		extra, same, err := s.takeFolder(ctx, in, dirs, folder)
		if err != nil {
			return nil, err
		}
		left = append(left, extra...)
		if same {
			copy(known, stamp)
		}
	}
	return left, nil
}

// stampFolder returns nil if a later change to the folder in one of dirs might
// leave the stamp as it is. timesMove has, by device, whether a change is known to show.
func stampFolder(dirs []*fsguard.Store, folder string, timesMove map[uint64]bool) ([]byte, error) {
	now, h := time.Now(), fnv.New64a()
	for _, dir := range dirs {
		st, err := dir.Info(folder)
		if err != nil {
			return nil, err
		}
		if _, asked := timesMove[st.Device]; st.Kind == fsguard.Folder && !asked {
			timesMove[st.Device] = dir.FolderTimesMove(folder)
		}
		trusted := st.Kind == fsguard.Folder && timesMove[st.Device] && settled(time.Unix(0, max(st.Mtime, st.Ctime)), now)
		if st.Kind != fsguard.Missing && !trusted {
			return nil, nil
		}
		for _, field := range []uint64{st.Inode, uint64(st.Mtime), uint64(st.Ctime)} {
			h.Write(binary.BigEndian.AppendUint64(nil, field))
		}
	}
	return h.Sum(nil), nil
}

// takeFolder also reports whether the folder already held the same objects as in dirs.
func (s *Store) takeFolder(ctx context.Context, in *intake, dirs []*fsguard.Store, folder string) (left []ID, same bool, err error) {
	held, err := looseIn(s.objects, folder)
	if err != nil {
		return nil, false, err
	}
	inSource := make(map[ID]bool, len(held)) // of the objects that s has or is about to
	for _, id := range held {
		inSource[id] = false
	}
	same = true
	for _, dir := range dirs {
		ids, err := looseIn(dir, folder)
		if err != nil {
			return nil, false, err
		}
		for _, id := range ids {
			if _, ok := inSource[id]; !ok {
				same = false
				err = in.take(ctx, dir.Path(looseName(id)), looseName(id))
				if errors.Is(err, errVanished) {
					continue // pruned, or in a pack by now
				}
				if err != nil {
					return nil, false, err
				}
			}
			inSource[id] = true
		}
	}
	for _, id := range held {
		if !inSource[id] {
			left = append(left, id)
		}
	}
	return left, same && len(left) == 0, nil
}
