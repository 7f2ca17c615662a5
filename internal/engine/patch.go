package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/sprawlctl/sprawl/fsguard"
	"github.com/sprawlctl/sprawl/internal/engine/plan"
	"github.com/sprawlctl/sprawl/stage"
)

// A Patch is a change with its unified diff.
type Patch struct {
	Change
	Added   int `json:"added"` // lines
	Removed int `json:"removed"`
	// Binary is set if either side is not text, is too large to show, is private
	// or was not stored. Text then has only a header, unless binary patches were asked for.
	Binary bool `json:"binary"`
	// Withheld is set if git cannot apply it even then, because it would show a
	// secret or a side was not stored.
	Withheld bool `json:"-"`
	// Text is in git's format, and empty for a change of permissions that git
	// does not keep. A line that holds a secret is masked.
	Text string `json:"patch"`
}

const (
	largestText = 8 << 20
	maskedLine  = "[line with a secret masked]"
)

// A patcher makes the patches of one comparison.
type patcher struct {
	*Tx
	// openOld and openNew give the blob of each side.
	openOld, openNew func(fsguard.Address, stage.Node) (io.ReadCloser, error)
	binary           bool
}

// Diff calls each with the patch of every file that [Tx.Changes] would list. With
// binary, the content of binary and very large files is in git's binary format.
func (tx *Tx) Diff(ctx context.Context, c Comparison, binary bool, each func(Patch) error) error {
	deltas, err := tx.compare(ctx, c)
	if err != nil {
		return err
	}
	p := patcher{tx, tx.openBlob, tx.openBlob, binary}
	if c.To == "" {
		p.openNew = tx.openOnDisk
	}
	return p.each(ctx, deltas, each)
}

// DiffPlan calls each with the patch of every file that a plan would write.
func (tx *Tx) DiffPlan(ctx context.Context, p *plan.Plan, each func(Patch) error) error {
	wanted := func(path fsguard.Address, n stage.Node) (io.ReadCloser, error) {
		if n.LFS {
			return tx.openBlob(path, n)
		}
		return p.OpenWanted(stage.Delta{Path: path, To: n})
	}
	return patcher{tx, tx.openOnDisk, wanted, false}.each(ctx, p.Writes(), each)
}

func (tx *Tx) openBlob(_ fsguard.Address, n stage.Node) (io.ReadCloser, error) {
	blob, _, err := tx.Store.Known.OpenBlob(n.ID)
	return blob, err
}

// openOnDisk is for a node of the live capture, whose blob may be nowhere yet.
func (tx *Tx) openOnDisk(path fsguard.Address, n stage.Node) (io.ReadCloser, error) {
	if n.LFS {
		return tx.openBlob(path, n)
	}
	return tx.openLive(path, n.Kind)
}

func (pr patcher) each(ctx context.Context, deltas []stage.Delta, each func(Patch) error) error {
	for _, d := range fileDeltas(deltas) {
		patch, err := pr.patch(d)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		if err := each(patch); err != nil {
			return err
		}
	}
	return nil
}

func (pr patcher) patch(c stage.Delta) (Patch, error) {
	if c.From.Stored() && c.To.Stored() && c.From.Kind != c.To.Kind && !changeOf(c).Private {
		return pr.replacement(c)
	}
	p := Patch{Change: changeOf(c)}
	p.Path, p.From = pr.Scanner.MaskPath(p.Path), pr.Scanner.MaskPath(p.From)
	if c.Kind() == stage.ModeChanged && gitMode(c.From) == gitMode(c.To) {
		return p, nil
	}
	oldPath := cmp.Or(c.Origin, c.Path)
	a, b := quotePath("a/", cmp.Or(p.From, p.Path)), quotePath("b/", p.Path)
	var out strings.Builder
	fmt.Fprintf(&out, "diff --git %s %s\n", a, b)
	switch {
	case c.Kind() == stage.Added:
		a = "/dev/null"
		fmt.Fprintf(&out, "new file mode %06o\n", gitMode(c.To))
	case c.Kind() == stage.Deleted:
		b = "/dev/null"
		fmt.Fprintf(&out, "deleted file mode %06o\n", gitMode(c.From))
	case c.From.Stored() && gitMode(c.From) != gitMode(c.To):
		fmt.Fprintf(&out, "old mode %06o\nnew mode %06o\n", gitMode(c.From), gitMode(c.To))
	}
	if c.Kind() == stage.Renamed {
		fmt.Fprintf(&out, "similarity index 100%%\nrename from %s\nrename to %s\n", quotePath("", p.From), quotePath("", p.Path))
	}
	if c.From.ID != c.To.ID && p.Private {
		p.Binary, p.Withheld = true, pr.binary
		// git refuses a patch with a line that begins and ends so. Else it would make an empty file.
		fmt.Fprintf(&out, "Files %s and %s are private, and differ\n", a, b)
	} else if c.From.ID != c.To.ID {
		old, oldIsText, err := pr.text(oldPath, c.From, pr.openOld)
		if err != nil {
			return p, err
		}
		now, nowIsText, err := pr.text(c.Path, c.To, pr.openNew)
		if err != nil {
			return p, err
		}
		p.Binary = !oldIsText || !nowIsText
		switch {
		case p.Binary && pr.binary && pr.writeBinary(&out, c, old, now):
		case p.Binary:
			p.Withheld = pr.binary
			fmt.Fprintf(&out, "Binary files %s and %s differ\n", a, b)
		case !bytes.Equal(old, now):
			fmt.Fprintf(&out, "--- %s\n+++ %s\n", label(a), label(b))
			p.writeHunks(&out, diff.Diff("", old, "", now), pr.Scanner.Lines(oldPath, old), pr.Scanner.Lines(c.Path, now), pr.binary)
		}
	}
	p.Text = out.String()
	return p, nil
}

