package scan

import (
	"encoding/binary"
	"strings"
)

const (
	gramSize = 3
	slotBits = 15 // the table stays in the first-level cache

	// gramHash has a zero low byte, so the fourth byte of a word drops out of
	// the product. Any odd number shifted by 8 is correct; this one sends few
	// common grams of source code to the slots of keywords.
	gramHash = 0x6F0F6100
)

type keywordKind uint8

const (
	tokenKeyword keywordKind = iota
	labelKeyword
	urlKeyword
	pemKeyword
	puttyKeyword
	allowKeyword
)

// A keyword is text without which its matcher cannot match.
type keyword struct {
	text      string
	shape     *shape // for a tokenKeyword
	next      *keyword
	gramIndex int // where in text the gram starts
	gram      uint32
	kind      keywordKind
}

// keywords finds each keyword by one gram: three of its bytes. A label is
// filed under each case of its gram, which spares the search from folding.
type keywords struct {
	slots  [1 << slotBits]uint8 // by hash of a gram: 0, or an index of chains
	chains [256]*keyword
	all    []keyword
}

func newKeywords(rules []Rule) (*keywords, error) {
	shapes, err := compile(rules)
	if err != nil {
		return nil, err
	}
	w := &keywords{all: make([]keyword, 0, len(rules)+128)}
	for i := range shapes {
		s := &shapes[i]
		k := keyword{kind: tokenKeyword, text: s.parts[s.anchor].literal, shape: s}
		if len(k.text) >= gramSize {
			w.add(k, k.text)
			continue
		}
		// Two bytes are completed by each byte that may follow them.
		for c := range byte(0x80) {
			if s.parts[s.anchor+1].set.has(c) {
				w.add(k, k.text+string(rune(c)))
			}
		}
	}
	for stem := range strings.FieldsSeq(labelStems) {
		w.add(keyword{kind: labelKeyword, text: stem}, stem)
	}
	for _, k := range []keyword{
		{kind: urlKeyword, text: "://"},
		{kind: pemKeyword, text: "PRIVATE KEY"},
		{kind: puttyKeyword, text: "Private-Lines: "},
		{kind: allowKeyword, text: "sprawl:allow"},
		{kind: allowKeyword, text: "gitleaks:allow"},
	} {
		w.add(k, k.text)
	}
	return w, nil
}

// add files k under the rarest gram of spelling.
func (w *keywords) add(k keyword, spelling string) {
	best, first, second := -1, rarity(spelling[0]), rarity(spelling[1])
	for i := range len(spelling) - gramSize + 1 {
		third := rarity(spelling[i+2])
		r := first + second + third
		first, second = second, third
		switch spelling[i : i+gramSize] {
		case "cal", "hub", "thu", "glo", "web", "ck.": // of rare letters, and yet common
			r = 0
		}
		if r > best {
			best, k.gramIndex = r, i
		}
	}
	k.gram = gramAt([]byte(spelling[k.gramIndex:][:gramSize]), 0)
	w.file(k)
	if k.kind != labelKeyword {
		return
	}
	small := k.gram
	letters := small & 0x202020 // the bits that tell the cases apart; _ lacks it
	for capitals := letters; capitals != 0; capitals = (capitals - 1) & letters {
		k.gram = small &^ capitals
		w.file(k)
	}
}

func (w *keywords) file(k keyword) {
	slot := &w.slots[slotOf(k.gram)]
	if *slot == 0 {
		*slot = uint8(len(w.all)%(len(w.chains)-1) + 1)
	}
	k.next = w.chains[*slot]
	w.all = append(w.all, k)
	w.chains[*slot] = &w.all[len(w.all)-1]
}

// rarity ranks a byte by how seldom source code has it inside a word.
func rarity(c byte) int {
	const commonFirst = " etrisnaoc_dlpfum/0.1hgbvxk:-wyqzj"
	if i := strings.IndexByte(commonFirst, lower(c)); i >= 0 {
		return i
	}
	return len(commonFirst)
}

func gramAt(b []byte, i int) uint32 {
	return uint32(b[i]) | uint32(b[i+1])<<8 | uint32(b[i+2])<<16
}

func slotOf(word uint32) uint32 { return word * gramHash >> (32 - slotBits) }

// next returns the first index from i on where a keyword's gram may stand, or
// -1. Nearly all of a scan's time is spent in its first loop.
func (w *keywords) next(b []byte, i int) int {
	slots := &w.slots
	for ; i+11 <= len(b); i += 8 {
		c := (*[11]byte)(b[i : i+11])
		if slots[slotOf(binary.LittleEndian.Uint32(c[0:]))]|
			slots[slotOf(binary.LittleEndian.Uint32(c[1:]))]|
			slots[slotOf(binary.LittleEndian.Uint32(c[2:]))]|
			slots[slotOf(binary.LittleEndian.Uint32(c[3:]))]|
			slots[slotOf(binary.LittleEndian.Uint32(c[4:]))]|
			slots[slotOf(binary.LittleEndian.Uint32(c[5:]))]|
			slots[slotOf(binary.LittleEndian.Uint32(c[6:]))]|
			slots[slotOf(binary.LittleEndian.Uint32(c[7:]))] != 0 {
			break
		}
	}
	for ; i+gramSize <= len(b); i++ {
		if slots[slotOf(gramAt(b, i))] != 0 {
			return i
		}
	}
	return -1
}

func (w *keywords) candidates(gram uint32) *keyword { return w.chains[w.slots[slotOf(gram)]] }

// mayGoOn turns away, at a glance, the common text that starts as a token
// does: "path", or the EAAE of source maps.
func (k *keyword) mayGoOn(b []byte, i int) bool {
	if k.shape == nil {
		return true
	}
	i += len(k.text)
	rest := k.shape.parts[k.shape.anchor+1:]
	if len(rest) == 0 || rest[0].min < 2 {
		return true
	}
	run := &rest[0]
	if len(rest) > 1 && run.min == run.max && !hasAt(b, i+int(run.min), rest[1].literal) {
		return false
	}
	return run.set.has(charAt(b, i)) && run.set.has(charAt(b, i+1))
}

// standsAt reports whether b has the keyword at i. Only labels ignore case.
func (k *keyword) standsAt(b []byte, i int) bool {
	if i < 0 {
		return false
	}
	if k.kind == labelKeyword {
		return hasFoldAt(b, i, k.text)
	}
	return hasAt(b, i, k.text)
}
