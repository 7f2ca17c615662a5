package scan

import (
	"path"
	"slices"
	"strings"
)

// sampleWords, as a part of a name, mark a file that shows how to write the real one.
const sampleWords = " example examples sample samples template tmpl tpl dist "

// secretName reports whether the file is a credential store by its name alone.
// Case is ignored, as it is on the disks of many users.
func secretName(address string) bool {
	dir, base := path.Split(address)
	base = strings.ToLower(base)
	switch base {
	case ".env", ".dev.vars", ".netrc", "_netrc", ".authinfo", ".pgpass", "pgpass.conf", ".mylogin.cnf", ".git-credentials",
		"htpasswd", ".htdigest", ".smbcredentials", ".erlang.cookie", ".dockercfg", ".s3cfg", ".passwd-s3fs",
		".vault-token", ".vault_pass", ".vault_pass.txt", ".vault-pass", ".vault_password", ".vault-password",
		"master.key", "prod.decrypt.private.php", "secring.gpg",
		"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk",
		"application_default_credentials.json", "credentials.tfrc.json", "msal_token_cache.json":
		return true
	case "credentials", "credentials.toml":
		return inFolder(dir, " .aws .gem .cargo ")
	case "accesstokens.json":
		return inFolder(dir, " .azure ")
	case "credentials.db", "access_tokens.db":
		return inFolder(dir, " gcloud ")
	case ".credentials.json", "auth.json", "oauth_creds.json":
		return inFolder(dir, " .claude .codex .gemini ")
	case "shadow":
		return inFolder(dir, " etc ")
	}
	if strings.HasPrefix(base, ".env.") || strings.HasPrefix(base, ".dev.vars.") {
		return !hasPart(base, sampleWords)
	}
	switch path.Ext(base) {
	case ".p12", ".pfx", ".ppk", ".kdbx", ".keytab", ".htpasswd":
		return true
	case ".jks", ".keystore":
		// Android's debug key is public, and a trust store has only certificates.
		return !hasPart(base, " debug trust truststore cacerts ")
	case ".key":
		return inFolder(dir, " credentials private-keys-v1.d ") // Rails, GnuPG
	}
	return strings.HasPrefix(base, "ssh_host_") && strings.HasSuffix(base, "_key")
}

func inFolder(dir, list string) bool { return listed(list, strings.ToLower(path.Base(dir))) }

// hasPart reports whether list has one of the words of name.
func hasPart(name, list string) bool {
	return slices.ContainsFunc(splitWords([]byte(name)), func(word string) bool { return listed(list, word) })
}
