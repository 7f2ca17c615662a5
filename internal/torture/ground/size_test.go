//go:build torture && linux

package ground

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sprawlctl/sprawl/internal/gittest"
)

// A bill is what each command cost at one size.
type bill []item

type item struct {
	name string
	reply
}

func (b *bill) add(name string, r reply) reply {
	*b = append(*b, item{name, r})
	return r
}

// atTwoSizes logs both bills, and fails if a cost grows far faster than the
// size. The margin leaves room for a busy machine, but none for a square.
func atTwoSizes(t *testing.T, unit string, small, large int, measure func(t *testing.T, size int) bill) {
	long(t)
	var bills []bill
	for _, size := range []int{small, large} {
		t.Run(fmt.Sprint(size, " ", unit), func(t *testing.T) { bills = append(bills, measure(t, size)) })
	}
	if len(bills) < 2 {
		return
	}
	t.Logf("%-22s %21s %21s", "CPU and peak memory", fmt.Sprint(small, " ", unit), fmt.Sprint(large, " ", unit))
	limit := int64(large / small * 5 / 2)
	for i, a := range bills[0] {
		b := bills[1][i]
		t.Logf("%-22s %9.2f s %5d MiB %9.2f s %5d MiB", a.name, a.cpu.Seconds(), a.peak>>20, b.cpu.Seconds(), b.peak>>20)
		if b.cpu > time.Duration(limit)*a.cpu+time.Second || b.peak > limit*a.peak {
			t.Errorf("%s grows faster than the size", a.name)
		}
	}
}

func wantRefusal(t *testing.T, r reply, setting string) {
	t.Helper()
	if r.Error.Code != "E_RESOURCE_EXHAUSTED" || !r.says(setting) {
		t.Fatalf("want a refusal that names %s: %v", setting, r)
	}
}

// limited runs a command that a setting must refuse, and lifts the setting.
func (p program) limited(t *testing.T, dir, setting, value string, args ...string) reply {
	t.Helper()
	gittest.Git(t, dir, "config", setting, value)
	r := p.try(t, dir, args...)
	wantRefusal(t, r, setting)
	gittest.Git(t, dir, "config", "--unset", setting)
	return r
}

func TestSizeOfManyFiles(t *testing.T) {
	sprawl := build(t)
	atTwoSizes(t, "files", 100_000, 800_000, func(t *testing.T, n int) bill {
		// What is lost and restored is an eighth of the tree.
		return measureTree(t, sprawl, n, func(i int) string { return fmt.Sprintf("top%d/d%d/d%d/f%d", i*8/n, i/5000, i/100, i) })
	})
}

func TestSizeOfOneFolder(t *testing.T) {
	sprawl := build(t)
	atTwoSizes(t, "entries", 25_000, 200_000, func(t *testing.T, n int) bill {
		return measureTree(t, sprawl, n, func(i int) string { return fmt.Sprint("top0/f", i) })
	})
}

// measureTree makes n files, on a disk of their own that can be thrown away
// whole, and loses and restores the folder top0.
func measureTree(t *testing.T, sprawl program, n int, name func(int) string) (b bill) {
	d := newExt4(t, 4<<30, "noatime", "-N", fmt.Sprint(2*n+20_000), "-O", "inline_data")
	sprawl = sprawl.on(d)
	dir := newRepo(t, d.path("work"), gittest.Tree{"README": "many"})
	for i, made := 0, ""; i < n; i++ {
		path := filepath.Join(dir, name(i))
		if folder := filepath.Dir(path); folder != made {
			must(t, os.MkdirAll(folder, 0o755))
			made = folder
		}
		fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CREAT|unix.O_CLOEXEC, 0o644)
		must(t, err)
		_, err = unix.Write(fd, fmt.Appendln(nil, "file", i))
		must(t, errors.Join(err, unix.Close(fd)))
	}
	d.sync()

	b.add("refused by maxPaths", sprawl.limited(t, dir, "sprawl.maxPaths", "1000", "checkpoint"))
	b.add("refused by maxBytes", sprawl.limited(t, dir, "sprawl.maxBytes", "100k", "checkpoint", "--strict"))
	first := b.add("first checkpoint", sprawl.run(t, dir, "checkpoint"))
	b.add("unchanged checkpoint", sprawl.run(t, dir, "checkpoint"))
	b.add("step of one file", sprawl.run(t, dir, "run", "--", "rm", filepath.Join(dir, name(0))))
	b.add("undo of it", sprawl.run(t, dir, "undo"))
	b.add("status", sprawl.run(t, dir, "status"))
	must(t, os.Rename(filepath.Join(dir, "top0"), d.path("lost")))
	b.add("rewind of top0", sprawl.run(t, dir, "rewind", first.ID))
	b.add("verify", sprawl.run(t, dir, "verify"))
	tool(t, "diff", "-rq", d.path("lost"), filepath.Join(dir, "top0"))
	if got := tool(t, "sh", "-c", `git -C "$0" ls-tree -r --name-only "$1" | wc -l`, sprawl.store(t, dir), first.ID); got != fmt.Sprint(n+1) {
		t.Errorf("the checkpoint holds %s files, want %d", got, n+1)
	}
	return b
}

