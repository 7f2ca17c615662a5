package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/internal/repocopy"
	"github.com/sprawlctl/sprawl/internal/store"
	"github.com/sprawlctl/sprawl/internal/vault"
)

// The kinds of damage.
const (
	inLedger  = "ledger"
	inContent = "content"
	inPin     = "pin"
	inObject  = "object"
	inHistory = "history"
	inPrivate = "private"
)

// An Audit is what [Verify] read, in all worktrees, and found wrong.
type Audit struct {
	Records     uint64 `json:"records"`
	Checkpoints int    `json:"checkpoints"`
	Content     int    `json:"content"` // files in content stores
	Objects     int    `json:"objects"`
	// Private counts the contents of private files, and LeftBehind those that
	// stayed where a bundle was made. That is no damage.
	Private    int `json:"private"`
	LeftBehind int `json:"left_behind"`
	// Strays are pins that no ledger knows. A crash leaves one, harmlessly.
	Strays int      `json:"strays"`
	Damage []Damage `json:"damage"`
}

// Damage is one thing that is wrong.
type Damage struct {
	// Kind is ledger, content, pin, object, history or private.
	Kind   string `json:"kind"`
	Detail string `json:"detail"`
	// Checkpoints are those that it bears on, where that is known.
	Checkpoints []string `json:"checkpoints"`
	Fix         string   `json:"fix"` // the way to carry on
}

// fix says how to carry on.
func (d Damage) fix() string {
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
	return "bring it back from a bundle or a backup, or give up those checkpoints with PruneOptions.Damaged"
}

