package scan

import (
	"path"
	"strings"
)

// secretName reports whether the file is a credential store by its name alone.
// Case is ignored, as it is on the disks of many users.
func secretName(address string) bool {
	dir, base := path.Split(strings.ToLower(address))
	switch base {
	case ".env", ".netrc", "_netrc", ".pgpass", ".git-credentials", ".vault-token", ".s3cfg",
		"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk",
		"application_default_credentials.json", "credentials.tfrc.json", "msal_token_cache.json":
		return true
	case "credentials":
		return path.Base(dir) == ".aws"
	case "accesstokens.json":
		return path.Base(dir) == ".azure"
	case "credentials.db", "access_tokens.db":
		return path.Base(dir) == "gcloud"
	}
	if variant, ok := strings.CutPrefix(base, ".env."); ok {
		for word := range strings.FieldsFuncSeq(variant, func(r rune) bool { return r == '.' || r == '-' || r == '_' }) {
			if listed(" example examples sample template tmpl tpl dist ", word) {
				return false
			}
		}
		return true
	}
	ext := path.Ext(base)
	return ext == ".p12" || ext == ".pfx" || ext == ".ppk" ||
		strings.HasPrefix(base, "ssh_host_") && strings.HasSuffix(base, "_key")
}
