package scan

import (
	"bytes"
	"encoding/base64"
	"strings"
)

// reference reports whether v stands for a secret kept elsewhere, as ${TOKEN},
// $TOKEN, {{ token }}, %TOKEN%, %s and <token> do.
func reference(v []byte) bool {
	first, last := v[0], v[len(v)-1]
	switch {
	case first == '$' && len(v) > 1 && all(v[1:], func(c byte) bool { return isName(c) && !isLower(c) }),
		first == '$' && percentWords(v) >= 60,
		first == '%' && (last == '%' || len(v) == 2),
		first == '<' && last == '>', first == '{' && last == '}', first == '[' && last == ']',
		all(v, func(c byte) bool { return c == '*' || c == '.' }):
		return true
	}
	for _, pair := range [...]string{"${}", "$()", "{{}", "#{}", "%()", "<%>"} {
		before, after, opened := bytes.Cut(v, []byte(pair[:2]))
		// Random punctuation forms such pairs too, but not around a name.
		inside, _, closed := bytes.Cut(after, []byte(pair[2:]))
		if opened && len(before) == 0 || closed && (all(inside, isName) || percentWords(inside) >= 60) {
			return true
		}
	}
	return false
}

// harmlessPrefixes open hashes, ciphertext, public keys, assets and paths.
const harmlessPrefixes = "sha1- sha256- sha384- sha512- sha1: sha256: sha512: SHA256: md5: h1: $1$ $2a$ $2b$ $2y$ $5$ " +
	"$6$ $y$ $apr1$ $argon2 $pbkdf2 $scrypt pbkdf2 {SHA} {SSHA} ENC[ ENC( vault: arn: urn: data: " +
	"pk_live_ pk_test_ pk.eyJ phc_ sb_publishable_ age1 ssh- AAAAB3Nza AAAAC3Nza LS0tLS1CRUdJTi iVBORw0K " +
	"./ ../ ~/ /tmp/ /usr/ /etc/ /var/ /run/ /opt/ /home/"

// harmlessParts belong to URLs, selectors and regular expressions.
const harmlessParts = `:// (?: A-Z a-z] 0-9] ="`

func harmlessPrefix(v []byte) bool {
	for prefix := range strings.SplitSeq(harmlessPrefixes, " ") {
		if hasAt(v, 0, prefix) {
			return true
		}
	}
	return false
}

// wellKnownForm reports whether v is something that only looks random.
func wellKnownForm(v []byte) bool {
	if hasAt(v, 0, "0x") && (len(v) <= len("0x0123456789abcdefull") || len(v) == 42) {
		return true // a number, or the address of a wallet
	}
	return harmlessPrefix(v) || isUUID(v) || !all(v, isToken) && containsAny(v, harmlessParts) || bytes.Contains(v, []byte("...")) ||
		bytes.Count(v, []byte{'\\'}) > 1 || shortPieces(v)
}

// encodedProse reports whether v is base64 of plain words. Real Basic
// credentials have a colon, and real tokens are not words.
func encodedProse(v []byte) bool {
	plain, err := base64.StdEncoding.AppendDecode(nil, v)
	return err == nil && all(plain, func(c byte) bool { return isLetter(c) || c == ' ' }) && percentWords(plain) >= 60
}

func isUUID(v []byte) bool {
	return len(v) == 36 && v[8] == '-' && v[13] == '-' && v[18] == '-' && v[23] == '-' && count(v, isHex) == 32
}

// shortPieces reports whether v is a name, path or version: pieces joined by
// punctuation, none of which is long and jumbled.
func shortPieces(v []byte) bool {
	pieces := 0
	for i := 0; i < len(v); i++ {
		end := skip(v, i, len(v), isAlnum)
		if end < len(v) && !oneOf(v[end], "_-./:,+") || jumbled(v[i:end]) {
			return false
		}
		pieces++
		i = end
	}
	return pieces > 1
}

// jumbled reports whether piece keeps changing between capitals, small letters
// and digits, or is too long for an abbreviation and yet no word.
func jumbled(piece []byte) bool {
	return (fragments(piece) >= 4 || len(piece) >= 12) && percentWords(piece) < 50
}