func TestSizeOfOneFile(t *testing.T) {
	sprawl := build(t)
	var st unix.Statfs_t
	if must(t, unix.Statfs(t.TempDir(), &st)); st.Bavail*uint64(st.Bsize) < 12<<30 {
		t.Skip("the temporary folder has less than 12 GiB free")
	}
	atTwoSizes(t, "MiB", 640, 5120, func(t *testing.T, mib int) (b bill) {
		sprawl := program{sprawl.path, t.TempDir()}
		dir := newRepo(t, t.TempDir(), gittest.Tree{"README": "large"})
		path := filepath.Join(dir, "large")
		f, err := os.Create(path)
		must(t, err)
		// It does not compress, so the pack passes 4 GiB as well.
		_, err = io.CopyN(f, rand.NewChaCha8([32]byte{}), int64(mib)<<20)
		must(t, errors.Join(err, f.Close()))
		want := digest(t, path)

		gittest.Git(t, dir, "config", "sprawl.vault", "false")
		r := b.add("left out", sprawl.run(t, dir, "checkpoint"))
		if !slices.Contains(r.Excluded, exclusion{"large", "excluded_large"}) || r.cpu > time.Second {
			t.Errorf("want it left out unread, but in %v: %v", r.cpu, r)
		}
		gittest.Git(t, dir, "config", "sprawl.maxFileSize", "6g")
		b.add("refused by maxBytes", sprawl.limited(t, dir, "sprawl.maxBytes", "10m", "checkpoint", "--strict"))
		gittest.Git(t, dir, "config", "sprawl.maxBytes", "12g")
		gittest.Tree{"small": "in the same pack"}.Write(t, dir)
		stored := b.add("stored", sprawl.run(t, dir, "checkpoint"))
		must(t, os.Remove(path))
		b.add("restored", sprawl.run(t, dir, "rewind", stored.ID))
		b.add("verify", sprawl.run(t, dir, "verify"))
		if digest(t, path) != want {
			t.Error("the restored file differs")
		}
		if got := gittest.Git(t, sprawl.store(t, dir), "cat-file", "-s", stored.ID+":large"); got != fmt.Sprint(int64(mib)<<20) {
			t.Errorf("git finds %s bytes", got)
		}
		for _, item := range b {
			if item.peak > 256<<20 {
				t.Errorf("%s took %d MiB of memory", item.name, item.peak>>20)
			}
		}
		return b
	})
}

func digest(t *testing.T, path string) [sha256.Size]byte {
	f, err := os.Open(path)
	must(t, err)
	defer f.Close()
	h := sha256.New()
	_, err = io.Copy(h, f)
	must(t, err)
	return [sha256.Size]byte(h.Sum(nil))
}

func TestSizeLimitsRefuseAndCanBeRaised(t *testing.T) {
	sprawl := build(t)
	dir := gittest.Repo(t, gittest.Tree{"a/b/c/d": "deep"})
	sprawl.run(t, dir, "begin", "--run", "other")
	for _, c := range []struct{ setting, command string }{
		{"sprawl.maxDepth", "checkpoint"}, {"sprawl.maxCheckpoints", "checkpoint"}, {"sprawl.maxOpenSteps", "begin"},
	} {
		gittest.Tree{"news": c.setting}.Write(t, dir)
		r := sprawl.limited(t, dir, c.setting, "1", c.command, "--strict", "--run", "main")
		t.Logf("%s refused in %v of CPU", c.setting, r.cpu)
		sprawl.run(t, dir, c.command, "--run", "main")
	}
}
