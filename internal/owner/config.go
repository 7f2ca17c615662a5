package owner

import (
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
)

// A Config is git's settings, read by git's grammar: go-git's reader ignores
// includes and rejects forms that git accepts.
type Config struct {
	settings []setting // lowest priority first
}

type setting struct {
	key   string // canonical
	value string
	bare  bool // had no "=", which as a boolean is true
}

// canonical lowers the section and the name. A subsection keeps its case.
func canonical(key string) string {
	first, last := strings.IndexByte(key, '.'), strings.LastIndexByte(key, '.')
	if first < 0 {
		return key
	}
	return strings.ToLower(key[:first]) + key[first:last] + strings.ToLower(key[last:])
}

func (c *Config) last(key string) (setting, bool) {
	key = canonical(key)
	for _, s := range slices.Backward(c.settings) {
		if s.key == key {
			return s, true
		}
	}
	return setting{}, false
}

// Get returns the value of key that takes effect.
func (c *Config) Get(key string) (string, bool) {
	s, ok := c.last(key)
	return s.value, ok
}

// All returns every value of key, lowest priority first.
func (c *Config) All(key string) []string {
	key = canonical(key)
	var values []string
	for _, s := range c.settings {
		if s.key == key {
			values = append(values, s.value)
		}
	}
	return values
}

// Bool returns key as a boolean, or def if it is not set.
func (c *Config) Bool(key string, def bool) (bool, error) {
	s, ok := c.last(key)
	if !ok {
		return def, nil
	}
	value, ok := parseBool(s.value)
	if !ok {
		return false, badValue(key, s.value, "true or false")
	}
	return value || s.bare, nil
}

// boolOr is Bool for a key that also takes word, which counts as true.
func (c *Config) boolOr(key, word string, def bool) (bool, error) {
	if value, _ := c.Get(key); strings.ToLower(value) == word {
		return true, nil
	}
	return c.Bool(key, def)
}

// Int returns key as a number, which may end in k, m or g, or def if it is
// not set.
func (c *Config) Int(key string, def int64) (int64, error) {
	value, ok := c.Get(key)
	if !ok {
		return def, nil
	}
	n, ok := parseInt(value)
	if !ok {
		return 0, badValue(key, value, "a whole number such as 500, 64k, 32m or 2g")
	}
	return n, nil
}

func parseBool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off", "":
		return false, true
	}
	n, ok := parseInt(text)
	return n != 0, ok
}

func parseInt(text string) (int64, bool) {
	text = strings.ToLower(strings.TrimLeft(text, blanks))
	if text == "" || strings.ContainsAny(text, "_o") || strings.HasPrefix(strings.TrimLeft(text, "+-"), "0b") {
		return 0, false // spellings that Go has and C lacks
	}
	unit := int64(1)
	if i := strings.IndexByte("kmg", text[len(text)-1]); i >= 0 {
		text, unit = text[:len(text)-1], 1<<(10*(i+1))
	}
	n, err := strconv.ParseInt(text, 0, 64)
	return n * unit, err == nil && n <= math.MaxInt64/unit && n >= math.MinInt64/unit
}

func envBool(name string) bool {
	value, _ := parseBool(os.Getenv(name))
	return value
}

func badValue(key, value, want string) error {
	return errs.New(errs.Invalid, "the git setting %s cannot be %q", key, value).
		WithHint("set it to %s with `git config`", want)
}
