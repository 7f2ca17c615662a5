package main

import (
	"crypto/sha1"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
)

// A workspace is one contestant's copy of a tree.
type workspace struct {
	*bench
	dir    string
	tree   tree
	origin string
	gitDir string // the contestant's repository
	ours   bool   // sprawlctl has run here, so commits are in its store
	base   string // the id of the git tree that holds the unedited files
	serial int    // counts edits and refs
}

func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

// do runs a command off the clock.
func (w *workspace) do(argv ...string) string {
	return w.exec(command{dir: w.dir, argv: argv})
}

// timed runs a command on the clock.
func (w *workspace) timed(argv ...string) string {
	return w.exec(command{dir: w.dir, argv: argv, timed: true})
}

// argv is the command line of sprawlctl with JSON output and no questions.
func (w *workspace) argv(args ...string) []string {
	w.ours = true
	return append([]string{w.sprawlctl, "--json", "--yes"}, args...)
}

func (w *workspace) sprawl(args ...string) reply { return w.decode(w.do(w.argv(args...)...)) }

func (w *workspace) timedSprawl(args ...string) reply { return w.decode(w.timed(w.argv(args...)...)) }

// store returns the git folder that holds the contestant's commits.
func (w *workspace) store() string {
	if w.ours {
		return w.sprawl("store", "path").Path
	}
	return w.gitDir
}

// dropStore makes sprawl forget the workspace, which removing its .git does not.
func (w *workspace) dropStore() {
	if exists(w.home()) {
		w.exec(command{argv: []string{w.sprawlctl, "--yes", "workspaces", "drop", w.dir}, exits: []int{3}})
	}
}

// diskUse is the space that the repository and any store take, a file that they share counted once.
func (w *workspace) diskUse() int64 {
	argv := []string{"du", "-skc", w.gitDir}
	if w.ours {
		argv = append(argv, w.store())
	}
	out := w.do(argv...)
	var kib int64
	_, err := fmt.Sscan(out[strings.LastIndexByte(out, '\n')+1:], &kib)
	w.ok(err)
	return kib << 10
}

// copyFrom copies what a folder holds, apart from any repository.
func (w *workspace) copyFrom(source string) { w.do(w.copyCommand(source, w.dir)...) }

func (b *bench) copyCommand(source, dest string) []string {
	entries, err := os.ReadDir(source)
	b.ok(err)
	argv := []string{"cp", "-a"}
	for _, entry := range entries {
		if entry.Name() != ".git" {
			argv = append(argv, filepath.Join(source, entry.Name()))
		}
	}
	return append(argv, dest)
}

func (w *workspace) write(name string, content []byte) {
	if w.err == nil && w.ok(os.MkdirAll(filepath.Dir(w.path(name)), 0o777)) {
		w.ok(os.WriteFile(w.path(name), content, 0o666))
	}
}

func (w *workspace) read(name string) []byte {
	content, err := os.ReadFile(w.path(name))
	w.ok(err)
	return content
}

func (w *workspace) remove(names ...string) {
	for _, name := range names {
		if w.err == nil {
			w.ok(removeAll(w.path(name)))
		}
	}
}

// pick returns n files spread evenly over the tree, the same in every copy.
func (w *workspace) pick(n int) []string {
	var all []string
	for entry := range strings.SplitSeq(w.do("git", "--git-dir", filepath.Join(w.origin, "git"), "ls-tree", "-rz", "--full-tree", w.base), "\x00") {
		if _, name, _ := strings.Cut(entry, "\t"); strings.HasPrefix(entry, "100644") && strings.HasSuffix(name, w.tree.ext) {
			all = append(all, name)
		}
	}
	w.expect(len(all) >= n, "the %s tree has only %d files to edit", w.tree.name, len(all))
	picked := make([]string, n)
	for i := 0; i < n && w.err == nil; i++ {
		picked[i] = strings.Clone(all[(2*i+1)*len(all)/(2*n)])
	}
	return picked
}

// edit adds a line to each file, giving it content that it never had.
func (w *workspace) edit(files ...string) {
	w.serial++
	for _, name := range files {
		w.write(name, append(w.read(name), w.editLine(w.serial)...))
	}
}

func (b *bench) editLine(serial int) string {
	return fmt.Sprintf("// edit %d of %d\n", serial, b.nonce)
}

// blobs returns the ids that git gives to the files as they are now.
func (w *workspace) blobs(files []string) map[string]string {
	ids := map[string]string{}
	for _, name := range files {
		content := w.read(name)
		ids[name] = fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content)))
	}
	return ids
}

// changes asks git how a commit differs from the unedited tree: each path with its new blob.
func (w *workspace) changes(commit string) map[string]string {
	store := w.store()
	// The contestant's store alone must hold all that the commit needs.
	w.do("git", "--git-dir", store, "rev-list", "--objects", "--quiet", commit+"^{tree}")
	fields := strings.Split(w.exec(command{
		argv: []string{"git", "--git-dir", store, "diff-tree", "-r", "-z", w.base, commit},
		env:  []string{"GIT_ALTERNATE_OBJECT_DIRECTORIES=" + filepath.Join(w.origin, "git", "objects")},
	}), "\x00")
	ids := map[string]string{}
	for ; len(fields) >= 2; fields = fields[2:] {
		ids[fields[1]] = strings.Fields(fields[0])[3]
	}
	return ids
}

// expectCommit fails unless the commit is the unedited tree but for exactly these blobs.
func (w *workspace) expectCommit(commit string, want map[string]string) {
	got := w.changes(commit)
	if w.gitDir == w.path(jjStore) {
		// jj 0.40 applies the "/*/" in this folder's .gitignore to its two files as well.
		maps.DeleteFunc(got, func(name, _ string) bool { return strings.HasPrefix(name, "usr/include/") })
	}
	w.expect(maps.Equal(got, want), "commit %s in %s changes %.300s; want %.300s", commit, w.dir, fmt.Sprint(got), fmt.Sprint(want))
}
