package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// A printer writes lines in which whatever fills the format stays text: a file
// name or a title cannot move the cursor or forge a line.
type printer struct {
	w                io.Writer
	terminal, colour bool
}

func newPrinter(f *os.File) *printer {
	terminal := term.IsTerminal(int(f.Fd()))
	return &printer{f, terminal, terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && enableColour(f)}
}

// buffered calls write with a printer that makes few system calls.
func (p printer) buffered(write func(*printer)) error {
	buffer := bufio.NewWriter(p.w)
	p.w = buffer
	write(&p)
	return buffer.Flush()
}

func (p *printer) line(format string, args ...any) { p.text(format+"\n", args...) }

func (p *printer) text(format string, args ...any) {
	for i, arg := range args {
		switch arg.(type) {
		case painted, int, int64, uint64, float64:
		default:
			args[i] = escape(fmt.Sprint(arg), "")
		}
	}
	fmt.Fprintf(p.w, format, args...)
}

// escape spells out control characters, other than those in keep, and bytes
// that are not UTF-8.
func escape(s, keep string) string {
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		hidden := unicode.IsControl(r) || r > 0x600 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
		if r == utf8.RuneError && size == 1 || hidden && !strings.ContainsRune(keep, r) {
			out.WriteString(strings.Trim(strconv.QuoteToASCII(s[:size]), `"`))
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

// painted is text that is escaped already, and may be coloured.
type painted string

type colour string

const (
	plain  colour = ""
	bold   colour = "1"
	dim    colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	cyan   colour = "36"
)

func (p *printer) paint(c colour, s string) painted {
	s = escape(s, "\t")
	if p.colour && c != plain {
		s = "\x1b[" + string(c) + "m" + s + "\x1b[0m"
	}
	return painted(s)
}

// plural returns a count with its noun.
func plural[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

func byteSize(n int64) string {
	size, unit := float64(n), 0
	for ; size >= 1024 && unit < 4; unit++ {
		size /= 1024
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0") + " " + [...]string{"B", "KiB", "MiB", "GiB", "TiB"}[unit]
}
