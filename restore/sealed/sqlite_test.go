package sealed_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/restore/sealed"
)

const (
	migration = "ALTER TABLE users ADD email; UPDATE users SET email = hex(randomblob(200));"
	// With so small a cache, a transaction reaches the main file before it commits.
	unfinished = "PRAGMA cache_size = 5; BEGIN; UPDATE users SET name = hex(randomblob(300));"
)

// newDatabase returns a fixture whose target is a database in a journal mode.
func newDatabase(t *testing.T, mode string) *fixture {
	if _, err := exec.LookPath("sqlite3"); err != nil {
		t.Skip("no sqlite3")
	}
	f := newFixture(t)
	f.write(target, nil)
	f.sql("PRAGMA journal_mode = " + mode + "; CREATE TABLE users(name);" +
		"WITH n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < 500) INSERT INTO users SELECT hex(randomblob(100)) FROM n;")
	f.before = f.read(target)
	return f
}

func (f *fixture) sqlite(args ...string) *exec.Cmd {
	return exec.CommandContext(f.Context(), "sqlite3", append([]string{"-batch", "-init", os.DevNull, f.path(target)}, args...)...)
}

func (f *fixture) sql(text string) string {
	f.Helper()
	out, err := f.sqlite(text).Output()
	f.ok(err)
	return strings.TrimSpace(string(out))
}

// connect runs text in a client that stays connected until it is killed.
func (f *fixture) connect(text string) (kill func()) {
	f.Helper()
	cmd := f.sqlite()
	in, err := cmd.StdinPipe()
	f.ok(err)
	out, err := cmd.StdoutPipe()
	f.ok(err)
	f.ok(cmd.Start())
	fmt.Fprintln(in, ".bail on\n"+text+"\nSELECT 'ready';")
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if lines.Text() == "ready" {
			return func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
		}
	}
	f.Fatal("sqlite3 ended early")
	return nil
}

func (f *fixture) isTheOldDatabase() {
	f.Helper()
	f.rests(sealed.RolledBack)
	if got := f.sql("PRAGMA integrity_check; SELECT count(*), max(length(name)) FROM users; SELECT count(*) FROM pragma_table_info('users');"); strings.Join(strings.Fields(got), " ") != "ok 500|200 1" {
		f.Fatalf("the database answers %q", got)
	}
}

func TestADatabaseIsMigratedAndRolledBack(t *testing.T) {
	for _, mode := range []string{"WAL", "DELETE", "TRUNCATE", "PERSIST"} {
		t.Run(mode, func(t *testing.T) {
			f := newDatabase(t, mode)
			c := f.succeeds(f.applyWith(func(context.Context) error {
				return f.sqlite("PRAGMA journal_mode = " + mode + ";" + migration).Run()
			}))
			if got := f.sql("SELECT count(email) FROM users"); got != "500" || c.After == c.Before {
				t.Fatalf("%s rows were migrated", got)
			}
			f.succeeds(f.rollback())
			f.isTheOldDatabase()
		})
	}
}

func TestLiveLogsAreNeitherLostNorLeftStale(t *testing.T) {
	for _, c := range []struct{ mode, work, log string }{
		{"WAL", migration, "-wal"},
		{"WAL", migration + "PRAGMA wal_checkpoint; DELETE FROM users;", "-wal"},
		{"DELETE", migration + unfinished, "-journal"},
	} {
		t.Run(c.mode+" left before the change", func(t *testing.T) {
			f := newDatabase(t, c.mode)
			f.connect(c.work)()
			f.fails(errs.Precondition)(f.apply())
			f.sql("PRAGMA wal_checkpoint(TRUNCATE)") // as the hint says
			f.succeeds(f.apply())
		})
		t.Run(c.mode+" left by the change", func(t *testing.T) {
			f := newDatabase(t, c.mode)
			f.succeeds(f.applyWith(func(context.Context) error { f.connect(c.work)(); return nil }))
			if len(f.read(target+c.log)) == 0 {
				t.Fatal("no log was left")
			}
			f.succeeds(f.rollback())
			f.isTheOldDatabase()
		})
		t.Run(c.mode+" left after the change", func(t *testing.T) {
			f := newDatabase(t, c.mode)
			f.succeeds(f.applyWith(func(context.Context) error { return nil }))
			f.connect(c.work)()
			log := f.read(target + c.log)
			f.fails(errs.Conflict)(f.rollback())
			f.fails(errs.Conflict)(f.verify())
			f.holds(target+c.log, log)
		})
	}
}

func TestADatabaseThatAnotherProcessHoldsIsRefused(t *testing.T) {
	for mode, work := range map[string]string{"WAL": "SELECT count(*) FROM users;", "DELETE": "BEGIN; SELECT count(*) FROM users;"} {
		t.Run(mode, func(t *testing.T) {
			f := newDatabase(t, mode)
			kill := f.connect(work)
			f.fails(errs.Busy)(f.apply())
			kill()
			f.succeeds(f.applyWith(func(context.Context) error { return f.sqlite(migration).Run() }))
			kill = f.connect(work)
			f.fails(errs.Busy)(f.rollback())
			kill()
			f.succeeds(f.rollback())
			f.isTheOldDatabase()
		})
	}
}

func TestSQLiteIsKeptOutWhileItsFileIsCopied(t *testing.T) {
	for _, mode := range []string{"WAL", "DELETE"} {
		t.Run(mode, func(t *testing.T) {
			f := newDatabase(t, mode)
			backup, tried := f.evidence("backup/before"), map[string]bool{}
			ctx := fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
				if op.Name == "write" && !tried[op.Path] && (op.Path == f.path(target) || op.Path == backup) {
					tried[op.Path] = true
					if out, _ := f.sqlite("DELETE FROM users").CombinedOutput(); !strings.Contains(string(out), "locked") {
						t.Errorf("during a write to %s sqlite3 said %q", op.Path, out)
					}
				}
				return nil
			})
			f.succeeds(sealed.Apply(ctx, f.repo, request(), func(context.Context) error { return f.sqlite(migration).Run() }))
			f.succeeds(sealed.Rollback(ctx, f.repo, name))
			if f.isTheOldDatabase(); len(tried) != 2 {
				t.Fatalf("sqlite3 was tried during %v", tried)
			}
		})
	}
}

func TestAJournalBesideAFileThatIsNoDatabaseIsLeftAlone(t *testing.T) {
	f := newFixture(t)
	diary := []byte("dear diary")
	f.succeeds(f.applyWith(func(ctx context.Context) error { f.write(target+"-journal", diary); return f.migrate(ctx) }))
	f.succeeds(f.rollback())
	f.holds(target+"-journal", diary)
}
