package engine

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/internal/history"
	"github.com/sprawlctl/sprawl/internal/owner"
	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/scan"
	"github.com/sprawlctl/sprawl/stage"
)

// Provenance says whose work a commit is. It becomes the commit's trailers.
type Provenance struct {
	Run         string `json:"run"`   // default "main"; see [CheckRun]
	Actor       string `json:"actor"` // default "sprawl"
	Model       string `json:"model,omitempty"`
	Effort      string `json:"effort,omitempty"`
	Predecessor string `json:"predecessor,omitempty"`
}

// CheckRun reports whether name can be that of a run.
func CheckRun(name string) error {
	if name == "" || len(name) > 64 || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "" ||
		owner.ValidRef(history.Pin(name, "x")) != nil {
		return errs.New(errs.Invalid, "%.120q cannot be the name of a run", name).
			WithHint(`use 1 to 64 of a-z 0-9 . _ -, with no "..", leading dot or final ".lock"`)
	}
	return nil
}

func (p Provenance) clean(scanner *scan.Scanner) (Provenance, error) {
	p.Run = cmp.Or(p.Run, history.DefaultRun)
	for _, field := range []*string{&p.Actor, &p.Model, &p.Effort, &p.Predecessor} {
		*field = oneLine(scanner.MaskKnown, *field)
	}
	p.Actor = cmp.Or(p.Actor, history.DefaultActor)
	return p, CheckRun(p.Run)
}

// Label makes a caller's text fit to record: its first line, with secrets
// masked, control characters blanked and the length bounded.
func (tx *Tx) Label(text string) string { return oneLine(tx.Scanner.Mask, text) }

// Identifier is [Tx.Label] for a name or an id, which may well look random.
func (tx *Tx) Identifier(text string) string { return oneLine(tx.Scanner.MaskKnown, text) }

func oneLine(mask func(string) string, text string) string {
	if text == "" {
		return ""
	}
	const most = 200
	// Masking comes first, since a secret cut short would not be recognised.
	line, _, _ := strings.Cut(strings.TrimLeft(mask(text), " \t\r\n\ufeff"), "\n")
	runes := []rune(strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, line)))
	if len(runes) > most {
		runes = append(runes[:most-1], '…')
	}
	return string(runes)
}

// endsInTrailers reports whether git finds trailers, such as Co-authored-by, in the
// message. It looks only at the last paragraph, so ours have to join that.
func endsInTrailers(message string) bool {
	start := strings.LastIndex(message, "\n\n")
	if start < 0 {
		return false
	}
	last := message[start+1:]
	return strings.Contains(last, "\nSigned-off-by: ") || strings.Contains(last, "\n(cherry picked from commit ") ||
		regexp.MustCompile(`^(\n[A-Za-z0-9-]+[ \t]*:.*(\n[ \t].*)*)+$`).MatchString(last)
}

// commit returns the commit of tree on top of parent, which may be zero.
func (p Provenance) commit(tree, parent pack.ID, when time.Time, message, manifest string) pack.Commit {
	var text strings.Builder
	text.WriteString(message + "\n")
	if !endsInTrailers(message) {
		text.WriteString("\n")
	}
	for _, trailer := range [][2]string{
		{"Run", p.Run}, {"Actor", p.Actor}, {"Model", p.Model}, {"Effort", p.Effort},
		{"Predecessor", p.Predecessor}, {"Manifest", manifest},
	} {
		if trailer[1] != "" {
			fmt.Fprintf(&text, "Sprawling-%s: %s\n", trailer[0], trailer[1])
		}
	}
	who := pack.Signature{Name: p.Actor, Email: stage.Email, When: when.UTC().Truncate(time.Second)}
	c := pack.Commit{Tree: tree, Author: who, Committer: who, Message: text.String()}
	if !parent.IsZero() {
		c.Parents = []pack.ID{parent}
	}
	return c
}
