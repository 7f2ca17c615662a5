package scan

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/errs"
)

// sample spells the shortest token of a shape, each run taken from fill.
func sample(s shape, fill func(alphabet string, n int) string) string {
	var token strings.Builder
	for _, p := range s.parts {
		var alphabet []byte
		for c := range byte(0x80) {
			if p.set.has(c) {
				alphabet = append(alphabet, c)
			}
		}
		token.WriteString(p.literal + fill(string(alphabet), int(p.min)))
	}
	return token.String()
}

func TestEveryRuleFindsItsTokensAndNoNearMiss(t *testing.T) {
	s, m, rules := newScanner(t, Options{}), newMint(), builtinRules()
	shapes, err := compile(rules)
	if err != nil {
		t.Fatal(err)
	}
	kinds := map[string]bool{}
	for i, shape := range shapes {
		kinds[shape.name] = true
		oracle := regexp.MustCompile("^" + rules[i].Pattern + "$")
		for _, around := range []string{"@", "x = \"@\";", "one\r\n\t@\r\n", `"a\n@\n"`, "?q=a%3D@&b", "\x00@\x00"} {
			token := sample(shape, m.draw)
			if !oracle.MatchString(token) {
				t.Errorf("%s: regexp reads the pattern otherwise", shape.name)
			}
			wantOnly(t, s, strings.Replace(around, "@", token, 1), token, shape.name)
		}
		token, anchor := sample(shape, m.draw), shape.parts[shape.anchor].literal
		for _, miss := range []string{
			token[:len(token)-1],
			strings.Replace(token, anchor, anchor[:len(anchor)-1]+"!", 1),
			sample(shape, func(alphabet string, n int) string { return strings.Repeat(alphabet[max(0, len(alphabet)-1):], n) }),
		} {
			for _, f := range s.text(miss) {
				if f.Rule == shape.name {
					t.Errorf("%s matches %q", shape.name, miss)
				}
			}
		}
	}
	if len(kinds) < 60 {
		t.Errorf("only %d kinds", len(kinds))
	}
}

func TestProviderIsNamedOnceEvenUnderALabel(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	for rule, token := range map[string]string{
		"anthropic-key":    "sk-ant-api03-" + m.draw(base62+"-_", 93) + "AA",
		"openai-key":       "sk-proj-" + m.draw(base62+"-_", 156),
		"github-token":     "github_pat_" + m.draw(base62, 22) + "_" + m.draw(base62, 59),
		"slack-token":      "xoxb-" + m.draw("0123456789", 12) + "-" + m.draw("0123456789", 13) + "-" + m.draw(base62, 24),
		"stripe-key":       "sk_live_" + m.draw(base62, 99),
		"telegram-token":   m.draw("0123456789", 10) + ":AA" + m.draw(base62, 33),
		"gemini-key":       "AQ.Ab8RN6" + m.draw(base62+"-_", 44),
		"square-token":     "EAAAl" + m.draw(base62+"-_", 59),
		"facebook-token":   "EAAG" + m.draw(base62, 190),
		"vercel-token":     "vcp_" + m.draw(base62, 56),
		"cloudflare-token": "cfut_" + m.draw(base62, 40) + m.draw(hexDigits, 8),
	} {
		for _, around := range []string{"API_TOKEN=@", `{"secret": "@"}`, "Authorization: Bearer @", "${X:-@}"} {
			wantOnly(t, s, strings.Replace(around, "@", token, 1), token, rule)
		}
	}
}

func TestTokenInsideALongerWordIsQuiet(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	key := "AKIA" + m.draw(base62[36:], 16)
	wantOnly(t, s, key, key, "aws-access-key")
	wantQuiet(t, s, "X"+key)
	wantQuiet(t, s, key+"X")
}

func TestTeamsWebhookIsFoundInBothGenerations(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	connector := "/IncomingWebhook/" + m.draw(hexDigits, 32) + "/" + m.uuid() + "/V2" + m.draw(base62, 44)
	wantOnly(t, s, "https://acme.webhook.office.com/webhookb2/"+m.uuid()+"@"+m.uuid()+connector, connector, "teams-webhook")
	workflow := "sv=1.0&sig=" + m.draw(base62+"-_", 43)
	wantOnly(t, s, "https://h.logic.azure.com/workflows/1/triggers/manual/paths/invoke?sp=%2Frun&"+workflow, workflow, "teams-webhook")
}

func TestEncodedDataIsNoSquareOrFacebookToken(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	for _, piece := range []string{"EAAA" + m.draw(base62, 60), "EAA" + m.draw(base62, 120)} {
		for _, around := range []string{"Qk+§", "Qk/§", "§/Qk", "§==", m.draw(base62, len(piece)) + "\r\n§\r\n"} {
			wantQuiet(t, s, fill(around, piece))
		}
		wantQuiet(t, s, piece[:20]+"AAAA"+piece[24:])
	}
	wantQuiet(t, s, "EAA"+m.draw("0123456789ABCDEF", 125))
}

func TestMalformedRuleIsRefusedWithItsName(t *testing.T) {
	for _, pattern := range []string{"", "abc", `[a-z]{20}`, `acme_[a-z]+`, `(a|b)cdefghij`, `acme_[a-z`, `acme_[^a]{9}`,
		`acme_[z-a]{9}`, `acme_[a-z]{9,3}`, `acme_[a-z]{x}`, `acme_\d{9}`, `é_acme_[a-z]{9}`, `[a-z]{9,}_acme`} {
		_, err := New(Options{Rules: []Rule{{"acme", pattern}}})
		if !errors.Is(err, errs.Invalid) || !strings.Contains(err.Error(), `"acme"`) {
			t.Errorf("%s: err = %v", pattern, err)
		}
	}
}

func FuzzPatternMeansWhatRegexpSays(f *testing.F) {
	f.Add(`acme_[0-9a-f]{8,9}`, "acme_7f3a91c0")
	f.Add(`\w{2}\.x-[\w-]{5,}`, "k2.x-9fQ_z")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		shapes, err := compile([]Rule{{"r", pattern}})
		if err != nil {
			return
		}
		oracle, err := regexp.Compile("^" + pattern + "$")
		if err != nil {
			return
		}
		for at := range len(text) {
			if m := shapes[0].match([]byte(text), at, false); m.rule != "" && !oracle.MatchString(text[m.start:m.end]) {
				t.Errorf("matched %q", text[m.start:m.end])
			}
		}
	})
}
