package hook

import (
	_ "embed"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/sprawlctl/sprawl/errs"
)

//go:embed plugin.js
var pluginSource string

// withPlugin is [Host.with] for opencode. The whole file is ours.
func withPlugin(data []byte, program string) ([]byte, error) {
	if len(data) > 0 && pluginProgram(data) == nil {
		return nil, errs.New(errs.Conflict, "it is not sprawl's plugin")
	}
	text := strings.NewReplacer(encode(PortableProgram), encode(program), "CANNOT_RUN", cannotRun).Replace(pluginSource)
	// An editor or git may have saved it in its own way.
	plain := strings.NewReplacer(byteOrderMark, "", "\r\n", "\n")
	if plain.Replace(string(data)) == plain.Replace(text) {
		return nil, nil
	}
	return []byte(text), nil
}

// pluginProgram returns the one program that our plugin runs, or nil for any other file.
func pluginProgram(data []byte) []string {
	if len(data) == 0 {
		return nil
	}
	found := regexp.MustCompile("`sprawlctl hook install opencode`(?s:.*?)\nconst program = (\".*\")").FindSubmatch(data)
	var program string
	if found == nil || json.Unmarshal(found[1], &program) != nil {
		return nil
	}
	return []string{program}
}
