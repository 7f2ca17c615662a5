// Package reftable reads and writes refs and reflogs in git's reftable format,
// which Documentation/technical/reftable in git's source describes.
//
// A folder holds a stack of tables, each sorted and never changed, and a list
// of them in which the later override the earlier. A write adds a table and
// replaces the list. Reading takes no lock.
//
// The package knows nothing of what names mean: which are valid, which clash,
// which get a log and which belong to a worktree is for its caller to say.
package reftable

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/sprawlctl/sprawl/fsguard"
)

// ListName is the file that names the tables. Writers take git's lock on it.
const ListName = "tables.list"

// A Stack is the refs and logs of a folder as they were at one moment.
type Stack struct {
	names    []string
	tables   []*table
	mappings []*fsguard.Mapping
}

// Open maps the tables of dir. As in git, a folder with no list has none.
func Open(dir *fsguard.Store) (*Stack, error) {
	var tried []string
	for {
		names, err := readList(dir)
		if err != nil {
			return nil, err
		}
		s := &Stack{names: names}
		err = s.load(dir)
		if err == nil {
			return s, nil
		}
		s.Close()
		// A compaction removes tables, but only after it has replaced the list.
		switch {
		case !slices.Equal(names, tried):
			tried = names
		case errors.Is(err, fs.ErrNotExist):
			return nil, damaged(dir.Path(ListName), "names a table that is missing")
		default:
			return nil, err
		}
	}
}

func readList(dir *fsguard.Store) ([]string, error) {
	data, err := dir.ReadFile(ListName)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return parseList(dir.Path(ListName), data)
}

func parseList(path string, data []byte) ([]string, error) {
	names := strings.FieldsFunc(string(data), func(c rune) bool { return c == '\n' })
	for _, name := range names {
		if name[0] == '.' || strings.ContainsAny(name, "/\\:\x00") {
			return nil, damaged(path, "has a line that names no table")
		}
	}
	return names, nil
}

func (s *Stack) load(dir *fsguard.Store) error {
	for _, name := range s.names {
		mapping, err := dir.Map(name)
		if err != nil {
			return err
		}
		s.mappings = append(s.mappings, mapping)
		if err := s.add(dir.Path(name), mapping.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stack) add(path string, data []byte) error {
	t, err := parseTable(path, data)
	if err != nil {
		return err
	}
	s.tables = append(s.tables, t)
	if t.idSize != s.tables[0].idSize {
		return damaged(t.path, "has ids of another hash than the tables before it")
	}
	return nil
}

// Read is [Open] for a copy of a folder, whose files read gives. It needs no closing.
func Read(read func(name string) ([]byte, error)) (*Stack, error) {
	s := &Stack{}
	data, err := read(ListName)
	if err == nil {
		s.names, err = parseList(ListName, data)
	}
	for i := 0; err == nil && i < len(s.names); i++ {
		data, err = read(s.names[i])
		if err == nil {
			err = s.add(s.names[i], data)
		}
	}
	return s, err
}

// Close unmaps the tables. What was read from them stays valid.
func (s *Stack) Close() {
	for _, mapping := range s.mappings {
		_ = mapping.Close()
	}
}

// Ref returns the ref of that name, or the zero Ref.
func (s *Stack) Ref(name string) (Ref, error) {
	for _, t := range slices.Backward(s.tables) {
		var first record
		err := t.each(t.refs, name, func(r record) bool {
			first = r
			return false
		})
		switch {
		case err == nil && first.key != name:
		case err != nil || first.kind == deletion:
			return Ref{}, err
		default:
			return first.ref(), nil
		}
	}
	return Ref{}, nil
}

// Refs returns the refs whose names start with prefix, sorted.
func (s *Stack) Refs(prefix string) (refs []Ref, err error) {
	records, err := merge(s.tables, refBlock, prefix)
	for _, r := range withoutDeletions(records) {
		refs = append(refs, r.ref())
	}
	return refs, err
}

// Logs returns the log of the named ref, newest first, or for "" all logs.
func (s *Stack) Logs(name string) (logs []Log, err error) {
	if name != "" {
		name += "\x00"
	}
	records, err := merge(s.tables, logBlock, name)
	for _, r := range withoutDeletions(records) {
		logs = append(logs, r.log(s.tables[0].idSize))
	}
	return logs, err
}

// Summarize writes to w what changes with any ref whose name does not start with skip,
// and with the log of the ref logged. A large table never changes and is seldom
// replaced, so its name stands for it and those below it.
func (s *Stack) Summarize(w io.Writer, skip, logged string) error {
	const large = 16 << 10
	small := len(s.tables)
	for small > 0 && len(s.tables[small-1].data) < large {
		small--
	}
	refs, refsErr := merge(s.tables[small:], refBlock, "")
	logs, logsErr := merge(s.tables[small:], logBlock, logged+"\x00")
	summary := appendText(nil, strings.Join(s.names[:small], "\n"))
	for _, r := range slices.Concat(refs, logs) {
		if !strings.HasPrefix(r.key, skip) {
			summary = appendText(append(appendText(summary, r.key), r.kind), string(r.value))
		}
	}
	_, err := w.Write(summary)
	return errors.Join(refsErr, logsErr, err)
}

// merge returns the newest record for each key that starts with prefix, sorted.
func merge(tables []*table, blockType byte, prefix string) (newer []record, err error) {
	for _, t := range slices.Backward(tables) {
		s := t.refs
		if blockType == logBlock {
			s = t.logs
		}
		var merged []record
		err := t.each(s, prefix, func(r record) bool {
			if !strings.HasPrefix(r.key, prefix) {
				return false
			}
			for len(newer) > 0 && newer[0].key < r.key {
				merged, newer = append(merged, newer[0]), newer[1:]
			}
			if len(newer) == 0 || newer[0].key != r.key {
				merged = append(merged, r)
			}
			return true
		})
		if err != nil {
			return nil, err
		}
		newer = append(merged, newer...)
	}
	return newer, nil
}

func withoutDeletions(records []record) []record {
	return slices.DeleteFunc(records, func(r record) bool { return r.kind == deletion })
}
