package main

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/sprawlctl/sprawl/cmd/sprawlctl/internal/reply"
)

// flagsOf adds each spelling of every flag of cmd and its subcommands.
func flagsOf(cmd *cobra.Command, flags map[string]bool) map[string]bool {
	for _, m := range regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--\S+)`).FindAllStringSubmatch(cmd.LocalFlags().FlagUsages(), -1) {
		flags[m[1]], flags[m[2]] = true, true
	}
	for _, sub := range cmd.Commands() {
		flagsOf(sub, flags)
	}
	return flags
}

// libraryText returns the library's string literals, each with its file, and the
// fields and methods of its types, as Type.Name.
func libraryText(t *testing.T) (texts map[string]string, members map[string]bool) {
	texts, members = map[string]string{}, map[string]bool{}
	_, command := layerOf("cmd/sprawlctl")
	for name, file := range sources(t) {
		if _, layer := layerOf(name); layer >= command {
			continue
		}
		ast.Inspect(file, func(node ast.Node) bool {
			switch n := node.(type) {
			case *ast.BasicLit:
				if n.Kind == token.STRING {
					text, _ := strconv.Unquote(n.Value) // the parser has checked it
					texts[text] = name
				}
			case *ast.FuncDecl:
				if n.Recv != nil {
					members[strings.TrimPrefix(types.ExprString(n.Recv.List[0].Type), "*")+"."+n.Name.Name] = true
				}
			case *ast.TypeSpec:
				if s, ok := n.Type.(*ast.StructType); ok {
					for _, field := range s.Fields.List {
						for _, id := range field.Names {
							members[n.Name.Name+"."+id.Name] = true
						}
					}
				}
			}
			return true
		})
	}
	return texts, members
}

func TestTheLibraryNamesOptionsAndTheCommandLineFlags(t *testing.T) {
	var (
		flags      = flagsOf(newApp(t.Context()).rootCommand(), map[string]bool{})
		flag       = regexp.MustCompile("(?:^|[ `(])(--?[a-z][a-z-]*)")
		gitCommand = regexp.MustCompile("`git [^`]*`?")
		onlyFlags  = regexp.MustCompile(`^(-\S+ ?)+$`) // of other programs, which the scanner knows
		member     = regexp.MustCompile("(?:^|[ `(])([A-Z][a-z]\\w*\\.[A-Z]\\w*)")
		option     = regexp.MustCompile(`Options\.|^Timeline\.`) // the rest are for a programmer's mistakes
	)
	texts, members := libraryText(t)
	options := 0
	for text, file := range texts {
		for _, m := range flag.FindAllStringSubmatch(gitCommand.ReplaceAllString(text, ""), -1) {
			if flags[m[1]] && !onlyFlags.MatchString(text) {
				t.Errorf("%s: %q names the flag %s", file, text, m[1])
			}
		}
		for _, found := range member.FindAllStringSubmatch(text, -1) {
			name := found[1]
			if !members[name] {
				t.Errorf("%s: %q names %s, which does not exist", file, text, name)
			}
			if !option.MatchString(name) {
				continue
			}
			options++
			turned := reply.InFlags(name)
			m := flag.FindStringSubmatch(turned)
			if m == nil || !flags[m[1]] {
				t.Errorf("%s: %s reads %q on the command line, which has no such flag", file, name, turned)
			}
		}
	}
	if options == 0 {
		t.Error("no hint was found that names an option")
	}
}
