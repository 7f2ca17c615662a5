package main

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// A tree is a set of files to work on.
type tree struct {
	name string
	ext  string // of the files that may be edited
	// lay puts the files in an empty folder with an empty repository.
	lay func(*workspace)
}

func small() tree  { return goTree("small", "src/net") }
func medium() tree { return goTree("medium", "src") }

func goTree(name, folder string) tree {
	return tree{name, ".go", func(w *workspace) {
		w.copyFrom(filepath.Join(w.do("go", "env", "GOROOT"), folder))
		w.do("chmod", "-R", "u+w", ".") // a toolchain in the module cache is read-only
	}}
}

func large() tree {
	return tree{"large", ".c", func(w *workspace) {
		rules, err := os.ReadFile(filepath.Join(w.linux, ".gitignore"))
		if err != nil {
			w.ok(fmt.Errorf("the Linux tree %w; run scripts/bench-setup.sh or set LINUX", errMissing))
		}
		w.copyFrom(w.linux)
		// Debian ends the rules with a block that ignores everything.
		rules, _, _ = bytes.Cut(rules, []byte("#\n# Debian packaging"))
		w.write(".gitignore", rules)
	}}
}

// untuned are generated trees of shapes that the real ones do not have.
func untuned() []tree {
	return []tree{
		{"deep", ".txt", func(w *workspace) {
			random := seeded()
			for chain := range 25 {
				dir := fmt.Sprint("chain", chain)
				for level := range 80 {
					dir += fmt.Sprint("/d", level)
					w.write(dir+"/a.txt", prose(random, 40))
					w.write(dir+"/b.txt", prose(random, 40))
				}
			}
		}},
		{"flat", ".txt", func(w *workspace) {
			random := seeded()
			for i := range 20_000 {
				w.write(fmt.Sprintf("note-%05d.txt", i), prose(random, 20))
			}
		}},
		{"ignored", ".txt", func(w *workspace) {
			random := seeded()
			w.write(".gitignore", []byte("/build/\n*.o\n"))
			for i := range 10_000 {
				if i < 1000 {
					w.write(fmt.Sprintf("src/%d/%d.txt", i%100, i), prose(random, 100))
				}
				w.write(fmt.Sprintf("src/%d/%d.o", i%100, i), prose(random, 2))
				w.write(fmt.Sprintf("build/%d/%d.out", i%500, i), prose(random, 2))
			}
		}},
		{"binary", ".bin", func(w *workspace) {
			for i := range 200 {
				content, err := io.ReadAll(noise(byte(i), mib/2))
				w.ok(err)
				w.write(fmt.Sprintf("assets/%d/%d.bin", i%10, i), content)
			}
		}},
	}
}

// history is 1,000 files after 10,000 commits.
func history() tree {
	return tree{"history", ".txt", func(w *workspace) {
		random := seeded()
		files := make([][]byte, 1000)
		w.fastImport(func(stream io.Writer) {
			for commit := range 10_000 {
				i := commit
				if commit < len(files) {
					files[i] = prose(random, 100)
				} else {
					i = random.IntN(len(files))
					files[i] = append(files[i], prose(random, 3)...)
				}
				writeCommit(stream, "main", "", fmt.Sprintf("pkg%d/part%d/file%d.txt", i%10, i%70, i), files[i])
			}
		})
		w.do("git", "repack", "-adfq")
		w.do("git", "reset", "-q", "--hard")
	}}
}

// fastImport feeds git fast-import, run with the settings given as "-c", "key=value".
func (w *workspace) fastImport(produce func(io.Writer), settings ...string) {
	stream, input := io.Pipe()
	defer stream.Close()
	go func() {
		defer input.Close()
		produce(input)
	}()
	argv := append(append([]string{"git"}, settings...), "fast-import", "--quiet")
	w.exec(command{dir: w.dir, argv: argv, stdin: stream})
}

// writeCommit adds a commit that writes one file to a fast-import stream. Its
// parent is from, or else the one before it on the branch.
func writeCommit(stream io.Writer, branch, from, path string, content []byte) {
	fmt.Fprintf(stream, "commit refs/heads/%s\ncommitter bench <bench@example.com> 1700000000 +0000\ndata 5\nEdit\n", branch)
	if from != "" {
		fmt.Fprintf(stream, "from %s\n", from)
	}
	fmt.Fprintf(stream, "M 100644 inline %s\ndata %d\n%s\n", path, len(content), content)
}

func seeded() *rand.Rand { return rand.New(rand.NewPCG(1, 2)) }

// noise does not compress.
func noise(seed byte, size int64) io.Reader {
	return io.LimitReader(rand.NewChaCha8([32]byte{seed}), size)
}

// prose compresses about as well as source code.
func prose(random *rand.Rand, lines int) (text []byte) {
	words := strings.Fields("if for return value index error buffer length name count open close read write next the of a to in")
	for range lines {
		for range 3 + random.IntN(6) {
			text = append(append(text, words[random.IntN(len(words))]...), ' ')
		}
		text = fmt.Appendf(text, "%d\n", random.IntN(1000))
	}
	return text
}
