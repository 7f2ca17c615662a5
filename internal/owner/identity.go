package owner

import (
	"cmp"
	"errors"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sprawlctl/sprawl/errs"
	"github.com/sprawlctl/sprawl/pack"
)

// ErrNoIdentity marks a commit for which git would guess a name or an email from
// the machine's, or fail to.
var ErrNoIdentity = errors.New("git has not been told who you are")

// Committer returns whom git would name in a reflog; "" for what it has not been told.
func (d *GitDir) Committer() (name, email string) {
	name, email, _ = d.identity("committer")
	return name, email
}

// Signatures returns the author and the committer of a commit that git made now.
func (d *GitDir) Signatures(now time.Time) (author, committer pack.Signature, err error) {
	author, authorErr := d.signature("author", now)
	committer, committerErr := d.signature("committer", now)
	return author, committer, cmp.Or(authorErr, committerErr)
}

func (d *GitDir) signature(role string, now time.Time) (pack.Signature, error) {
	const hint = "set user.name and user.email with `git config`, or use `git commit`"
	name, email, known := d.identity(role)
	s := pack.Signature{Name: name, Email: email, When: now.Local().Truncate(time.Second)}
	configOnly, err := d.Config.Bool("user.useConfigOnly", false)
	switch {
	case err != nil:
		return s, leaveToGit("%v", err)
	case !known && configOnly:
		return s, errs.New(errs.Precondition, "user.useConfigOnly is set, and the %s's name or email is not", role).WithHint(hint)
	case !known:
		return s, errs.New(errs.Precondition, "%w: the %s has no name or no email", ErrNoIdentity, role).WithHint(hint)
	case !utf8.ValidString(name+email) || strings.ContainsFunc(name+email, unicode.IsControl):
		return s, leaveToGit("the %s's name or email is not UTF-8, or has a control character", role)
	}
	variable := "GIT_" + strings.ToUpper(role) + "_DATE"
	if date := os.Getenv(variable); date != "" {
		s.When, known = parseDate(date)
		if !known {
			return s, leaveToGit("%s is %q, which is not git's raw form, ISO 8601 or RFC 2822", variable, date)
		}
	}
	return s, nil
}

// identity takes an email that is set to nothing for a known one, as git does.
func (d *GitDir) identity(role string) (name, email string, known bool) {
	told := func(field string) (string, bool) {
		if value, set := os.LookupEnv(strings.ToUpper("git_" + role + "_" + field)); set {
			return value, true
		}
		if value, _ := d.Config.Get(role + "." + field); value != "" {
			return value, true
		}
		return d.Config.Get("user." + field)
	}
	name, _ = told("name")
	email, known = told("email")
	configOnly, _ := d.Config.Bool("user.useConfigOnly", false) // signature reports a bad value
	// An email for either role keeps git from looking at EMAIL.
	if !known && !configOnly && d.Config.All("author.email") == nil && d.Config.All("committer.email") == nil {
		email = os.Getenv("EMAIL")
		known = email != ""
	}
	crud := func(c rune) bool { return c <= ' ' || strings.ContainsRune(`,:;<>"\'`, c) }
	name, email = strings.TrimFunc(name, crud), strings.TrimFunc(email, crud)
	return name, email, known && name != ""
}

// parseDate reads the forms that git documents. Git guesses at many more.
func parseDate(text string) (time.Time, bool) {
	// With fewer digits a number may be a day, unless it is marked and has a zone.
	raw := regexp.MustCompile(`^(?:@(\d{1,10}) ([+-]\d{4})|@?([1-9]\d{8,9})(?: ([+-]\d{4}))?)$`).FindStringSubmatch(text)
	if raw != nil {
		seconds, _ := strconv.ParseInt(raw[1]+raw[3], 10, 64) // the pattern has checked it
		when := time.Unix(seconds, 0)
		if raw[2]+raw[4] == "" {
			return when, inGitsYears(when)
		}
		zone, err := time.ParseInLocation("-0700", raw[2]+raw[4], time.UTC)
		return when.In(zone.Location()), err == nil && inGitsYears(when.UTC())
	}
	for _, day := range [...]string{"2006-01-02T15:04:05", "2006-01-02 15:04:05", "Mon, 2 Jan 2006 15:04:05", "Mon Jan 2 15:04:05 2006"} {
		for _, zone := range [...]string{"", "Z07:00", "-0700", " -0700", " -07:00"} {
			when, err := time.ParseInLocation(day+zone, text, time.Local)
			if err == nil {
				return when.Truncate(time.Second), when.Unix() >= 0 && inGitsYears(when)
			}
		}
	}
	return time.Time{}, false
}

func inGitsYears(t time.Time) bool { return t.Year() >= 1970 && t.Year() < 2100 }
