package owner

import (
	"fmt"
	"strings"
)

const (
	blanks        = " \t\r\n" // all that git takes for white space
	byteOrderMark = "\ufeff"
)

// parseConfig reads one config file. Its error names the line but does not
// quote it, because a config may hold credentials.
func parseConfig(data []byte) ([]setting, error) {
	return scanConfig(configText(data), func(string, string, int, int) {})
}

func configText(data []byte) string {
	return strings.ReplaceAll(strings.TrimPrefix(string(data), byteOrderMark), "\r\n", "\n")
}

// scanConfig also tells found where each setting lies, and each header, which has no
// key. A section is known by the prefix of its keys.
func scanConfig(text string, found func(section, key string, start, end int)) ([]setting, error) {
	p := configParser{rest: text}
	var settings []setting
	section := ""
	for {
		p.skip(blanks)
		start, ok := len(text)-len(p.rest), true
		switch {
		case p.rest == "":
			return settings, nil
		case p.rest[0] == '#' || p.rest[0] == ';':
			p.skipLine()
		case p.rest[0] == '[':
			section, ok = p.section()
			found(section, "", start, len(text)-len(p.rest))
		default:
			var s setting
			s, ok = p.setting(section)
			settings = append(settings, s)
			found(section, s.key, start, len(text)-len(p.rest))
		}
		if !ok {
			return nil, fmt.Errorf("line %d is not git config syntax in UTF-8", 1+strings.Count(text[:start], "\n"))
		}
	}
}

type configParser struct{ rest string }

// next consumes a byte. The end of the text reads as a newline.
func (p *configParser) next() byte {
	if p.rest == "" {
		return '\n'
	}
	c := p.rest[0]
	p.rest = p.rest[1:]
	return c
}

func (p *configParser) skip(set string) { p.rest = strings.TrimLeft(p.rest, set) }

func (p *configParser) skipLine() { _, p.rest, _ = strings.Cut(p.rest, "\n") }

// word consumes letters, digits and the bytes of extra, and lowers them.
func (p *configParser) word(extra string) string {
	word := p.rest[:wordLength(p.rest, extra)]
	p.rest = p.rest[len(word):]
	return strings.ToLower(word)
}

// wordLength measures the letters, digits and bytes of extra that s starts with.
func wordLength(s, extra string) int {
	return len(s) - len(strings.TrimLeft(s, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"+extra))
}

// section consumes [name] or [name "sub"] and returns its keys' prefix.
func (p *configParser) section() (string, bool) {
	p.next()
	name := p.word("-.")
	switch p.next() {
	case ']':
		return name + ".", name != ""
	case ' ', '\t', '\r':
		p.skip(" \t\r")
	default:
		return "", false
	}
	if p.next() != '"' {
		return "", false
	}
	var sub []byte
	for c := p.next(); c != '"'; c = p.next() {
		if c == '\\' {
			c = p.next()
		}
		if c == '\n' {
			return "", false
		}
		sub = append(sub, c)
	}
	return name + "." + string(sub) + ".", p.next() == ']'
}

func (p *configParser) setting(section string) (s setting, ok bool) {
	if c := p.rest[0] | 0x20; c < 'a' || c > 'z' {
		return s, false
	}
	s.key = section + p.word("-")
	p.skip(" \t")
	switch p.next() {
	case '\n':
		s.bare, ok = true, true
	case '=':
		s.value, ok = p.value()
	}
	return s, ok
}

func (p *configParser) value() (string, bool) {
	var value []byte
	kept, quoted := 0, false // unquoted space past kept is dropped if nothing follows
	for {
		c := p.next()
		switch {
		case c == '\n':
			return string(value[:kept]), !quoted
		case !quoted && (c == '#' || c == ';'):
			p.skipLine()
			return string(value[:kept]), true
		case !quoted && strings.IndexByte(blanks, c) >= 0:
			if len(value) > 0 {
				value = append(value, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case c != '\\':
			value = append(value, c)
		default:
			c = p.next()
			if c != '\n' {
				i := strings.IndexByte(`ntb\"`, c)
				if i < 0 {
					return "", false
				}
				value = append(value, "\n\t\b\\\""[i])
			}
		}
		kept = len(value)
	}
}