// replacement is the patch of a file that became a link, or the reverse, which
// git's format can only tell as a deletion and an addition.
func (pr patcher) replacement(c stage.Delta) (Patch, error) {
	gone, goneErr := pr.patch(stage.Delta{Path: c.Path, From: c.From})
	p, err := pr.patch(stage.Delta{Path: c.Path, To: c.To})
	p.Withheld = p.Withheld || gone.Withheld
	p.Kind, p.Removed, p.Binary, p.Text = changeOf(c).Kind, gone.Removed, gone.Binary || p.Binary, gone.Text+p.Text
	return p, errors.Join(goneErr, err)
}

// text returns one side's content, and whether it can be shown. Content that
// cannot is whole only for a binary patch.
func (pr patcher) text(path fsguard.Address, n stage.Node, open func(fsguard.Address, stage.Node) (io.ReadCloser, error)) (content []byte, isText bool, err error) {
	if !n.Stored() {
		return nil, n.Kind != stage.LeftOut, nil
	}
	r, err := open(path, n)
	if err != nil {
		return nil, false, err
	}
	defer r.Close()
	limit := int64(largestText + 1)
	if pr.binary {
		limit = math.MaxInt64
	}
	content, err = io.ReadAll(io.LimitReader(r, limit))
	return content, len(content) <= largestText && bytes.IndexByte(content, 0) < 0, err
}

// writeHunks copies the hunks of a diff, masking the given lines of each side. If they
// are for git, a masked line starts with "!", so that git refuses it instead of writing it.
func (p *Patch) writeHunks(out *strings.Builder, unified []byte, oldSecrets, newSecrets []int, forGit bool) {
	secret := func(lines []int, n int) bool {
		_, found := slices.BinarySearch(lines, n)
		return found
	}
	_, hunks, _ := bytes.Cut(unified, []byte("\n+++ \n"))
	var old, now, count int
	for line := range bytes.Lines(hunks) {
		masked := false
		if line[0] == '@' {
			_, _ = fmt.Sscanf(string(line), "@@ -%d,%d +%d", &old, &count, &now)
		}
		if line[0] == ' ' || line[0] == '-' {
			masked = secret(oldSecrets, old)
			old++
		}
		if line[0] == ' ' || line[0] == '+' {
			masked = masked || secret(newSecrets, now)
			now++
		}
		switch line[0] {
		case '+':
			p.Added++
		case '-':
			p.Removed++
		}
		if masked && forGit {
			p.Withheld = true
			out.WriteByte('!')
		}
		if masked {
			line = append(line[:1:1], maskedLine+"\n"...)
		}
		out.Write(line)
	}
}

// label ends a name that has a space with a tab, as git and patch(1) expect.
func label(name string) string {
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

func gitMode(n stage.Node) int {
	switch {
	case n.Kind == stage.Link:
		return 0o120000
	case n.Perm&0o100 != 0:
		return 0o100755
	}
	return 0o100644
}

// quotePath writes a name as git does, so that no name can forge a line.
func quotePath(prefix string, path fsguard.Address) string {
	name := prefix + string(path)
	var quoted []byte
	for _, c := range []byte(name) {
		switch {
		case c == '"' || c == '\\':
			quoted = append(quoted, '\\', c)
		case c < ' ' || c > '~':
			quoted = fmt.Appendf(quoted, `\%03o`, c)
		default:
			quoted = append(quoted, c)
		}
	}
	if len(quoted) == len(name) {
		return name
	}
	return `"` + string(quoted) + `"`
}
