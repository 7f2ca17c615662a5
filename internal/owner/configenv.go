package owner

import (
	"os"
	"strconv"
	"strings"
)

// envConfig returns the environment's settings. Git would not start if they are
// not whole, but those before the fault are good enough for a checkpoint.
func envConfig() (file configFile, whole bool) {
	file.Config = &Config{}
	counted := os.Getenv("GIT_CONFIG_COUNT")
	count, err := strconv.Atoi(counted)
	whole = counted == "" || err == nil && count >= 0
	for i := 0; i < count && whole; i++ {
		key, named := os.LookupEnv("GIT_CONFIG_KEY_" + strconv.Itoa(i))
		value, valued := os.LookupEnv("GIT_CONFIG_VALUE_" + strconv.Itoa(i))
		if named {
			file.settings = append(file.settings, setting{key: canonical(key), value: value})
		}
		whole = named && valued
	}
	// This is how `git -c` reaches an alias or a hook.
	for rest := os.Getenv("GIT_CONFIG_PARAMETERS"); rest != ""; rest = strings.TrimLeft(rest, blanks) {
		s, after, ok := cutParameter(rest)
		if !ok {
			return file, false
		}
		file.settings, rest = append(file.settings, s), after
	}
	return file, whole
}

// cutParameter reads 'key'='value' or 'key'=, or the older 'key=value' or 'key'.
func cutParameter(text string) (s setting, rest string, ok bool) {
	ended := func() bool { return rest == "" || strings.IndexByte(blanks, rest[0]) >= 0 }
	s.key, rest, ok = cutQuoted(text)
	rest, valued := strings.CutPrefix(rest, "=")
	switch {
	case !valued:
		s.key, s.value, valued = strings.Cut(s.key, "=")
		s.key, s.bare = strings.Trim(s.key, blanks), !valued
	case ended():
		s.bare = true
	case ok:
		s.value, rest, ok = cutQuoted(rest)
	}
	s.key = canonical(s.key)
	return s, rest, ok && ended() && strings.Contains(s.key, ".")
}

// cutQuoted reads a word that git has quoted for a shell.
func cutQuoted(text string) (word, rest string, ok bool) {
	rest, ok = strings.CutPrefix(text, "'")
	for ok {
		var part string
		part, rest, ok = strings.Cut(rest, "'")
		word += part
		if !strings.HasPrefix(rest, `\''`) && !strings.HasPrefix(rest, `\!'`) {
			break
		}
		word, rest = word+rest[1:2], rest[3:]
	}
	return word, rest, ok
}
