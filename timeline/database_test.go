package timeline_test

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/stage"
	"github.com/sprawlctl/sprawl/timeline"
)

var databaseMiB = flag.Int("database-mib", 12, "the size of the large database")

// sqlite runs statements on a database and returns what they print.
func sqlite(t testing.TB, path string, statements ...string) string {
	t.Helper()
	_, err := exec.LookPath("sqlite3")
	if err != nil {
		t.Skip("needs sqlite3")
	}
	out, err := exec.Command("sqlite3", append([]string{"-init", os.DevNull, path}, statements...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("sqlite3: %v: %s", err, out)
	}
	return strings.TrimSpace(string(out))
}

// A server keeps a connection open.
type server struct {
	t   *testing.T
	cmd *exec.Cmd
	in  io.WriteCloser
	out *bufio.Reader
}

func serve(t *testing.T, args ...string) *server {
	s := &server{t: t, cmd: exec.Command("sqlite3", append([]string{"-init", os.DevNull}, args...)...)}
	var err error
	s.in, err = s.cmd.StdinPipe()
	ok(t, err)
	out, err := s.cmd.StdoutPipe()
	ok(t, err)
	s.cmd.Stderr, s.out = s.cmd.Stdout, bufio.NewReader(out)
	ok(t, s.cmd.Start())
	t.Cleanup(s.crash)
	return s
}

// run returns what the statements print, errors included.
func (s *server) run(statements string) (printed string) {
	fmt.Fprintf(s.in, "%s\n.print done\n", statements)
	for {
		line, err := s.out.ReadString('\n')
		if err != nil || strings.TrimSpace(line) == "done" {
			return strings.TrimSpace(printed)
		}
		printed += line
	}
}

func (s *server) stop()  { _ = s.in.Close(); _ = s.cmd.Wait() }
func (s *server) crash() { _ = s.cmd.Process.Kill(); _ = s.cmd.Wait() }

// bank makes a database of accounts, a page each, whose balances sum to zero.
func bank(t *testing.T, path, mode string, accounts int) {
	ok(t, os.MkdirAll(filepath.Dir(path), 0o755))
	sqlite(t, path, "pragma journal_mode="+mode, "create table a(id integer primary key, balance, pad); create index b on a(balance)",
		fmt.Sprintf("insert into a select value, 0, zeroblob(3500) from generate_series(1, %d)", accounts))
}

// keepBusy moves money until the function that it returns is called.
func (s *server) keepBusy(accounts int, pause time.Duration) (stop func()) {
	var stopped atomic.Bool
	var wg sync.WaitGroup
	wg.Go(func() {
		random := rand.New(rand.NewPCG(1, 2))
		for !stopped.Load() {
			var batch string
			for i := range 8 {
				end := [...]string{"commit", "commit", "commit", "rollback"}[i%4]
				batch += fmt.Sprintf("begin; update a set balance=balance+1 where id in (%d,%d); update a set balance=balance-2 where id=%d; %s;\n",
					1+random.IntN(accounts/2), accounts-random.IntN(accounts/2), 1+random.IntN(accounts), end)
			}
			printed := s.run(batch)
			if printed != "" {
				s.t.Errorf("the server failed: %s", printed)
				return
			}
			time.Sleep(pause)
		}
	})
	return func() { stopped.Store(true); wg.Wait() }
}

func (f *fixture) takeBack(id string, files ...timeline.Address) *timeline.Trip {
	f.Helper()
	return f.travel(timeline.Travel{Kind: timeline.TakeBack, Target: id, Paths: files})
}

func TestEveryVersionOfABusyDatabaseIsOneThatWasCommitted(t *testing.T) {
	large := *databaseMiB << 8
	for name, c := range map[string]struct {
		path, mode, setup string
		accounts          int
		pause             time.Duration
	}{
		"wal":                 {path: "dev.db", mode: "wal", accounts: 100},
		"wal large":           {path: "dev.db", mode: "wal", accounts: large},
		"wal untracked":       {path: "app.sqlite", mode: "wal", accounts: 100},
		"wal named":           {path: "build/x", mode: "wal", accounts: 100},
		"rollback":            {path: "dev.db", mode: "delete", accounts: 100, pause: 5 * time.Millisecond},
		"rollback restless":   {path: "dev.db", mode: "delete", accounts: 100, setup: ".timeout 60000\npragma cache_size=1;"},
		"rollback large":      {path: "dev.db", mode: "delete", accounts: large, setup: ".timeout 60000"},
		"rollback persistent": {path: "app.sqlite", mode: "delete", accounts: 100, setup: ".timeout 60000\npragma journal_mode=persist;"},
		"rollback in memory":  {path: "dev.db", mode: "delete", accounts: 100, setup: ".timeout 60000\npragma journal_mode=memory;"},
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, tree{".gitignore": "dev.db*\nbuild\n"})
			bank(t, f.path(c.path), c.mode, c.accounts)
			s := serve(t, f.path(c.path))
			s.run(c.setup + "\npragma synchronous=off; pragma wal_autocheckpoint=50;")
			stop := s.keepBusy(c.accounts, c.pause)
			defer stop()
			var ids []string
			for i := range 3 {
				scope := paths{timeline.Address(c.path)}
				if i != 1 && c.path != "build/x" {
					scope = nil
				}
				ids = append(ids, f.checkpoint(scope...))
			}
			stop()
			s.stop()
			for _, id := range ids {
				f.takeBack(id, timeline.Address(c.path))
				equal(t, sqlite(t, f.path(c.path), "pragma integrity_check", "select sum(balance), count(*) from a"), fmt.Sprint("ok\n0|", c.accounts))
			}
		})
	}
}

