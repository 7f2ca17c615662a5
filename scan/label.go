package scan

import (
	"bytes"
	"slices"
	"strings"
)

// labelStems are the keywords of labelled values. Every name that [classify]
// accepts has one.
const labelStems = "secret token pass pwd _pw _pat psk key auth cred bearer"

// The vocabulary of names.
const (
	passwordWords = " password passwd passphrase pass pwd pw psk requirepass "
	secretWords   = " secret token bearer authorization credential credentials "
	vagueWords    = " auth cred creds pat secrets tokens "

	// keyKinds make a key a credential, which most keys in programs are not.
	keyKinds = " api secret access private priv auth signing sign encryption encrypt crypto master app application " +
		"license licence account client service subscription admin hmac jwt session shared preshared deploy " +
		"write consumer developer server webhook security aes role "
	// harmlessKinds, anywhere in a name, say that its value opens nothing.
	harmlessKinds = " public pub publishable anon example sample dummy fake mock invalid expected hashed encrypted "
	// harmlessKeys and harmlessTokens do so just before "key" or "token".
	harmlessKeys = " cache foreign sort partition row object map index lookup idempotency site gpg pgp host " +
		"translation message i18n unique hash range routing search item entity record s3 verify " +
		"verifier vapid socket blob result transport "
	harmlessTokens = " next page pagination continuation sync client request idempotency csrf xsrf cancel " +
		"cancellation change lock resume task forward backward marker "

	// neutralSuffixes leave a name as secret as it was: SECRET_KEY_BASE.
	neutralSuffixes = " value val str string text base b hex raw plain data v prod production dev development " +
		"staging stage test live local old new current default primary secondary "
	// harmlessSuffixes name something about a secret: TOKEN_URL.
	harmlessSuffixes = " id ids name names file path dir url uri endpoint hash digest checksum sha md sum " +
		"fingerprint thumbprint type kind length len size prefix suffix pattern regex re format header field " +
		"param arn ref version address addr chars charset alphabet label user username sid identifier " +
		"algorithm alg method mask code error "
)

// strength is how firmly a name says that its value is a secret.
type strength uint8

const (
	harmless strength = iota
	vague             // stripeKey, auth
	strong            // API_KEY, clientSecret
	password          // which may be short
)

// A label is what the name of a value says about it.
type label struct {
	strength strength
	rule     string
	env      bool   // in capitals, like an environment variable
	word     string // that decided the strength
}

// classify reads a name from its end, where the word that matters is.
func classify(name []byte) label {
	l := label{rule: ruleLabelled, env: count(name, isLower) == 0}
	words := splitWords(name)
	if slices.ContainsFunc(words, func(w string) bool { return listed(harmlessKinds, w) }) &&
		!slices.Contains(words, "secret") {
		return l
	}
	limit := password
	for i, word := range slices.Backward(words) {
		before := ""
		if i > 0 {
			before = words[i-1]
		}
		if s, decided := weigh(before, word); decided {
			l.strength, l.word = min(s, limit), word
			switch {
			case word == "bearer" || word == "authorization":
				l.rule = ruleBearer
			case slices.Contains(words, "secret") && (slices.Contains(words, "aws") || before == "access"):
				l.rule = ruleAWSSecret
			}
			break
		}
		if listed(harmlessSuffixes, word) {
			break
		}
		if !listed(neutralSuffixes, word) {
			limit = vague
		}
	}
	return l
}

// weigh judges one word of a name, given the word before it.
func weigh(before, word string) (s strength, decided bool) {
	// Words run together, as in PGPASSWORD and apikey.
	for _, tail := range [...]string{"password", "passwd", "secret", "token", "key"} {
		if head, ok := strings.CutSuffix(word, tail); ok && head != "" && (tail != "key" || listed(keyKinds, head)) {
			before, word = head, tail
		}
	}
	switch {
	case word == "key" || word == "keys":
		if listed(keyKinds, before) {
			return strong, true
		}
		if before == "" || listed(harmlessKeys, before) {
			return harmless, true
		}
		return vague, true
	case word == "token" && listed(harmlessTokens, before):
		return harmless, true
	case word == "pass" && before == "": // more often a verb or a verdict
		return strong, true
	case listed(passwordWords, word):
		return password, true
	case listed(secretWords, word):
		return strong, true
	case listed(vagueWords, word):
		return vague, true
	}
	return harmless, false
}

func splitWords(name []byte) []string {
	text := string(name)
	words := make([]string, 0, 8)
	for i := 0; i < len(name); {
		end := wordEnd(name, i)
		if isLetter(name[i]) {
			words = append(words, strings.ToLower(text[i:end]))
		}
		i = end
	}
	return words
}

// accepts reports whether v is a secret when it stands under l.
func (l label) accepts(v []byte) bool {
	hex := all(bytes.TrimPrefix(v, []byte("0x")), isHex)
	switch l.strength {
	case harmless:
		return false
	case vague:
		mixed := count(v, isUpper) > 0 && count(v, isLower) > 0 && !hex
		if len(v) < 20 || !all(v, isToken) || !l.env && !mixed {
			return false
		}
	case strong:
		if len(v) < 16 {
			return false
		}
	case password:
		if len(v) < minToken || len(v) < 16 && fragments(v) < 4 || stockPassword(v) {
			return false
		}
	}
	if l.rule == ruleBearer && encodedProse(v) {
		return false
	}
	return !reference(v) && !wellKnownForm(v) && random(v)
}
