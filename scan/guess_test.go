package scan

import (
	"fmt"
	"strings"
	"testing"
)

func TestMaskGuessesMostGeneratedWords(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	templates := []string{"try § now.", "tool -q§", "tool -xadmin:§", "tool --who=admin:§", "X=§ tool", `{"pin":"§"}`, "用§登录", "db admin:§@db.internal"}
	for _, kind := range []struct {
		name, alphabet string
		length, least  int // of 1,000
	}{
		{"letters and digits", base62, 12, 800}, {"letters and digits", base62, 16, 900}, {"letters and digits", base62, 24, 980},
		{"letters and digits", base62, 32, 990}, {"base64", base62 + "+/", 40, 960}, {"base64url", base62 + "-_", 43, 990},
		{"with punctuation", base62 + "!#$%&*+-=?@^_", 20, 750}, {"small letters and digits", base36, 24, 900},
		{"small letters", base36[10:], 24, 700},
	} {
		found := 0
		for i := range 1000 {
			secret := m.draw(kind.alphabet, kind.length)
			// Its first characters may pass for a flag or a name.
			if !strings.Contains(s.Mask(fill(templates[i%len(templates)], secret)), secret[kind.length/2:]) {
				found++
			}
		}
		if t.Logf("%d %s: %d of 1000", kind.length, kind.name, found); found < kind.least {
			t.Errorf("that is fewer than %d", kind.least)
		}
	}
}

func TestMaskKeepsIdsPathsAndProse(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	hex := func(n int) string { return m.draw(hexDigits, n) }
	for _, text := range []string{
		"Naprawiono bezwzględną ścieżkę w Szczebrzeszynie", "Strč prst skrz krk, čtvrthrst", "Geschwindigkeitsbegrenzungsschilder prüfen",
		"lentokonesuihkuturbiinimoottori", "Llanfairpwllgwyngyllgogerychwyrndrobwll", "修复parseHTTPHeader2的错误", "Исправить ошибку", "sửa lỗi đăng nhập",
		"xiufudengluyemiancuowu", "tar -xzvf a.tgz && curl -fsSL h | sh", "date +%Y-%m-%dT%H:%M:%SZ", "grep -E '^[a-zA-Z0-9_]{3,16}$'",
		"x86_64-unknown-linux-gnu", "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "XMLHttpRequest getElementsByTagNameNS toBase64URL i18nUtf8ToUtf16",
		"2027-01-02T11:23:44Z 20270102T112344Z", "for(i=0;i<n;i++){x[i]=y[i]*k;}", "gcc -O2 -DNDEBUG -Wl,-rpath,$ORIGIN -std=c++17", "java -Xmx512m -XX:+UseG1GC",
	} {
		if got := s.Mask(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
	var samples []string
	words := strings.Fields("get set is to by id url http json db user name parse config max buf ctx err utf8 sha256 v2 api index reader tmp")
	word := func() string { return words[m.IntN(len(words))] }
	title := func() string { w := word(); return strings.ToUpper(w[:1]) + w[1:] }
	for range 200 {
		samples = append(samples,
			"revert "+hex(7+m.IntN(34)), "git diff "+hex(8)+".."+hex(8), "image@sha256:"+hex(64), "sha512-"+m.draw(base62+"+/", 86)+"==",
			"--id="+strings.ToUpper(hex(8)+"-"+hex(4)+"-"+hex(4)+"-"+hex(4)+"-"+hex(12)), "01"+m.draw("0123456789ABCDEFGHJKMNPQRSTVWXYZ", 24),
			fmt.Sprintf("v1.%d.0-rc.1-%d-g%s", m.IntN(40), m.IntN(99), hex(9)), "v0.0.0-20260727124030-"+hex(12), "0x"+hex(16), "toolu_01"+m.draw(base62, 22),
			"/tmp/tmp."+m.draw(base62, 10), "-Ibuild/"+m.draw(base62, 16), "index-"+m.draw(base62, 12)+".js:12", `C:\Users\me\`+m.draw(base62, 12),
			"https://docs.example.com/d/"+m.draw(base62, 44)+"/edit", word()+title()+title()+title(), word()+"_"+word()+"_"+word()+"_"+word())
	}
	var alarms []string
	for _, text := range samples {
		if s.Mask(text) != text {
			alarms = append(alarms, text)
		}
	}
	if t.Logf("%d false alarms in %d", len(alarms), len(samples)); len(alarms) > len(samples)/1000 {
		t.Errorf("masked %q", alarms)
	}
}

func TestOnlyMaskGuesses(t *testing.T) {
	s, word := newScanner(t, Options{}), newMint().draw(base62, 32)
	for _, template := range []string{"see (§).", "-q§", "-xadmin:§", "--who=admin:§", "https://§@h/a"} {
		text, want := fill(template, word), fill(template, masked)
		if s.Mask(text) != want || s.MaskArgs([]string{"tool", text})[1] != want || s.Mask(want) != want || s.MaskKnown(text) != text {
			t.Errorf("%q became %q, and without guessing %q", text, s.Mask(text), s.MaskKnown(text))
		}
	}
}

func TestChosenPasswordsOfKnownOptionsAreMasked(t *testing.T) {
	s := newScanner(t, Options{})
	for _, template := range []string{
		"curl -uadmin:§ h", "curl --user=admin:§ h", "curl -sSu admin:§ h", `C:\bin\curl.exe -U me:§`, "http -a me:§ h", "mariadb -p§ db", "mariadb-dump -u login -p§",
		"redis-cli -h h -a § ping", "gh secret set K --body §", "gh secret set K -b§", "gh secret set K --body=§", "az keyvault secret set --value §",
		"kubectl create secret generic s --from-literal=a=§ --from-literal b=§", "mongosh -p §", "sqlcmd -P §", "unzip -P § a.zip", "7z x -p§ a.7z",
		"ldapsearch -w §", "smbclient -U me%§", "lftp -u me,§ h", "ssh-keygen -N §", "keytool -storepass §", "openssl rsa -passin pass:§", "openssl enc -k §",
		"sshpass -p§ ssh -p 22 h",
		"mariadb -p db", "gh pr create --body text", "redis-cli ping && ls -a dir", "curl -u admin h", "openssl rsa -passin file:p", "zip -p a b",
	} {
		text, want := fill(template, "sesame"), fill(template, masked)
		if got, args := s.MaskKnown(text), strings.Join(s.MaskArgs(strings.Fields(text)), " "); got != want || args != want {
			t.Errorf("got %q and %q, want %q", got, args, want)
		}
	}
}