// withServer has a database in WAL mode with a commit that only its WAL holds.
func withServer(t *testing.T, ignore string) (*fixture, *server) {
	f := start(t, tree{".gitignore": ignore, "main.go": "v1"})
	bank(t, f.path("data/app"), "wal", 10)
	s := serve(t, f.path("data/app"))
	s.run("delete from a where id=1;")
	return f, s
}

func (f *fixture) accounts() string {
	f.Helper()
	return sqlite(f, f.path("data/app"), "pragma integrity_check", "select count(*) from a")
}

func needsToSeeConnections(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells of every connection")
	}
}

func TestAServersDatabaseIsLeftAloneAndNamedOnce(t *testing.T) {
	for _, ignore := range []string{"data", "app", "*-wal", ""} {
		t.Run("ignoring "+ignore, func(t *testing.T) {
			f, s := withServer(t, ignore)
			step := f.step(func() { s.run("delete from a where id<5;"); f.write(tree{"main.go": "v2"}) })
			equal(t, len(step.Reasons), 0)
			equal(t, leftOf(f.undo()), map[timeline.Address]bool{"data/app": false})
			equal(t, f.files()["main.go"], "v1")
			equal(t, s.run("select count(*) from a;"), "6")
			_ = f.conflicts(timeline.Travel{Kind: timeline.TakeBack, Target: step.Before, Paths: paths{"data/app"}}, conflicts{"data/app": restore.InUse})

			s.stop()
			f.takeBack(step.Before, "data/app")
			equal(t, f.accounts(), "ok\n9")
		})
	}
}

func TestATrackedDatabaseInUseIsAConflict(t *testing.T) {
	f, s := withServer(t, "*-wal")
	f.git("add data/app")
	f.step(func() { s.run("delete from a;") })
	_ = f.conflicts(anUndo, conflicts{"data/app": restore.InUse})
}

func TestADatabaseIsNotSwappedUnderAReader(t *testing.T) {
	needsToSeeConnections(t)
	f := start(t, tree{".gitignore": "data"})
	bank(t, f.path("data/app"), "delete", 10)
	f.step(func() { sqlite(t, f.path("data/app"), "delete from a") })
	serve(t, "-readonly", f.path("data/app")).run("select count(*) from a;")
	equal(t, leftOf(f.undo()), map[timeline.Address]bool{"data/app": false})
}

