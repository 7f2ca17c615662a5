package stage

import (
	"bytes"
	"cmp"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// This file is the table of ignored output that a build, an install or a run makes
// again. It is not saved, so a name belongs here only if nobody keeps work under it.

func rebuiltFolder(name string) bool {
	switch name {
	case "node_modules", "bower_components", "jspm_packages", ".pnpm-store", "vendor", "Pods", "deps", // dependencies
		".venv", "venv", "site-packages", ".eggs", ".tox", ".nox", ".dart_tool", ".stack-work",
		"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".cache", "cache", ".gradle", // caches
		".parcel-cache", ".turbo", ".angular", ".sass-cache", ".zig-cache", "zig-cache",
		"build", "_build", ".build", "dist", "dist-newstyle", "target", "obj", "zig-out", // builds
		"CMakeFiles", "DerivedData", ".next", ".nuxt", ".svelte-kit", ".docusaurus", "_site",
		"coverage", "htmlcov", ".nyc_output", "log", "logs":
		return true
	}
	return strings.HasSuffix(name, ".egg-info") || strings.HasSuffix(name, ".dSYM") || strings.HasPrefix(name, "cmake-build-")
}

// mixedFolder reports whether people keep their own files beside output under that
// name, as scripts in bin and results in out. Each thing in it is judged alone.
func mixedFolder(name string) bool { return name == "bin" || name == "out" }

// rebuiltInMixed is the table for what lies in a mixed folder. Of folders it has only those
// that .NET, CMake and their like make there.
func rebuiltInMixed(name string, folder bool) bool {
	if folder {
		return name == "Debug" || name == "Release"
	}
	return rebuiltFile(name)
}

// extensionOf passes over a version or a rotation: libz.so.1.3, server.log.2.
func extensionOf(name string) string { return path.Ext(strings.TrimRight(name, ".0123456789")) }

func rebuiltFile(name string) bool {
	switch name {
	case ".DS_Store", "Thumbs.db", ".eslintcache", ".coverage", "nohup.out":
		return true
	}
	switch extensionOf(name) {
	case ".o", ".a", ".so", ".dylib", ".dll", ".exe", ".ko", ".lo", ".la", ".d", ".gch", ".pch", ".ilk",
		".gcda", ".gcno", ".class", ".pyc", ".pyo", ".beam", ".hi", ".elc", ".rlib", ".rmeta", ".tsbuildinfo",
		".log", ".pid", ".swp":
		return true
	case ".cmd":
		return name[0] == '.' // Kbuild's record of how an object was made
	}
	return false
}

// rebuiltIfBinary are the names that an object file shares with a 3D model, and a
// library with a schematic's parts, both of which are text.
func rebuiltIfBinary(name string) bool { return path.Ext(name) == ".obj" || path.Ext(name) == ".lib" }

func startsBinary(dir *fsguard.Dir, name string) bool {
	f, err := dir.Open(name)
	if err != nil {
		return false
	}
	defer f.Close()
	var head [128]byte
	n, _ := f.ReadAt(head[:], 0) // a short file is judged by what it has
	return bytes.IndexByte(head[:n], 0) >= 0
}

// rebuiltProgram reports whether content starts as an ELF or a Mach-O file does.
func rebuiltProgram(content io.ReaderAt) bool {
	var magic [4]byte
	_, _ = content.ReadAt(magic[:], 0) // a short file is none
	return bytes.Equal(magic[:], []byte("\x7fELF")) || bytes.Equal(magic[:], []byte("\xcf\xfa\xed\xfe"))
}

// generatedName reports whether a folder is made by a tool, ignored or not.
func generatedName(name string) bool {
	return name == "node_modules" || name == "__pycache__" || name == "site-packages"
}

const venvMark = "pyvenv.cfg"

// venvPart reports whether Python's tools make that name in a virtual environment.
func venvPart(name string) bool {
	switch name {
	case "bin", "Scripts", "lib", "Lib", "lib64", "include", "Include", "share", "etc", "man", venvMark, "CACHEDIR.TAG", ".gitignore", ".lock", ".DS_Store":
		return true
	}
	return false
}

// generatedMark reports whether a folder says of itself that a tool made all of it. After
// `python -m venv .` a project does not: there only site-packages is left out.
func generatedMark(dir *fsguard.Dir, has func(name string) bool) bool {
	if !has(venvMark) {
		return has("CACHEDIR.TAG")
	}
	names, _ := dir.Names() // what cannot be listed cannot be saved either
	return !slices.ContainsFunc(names, func(name string) bool { return !venvPart(name) })
}

// OnlyRebuilt reports whether the delta is to output that a build makes again, or to
// the folder that a build makes for it.
func (d Delta) OnlyRebuilt() bool {
	if n := cmp.Or(d.From, d.To); n.Kind == Folder && n.Private == Ignored && (d.From.Kind == Absent || d.To.Kind == Absent) {
		return slices.ContainsFunc(strings.Split(string(d.Path), "/"), mixedFolder)
	}
	return d.To.Rebuilt() && d.From.Rebuilt() || d.Cleaned()
}

// Cleaned reports whether the delta deletes output that a build makes again.
func (d Delta) Cleaned() bool { return d.From.Rebuilt() && d.To.Kind == Absent }
