package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/gitdir"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/workspace"
)

// The kinds of damage.
const (
	inLedger  = "ledger"
	inContent = "content"
	inPin     = "pin"
	inObject  = "object"
	inHistory = "history"
)

// Damage is one thing that is wrong, with the checkpoints that it bears on.
type Damage struct {
	Kind, Detail string
	Checkpoints  []string
}

// Fix says how to carry on.
func (d Damage) Fix() string {
	switch {
	case d.Kind == inLedger:
		return "bring the ledger back from a bundle or a backup, or move its folder aside to start a new one; checkpoints stay pinned under refs/sprawling/"
	case d.Kind == inPin:
		return "remove or correct a ref that is wrong; `sprawlctl gc` puts back those that are missing"
	case d.Kind == inHistory:
		return "this is in git's own history: `git fsck` shows it, and a fetch or a fresh clone has the object"
	case len(d.Checkpoints) == 0:
		return "no checkpoint needs it, and `sprawlctl gc` removes it"
	}
	return "bring it back from a bundle or a backup, or give up those checkpoints with `sprawlctl prune --damaged`"
}

// An Audit is what [Verify] read, and found wrong.
type Audit struct {
	Records                               uint64
	Checkpoints, Content, Objects, Strays int
	Damage                                []Damage
}

// Lost returns the checkpoints that cannot be restored.
func (a Audit) Lost() map[string]bool {
	lost := map[string]bool{}
	for _, d := range a.Damage {
		for _, id := range d.Checkpoints {
			lost[id] = lost[id] || d.Kind == inContent || d.Kind == inObject
		}
	}
	return lost
}

// Verify checks the whole repository, without a lock. A checkpoint's objects,
// content and pin are written before its record and removed after the record
// that retires it. So ledgers are read first, and damage counts only if no
// checkpoint was retired meanwhile.
func Verify(ctx context.Context, w *workspace.Workspace) (Audit, error) {
	const attempts = 3
	for range attempts {
		if audit, stands, err := verifyOnce(ctx, w); stands || err != nil {
			return audit, err
		}
	}
	return Audit{}, errs.New(errs.Busy, "checkpoints keep being pruned or rewritten").WithHint("verify again once that has finished")
}

func verifyOnce(ctx context.Context, w *workspace.Workspace) (_ Audit, stands bool, err error) {
	s, err := w.Inspect(ctx)
	if err != nil {
		return Audit{}, false, err
	}
	v := &verifier{Session: s, damage: map[[2]string][]string{}, staged: map[string][]string{}}
	states, err := s.Git.States()
	if err != nil {
		return Audit{}, false, err
	}
	for _, state := range states {
		b, err := v.open(ctx, state)
		if err != nil {
			return Audit{}, false, err
		}
		if b == nil {
			continue
		}
		defer b.Close()
		v.books, v.audit.Checkpoints = append(v.books, b), v.audit.Checkpoints+len(b.checkpoints)
		if err := v.checkContent(ctx, b); err != nil {
			return Audit{}, false, err
		}
	}
	if err := v.checkPins(); err != nil {
		return Audit{}, false, err
	}
	if err := v.checkObjects(ctx); err != nil {
		return Audit{}, false, err
	}
	for _, key := range slices.SortedFunc(maps.Keys(v.damage), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		spoilt := slices.Compact(slices.Sorted(slices.Values(v.damage[key])))
		v.audit.Damage = append(v.audit.Damage, Damage{key[0], key[1], append([]string{}, spoilt...)})
	}
	return v.audit, len(v.damage) == 0 || !v.overtaken(ctx), ctx.Err()
}

type verifier struct {
	*workspace.Session
	audit  Audit
	books  shelf
	damage map[[2]string][]string // kind and detail, to the checkpoints it spoils
	staged map[string][]string    // a commit of staged blobs, to its checkpoints
	strays []gitdir.Ref           // pins that no ledger knows
}

func (v *verifier) note(kind, detail string, checkpoints ...string) {
	key := [2]string{kind, detail}
	v.damage[key] = append(v.damage[key], checkpoints...)
}