// Lost returns the checkpoints that cannot be restored. One that lacks a private file
// is none: the rest of it can be, and a key may turn up.
func (a *Audit) Lost() map[string]bool {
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
func Verify(ctx context.Context, s *store.Store) (*Audit, error) {
	const attempts = 3
	for range attempts {
		if audit, stands, err := verifyOnce(ctx, s); stands || err != nil {
			return audit, err
		}
	}
	return nil, errs.New(errs.Busy, "checkpoints keep being pruned or rewritten").WithHint("verify again once that has finished")
}

func verifyOnce(ctx context.Context, s *store.Store) (_ *Audit, stands bool, err error) {
	v := &verifier{Tx: s.Read(ctx), audit: Audit{Damage: []Damage{}}, damage: map[[2]string][]string{}, pins: map[owner.Ref][]string{}}
	defer v.End()
	v.private, v.leftBehind, v.fixes = map[vault.Name]error{}, map[vault.Name]bool{}, map[string]string{}
	v.copies, v.keepers = map[repocopy.Record]error{}, map[string][]string{}
	ids, err := s.IDs()
	if err != nil {
		return nil, false, err
	}
	for _, id := range ids {
		b, err := v.open(ctx, id)
		if err != nil {
			return nil, false, err
		}
		if b == nil {
			continue
		}
		v.all, v.audit.Checkpoints = append(v.all, b), v.audit.Checkpoints+len(b.checkpoints)
		if err := v.checkContent(ctx, b); err != nil {
			return nil, false, err
		}
		if err := v.checkVault(ctx, b); err != nil {
			return nil, false, err
		}
	}
	if err := v.checkPins(); err != nil {
		return nil, false, err
	}
	if err := v.checkObjects(ctx); err != nil {
		return nil, false, err
	}
	for _, key := range slices.SortedFunc(maps.Keys(v.damage), func(a, b [2]string) int { return slices.Compare(a[:], b[:]) }) {
		spoilt := slices.Compact(slices.Sorted(slices.Values(v.damage[key])))
		d := Damage{Kind: key[0], Detail: key[1], Checkpoints: append([]string{}, spoilt...)}
		d.Fix = cmp.Or(v.fixes[d.Detail], d.fix())
		v.audit.Damage = append(v.audit.Damage, d)
	}
	return &v.audit, len(v.damage) == 0 || !v.overtaken(ctx), ctx.Err()
}

type verifier struct {
	*store.Tx
	audit   Audit
	all     catalogs
	damage  map[[2]string][]string // kind and detail, to the checkpoints it spoils
	pins    map[owner.Ref][]string // that should be there, to the checkpoints that need it
	keepers map[string][]string    // the commits that keep git's refs, likewise
	strays  []owner.Ref            // pins that no ledger knows

	private    map[vault.Name]error
	copies     map[repocopy.Record]error
	leftBehind map[vault.Name]bool
	fixes      map[string]string // by detail, where the cause has one of its own
}

// spoilt reports whether some content of a checkpoint is known to be damaged.
func (v *verifier) spoilt(id string) bool {
	for key, checkpoints := range v.damage {
		if key[0] == inContent && slices.Contains(checkpoints, id) {
			return true
		}
	}
	return false
}

func (v *verifier) note(kind, detail string, checkpoints ...string) {
	key := [2]string{kind, detail}
	v.damage[key] = append(v.damage[key], checkpoints...)
}

// damaged tells damage from a failure to look.
func damaged(err error) bool {
	return errors.Is(err, errs.Corrupt) || errors.Is(err, errs.NotFound) || errors.Is(err, errs.Invalid)
}

// open checks a ledger's chain, and returns its catalog, or nil if there is none to
// be read.
func (v *verifier) open(ctx context.Context, id string) (*catalog, error) {
	log, err := v.Log(ctx, id)
	var b *catalog
	if err == nil {
		var broken error
		for _, err := range log.All() {
			broken = cmp.Or(err, ctx.Err())
			if broken != nil {
				break
			}
			v.audit.Records++
		}
		// The index may still lead to the checkpoints.
		b, err = readCatalog(ctx, log)
		err = cmp.Or(broken, err)
	}
	if damaged(err) {
		v.note(inLedger, err.Error())
		return b, nil
	}
	return b, err
}

// checkContent reads each file of the content store once.
func (v *verifier) checkContent(ctx context.Context, b *catalog) error {
	verdicts := map[string]error{}
	check := func(digest string) error {
		if _, done := verdicts[digest]; !done {
			_, verdicts[digest] = b.Read(digest)
		}
		return verdicts[digest]
	}
	for _, c := range b.checkpoints {
		needs, err := b.Needs(c.Checkpoint)
		verdicts[c.Manifest] = cmp.Or(ctx.Err(), err)
		for name, id := range needs.Pins {
			pin := owner.Ref{Name: name, ID: id}
			v.pins[pin] = append(v.pins[pin], c.ID)
		}
		for _, digest := range needs.Content {
			if err := check(digest); damaged(err) {
				v.note(inContent, err.Error(), c.ID)
			} else if err != nil {
				return err
			}
		}
	}
	for digest, err := range b.Content.All() {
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
	pins, err := v.Git.Refs(history.Pins)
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
		if known, _ := v.all.lookUp(id); !known && !history.Auxiliary(pin.Name, pin.ID) && !pin.ID.IsZero() {
			v.strays = append(v.strays, pin)
		}
	}
	v.audit.Strays = len(v.strays)
	for id, checkpoints := range v.keepers {
		pin := owner.Ref{Name: history.KeptPins + id, ID: plumbing.NewHash(id)}
		v.pins[pin] = checkpoints
	}
	for pin, checkpoints := range v.pins {
		if value, found := values[pin.Name]; !found {
			v.note(inPin, fmt.Sprintf("the ref %s is missing", pin.Name), checkpoints...)
		} else if value != pin.ID.String() {
			v.note(inPin, fmt.Sprintf("the ref %s names %s", pin.Name, value), checkpoints...)
		}
	}
	return nil
}

// overtaken reports whether something that was checked has since been retired.
func (v *verifier) overtaken(ctx context.Context) bool {
	tx := v.Read(ctx)
	defer tx.End()
	var now catalogs
	var checked []string
	for _, pin := range v.strays {
		checked = append(checked, pin.ID.String())
	}
	for _, b := range v.all {
		for _, c := range b.checkpoints {
			checked = append(checked, c.ID)
		}
		if log, err := tx.Log(ctx, b.ID); err == nil {
			if later, err := readCatalog(ctx, log); err == nil {
				now = append(now, later)
			}
		}
	}
	return slices.ContainsFunc(checked, now.retired)
}
