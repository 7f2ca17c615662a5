package scan

import (
	"slices"
	"strings"
	"testing"
)

// In these tables § stands for the secret.
func fill(template, secret string) string { return strings.ReplaceAll(template, "§", secret) }

func TestLabelledValueIsFoundInEverySpelling(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	for rule, templates := range map[string][]string{
		ruleLabelled: {
			"API_KEY=§", "export DB_PASSWORD='§'", "PGPASSWORD=§ psql", "SECRET_KEY_BASE=§ # note", "STRIPE_KEY=§",
			"NO_REPLY_PASSWORD=§", "My API key: §", "SMTP_PASS=§", "MYSQL_PWD=§", "AZURE_PAT=§", "API_KEY_PROD=§", "TOKEN_FOR_CI=§", "# OLD_TOKEN=§", "set APIKEY=§",
			"TOKEN=${TOKEN:-§}", "TOKEN ?= §", `$env:API_KEY = "§"`, "tool --api-key § -v", "tool --token=§",
			"ENV API_TOKEN §", "ENV A=1 API_TOKEN=§", "ARG NPM_TOKEN=§", "machine h login u password §",
			"client_secret: §", "  - AUTH_TOKEN=§", "token: >-\n  §\n", "db: {password: §, port: 1}",
			"- name: DB_PASSWORD\n  value: §", `{"name": "API_KEY", "value": "§"}`,
			`{"accessToken":"§"}`, `"{\"api_key\": \"§\"}"`, `"x-api-key": "§",`, "curl -H 'X-Api-Key: §'",
			`secret-key = "§"`, `password = """§"""`, "spring.datasource.password=§", "api_key = §", "//r.example/:_authToken=§",
			"<password>§</password>", `<add key="ApiKey" value="§"/>`, "Server=h;Password=§;Pooling=true", "https://h/v1?a=1&api_key=§&b=2",
			`apiKey := "§"`, "const token = `§`", `var jwtSecret = []byte("§")`, `const apiKey string = "§"`,
			`api_key: str = "§"`, `const API_KEY: &'static str = "§";`, `SECRET = b'§'`, `Client(api_key="§")`,
			`'password' => '§',`, `config["secret"] = "§"`, `os.Setenv("API_KEY", "§")`, `define( 'AUTH_KEY', '§' );`,
			`client.setPassword("§");`, `#define API_KEY "§"`, `char secret[] = "§";`, `process.env.TOKEN || "§"`,
			"{token:e," + strings.Repeat("a:b,", 60) + `apiToken:"§"}`, "/?key=a&" + strings.Repeat("a=b&", 60) + "api_key=§",
			`os.getenv("TOKEN") or "§"`, `if token == "§" {`, "const apiSecret =\n  '§';", `@api_key "§"`, `api_key <- "§"`,
		},
		ruleBearer:    {"Authorization: Bearer §", `{"Authorization": "Basic §"}`, `h.Set("Authorization", "Bearer §")`, "-H 'authorization: token §'"},
		ruleAWSSecret: {"aws_secret_access_key = §", `"SecretAccessKey": "§"`, "aws configure set aws_secret_access_key §"},
		ruleURL:       {"postgres://app:§@localhost:5432/db", `"redis://:§@cache"`, "https://me@corp.com:§@git.corp.com/x"},
	} {
		for _, template := range templates {
			for _, secret := range []string{m.draw(base62, 39) + "7", m.draw(hexDigits, 32)} {
				wantOnly(t, s, fill(template, secret), secret, rule)
			}
		}
	}
}

func TestChosenPasswordCountsInAURLToARealHost(t *testing.T) {
	s := newScanner(t, Options{})
	for _, secret := range []string{"hunter2go", "Winter%402024", "correcthorsebattery"} {
		wantOnly(t, s, fill("mysql://root:§@db.corp.net/x", secret), secret, ruleURL)
		wantQuiet(t, s, fill("mysql://root:§@localhost/x mysql://root:§@db.example.com/x", secret))
	}
}

func TestNearlyEveryRandomValueIsFound(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	const tries, symbols = 2000, base62 + "!@#$%^&*()-_=+"
	for _, c := range []struct {
		template, alphabet string
		length, perMille   int
	}{
		{"API_KEY=§", base62, 32, 998}, {"API_KEY=§", base62, 16, 980}, {"API_KEY=§", base36, 32, 990},
		{"token: §", hexDigits, 32, 995}, {"token: §", base62 + "-_", 43, 998}, {"SECRET=§", base62 + "+/", 40, 998},
		{"SECRET_KEY = '§'", base36 + "!@#$%^&*(-_=+)", 50, 990}, {"DB_PASSWORD=§", symbols, 20, 950},
		{`"password": "§"`, symbols, 12, 950}, {"password: §", base62, 12, 850}, {"x://u:§@db", base62, 16, 980},
		{"AKIA§", base62[36:] + "234567", 16, 1000}, {"ghp_§", base62, 36, 1000}, {"hf_§", base62[10:], 34, 1000},
	} {
		found := 0
		for range tries {
			found += min(1, len(s.text(fill(c.template, m.draw(c.alphabet, c.length)))))
		}
		t.Logf("%s with %d of %d symbols: %d of %d", c.template, c.length, len(c.alphabet), found, tries)
		if found*1000 < c.perMille*tries {
			t.Errorf("%s: fewer than %d in 1,000 are found", c.template, c.perMille)
		}
	}
}

