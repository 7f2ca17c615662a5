package fsguard

import (
	"strings"

	"github.com/sprawlctl/sprawl/errs"
)

// An Address is a relative, "/"-separated path in a workspace; "" is the root.
// Any string converts to one, so a [Root] checks it again on every use.
type Address string

// ParseAddress returns s if it may be written. It cleans nothing: "a//b" and
// "./a" are [errs.Invalid], as is "". A path in .git or .sprawling is
// [errs.Reserved].
func ParseAddress(s string) (Address, error) {
	if err := Address(s).check(false, false); err != nil {
		return "", err
	}
	return Address(s), nil
}

// check applies CheckName to each component. link says that the last is a
// link; nestedState lets a .sprawling through anywhere but at the top.
func (a Address) check(link, nestedState bool) error {
	for rest, more, top := string(a), true, true; more; top = false {
		var name string
		name, rest, more = strings.Cut(rest, "/")
		if nestedState && !top && name == stateName {
			continue
		}
		if code, why := nameFault(name, link && !more); code != "" {
			return refusedName(code, string(a), why)
		}
	}
	return nil
}

// checkReadable is the weaker check for reads, which may name .git.
func (a Address) checkReadable() error {
	for name := range strings.SplitSeq(string(a), "/") {
		if why := malformed(name); why != "" {
			return refusedName(errs.Invalid, string(a), why)
		}
	}
	return nil
}

// Join returns the address of name in the folder a.
func (a Address) Join(name string) Address {
	if a == "" {
		return Address(name)
	}
	return a + "/" + Address(name)
}

// Dir returns the folder that holds a. The root is its own.
func (a Address) Dir() Address {
	return a[:max(strings.LastIndexByte(string(a), '/'), 0)]
}

// Base returns the last component of a.
func (a Address) Base() string {
	return string(a[strings.LastIndexByte(string(a), '/')+1:])
}

// Contains reports whether b is a or lies below it.
func (a Address) Contains(b Address) bool {
	return a == "" || a == b || len(b) > len(a) && b[len(a)] == '/' && b[:len(a)] == a
}
