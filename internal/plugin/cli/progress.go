package cli

import (
	"fmt"
	"io"
	"os"
	"slices"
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
	warned  []string
}

func newProgress(out io.Writer) *progress {
	p := &progress{out: out}
	if file, ok := out.(*os.File); ok {
		p.width, _, _ = term.GetSize(int(file.Fd()))
	}
	return p
}

// step takes the last one off the terminal if the text is empty.
func (p *progress) step(text string) {
	if text == "" {
		p.clear()
		return
	}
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

// warnOnce leaves out a warning that it has printed, since a verb may read the same records again.
func (p *progress) warnOnce(format string, args ...any) {
	if line := plain.Line(fmt.Sprintf(format, args...)); !slices.Contains(p.warned, line) {
		p.clear()
		p.warned = append(p.warned, line)
		fmt.Fprintln(p.out, line)
	}
}
