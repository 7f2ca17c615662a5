package scan

import "bytes"

const (
	// enoughNoise is where [noise] parts generated text from what people write.
	enoughNoise = 6
	// longLetters is the shortest run of small or capital letters that can be
	// told from a word of some language.
	longLetters = 16

	// shortWords are common in identifiers, though not [pronounceable].
	shortWords = " is to by id of on in no go db ip url uri http https json xml html sql tcp udp tls ssl dns rpc " +
		"utf sha aes rsa cmd ctx cfg tmp std src dst ptr msg pkg max buf "
	// idKinds stand before an underscore in the ids that models' APIs give out.
	idKinds = " toolu srvtoolu call fc msg req resp run thread "
)

// randomWords finds the words of a title or command that look generated and
// are not plainly an id or a path.
func randomWords(text []byte) []Finding {
	var found []Finding
	for i := 0; i < len(text); i++ {
		end := skip(text, i, len(text), func(c byte) bool { return isVisible(c) && !isQuote(c) })
		word := bytes.TrimRight(text[i:end], `.,;)\`)
		if from, to := suspect(word); looksGenerated(word[from:to]) {
			found = append(found, Finding{Start: int64(i + from), Length: int64(to - from)})
		}
		i = end
	}
	return found
}

// suspect returns the part of a word that could be a secret. Of a URL that is
// the user; of a path, an id or a digest that names its algorithm, nothing.
func suspect(word []byte) (from, to int) {
	if scheme, rest, isURL := bytes.Cut(word, []byte("://")); isURL {
		authority, _, _ := bytes.Cut(rest, []byte{'/'})
		from = len(scheme) + len("://")
		return from, from + max(0, bytes.LastIndexByte(authority, '@'))
	}
	from = valueStart(word)
	v := word[from:]
	if isID(v) || harmlessPrefix(word) || harmlessPrefix(v) || isPath(v) {
		return 0, 0
	}
	return from, len(word)
}

// valueStart passes the flags and names that a value is glued to, as in -pX,
// NAME=X and --user=admin:X.
func valueStart(word []byte) int {
	at := skip(word, 0, len(word), func(c byte) bool { return c == '(' })
	for {
		end := skip(word, at, maxName, isName)
		name := word[at:end]
		if !oneOf(charAt(word, end), "=:,") || noise(name) > 1 {
			break
		}
		at = end + 1
	}
	if charAt(word, at) == '-' && isLetter(charAt(word, at+1)) {
		return at + len("-p")
	}
	return at
}

// isID knows the ids that are not hexadecimal: ULIDs, and those of [idKinds].
func isID(v []byte) bool {
	kind, _, _ := bytes.Cut(v, []byte{'_'})
	ulid := len(v) == 26 && v[0] == '0' && all(v, func(c byte) bool { return isDigit(c) || isUpper(c) })
	return ulid || listed(idKinds, string(kind))
}

// isPath tells a path from base64, which has slashes too, by an extension or
// by a folder with a plain name. What comes before an @ may be a password.
func isPath(v []byte) bool {
	if sign := bytes.IndexByte(v, '@'); sign > 0 && !bytes.ContainsAny(v[:sign], `/\`) {
		return false
	}
	file, _, _ := bytes.Cut(v, []byte{':'}) // before a line number
	dot := skipBack(file, len(file), len("jsonl"), func(c byte) bool { return isLower(c) || isDigit(c) }) - 1
	if charAt(file, dot) == '.' && len(file)-dot > 2 && all(file, func(c byte) bool { return isName(c) || c == '/' }) {
		return true
	}
	names := bytes.FieldsFunc(v, func(r rune) bool { return r == '/' || r == '\\' })
	for _, name := range names {
		plain := string(name) == ".." || len(name) >= 3 && (count(name, isUpper)+count(name, isDigit) == 0 || percentWords(name) == 100)
		if plain && len(names) > 1 {
			return true
		}
	}
	return false
}

func looksGenerated(v []byte) bool {
	return len(v) >= minToken && noise(v) >= enoughNoise && percentPatterned(v) < 40 && !containsAny(v, "A-Z a-z")
}

// noise scores the least readable stretch of v. Chance keeps changing between
// capitals, small letters and digits, and spells few words; names in any
// language do the opposite. Hexadecimal is taken for an id.
func noise(v []byte) int {
	score, worst := 0, 0
	add := func(n int) {
		score = max(0, score+n)
		worst = max(worst, score)
	}
	for i := 0; i < len(v); i++ {
		end := skip(v, i, len(v), isAlnum)
		piece := v[i:end]
		i = end
		oneCase := count(piece, isUpper) == 0 || count(piece, isLower) == 0
		if len(piece) == 0 || oneCase && all(piece[min(2, len(piece)):], isHex) { // also after 0x, or git describe's g
			continue
		}
		for j := 0; j < len(piece); j = wordEnd(piece, j) {
			add(fragmentNoise(piece[j:wordEnd(piece, j)], j > 0, oneCase))
		}
	}
	return worst
}

// fragmentNoise scores a run of letters or digits. Spelling alone says little
// in text of one case, which may be an abbreviation or a foreign word.
func fragmentNoise(f []byte, joined, oneCase bool) int {
	n := 0
	if joined {
		n++
	}
	switch {
	case isDigit(f[0]):
		return n - len(f)/2
	case pronounceable(f) || listed(shortWords, string(bytes.ToLower(f))):
		return n - (len(f) - 2)
	case oneCase && len(f) >= longLetters && 2*oddPairs(f) >= len(f)-1:
		return enoughNoise
	case oneCase && !joined:
		return 0
	case oneCase || isUpper(f[len(f)-1]):
		return n + oddPairs(f)/2
	}
	return n + oddPairs(f) - (len(f)-1-oddPairs(f))/2
}