func TestALaterSidecarKeepsUndoFromTheDatabaseAndGoesWithATakeBack(t *testing.T) {
	f, s := withServer(t, "data")
	s.stop()
	step := f.step(func() { sqlite(t, f.path("data/app"), "delete from a where id<5") })
	s = serve(t, f.path("data/app"))
	s.run("delete from a where id<8;")
	s.crash()
	equal(t, leftOf(f.undo()), map[timeline.Address]bool{"data/app": false})
	f.takeBack(step.Before, "data/app")
	equal(t, f.accounts(), "ok\n9")
}

func TestADeletedDatabaseComesBackWithItsSidecars(t *testing.T) {
	f, s := withServer(t, "data")
	id := f.checkpoint()
	s.run("delete from a;")
	s.crash()
	for _, gone := range []string{"data/app", "data"} {
		f.step(func() { f.remove(gone) })
		f.travel(timeline.Travel{Kind: timeline.PutBack, Target: id, Paths: paths{"data/app"}})
		equal(t, f.accounts(), "ok\n9")
	}
}

func TestADatabaseWhoseWALWasNotSavedStaysAsItIs(t *testing.T) {
	f, s := withServer(t, "data")
	f.git("config sprawl.skip *-wal")
	f.step(s.stop)
	equal(t, leftOf(f.undo()), map[timeline.Address]bool{"data/app": true})
	equal(t, f.accounts(), "ok\n9")
}

func TestACrashNeverPairsADatabaseWithAnothersWAL(t *testing.T) {
	f, s := withServer(t, "data")
	f.checkpoint()
	pair := func(f *fixture) [2]string {
		files := f.files()
		return [2]string{files["data/app"], files["data/app-wal"]}
	}
	before := pair(f)
	f.step(func() { s.run("pragma wal_checkpoint(truncate); delete from a where id<5;"); s.crash() })
	after := pair(f)
	for n, crashed := int64(1), true; crashed; n++ {
		var writes atomic.Int64
		dying := f.hooked(func(op fsguard.Op) error {
			if strings.HasPrefix(op.Path, f.path("data")) && (op.Name == "rename" || op.Name == "remove") {
				writes.Add(1)
			}
			if writes.Load() >= n {
				return errors.New("crash")
			}
			return nil
		})
		_, err := dying.tl.Travel(dying.ctx, anUndo)
		crashed = err != nil
		if now := pair(f); now[0] != "" && now != before && now != after {
			t.Fatalf("a crash at write %d left a mixed pair", n)
		}
		if crashed {
			equal(t, f.undo().Resumed, true)
		}
		equal(t, pair(f) == before, true)
		f.redo()
	}
}

func TestAnUnchangedDatabaseIsNotReadAgain(t *testing.T) {
	f, s := withServer(t, "data")
	time.Sleep(50 * time.Millisecond) // until the stamps are old enough to be trusted
	f.checkpoint()
	read := func() (files int64) {
		f.with(timeline.Options{Progress: func(p stage.Progress) { files = p.Files }}).checkpoint()
		return files
	}
	equal(t, read(), 0)
	s.run("delete from a where id=2;")
	equal(t, read(), 1)
}

func TestAGrowingLogIsSavedAsFarAsItWasRead(t *testing.T) {
	f := start(t, tree{".gitignore": "data"})
	f.write(tree{"data/events": large})
	log, err := os.OpenFile(f.path("data/events"), os.O_WRONLY|os.O_APPEND, 0)
	ok(t, err)
	var stopped atomic.Bool
	var wg sync.WaitGroup
	wg.Go(func() {
		for !stopped.Load() {
			_, _ = log.WriteString("x")
		}
	})
	id := f.checkpoint()
	stopped.Store(true)
	wg.Wait()
	ok(t, log.Close())
	whole := f.files()["data/events"]
	f.takeBack(id, "data/events")
	saved := f.files()["data/events"]
	equal(t, len(saved) >= len(large) && strings.HasPrefix(whole, saved), true)
}
