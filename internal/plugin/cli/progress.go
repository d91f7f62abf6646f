package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"gitonly.dev/gitonly/internal/text/plain"
)

// progress shows slow steps: in one line on a terminal, and otherwise in a line each, leaving out quick repeats.
type progress struct {
	out   io.Writer
	width int // of the terminal, or zero

	shown   string
	shownAt time.Time
}

func newProgress(out io.Writer) *progress {
	p := &progress{out: out}
	if file, ok := out.(*os.File); ok {
		p.width, _, _ = term.GetSize(int(file.Fd()))
	}
	return p
}

func (p *progress) step(text string) {
	text = plain.Line(text) + "..."
	verb, _, _ := strings.Cut(text, " ")
	switch {
	case p.width > 0:
		fmt.Fprint(p.out, "\r\x1b[K"+plain.Shorten(text, p.width-1))
	case strings.HasPrefix(p.shown, verb) && time.Since(p.shownAt) < 2*time.Second:
		return
	default:
		fmt.Fprintln(p.out, text)
	}
	p.shown, p.shownAt = text, time.Now()
}

func (p *progress) clear() {
	if p.width > 0 && p.shown != "" {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
	p.shown = ""
}
