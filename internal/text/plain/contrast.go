package plain

import (
	"strings"
	"unicode/utf8"
)

// Contrast shortens two texts to at most limit bytes each, so that both show where they first differ.
func Contrast(a, b string, limit int) (shortA, shortB string) {
	if len(a) <= limit && len(b) <= limit {
		return a, b
	}
	const block = 256
	shared := 0
	for shared+block <= min(len(a), len(b)) && a[shared:shared+block] == b[shared:shared+block] {
		shared += block
	}
	for shared < min(len(a), len(b)) && a[shared] == b[shared] {
		shared++
	}
	context := limit / 3
	if shared <= context+len(ellipsis) || a == b {
		return Shorten(a, limit), Shorten(b, limit)
	}
	// The context starts at a line of a JSON string, if one begins within it.
	start := shared - context
	if line := strings.LastIndex(a[start:shared], `\n`); line >= 0 && start+line+2 < min(len(a), len(b)) {
		start += line + 2
	}
	for start < shared && !utf8.RuneStart(a[start]) {
		start++
	}
	return Shorten(ellipsis+a[start:], limit), Shorten(ellipsis+b[start:], limit)
}