// damaged tells damage from a failure to look.
func damaged(err error) bool {
	return errors.Is(err, errs.Corrupt) || errors.Is(err, errs.NotFound) || errors.Is(err, errs.Invalid)
}

// open checks a ledger's chain, and returns its book, or nil if there is none to
// be read.
func (v *verifier) open(ctx context.Context, state *fsguard.Store) (*book, error) {
	s, err := v.Sibling(ctx, state)
	var b *book
	if err == nil {
		var broken error
		for _, err := range s.Ledger.All() {
			if broken = cmp.Or(err, ctx.Err()); broken != nil {
				break
			}
			v.audit.Records++
		}
		// The index may still lead to the checkpoints.
		if b, err = readBook(ctx, s); err != nil || broken != nil && !damaged(broken) {
			s.Close()
		}
		err = cmp.Or(broken, err)
	}
	if damaged(err) {
		v.note(inLedger, err.Error())
		return b, nil
	}
	return b, err
}

// checkContent reads each file of the content store once.
func (v *verifier) checkContent(ctx context.Context, b *book) error {
	verdicts := map[string]error{}
	check := func(digest string) error {
		if _, done := verdicts[digest]; !done {
			_, verdicts[digest] = b.CAS.Get(ledger.Digest(digest))
		}
		return verdicts[digest]
	}
	users := map[string][]string{}
	for _, c := range b.checkpoints {
		users[c.Manifest] = append(users[c.Manifest], c.ID)
	}
	for manifest, ids := range users {
		s, err := b.load("", manifest)
		failures := []error{err, ctx.Err()}
		if verdicts[manifest] = err; err == nil {
			for _, digest := range s.Manifest.Stored() {
				failures = append(failures, check(digest))
			}
			if staged := s.Manifest.Index.Staged; staged != "" {
				v.staged[staged] = append(v.staged[staged], ids...)
			}
		}
		for _, err := range failures {
			if damaged(err) {
				v.note(inContent, err.Error(), ids...)
			} else if err != nil {
				return err
			}
		}
	}
	for digest, err := range b.CAS.All() {
		if _, done := verdicts[string(digest)]; !done && err == nil {
			err = ignoreAbsent(cmp.Or(ctx.Err(), check(string(digest))))
		}
		if damaged(err) {
			v.note(inContent, err.Error())
		} else if err != nil {
			return err
		}
	}
	v.audit.Content += len(verdicts)
	return nil
}

func (v *verifier) checkPins() error {
	pins, err := v.Git.Refs(workspace.Pins)
	if damaged(err) {
		v.note(inPin, err.Error())
		return nil
	} else if err != nil {
		return err
	}
	values := map[string]string{}
	for _, pin := range pins {
		id := pin.ID.String()
		values[pin.Name] = id
		if known, _ := v.books.standing(id); !known && pin.Name != workspace.StagedPin(id) && !pin.ID.IsZero() {
			v.strays = append(v.strays, pin)
		}
	}
	v.audit.Strays = len(v.strays)
	expect := func(name, id string, checkpoints ...string) {
		if value, found := values[name]; !found {
			v.note(inPin, fmt.Sprintf("the ref %s is missing", name), checkpoints...)
		} else if value != id {
			v.note(inPin, fmt.Sprintf("the ref %s names %s", name, value), checkpoints...)
		}
	}
	for _, b := range v.books {
		for _, c := range b.checkpoints {
			expect(c.pin(), c.ID, c.ID)
		}
	}
	for id, checkpoints := range v.staged {
		expect(workspace.StagedPin(id), id, checkpoints...)
	}
	return nil
}

// overtaken reports whether something that was checked has since been retired.
func (v *verifier) overtaken(ctx context.Context) bool {
	var now shelf
	var checked []string
	for _, pin := range v.strays {
		checked = append(checked, pin.ID.String())
	}
	for _, b := range v.books {
		for _, c := range b.checkpoints {
			checked = append(checked, c.ID)
		}
		if s, err := v.Sibling(ctx, b.Git.State); err == nil {
			defer s.Close()
			if later, err := readBook(ctx, s); err == nil {
				now = append(now, later)
			}
		}
	}
	return slices.ContainsFunc(checked, now.retired)
}
