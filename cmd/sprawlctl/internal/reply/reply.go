// Package reply has the JSON shapes that the command line and the HTTP API
// share beyond those of package timeline.
package reply

import (
	"errors"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/restore"
	"github.com/sprawlctl/sprawl/scan"
)

// An Error is a failure as scripts see it.
type Error struct {
	Code    errs.Code `json:"code"`
	Message string    `json:"message"`
	Hint    string    `json:"hint"`
}

// Failed is the whole reply to a request that failed.
type Failed struct {
	Error Error `json:"error"`
	// Preview is that of a restore refused for its conflicts.
	*restore.Preview
	Findings []scan.Finding `json:"findings,omitempty"`
}

// Failure describes err.
func Failure(err error) Failed {
	f := Failed{Error: Error{errs.CodeOf(err), err.Error(), InFlags(errs.HintOf(err))}}
	if refused, ok := errors.AsType[*restore.ConflictError](err); ok {
		f.Preview = &refused.Preview
	}
	if secrets, ok := errors.AsType[*scan.Error](err); ok {
		f.Findings = secrets.Findings
	}
	return f
}

// InFlags rewrites advice from the library, which names its options, for a user of
// the command line.
func InFlags(advice string) string {
	return strings.NewReplacer(
		"ForkOptions.Branch", "--branch NAME",
		"LandOptions.Message", "-m",
		"PruneOptions.Damaged", "`sprawlctl prune --damaged`",
		"PruneOptions.Keep", "--keep 500",
		"PruneOptions.OlderThan", "--older-than 30d",
		"PruneOptions.Run", "--of-run NAME",
		"RemoveForkOptions.Force", "--force",
		"TravelOptions.Discard", "--discard PATH",
		"TravelOptions.FilesOnly", "--files-only",
		"TravelOptions.Keep", "--keep PATH",
		"Options.Run", "--run NAME",
		"Timeline.Runs", "`sprawlctl log --all`",
		"open another to work there", "use -C DIR to work in another",
	).Replace(advice)
}

// InFields is [InFlags] for a client of the HTTP API.
func InFields(advice string) string {
	return strings.NewReplacer(
		"ForkOptions.Branch", `"branch"`,
		"RemoveForkOptions.Force", `"force"`,
		"TravelOptions.Discard", `"discard"`,
		"TravelOptions.FilesOnly", `"files_only"`,
		"TravelOptions.Keep", `"keep"`,
		" with Options.Run", "",
		"`sprawlctl take-back ID PATH`", "a take-back",
	).Replace(advice)
}
