package engine

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/sprawlctl/sprawl/pack"
	"github.com/sprawlctl/sprawl/stage"
)

// writeBinary writes a change in git's binary format, which has the whole of
// both sides. Nothing in it can be masked, so a side with a secret is withheld:
// without the old one the patch cannot be reversed, and without the new one
// there is no patch, and it returns false.
func (tx *Tx) writeBinary(out *strings.Builder, c stage.Delta, old, now []byte) bool {
	withheld := func(n stage.Node, content []byte) bool {
		return n.Stored() && len(tx.Scanner.Bytes(c.Path, content)) > 0
	}
	if c.From.Kind == stage.LeftOut || c.To.Kind == stage.LeftOut || withheld(c.To, now) {
		return false
	}
	fmt.Fprintf(out, "index %s..%s", blobID(c.From, old), blobID(c.To, now))
	if c.From.Stored() && c.To.Stored() && gitMode(c.From) == gitMode(c.To) {
		fmt.Fprintf(out, " %06o", gitMode(c.To))
	}
	out.WriteString("\nGIT binary patch\n")
	writeLiteral(out, now)
	if !withheld(c.From, old) {
		writeLiteral(out, old)
	}
	return true
}

// blobID hashes what was read, since a live file may have changed meanwhile.
func blobID(n stage.Node, content []byte) pack.ID {
	if !n.Stored() {
		return pack.ID{}
	}
	return pack.Hash(plumbing.BlobObject, content)
}

// writeLiteral writes content deflated, in lines of git's own base 85. A letter
// before each line tells how many bytes it holds.
func writeLiteral(out *strings.Builder, content []byte) {
	const (
		lengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
		digits  = "0123456789" + lengths + "!#$%&()*+-;<=>?@^_`{|}~"
	)
	var deflated bytes.Buffer
	w := zlib.NewWriter(&deflated)
	_, _ = w.Write(content) // a buffer cannot fail
	_ = w.Close()

	fmt.Fprintf(out, "literal %d\n", len(content))
	for line := range slices.Chunk(deflated.Bytes(), len(lengths)) {
		out.WriteByte(lengths[len(line)-1])
		for group := range slices.Chunk(line, 4) {
			var padded [4]byte
			copy(padded[:], group)
			n := binary.BigEndian.Uint32(padded[:])
			for unit := uint32(85 * 85 * 85 * 85); unit > 0; unit /= 85 {
				out.WriteByte(digits[n/unit%85])
			}
		}
		out.WriteByte('\n')
	}
	out.WriteByte('\n')
}
