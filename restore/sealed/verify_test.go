package sealed_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/restore/sealed"
)

func TestVerifyReportsDriftWithoutWriting(t *testing.T) {
	unixOnly(t)
	rewrite := func(f *fixture, part string) {
		data := f.read(f.evidence(part))
		data[len(data)/2]++
		f.tamper(part, func() { f.write(f.evidence(part), data) })
	}
	chmod := func(f *fixture, part string) { f.ok(os.Chmod(f.evidence(part), 0o755)) }
	add := func(f *fixture, part string) { f.tamper(part+"/..", func() { f.write(f.evidence(part), nil) }) }
	remove := func(f *fixture, part string) {
		f.tamper(part+"/..", func() { f.ok(os.Remove(f.evidence(part))) })
	}
	for _, c := range []struct {
		what, part string
		kind       sealed.DriftKind
		rollsBack  bool
		act        func(f *fixture, part string)
	}{
		{"rewritten", "backup/before", sealed.DriftContent, false, rewrite},
		{"rewritten", "intent.json", sealed.DriftContent, false, rewrite},
		{"rewritten", "receipt.json", sealed.DriftContent, false, rewrite},
		{"opened", "backup/before", sealed.DriftMode, true, chmod},
		{"opened", "", sealed.DriftMode, true, chmod},
		{"added", "notes", sealed.DriftCatalogue, false, add},
		{"added", "backup/after", sealed.DriftCatalogue, false, add},
		{"added", "rollback-work/receipt.json", sealed.DriftCatalogue, false, add},
		{"left", "rollback-work/restore-stage", sealed.DriftCatalogue, true, add},
		{"removed", "backup/before", sealed.DriftCatalogue, false, remove},
		{"removed", "", sealed.DriftCatalogue, false, func(f *fixture, part string) {
			f.ok(errors.Join(unseal(f.evidence(part)), os.RemoveAll(f.evidence(part))))
		}},
		{"copied", "backup/before", sealed.DriftIdentity, true, func(f *fixture, part string) {
			f.ok(os.WriteFile(f.path("copy"), f.before, 0o400))
			f.tamper("backup", func() { f.ok(os.Rename(f.path("copy"), f.evidence(part))) })
		}},
		{"hard-linked", "backup/before", sealed.DriftLinks, false, func(f *fixture, part string) {
			f.ok(os.Link(f.evidence(part), f.path("twin")))
		}},
		{"linked", "rollback-work/replaced", sealed.DriftLinks, false, func(f *fixture, part string) {
			f.ok(os.Symlink(f.path(target), f.evidence(part)))
		}},
	} {
		t.Run(c.what+" "+c.part, func(t *testing.T) {
			f := newFixture(t)
			f.succeeds(f.apply())
			c.act(f, c.part)
			ctx := fsguard.WithFaults(t.Context(), func(op fsguard.Op) error {
				if op.Name != "open" {
					t.Errorf("Verify did %v", op)
				}
				return nil
			})
			report, err := sealed.Verify(ctx, f.repo, name)
			f.fails(errs.Corrupt)(report.Change, err)
			if !slices.ContainsFunc(report.Drift, func(d sealed.Drift) bool { return d.Kind == c.kind && d.Path == f.evidence(c.part) }) {
				t.Fatalf("no %s drift in %v", c.kind, report.Drift)
			}
			if c.rollsBack {
				f.succeeds(f.rollback())
				f.rests(sealed.RolledBack)
			} else {
				f.fails(errs.Corrupt)(f.rollback())
				f.holds(target, f.after)
			}
		})
	}
}

func TestABackupThatTheChangeDamagedIsNotSealedButCanBeGivenUp(t *testing.T) {
	f := newFixture(t)
	c := f.fails(errs.Corrupt)(f.applyWith(func(ctx context.Context) error {
		f.tamper("backup/before", func() { f.write(f.evidence("backup/before"), f.after) })
		return f.migrate(ctx)
	}))
	if c.Sealed || c.Outcome != sealed.Succeeded {
		t.Fatalf("got %+v", c)
	}
	f.fails(errs.Corrupt)(f.rollback())
	f.holds(target, f.after)
	f.succeeds(f.complete())
	f.rests(sealed.Completed)
}

func TestEvidenceThatTheLedgerDoesNotKnowIsKept(t *testing.T) {
	f := newFixture(t)
	f.ok(os.MkdirAll(f.evidence("backup"), 0o700))
	f.write(f.evidence("backup/before"), f.after)
	f.fails(errs.Conflict)(f.apply())
	f.holds(f.evidence("backup/before"), f.after)
}
