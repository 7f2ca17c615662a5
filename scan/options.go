package scan

import (
	"bytes"
	"strings"
)

// A passwordOption is one whose name does not say that it takes a password.
type passwordOption struct {
	programs string // or subcommands
	flags    string
	after    string // what ends the harmless start of the value, as in user:password
	glued    bool   // the flag alone asks for the password, so the next word is none
	wraps    bool   // another command follows, whose flags are its own
}

var passwordOptions = [...]passwordOption{
	{programs: " curl ", flags: "-u --user -U --proxy-user -E --cert", after: ":"},
	{programs: " http https xh ", flags: "-a --auth", after: ":"},
	{programs: " etcdctl ", flags: "--user", after: ":"},
	{programs: " lftp ", flags: "-u", after: ","},
	{programs: " smbclient rpcclient smbget ", flags: "-U --user", after: "%"},
	{programs: " mysql mysqldump mysqladmin mysqlimport mysqlcheck mysqlshow mysqlbinlog mysqlpump mysqlsh " +
		"mariadb mariadb-dump mariadb-admin mariadb-import mariadb-check mariadb-show mariadb-binlog " +
		"7z 7za 7zz rar unrar ", flags: "-p", glued: true},
	{programs: " mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh cypher-shell useradd usermod ", flags: "-p"},
	{programs: " sshpass login ", flags: "-p", wraps: true},
	{programs: " redis-cli redis-benchmark valkey-cli keydb-cli ", flags: "-a"},
	{programs: " sqlcmd bcp osql zip unzip ipmitool mosquitto_pub mosquitto_sub ", flags: "-P"},
	{programs: " ldapsearch ldapadd ldapmodify ldapdelete ldappasswd ldapwhoami add-generic-password add-internet-password ", flags: "-w"},
	{programs: " ssh-keygen ", flags: "-N -P"},
	{programs: " keytool jarsigner ", flags: "-storepass -keypass -srcstorepass -deststorepass"},
	{programs: " openssl ", flags: "-passin -passout", after: "pass:"},
	{programs: " enc ", flags: "-k"},
	{programs: " secret put-parameter ", flags: "-b --body --value"},
	{programs: " secret ", flags: "--from-literal", after: "="},
}

// start returns where the option's password starts in word, or len(word).
func (o *passwordOption) start(previous, word string) int {
	for flag := range strings.FieldsSeq(o.flags) {
		short := len(flag) == len("-p")
		var value int
		switch {
		case !o.glued && (previous == flag || short && o.after != "" && endsCluster(previous, flag[1])):
		case short && strings.HasPrefix(word, flag):
			value = len(flag)
		case strings.HasPrefix(word, flag+"="):
			value = len(flag) + 1
		default:
			continue
		}
		if i := strings.Index(word[value:], o.after); i >= 0 {
			return value + i + len(o.after)
		}
	}
	return len(word)
}

// endsCluster reports whether word is short flags run together, as in -sSu,
// of which the last is letter.
func endsCluster(word string, letter byte) bool {
	return len(word) > 1 && word[0] == '-' && word[len(word)-1] == letter && all([]byte(word[1:]), isLetter)
}

// A commandLine follows the words of a command for its password options.
type commandLine struct {
	applies  [len(passwordOptions)]bool
	previous string
}

// password returns where a password starts in the next word, or len(word).
func (c *commandLine) password(word string) int {
	previous := c.previous
	c.previous = word
	for i := range passwordOptions {
		if !c.applies[i] {
			continue
		}
		if at := passwordOptions[i].start(previous, word); at < len(word) {
			c.applies[i] = !passwordOptions[i].wraps
			return at
		}
	}
	if listed(" | || && ; ", word) {
		*c = commandLine{}
	}
	program := strings.TrimSuffix(word[strings.LastIndexAny(word, "/\\(;|&'\"`")+1:], ".exe")
	for i := range passwordOptions {
		c.applies[i] = c.applies[i] || listed(passwordOptions[i].programs, program)
	}
	return len(word)
}

// optionPasswords finds what [commandLine] does in the text of a shell command.
func optionPasswords(text []byte) []Finding {
	var found []Finding
	var cmd commandLine
	for i := 0; i < len(text); i++ {
		end := skip(text, i, len(text), func(c byte) bool { return !isSpace(c) })
		if end == i || string(text[i:end]) == `\` {
			i = end
			continue
		}
		if start := i + cmd.password(string(text[i:end])); start < end {
			if quote := bytes.IndexAny(text[i:min(start+1, end)], `"'`); quote >= 0 {
				start = max(start, i+quote+1)
				end = skip(text, start, len(text), func(c byte) bool { return c != text[i+quote] })
			}
			if start < end && !reference(text[start:end]) {
				found = append(found, Finding{Start: int64(start), Length: int64(end - start)})
			}
		}
		i = end
	}
	return found
}
