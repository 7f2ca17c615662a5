package scan

import (
	"path"
	"strings"
)

// A fileKind is what a path says about the literals in its file. The later the
// kind, the less a value has to look like a secret.
type fileKind uint8

const (
	codeFile     fileKind = iota // or anything unknown: a word without quotes is a variable
	settingsFile                 // a word without quotes is a literal
	loginFile                    // where a tool keeps its login, or else ordinary settings
)

// A file is where a pass finds its values.
type file struct {
	path string
	kind fileKind
}

func kindOf(address string) fileKind {
	dir, base := path.Split(address)
	base = strings.ToLower(base)
	switch base {
	case ".npmrc", ".yarnrc", ".yarnrc.yml", ".pypirc", ".dockerconfigjson", ".my.cnf", ".pg_service.conf",
		".boto", ".msmtprc", "kubeconfig", "rclone.conf", ".terraformrc", ".databrickscfg":
		return loginFile
	case "config", "config.json", "auth.json", "settings.xml", "hosts.yml":
		if inFolder(dir, " .kube .docker containers .composer .m2 gh ") {
			return loginFile
		}
		return settingsFile
	case "dockerfile", "containerfile", "makefile", "credentials", "secrets":
		return settingsFile
	}
	ext := path.Ext(base)
	switch ext {
	case ".env", ".ini", ".cfg", ".cnf", ".conf", ".config", ".properties", ".yml", ".yaml", ".toml", ".json", ".jsonc",
		".json5", ".xml", ".tfvars", ".tfstate", ".service", ".sh", ".bash", ".zsh", ".bat", ".cmd", ".txt", ".dockerfile":
		return settingsFile
	}
	if strings.HasPrefix(base, "dockerfile.") || strings.HasPrefix(base, ".env") || base == ext && strings.HasSuffix(base, "rc") {
		return settingsFile
	}
	return codeFile
}

// madeUp reports whether the file is a manual, a test, an example or a
// translation, where what stands under "password" opens nothing. So is a title,
// which has no path.
func madeUp(address string) bool {
	const (
		proseExtensions = " .md .mdx .markdown .rst .adoc .html .htm .po .pot .mo .xlf .xliff .arb .resx "
		words           = " test tests testdata testing conftest spec specs fixture fixtures mock mocks stories cypress " +
			"doc docs readme example examples sample samples " +
			"locale locales lang langs language languages translation translations messages strings "
	)
	return address == "" || listed(proseExtensions, strings.ToLower(path.Ext(address))) || hasPart(path.Base(address), sampleWords) ||
		hasPart(address, words) || containsAny([]byte(address), "i18n l10n e2e")
}
