package scan

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/fsguard"
)

// The rules that are not token shapes.
const (
	ruleFileName    = "secret-file-name"
	ruleTokenInPath = "token-in-path"
	rulePrivateKey  = "private-key"
	ruleLabelled    = "labelled-secret"
	ruleChosen      = "chosen-password"
	ruleAWSSecret   = "aws-secret-key"
	ruleBearer      = "bearer-token"
	ruleURL         = "url-password"
	ruleMore        = "more-secrets"
)

// A Finding says where a secret is. Start and Length are in bytes of the file
// as it is stored, whatever its encoding, and Line counts from 1. Path is as
// [Scanner.MaskPath] gives it.
type Finding struct {
	Path   fsguard.Address `json:"path"`
	Start  int64           `json:"start"`
	Length int64           `json:"length"`
	Line   int             `json:"line"`
	Rule   string          `json:"rule"`
	// Staged is set if the secret is in the index's version of the file only.
	Staged bool `json:"staged,omitempty"`

	digest digest
}

// A digest identifies a secret's text, wherever it stands.
type digest [sha256.Size]byte

// String returns "path:start+len line N rule". A path that could disturb a
// terminal is quoted.
func (f Finding) String() string {
	path := string(f.Path)
	if quoted := strconv.Quote(path); quoted[1:len(quoted)-1] != path {
		path = quoted
	}
	text := fmt.Sprintf("%s:%d+%d line %d %s", path, f.Start, f.Length, f.Line, f.Rule)
	if f.Staged {
		return text + " (staged)"
	}
	return text
}

func (f Finding) end() int64 { return f.Start + f.Length }

// Without returns the findings whose secret is not among known, the findings
// of an older version. A secret stays the same when it moves or when the file's
// encoding changes. A finding about a file's name is never dropped.
func Without(found, known []Finding) []Finding {
	old := make(map[digest]bool, len(known))
	for _, f := range known {
		old[f.digest] = true
	}
	var fresh []Finding
	for _, f := range found {
		// Names, and findings that were decoded from JSON, have no digest.
		if f.digest == (digest{}) || !old[f.digest] {
			fresh = append(fresh, f)
		}
	}
	return fresh
}

// An Error carries the findings that caused a refusal.
type Error struct {
	Findings []Finding
}

func (e *Error) Error() string {
	const listed = 5
	var places []string
	for _, f := range e.Findings[:min(listed, len(e.Findings))] {
		places = append(places, f.String())
	}
	if more := len(e.Findings) - listed; more > 0 {
		places = append(places, fmt.Sprintf("and %d more", more))
	}
	if len(e.Findings) == 1 {
		return "found a secret: " + places[0]
	}
	return fmt.Sprintf("found %d secrets: %s", len(e.Findings), strings.Join(places, ", "))
}

// Refusal returns an [errs.Secret] that wraps an [*Error], with a hint naming
// the override that fits. It returns nil if there are no findings.
func Refusal(findings []Finding) error {
	if len(findings) == 0 {
		return nil
	}
	const byPath = "run `git config --add sprawl.allowSecret PATTERN` with the file's path"
	hint := "remove the secret or ignore the file; if it is harmless, put sprawl:allow in a comment on its line, or " + byPath
	switch {
	case !slices.ContainsFunc(findings, func(f Finding) bool { return !f.Staged }):
		hint = "`git add` the mended file, or unstage it with `git rm --cached`; if it is harmless, " + byPath
	case slices.ContainsFunc(findings, func(f Finding) bool { return f.Rule == ruleTokenInPath }):
		hint = "rename or ignore the file; if it is harmless, " + byPath
	case !slices.ContainsFunc(findings, Finding.fitsMarker):
		hint = "add the file to .gitignore; if it is harmless, " + byPath
	}
	return errs.New(errs.Secret, "%w", &Error{Findings: findings}).WithHint("%s", hint)
}

// fitsMarker reports whether a comment on the line is a practical override.
func (f Finding) fitsMarker() bool {
	return f.Rule != ruleFileName && f.Rule != rulePrivateKey && f.Rule != ruleMore
}
