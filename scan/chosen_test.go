package scan

import (
	"encoding/base64"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/sprawlctl/sprawl/fsguard"
)

func TestChosenPasswordIsFoundInEverySyntax(t *testing.T) {
	s := newScanner(t, Options{})
	for path, templates := range map[fsguard.Address][]string{
		"wp-config.php":     {"<?php define('DB_PASSWORD', '§');", `$db['password'] = "§";`, `'password' => env('DB_PASSWORD', '§'),`},
		"app/settings.py":   {"'PASSWORD': '§',", `EMAIL_HOST_PASSWORD = "§"`, `connect(user="u", passwd="§")`},
		"src/db.js":         {"auth: { user: 'u', pass: '§' }", `process.env.DB_PASS || "§"`},
		"Db.cs":             {`new SqlConnection("Server=h;User Id=sa;Password=§;")`, `"jdbc:mysql://h/db?user=u&password=§&ssl=true"`, `"Password=§;Server=h"`, `"host=h password=§ dbname=d"`},
		"wifi.h":            {`#define WIFI_PASSWORD "§"`},
		"init.sql":          {"CREATE ROLE app LOGIN PASSWORD '§';"},
		"main.tf":           {`  master_password = "§"`},
		"app.ini":           {"[db]\npassword = §\n", "pwd=§ ; note", `password = "§"`},
		"config/db.yml":     {"  password: §\n", "password: § # note", "db: {password: §, port: 1}", "- name: DB_PASSWORD\n  value: §", "jwt_secret: §"},
		"compose.yaml":      {"  - MYSQL_ROOT_PASSWORD=§", "PASSWORD: ${DB_PASSWORD:-§}"},
		"app.toml":          {"password = '§'", `dsn = "host=h password=§ dbname=d"`},
		"appsettings.json":  {`{"SmtpPassword":"§"}`, `{"Default": "Server=h;Pwd=§"}`, `"{\"password\": \"§\"}"`},
		"web.config":        {`<add key="DbPassword" value="§"/>`, "<password>§</password>", `<user password="§" roles="a"/>`, `<property name="connection.password">§</property>`},
		"app.properties":    {"spring.datasource.password=§", "db.password: §", "db.password=${DB_PASSWORD:§}"},
		"deploy/prod.env":   {"DB_PASSWORD=§", "export SMTP_PASS='§'"},
		"bin/backup.sh":     {"PGPASSWORD=§ pg_dump app", "tool --password § -v"},
		"Dockerfile":        {"ENV DB_PASSWORD §", "ENV DB_PASSWORD=§ \\\n A=1"},
		"Dockerfile.worker": {"ENV DB_PASSWORD=§"},
		"redis.conf":        {"requirepass §\n"},
	} {
		for _, template := range templates {
			for _, secret := range []string{"Summer!Garden42", "BlueHorse1987", "winter#castle7", "Grüne!Wiese42", "Über!Wiesen42"} {
				wantOnlyIn(t, s, path, fill(template, secret), secret, ruleChosen)
			}
		}
	}
	wantOnlyIn(t, s, "app.yml", fill("url: postgres://app:§@db:5432/app", "Summer!Garden42"), "Summer!Garden42", ruleURL)
	// These letters are shorter in lower case.
	wantOnlyIn(t, s, "İzmir/STRAẞE.yml", fill("url: postgres://app:§@db:5432/app", "Summer!Garden42"), "Summer!Garden42", ruleURL)
}

func TestSettingsNeedLessOfAPasswordThanCode(t *testing.T) {
	s := newScanner(t, Options{})
	const template = `password = "§"`
	for _, secret := range []string{"hunter2", "monkey1985", "Summer!Garden", "MySecretGarden42", "Summer(Garden)42", "Winter_Castle_2024", "!Summer2024"} {
		wantOnlyIn(t, s, "app.toml", fill(template, secret), secret, ruleChosen)
		wantOnlyIn(t, s, "app.py", fill(template, secret), secret, ruleChosen)
	}
	for _, secret := range []string{"correcthorsebattery", "purple-monkey-dishwasher", "BlueElephantDances", "correct horse battery staple"} {
		wantOnlyIn(t, s, "app.toml", fill(template, secret), secret, ruleChosen)
		wantQuietIn(t, s, "app.py", fill(template, secret))
	}
}

