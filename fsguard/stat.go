package fsguard

// A Kind is what stands at a path.
type Kind uint8

// The kinds of entry.
const (
	Missing  Kind = iota
	File          // a regular file
	Folder        // a directory
	Link          // a symbolic link
	Junction      // any other reparse point that stands for another name
	Special       // a socket, FIFO or device
)

func (k Kind) String() string {
	switch k {
	case Missing:
		return "missing"
	case File:
		return "file"
	case Folder:
		return "folder"
	case Link:
		return "link"
	case Junction:
		return "junction"
	default:
		return "special file"
	}
}

func (k Kind) redirects() bool { return k == Link || k == Junction }

// A Stat describes an entry. The zero Stat is an entry that is [Missing].
type Stat struct {
	Kind            Kind
	Perm            uint32 // Unix bits, within 07777; on Windows only the owner's write bit is real
	Links, UID, GID uint32
	Size            int64
	Mtime, Ctime    int64 // nanoseconds since 1970
	Inode, Device   uint64
}

// An identity tells one file from all others, whatever it is called.
type identity struct{ device, inode uint64 }

func (s Stat) identity() identity { return identity{s.Device, s.Inode} }

// unchangedSince ignores a folder's times and size, which follow its entries.
func (s Stat) unchangedSince(was Stat) bool {
	switch {
	case s.Kind != was.Kind:
		return false
	case s.Kind == Missing:
		return true
	case s.Kind == Folder:
		return s.Inode == was.Inode
	}
	return s.Inode == was.Inode && s.Size == was.Size && s.Mtime == was.Mtime && s.Ctime == was.Ctime && s.Perm == was.Perm
}
