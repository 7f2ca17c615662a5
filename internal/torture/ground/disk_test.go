//go:build torture && linux

package ground

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A disk is a filesystem in an image under the test's temporary folder.
type disk struct {
	t                  testing.TB
	image, device, dir string
	mountCommand       []string
	mounted            bool
}

// attach puts an empty image on a loop device.
func attach(t testing.TB, size int64) *disk {
	t.Helper()
	if os.Geteuid() != 0 {
		t.Skip("mounting an image needs root")
	}
	need(t, "losetup", "mount")
	temp := t.TempDir()
	d := &disk{t: t, image: filepath.Join(temp, "image"), dir: filepath.Join(temp, "disk")}
	must(t, errors.Join(os.Mkdir(d.dir, 0o755), os.WriteFile(d.image, nil, 0o600), os.Truncate(d.image, size)))
	out, err := exec.Command("losetup", "--find", "--show", d.image).CombinedOutput()
	if err != nil {
		t.Skipf("there is no loop device: %v: %s", err, out)
	}
	d.device = strings.TrimSpace(string(out))
	t.Cleanup(func() { tool(t, "losetup", "--detach", d.device) })
	t.Cleanup(d.unmount)
	return d
}

func newExt4(t testing.TB, size int64, mountOptions string, mkfs ...string) *disk {
	t.Helper()
	need(t, "mkfs.ext4")
	d := attach(t, size)
	tool(t, append(append([]string{"mkfs.ext4", "-q", "-b", "4096", "-m", "0"}, mkfs...), d.device)...)
	d.mountCommand = []string{"mount", "-t", "ext4", "-o", mountOptions, d.device, d.dir}
	d.mount()
	return d
}

func newExFAT(t testing.TB) *disk {
	t.Helper()
	need(t, "mkfs.exfat", "mount.exfat-fuse")
	if _, err := os.Stat("/dev/fuse"); err != nil {
		t.Skipf("there is no FUSE: %v", err)
	}
	d := attach(t, 128<<20)
	tool(t, "mkfs.exfat", d.device)
	d.mountCommand = []string{"mount.exfat-fuse", d.device, d.dir}
	d.mount()
	return d
}

func (d *disk) mount() {
	tool(d.t, d.mountCommand...)
	d.mounted = true
}

func (d *disk) unmount() {
	// A child that another test is starting holds our descriptors for a moment.
	for tries := 0; d.mounted; tries++ {
		err := unix.Unmount(d.dir, 0)
		if errors.Is(err, unix.EBUSY) && tries < 500 {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		must(d.t, err)
		d.mounted = false
	}
}

func (d *disk) remount() {
	d.unmount()
	d.mount()
}

func (d *disk) path(name string) string { return filepath.Join(d.dir, name) }

func (d *disk) sync() {
	f, err := os.Open(d.dir)
	must(d.t, err)
	defer f.Close()
	must(d.t, unix.Syncfs(int(f.Fd())))
}

// cutPower drops whatever has not reached the device. All fails until remount.
func (d *disk) cutPower() error {
	f, err := os.Open(d.dir)
	if err != nil {
		return err
	}
	defer f.Close()
	return d.shutdown(f)
}

var errForeign = errors.New("refusing to shut down a filesystem that is not on this test's image")

// shutdown stops the filesystem that holds f. That would wreck any other, so
// the kernel must first confirm that f is on the loop device, and that the
// device is backed by the image.
func (d *disk) shutdown(f *os.File) error {
	loop, err := os.Open(d.device)
	if err != nil {
		return err
	}
	defer loop.Close()
	var file, device, image unix.Stat_t
	backing, err := unix.IoctlLoopGetStatus64(int(loop.Fd()))
	if err := errors.Join(err, unix.Fstat(int(f.Fd()), &file), unix.Fstat(int(loop.Fd()), &device), unix.Stat(d.image, &image)); err != nil {
		return err
	}
	if file.Dev != device.Rdev || backing.Device != uint64(image.Dev) || backing.Inode != image.Ino {
		return errForeign
	}
	const ext4Shutdown, noLogFlush = 0x8004587d, 2
	return unix.IoctlSetPointerInt(int(f.Fd()), ext4Shutdown, noLogFlush)
}

func TestShutdownRefusesAnotherFilesystem(t *testing.T) {
	d, other := newExt4(t, 16<<20, "defaults"), newExt4(t, 16<<20, "defaults")
	f, err := os.Open(other.dir)
	must(t, err)
	defer f.Close()
	if err := d.shutdown(f); !errors.Is(err, errForeign) {
		t.Errorf("a file on another device: %v", err)
	}
	reused := disk{image: d.image, device: other.device}
	if err := reused.shutdown(f); !errors.Is(err, errForeign) {
		t.Errorf("a device with another image: %v", err)
	}
	must(t, os.WriteFile(other.path("alive"), nil, 0o644))
}