func TestWhatElseStandsUnderPasswordIsQuiet(t *testing.T) {
	s := newScanner(t, Options{})
	for _, value := range []string{
		"Mot de passe", "Contraseña", "Zugangskennwort", "Palavra-passe", "Пароль", "密码至少8位", "Wachtwoord:", "Required!", "At least 8 characters",
		"Minimum 8 characters!", "required|min:8", "/account/reset2", "^[a-z0-9]{8,}$", "varchar(255)", "********", "%s:%d", "postgres", "password123", "P@ssw0rd!",
		"changeme123", "your_password_1", "local-dev-1", "test1234", "abc123456", "DB_PASSWORD_2", "mysql-root-password", "${DB_PW2}", "$db_pw2",
		"{{ vault_db2 }}", "<%= ENV['PW2'] %>", "%env(PW2)%", "@db2.login@", "__PW2__", "op://vault/db2/pw", "ENC(Abc123)", "<Garden42>",
	} {
		wantQuietIn(t, s, "app.json", fill(`{"password": "§"}`, value))
		wantQuietIn(t, s, "app.yml", fill("password: §\n", value))
	}
	for _, content := range []string{
		"password_file: garden42", "password_hash: Garden42", "secret: web-tls-v2", "token: Base64Word", "password: !Ref Garden42",
		"password: *anchor2", "passwd: files systemd", "password requisite pam_unix2.so", "password:\n  min: 12chars", "bypass: Garden42",
	} {
		wantQuietIn(t, s, "app.yml", content)
	}
	for _, content := range []string{
		"password = newValue2", "login(u, password=Field2)", `GPU_PW("lane-b-01")`, "DB_PASSWORD=config.Field2", `["password", "Address2"]`, "// pass `asn1Spec` here",
	} {
		wantQuietIn(t, s, "app.py", content)
	}
}

func TestManualsTestsAndTranslationsMakePasswordsUp(t *testing.T) {
	s, random := newScanner(t, Options{}), newMint().draw(base62, 24)
	const template = `"password": "§"`
	for path := range strings.FieldsSeq("README.md docs/setup.yml db_test.go tests/db.py src/LoginTest.java login.spec.ts e2e/login.ts " +
		".env.example config.sample.php phpunit.xml.dist examples/app.yml locales/fr.json src/i18n/de.ts messages_fr.properties") {
		wantQuietIn(t, s, fsguard.Address(path), fill(template, "Summer!Garden42"))
		wantOnlyIn(t, s, fsguard.Address(path), fill(template, random), random, ruleLabelled)
	}
}

func TestLoginFileCountsOnlyWithALogin(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	for _, c := range []struct {
		path             fsguard.Address
		template, secret string
	}{
		{".npmrc", "//r.corp.net/:_authToken=§\n", m.uuid()},
		{"web/.yarnrc.yml", `npmAuthToken: "§"`, m.uuid()},
		{".pypirc", "[pypi]\nusername = me\npassword = §\n", "sunshine"},
		{".my.cnf", "[client]\npassword=§", "sunshine"},
		{".docker/config.json", `{"auths": {"h": {"auth": "§"}}}`, base64.StdEncoding.EncodeToString([]byte("me:sunshine"))},
		{"deploy.yml", "HEROKU_API_KEY: §", m.uuid()},
	} {
		wantOnlyIn(t, s, c.path, fill(c.template, c.secret), c.secret, ruleLabelled)
		wantQuietIn(t, s, c.path, fill(c.template, "${LOGIN}"))
	}
	wantQuietIn(t, s, ".npmrc", "always-auth=true\nauth-type=legacy\nsave-exact=true\n//h/:keyfile=/srv/tls.pem\n")
	wantQuietIn(t, s, ".docker/config.json", `{"auths": {}, "credsStore": "osxkeychain"}`)
	wantQuietIn(t, s, ".npmrc", "_authToken=00000000-0000-0000-0000-000000000000")
}

func TestChosenPasswordIsTheSameInEveryEncoding(t *testing.T) {
	s := newScanner(t, Options{})
	text := fill("password=§\nadmin_pwd: '§'\nrequirepass §\n", "Summer!Garden42")
	want, crlf := s.Bytes("app.conf", []byte(text)), "\uFEFF"+strings.ReplaceAll(text, "\n", "\r\n")
	for _, content := range []string{text, crlf, wide(crlf, binary.LittleEndian), wide(crlf, binary.BigEndian)} {
		got := s.Bytes("app.conf", []byte(content))
		if len(got) != 3 || len(Without(got, want)) > 0 {
			t.Errorf("%q: got %v", content, got)
		}
	}
}
