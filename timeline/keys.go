package timeline

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/ledger"
	"github.com/sprawlctl/sprawl/repo"
)

// An operation identifies a request, and the caller's key for it if there is
// one. Both are digests, so neither text reaches the ledger.
type operation struct{ key, request string }

func (t *Timeline) operation(key, verb string, request any) operation {
	text := fmt.Sprintf("%#v", request)
	// An option that came after state format 1 counts only when it is set, so that the
	// digests in a ledger from before it still match.
	for _, unset := range [...]string{", Keep:[]fsguard.Address(nil)", ", Turn:false", `, Name:""`, ", Named:false", `, Fork:""`, ", FromStart:false", `, Subagent:"", Prompt:""`, `, Folder:""`} {
		text = strings.Replace(text, unset, "", 1)
	}
	id := operation{request: digest("%q %q %s", cmp.Or(t.who.Run, repo.DefaultRun), verb, text)}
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
	Request string `json:"request"`
	// Intended marks one that went before its work, and holds only if that was done.
	Intended   bool         `json:"intended,omitempty"`
	Checkpoint string       `json:"checkpoint,omitempty"`
	Step       string       `json:"step,omitempty"`
	Travel     *Trip        `json:"travel,omitempty"`
	Landed     *repo.Landed `json:"landed,omitempty"`
	Fork       *Fork        `json:"fork,omitempty"`
	Removal    *ForkRemoval `json:"removal,omitempty"`
	Pruning    *Pruning     `json:"pruning,omitempty"`
}

// A reply is an answer on its way into a record. The zero value is none.
type reply struct {
	answer *answer
	keys   []string
}

func (r reply) encode() (a history.Answered, err error) {
	if r.answer != nil {
		a.Answer, err = json.Marshal(r.answer)
	}
	return a, err
}

func (id operation) reply(a answer) reply {
	if id.key == "" {
		return reply{}
	}
	a.Request = id.request
	return reply{&a, []string{history.OperationKey(id.key)}}
}

// answered returns the first answer to the operation, or nil.
func (o *op) answered(id operation) (*answer, error) {
	if id.key == "" {
		return nil, nil
	}
	found, err := history.Get[history.Answered](o.tx.Log.View, history.OperationKey(id.key))
	if found == nil || found.Answer == nil || err != nil {
		return nil, err
	}
	first := &answer{}
	if err := json.Unmarshal(found.Answer, first); err != nil {
		return nil, errs.New(errs.Corrupt, "the answer to that operation key cannot be read: %w", err).WithHint("use another key")
	}
	if first.Request != id.request {
		return nil, errs.New(errs.Conflict, "that operation key was used for another request").WithHint("give each operation a key of its own")
	}
	return first, nil
}

// answer replies in a record of its own, for what can safely be done again.
func (o *op) answer(id operation, a answer) error {
	if id.key == "" {
		return nil
	}
	r := id.reply(a)
	answered, err := r.encode()
	if err != nil {
		return err
	}
	return o.record(answered, r.keys...)
}

func (o *op) record(r history.Record, keys ...string) error {
	_, err := o.tx.Log.Add(o.who.Run, o.actor(), r, keys...)
	return err
}

func (o *op) actor() string {
	return cmp.Or(o.tx.Identifier(o.who.Actor), history.DefaultActor)
}