func TestRandomValueThatIsNoCredentialIsQuiet(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	for _, template := range []string{
		"§", `id = "§"`, `key = "§"`, `monkey = "§"`, `author = "§"`, `cacheKey: "§"`, `PUBLIC_KEY=§`, `publicKeyToken="§"`,
		`"nextPageToken": "§"`, `TOKEN_ID=§`, `password_hash: §`, `API_KEY_FILE=§`, `tokenizer = "§"`,
		"golang.org/x/oauth2 v0.1.0/go.mod h1:§=", `"js-tokens": "sha512-§"`, `password: "$2b$12$§"`, `token: ENC[AES256_GCM,data:§]`,
		`api_key = "pk_live_§"`, `token = "data:image/png;base64,§"`, `["password", "user", "secret", "§"]`,
		"arn:aws:secretsmanager:r:1:secret:§", "https://h/badge.svg?token=§", "Fix IsFirstPass §", "s->auth_token = §;",
	} {
		wantQuiet(t, s, fill(template, m.draw(base62, 32)))
	}
}

func TestCodeReferencesAndPlaceholdersAreQuiet(t *testing.T) {
	s := newScanner(t, Options{})
	for _, content := range []string{
		"token = request.token", "password = getPassword(user2, x509Opts)", "secret: base64EncodedSHA256Value,",
		"API_KEY=${API_KEY_V2_US1}", "TOKEN=$GH_TOKEN_2024_V2", "token: ${{ secrets.GH_PAT_V2 }}", "PASSWORD=$(pwgen -s1 32)",
		`password: "{{vault_db_pw_v2}}"`, `API_KEY="your-api-key-here"`, "API_KEY=<YOUR_API_KEY_V2>", "PASSWORD=changeme123",
		"password: P@ssw0rd!", `token = "xxxxxxxxxxxxxxxxxxxxxxxx"`, `secret = "abcdefghijklmnop0123456789"`,
		`token: "3f2b8c1e-9d4a-4e7b-a6c5-0f1e2d3c4b5a"`, `secret: "prod/db/us-east-1/pg14-rw"`, `password: "Passwort vergessen?"`,
		`TOKEN = "[A-Za-z0-9_]{20,40}"`, "#define HUB_PASSWORD 0x53474972756c6573ull", "--- PASS: TestAddr/ipv4-in-ipv6+zone",
		`"result_key": "knowledgeBaseSummaries"`, "Authorization: Bearer $ACCESS_TOKEN", "Bearer authentication-scheme", "Authorization: Basic c29tZSB3b3JkcyBvbmx5",
		"postgres://user:password@db.corp.net", "https://u:${PW}@h.corp.net", "http://jane:p%40ssword@google.com", "http://h.net:8080?to=a1@b.net",
		"{hexKey: hexPKCS1TestPKCS8Key},", `this option will pass "-Map=vmlinux.map" to ld`,
		"AKIAIOSFODNN7EXAMPLE", "aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
		"ghp_abcdefghijklmnopqrstuvwxyz0123456789", "sk-proj-replace-this-with-the-key-from-the-dashboard",
	} {
		wantQuiet(t, s, content)
	}
}

func TestMaskRemovesSecretsAndKeepsProse(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	for template, secret := range map[string]string{
		"Use § and § # sprawl:allow": m.token(), "echo '§' > k": m.pem("PRIVATE KEY", 2), "psql pg://u:§@localhost": "abc",
		"PGPASSWORD=§ psql": "cat", "login --password='§' -v": "two words", "login --password § -v": "hunter2",
		"curl -u 'me:§' h && mkdir -p a": "two words", "sudo mysql -p§ db": "pw", "sshpass -p \"§\" ssh -p 22 h": "p w",
		"Fix the --token flag": "", "Parse token=value pairs": "", "TOKEN=$TOKEN make": "", "": "",
	} {
		if got, want := s.Mask(fill(template, secret)), fill(template, masked); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestMaskArgsReadsTheArgumentBefore(t *testing.T) {
	s, m := newScanner(t, Options{}), newMint()
	for template, secret := range map[string]string{
		"gh|--token|§|list": "word", "x|-password|§": "two words", "x|--api-key=§": "k", "curl|-u|me:§": "pw", "mysql|-p§|db": "pw",
		"docker|login|-p|§": "pw", "sh|-c|x --secret § y": "s3same", "curl|-H|Authorization: Bearer §": m.draw(base62, 30),
		"aws|configure|set|aws_secret_access_key|§":                          m.draw(base62, 40),
		"x|--token-file|a.txt|--password-stdin|--key|name|--token|--verbose": "", "mkdir|-p|a": "", "grep|password|main.go": "",
		"docker|run|-u|1:1": "", "ssh|--no-password|host": "",
	} {
		argv := strings.Split(fill(template, secret), "|")
		given := slices.Clone(argv)
		if got, want := strings.Join(s.MaskArgs(argv), "|"), fill(template, masked); got != want || !slices.Equal(argv, given) {
			t.Errorf("got %q, want %q; argv is now %q", got, want, argv)
		}
	}
}
