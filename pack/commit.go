package pack

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
)

// A Signature says who made a commit, and when.
type Signature struct {
	Name, Email string
	When        time.Time
}

// A Commit is a git commit without its optional headers.
type Commit struct {
	Tree              ID
	Parents           []ID
	Author, Committer Signature
	Message           string
}

// Encode returns the commit object. Bytes that would break its form are
// dropped from names, addresses and the message, so git fsck accepts any.
func (c Commit) Encode() []byte {
	object := fmt.Appendf(nil, "tree %s\n", c.Tree)
	for _, parent := range c.Parents {
		object = fmt.Appendf(object, "parent %s\n", parent)
	}
	return fmt.Appendf(object, "author %s\ncommitter %s\n\n%s",
		c.Author.encode(), c.Committer.encode(), strings.ReplaceAll(c.Message, "\x00", ""))
}

func (s Signature) encode() string {
	name := identity(s.Name)
	if name == "" {
		name = "unknown"
	}
	zone := s.When.Format("-0700")
	if len(zone) != len("-0700") {
		zone = "+0000"
	}
	return fmt.Sprintf("%s <%s> %d %s", name, identity(s.Email), max(s.When.Unix(), 0), zone)
}

// identity works on bytes, so that a name which is not UTF-8 survives.
func identity(text string) string {
	kept := make([]byte, 0, len(text))
	for _, c := range []byte(text) {
		if c >= ' ' && c != '<' && c != '>' {
			kept = append(kept, c)
		}
	}
	return strings.Trim(string(kept), " ")
}

// Commit reads a commit.
func (s *Store) Commit(id ID) (Commit, error) {
	content, err := s.readAs(plumbing.CommitObject, id)
	if err != nil {
		return Commit{}, err
	}
	return decodeCommit(id, content)
}

func decodeCommit(id ID, content []byte) (Commit, error) {
	headers, message, _ := strings.Cut(string(content), "\n\n")
	c := Commit{Message: message}
	var ok bool
	c.Tree, headers, ok = cutID(headers, "tree ")
	if !ok {
		return Commit{}, corrupt("commit %s names no tree", id)
	}
	for strings.HasPrefix(headers, "parent ") {
		var parent ID
		parent, headers, ok = cutID(headers, "parent ")
		if !ok {
			return Commit{}, corrupt("commit %s has a malformed parent", id)
		}
		c.Parents = append(c.Parents, parent)
	}
	for line := range strings.SplitSeq(headers, "\n") {
		switch key, value, _ := strings.Cut(line, " "); key {
		case "author":
			c.Author = decodeSignature(value)
		case "committer":
			c.Committer = decodeSignature(value)
		}
	}
	return c, nil
}

// decodeTag returns the object that an annotated tag names.
func decodeTag(id ID, content []byte) (ID, plumbing.ObjectType, error) {
	target, rest, ok := cutID(string(content), "object ")
	line, _, _ := strings.Cut(rest, "\n")
	name, typed := strings.CutPrefix(line, "type ")
	t, err := plumbing.ParseObjectType(name)
	if !ok || !typed || err != nil || t.IsDelta() {
		return ID{}, 0, corrupt("tag %s names no object", id)
	}
	return target, t, nil
}

// cutID reads a first line made of key and an id.
func cutID(text, key string) (id ID, rest string, ok bool) {
	line, rest, _ := strings.Cut(text, "\n")
	value, ok := strings.CutPrefix(line, key)
	id, err := ParseID(value)
	return id, rest, ok && err == nil
}

// decodeSignature takes what it can, since real histories hold broken ones.
func decodeSignature(line string) Signature {
	name, rest, _ := strings.Cut(line, "<")
	email, rest, _ := strings.Cut(rest, ">")
	s := Signature{Name: strings.Trim(name, " "), Email: email}
	stamp, zone, _ := strings.Cut(strings.TrimSpace(rest), " ")
	seconds, err := strconv.ParseInt(stamp, 10, 64)
	if err != nil {
		return s
	}
	s.When = time.Unix(seconds, 0).UTC()
	if hhmm, err := strconv.ParseInt(zone, 10, 16); err == nil && hhmm != 0 {
		s.When = s.When.In(time.FixedZone("", int(hhmm/100*3600+hhmm%100*60)))
	}
	return s
}
