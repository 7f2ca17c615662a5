package scan

import (
	"bytes"
	"strings"
)

// followers has one row for each letter from a to z. It shows the letters that
// commonly come next in English words; a random pair is there 4 times in 10.
const followers = "" +
	".bcd.fg.i.klmn.p.rstuvw.yz" +
	"a...e...i..l..o..rs.u....." +
	"a.c.e..hi.kl..o..rstu...y." +
	"a..de.g.i..l..o..rs.u....." +
	"abcdefg.i..lmnopqrst.vwxy." +
	"a...ef..i..l..o..r.tu...y." +
	"a...e.ghi..l.no..rs.u....." +
	"a...e...i...m.o..r.tu...y." +
	"abcdefg....lmnop.rst.v.x.z" +
	"....e.........o.....u....." +
	"....e...i....n....s.....y." +
	"a..de.g.i..l..o...stu...y." +
	"ab..e...i..lm.op..s.u....." +
	"a.cdefg.i.klmno...stuv...." +
	"abcdefg.i.klmnop.rstuvw.y." +
	"a...e..hi..l..op.rstu....." +
	"....................u....." +
	"a.cdefg.i.klmnop.rstuvw.y." +
	"a.c.e..hi.klm.op..stu.w.y." +
	"a.c.e..hi..lm.op.rstu...y." +
	"abcdefg.i..lmnop.rst......" +
	"a...e...i.....o..........." +
	"a...e..hi....no..rs......." +
	"..c.e...i......p...t......" +
	"a.......i....n.p..s......." +
	"a...e....................z"

// placeholderWords are too long to turn up in a random token.
const placeholderWords = "example placeholder changeme change_me change-me redacted your_ your- _here -here " +
	"dummy sample xxxxxx notreal replace"

// documentedExamples are fragments of keys that their providers print in
// manuals: jwt.io's and PyJWT's, the Azure storage and Cosmos DB emulators',
// Stripe's, GitHub's, and the usual ones for HTTP authentication and OAuth.
const documentedExamples = "eyJzdWIiOiIxMjM0NTY3ODkwIi Eby8vdM02xNOcqF C2y6yDjf5/R+ob0 4eC39HqLyjWDarj " +
	"16C7e42F292c691 QWxhZGRpbjpvcGV 2YotnFZFEjr1zCs tGzv3JOkF0XG5Qx czZCaGRSa3F0Mzp mF_9.B5f-4.1JqM " +
	"eyJzb21lIjoicGF5bG9hZCJ9 YWxhZGRp c2VzYW1l"

func placeholder(v []byte) bool {
	return containsAny(v, documentedExamples) || containsAny(bytes.ToLower(v), placeholderWords)
}

func containsAny(v []byte, words string) bool {
	for word := range strings.SplitSeq(words, " ") {
		if bytes.Contains(v, []byte(word)) {
			return true
		}
	}
	return false
}

// fakeToken reports whether the body of a well-shaped token was typed rather
// than issued. The shape is strong evidence, so only plain cases count.
func fakeToken(body []byte) bool {
	return percentPatterned(body) > 55 || len(body) >= 20 && percentWords(body) > 85 || placeholder(body)
}

// random reports whether v looks generated: not words, an identifier, a number,
// a pattern on the keyboard or a placeholder.
func random(v []byte) bool {
	return count(v, isLetter) >= 2 && percentWords(v) < 60 && percentPatterned(v) < 40 &&
		distinct(v) >= min(len(v)/2+1, 9) && !placeholder(v)
}

func distinct(v []byte) int {
	var seen [256]bool
	n := 0
	for _, c := range v {
		if !seen[c] {
			seen[c] = true
			n++
		}
	}
	return n
}

// percentPatterned is the share of v that repeats or counts, as in "xxxx",
// "abcd" and "a1b2c3".
func percentPatterned(v []byte) int {
	n := 0
	for i := 2; i < len(v); i++ {
		step := lower(v[i]) - lower(v[i-1])
		if step <= 1 && lower(v[i-1])-lower(v[i-2]) <= 1 ||
			i >= 4 && v[i]-v[i-2] <= 1 && v[i-2]-v[i-4] <= 1 {
			n++
		}
	}
	return 100 * n / max(1, len(v)-2)
}

// percentWords is the share of v's letters and digits that make up words.
func percentWords(v []byte) int {
	n := 0
	for i := 0; i < len(v); {
		end := wordEnd(v, i)
		if pronounceable(v[i:end]) {
			n += end - i
		}
		i = end
	}
	return 100 * n / max(1, count(v, isAlnum))
}

// fragments counts the pieces that [wordEnd] cuts v into. Chance gives many.
func fragments(v []byte) int {
	n := 0
	for i := 0; i < len(v); i = wordEnd(v, i) {
		n++
	}
	return n
}

// wordEnd splits an identifier: "parseHTTPHeader2" has parse, HTTP, Header and
// 2. Any other character stands alone.
func wordEnd(v []byte, i int) int {
	switch {
	case isDigit(v[i]):
		return skip(v, i, len(v), isDigit)
	case !isLetter(v[i]):
		return i + 1
	case isLower(v[i]) || isLower(charAt(v, i+1)):
		return skip(v, i+1, len(v), isLower)
	}
	end := skip(v, i, len(v), isUpper)
	if isLower(charAt(v, end)) {
		end--
	}
	return end
}

// pronounceable allows one odd pair in five, for words run together, and one
// in four after a capital, since chance seldom spells a word that way.
func pronounceable(word []byte) bool {
	if len(word) < 3 || !isLetter(word[0]) || !bytes.ContainsAny(word, "aeiouyAEIOUY") {
		return false
	}
	if isUpper(word[0]) && isLower(word[1]) {
		return oddPairs(word) <= (len(word)-1)/4
	}
	return oddPairs(word) <= (len(word)-1)/5
}

// oddPairs counts the neighbours in word that [followers] lacks.
func oddPairs(word []byte) int {
	odd := 0
	for i := 1; i < len(word); i++ {
		if followers[int(lower(word[i-1])-'a')*26+int(lower(word[i])-'a')] == '.' {
			odd++
		}
	}
	return odd
}
