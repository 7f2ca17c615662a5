package scan

const (
	minKeyLine = 32  // base64 this long is a line of a body, not a word of code
	maxKeyLine = 76  // manuals show one line and then "..."
	minKeyBody = 44  // 32 bytes, the least that a private key takes
	maxHeaders = 256 // between BEGIN and the body: Proc-Type, Version, Comment
	maxKeyGap  = 160 // between lines: quotes, indentation, a short last line
)

// matchPEM matches a block whose opening line has "PRIVATE KEY" at b[at:end].
func matchPEM(b []byte, at, end int) match {
	start := skipBack(b, at, 32, func(c byte) bool { return isUpper(c) || isDigit(c) || c == ' ' })
	begin := skip(b, start, 1, isBlank)
	if hasAt(b, end, " BLOCK") {
		end += len(" BLOCK")
	}
	end = skip(b, end, 1, isBlank)
	if !hasAt(b, begin, "BEGIN ") || !hasAt(b, end, "----") {
		return match{}
	}
	return matchKeyBody(b, skipBack(b, start, 5, isDash), skip(b, end, 5, isDash))
}

func isDash(c byte) bool { return c == '-' }

// matchKeyBody matches the key that opens with b[start:i] if lines of base64
// follow. Whatever lies between them is passed over, so the key may be quoted,
// escaped, commented out or concatenated, and is still the same secret.
func matchKeyBody(b []byte, start, i int) match {
	var body []byte
	end, kept, gap := i, 0, maxHeaders
	for i < len(b) && i-end <= gap && !hasAt(b, i, "----") && !hasAt(b, i, "Private-") && !hasAt(b, i, "...") {
		before := len(body)
		var next int
		body, next = appendBase64(body, b, i)
		switch run := body[before:]; {
		case len(run) >= minKeyLine && (kept > 0 || !fakeToken(run)):
			end, kept, gap = next, len(body), maxKeyGap
		case kept == 0 || len(run) < 4:
			body = body[:before]
		case run[len(run)-1] == '=' || isBreak(charAt(b, next)) && i-end <= 2:
			end, kept = next, len(body) // the short last line
		}
		i = max(next, i+1)
		if next < i && b[next] == '\\' && isLetter(charAt(b, i)) {
			i++ // the letter of \n is not base64
		}
	}
	if elided := hasAt(b, i, "..."); kept < minKeyBody || elided && kept <= maxKeyLine {
		return match{read: i}
	}
	if dashes := skip(b, i, 5, isDash); hasAt(b, skip(b, dashes, 1, isBlank), "END ") {
		words := skip(b, dashes, 48, func(c byte) bool { return isAlnum(c) || c == ' ' })
		end, kept = skip(b, words, 5, isDash), len(body)
	}
	return match{rule: rulePrivateKey, start: start, end: end, secret: body[:kept], read: end}
}

// wholeKeys extends each key that may run on past a matcher's reach to its real
// end. Finding a key needs only its start, but hiding it needs all of it.
func wholeKeys(content []byte, found []Finding) []Finding {
	for i := range found {
		if f := &found[i]; f.Rule == rulePrivateKey && f.Length > lookAhead/2 {
			rest := matchKeyBody(content, int(f.Start), int(f.Start+f.Length/2))
			f.Length = max(f.Length, int64(rest.end)-f.Start)
		}
	}
	return found
}

// appendBase64 appends the run at b[i], reading JSON's \/ as a slash.
func appendBase64(body, b []byte, i int) ([]byte, int) {
	for {
		end := skip(b, i, len(b), isBase64)
		body = append(body, b[i:end]...)
		if !hasAt(b, end, `\/`) {
			return body, end
		}
		i = end + 1
	}
}
