package stage

import (
	"bytes"
	"io"
	"path"
	"strings"
)

// This file is the table of ignored output that a build, an install or a run makes
// again. It is not saved, so a name belongs here only if nobody keeps work under it.

func rebuiltFolder(name string) bool {
	switch name {
	case "node_modules", "bower_components", "jspm_packages", ".pnpm-store", "vendor", "Pods", "deps", // dependencies
		".venv", "venv", "site-packages", ".eggs", ".tox", ".nox", ".dart_tool", ".stack-work",
		"__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".cache", "cache", ".gradle", // caches
		".parcel-cache", ".turbo", ".angular", ".sass-cache", ".zig-cache", "zig-cache",
		"build", "_build", ".build", "dist", "dist-newstyle", "target", "out", "bin", "obj", "zig-out", // builds
		"CMakeFiles", "DerivedData", ".next", ".nuxt", ".svelte-kit", ".docusaurus", "_site",
		"coverage", "htmlcov", ".nyc_output", "log", "logs":
		return true
	}
	return strings.HasSuffix(name, ".egg-info") || strings.HasSuffix(name, ".dSYM") || strings.HasPrefix(name, "cmake-build-")
}

func rebuiltFile(name string) bool {
	switch name {
	case ".DS_Store", "Thumbs.db", ".eslintcache", ".coverage", "nohup.out":
		return true
	}
	// A version or a rotation may follow: libz.so.1.3, server.log.2.
	switch path.Ext(strings.TrimRight(name, ".0123456789")) {
	case ".o", ".obj", ".a", ".lib", ".so", ".dylib", ".dll", ".exe", ".ko", ".lo", ".la", ".d", ".gch", ".pch", ".ilk",
		".gcda", ".gcno", ".class", ".pyc", ".pyo", ".beam", ".hi", ".elc", ".rlib", ".rmeta", ".tsbuildinfo",
		".log", ".pid", ".swp":
		return true
	case ".cmd":
		return name[0] == '.' // Kbuild's record of how an object was made
	}
	return false
}

// rebuiltProgram reports whether content starts as an ELF or a Mach-O file does.
func rebuiltProgram(content io.ReaderAt) bool {
	var magic [4]byte
	_, _ = content.ReadAt(magic[:], 0) // a short file is none
	return bytes.Equal(magic[:], []byte("\x7fELF")) || bytes.Equal(magic[:], []byte("\xcf\xfa\xed\xfe"))
}

// generatedName reports whether a folder is made by a tool, ignored or not.
func generatedName(name string) bool { return name == "node_modules" || name == "__pycache__" }

// generatedMark reports whether a folder with these names says so of itself.
func generatedMark(has func(name string) bool) bool { return has("CACHEDIR.TAG") || has("pyvenv.cfg") }
