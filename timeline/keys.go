package timeline

import (
	"cmp"
	"fmt"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/internal/record"
	"github.com/sprawlctl/sprawl/repo"
)

// An operation identifies a request, and the caller's key for it if there is
// one. Both are digests, so neither text reaches the ledger.
type operation struct{ key, request string }

func (t *Timeline) operation(key, verb string, request any) operation {
	id := operation{request: digest("%q %q %#v", cmp.Or(t.who.Run, repo.DefaultRun), verb, request)}
	if key != "" {
		id.key = digest("%s", key)
	}
	return id
}

func digest(format string, args ...any) string {
	return string(ledger.Sum(fmt.Appendf(nil, format, args...))[:32])
}

// An answer is enough to give an operation's result again.
type answer struct {
	Request    string       `json:"request"`
	Checkpoint string       `json:"checkpoint,omitempty"`
	Step       string       `json:"step,omitempty"`
	Travel     *Trip        `json:"travel,omitempty"`
	Landed     *repo.Landed `json:"landed,omitempty"`
	Fork       *Fork        `json:"fork,omitempty"`
	Pruning    *Pruning     `json:"pruning,omitempty"`
}

// A reply is the part of a record that answers an operation key. A crash can
// keep the first lines of a batch and lose the rest, so what must not happen
// twice has its reply in its own record.
type reply struct {
	Answer *answer `json:"answer,omitempty"`
	keys   []string
}

func (id operation) reply(a answer) reply {
	if id.key == "" {
		return reply{}
	}
	a.Request = id.request
	return reply{&a, []string{record.Operation(id.key)}}
}

// answered returns the first answer to the operation, or nil.
func (o *op) answered(id operation) (*answer, error) {
	if id.key == "" {
		return nil, nil
	}
	var first reply
	if _, err := o.s.Lookup(record.Operation(id.key), &first); first.Answer == nil || err != nil {
		return nil, err
	}
	if first.Answer.Request != id.request {
		return nil, errs.New(errs.Conflict, "that operation key was used for another request").WithHint("give each operation a key of its own")
	}
	return first.Answer, nil
}

// answer replies in a record of its own, for what can safely be done again.
func (o *op) answer(id operation, a answer) error {
	if id.key == "" {
		return nil
	}
	r := id.reply(a)
	return o.record(record.KindKeyAnswered, r, r.keys, nil)
}

func (o *op) record(kind string, data any, keys, drops []string) error {
	_, err := o.s.Add(ledger.Entry{Run: o.who.Run, Who: o.actor(), Kind: kind, Data: data, Keys: keys, Drops: drops})
	return err
}

func (o *op) actor() string {
	return cmp.Or(o.tx.Identifier(o.who.Actor), record.DefaultActor)
}
