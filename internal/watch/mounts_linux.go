package watch

import (
	"errors"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/fsguard"
)

const mountTable = "self/mountinfo"

// mounts follows the mount table. A mount replaces files without any event.
type mounts struct {
	proc *fsguard.Store
	root string
	fd   int    // kept from the runtime's poller, which would use up its signal
	near string // the lines about the root, or about what is above or below it
}

func openMounts(proc *fsguard.Store, root string) (*mounts, error) {
	fd, err := unix.Open(proc.Path(mountTable), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: proc.Path(mountTable), Err: err}
	}
	m := &mounts{proc: proc, root: root, fd: fd}
	m.reread()
	return m, nil
}

// changed reports whether anything was mounted or unmounted since the last
// call, and whether the workspace now lies on other mounts than it did.
func (m *mounts) changed() (anywhere, near bool) {
	poll := []unix.PollFd{{Fd: int32(m.fd), Events: unix.POLLPRI}}
	n, err := unix.Poll(poll, 0)
	for errors.Is(err, unix.EINTR) {
		n, err = unix.Poll(poll, 0)
	}
	if n == 0 && err == nil {
		return false, false
	}
	return true, m.reread()
}

func (m *mounts) reread() (differs bool) {
	table, err := m.proc.ReadFile(mountTable)
	was := m.near
	m.near = mountsNear(string(table), m.root)
	return err != nil || m.near != was
}

func mountsNear(table, root string) string {
	escape := strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)
	root = strings.TrimSuffix(escape.Replace(root), "/") + "/"
	var near strings.Builder
	for line := range strings.Lines(table) {
		if fields := strings.Split(line, " "); len(fields) > 4 {
			point := strings.TrimSuffix(fields[4], "/") + "/"
			if strings.HasPrefix(point, root) || strings.HasPrefix(root, point) {
				near.WriteString(line)
			}
		}
	}
	return near.String()
}
