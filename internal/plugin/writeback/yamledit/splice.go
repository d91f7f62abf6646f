package yamledit

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// Each function here returns whole new texts, for Apply to check in turn.

func (f *File) splice(from, to int, text string) string {
	return f.text[:from] + text + f.text[max(from, to):]
}

// below writes lines to follow the line that ends at offset.
func (f *File) below(offset int, lines []string, indent int) string {
	var text strings.Builder
	for _, line := range indented(lines, indent) {
		text.WriteString(f.newline(offset) + line)
	}
	return text.String()
}

// styles are the file's own, then one that can hold any string anywhere.
func (f *File) styles() []style {
	own := f.style()
	cautious := own
	cautious.cautious = true
	return []style{own, cautious}
}

func (f *File) replace(target entry, value any) []string {
	attempts := f.reword(target.value, value)
	for _, s := range f.styles() {
		attempts = append(attempts, f.rewrite(target, value, s))
	}
	return attempts
}

// reword changes only the words that differ in a string of several lines, which keeps its folding.
func (f *File) reword(old *yaml.Node, value any) []string {
	text, ok := value.(string)
	from, to := f.content(old), f.end(old)
	if !ok || old.Kind != yaml.ScalarNode || to <= f.lineEnd(from) {
		return nil
	}
	was, now := strings.SplitAfter(old.Value, " "), strings.SplitAfter(text, " ")
	for len(was) > 1 && len(now) > 1 && was[0] == now[0] {
		was, now = was[1:], now[1:]
	}
	for len(was) > 1 && len(now) > 1 && was[len(was)-1] == now[len(now)-1] {
		was, now = was[:len(was)-1], now[:len(now)-1]
	}
	oldWords, newWords := strings.TrimSpace(strings.Join(was, "")), strings.TrimSpace(strings.Join(now, ""))
	if oldWords == "" || strings.ContainsFunc(oldWords+newWords, unprintable) {
		return nil
	}
	const enough = 16
	var attempts []string
	for len(attempts) < enough {
		i := strings.Index(f.text[from:to], oldWords)
		if i < 0 {
			break
		}
		attempts = append(attempts, f.splice(from+i, from+i+len(oldWords), newWords))
		from += i + len(oldWords)
	}
	return attempts
}

// rewrite replaces a value's head, on the line of its key, and its body below. A comment between them stays.
func (f *File) rewrite(target entry, value any, s style) string {
	old := target.value
	from, to, end := f.start(old), f.end(old), f.end(old)
	if old.Anchor != "" {
		from = f.content(old)
	}
	if isFlow(target.parent) {
		return f.splice(from, to, s.scalar(value, old.Style, true))
	}
	indent := f.column(f.entryStart(target))
	head, body := s.member(value)
	text, isString := value.(string)
	switch {
	case isBlockScalar(old) && isString && !s.cautious && (fitsLiteral(text) || fitsLiteral(text+"\n")):
		head, body = literal(text, max(f.bodyColumn(old)-indent, 1))
	case target.key == nil && isBlockCollection(old):
		return f.splice(from, to, s.scalar(value, 0, false))
	case isFlow(old) && len(old.Content) > 0, target.key == nil && !isEmptyOrScalar(value),
		isString && (len(body) == 0 || old.Style&yaml.DoubleQuotedStyle != 0):
		head, body = s.scalar(value, old.Style, false), nil
	}

	switch {
	case isBlockScalar(old):
		to = f.content(old) + 1
		for strings.IndexByte("+-123456789", f.at(to)) >= 0 {
			to++
		}
	case isBlockCollection(old) || isOmitted(old):
		from = f.afterIndicator(target)
		to, end = from, max(from, end)
		if head != "" {
			head = " " + head
		}
	case head == "":
		from = f.afterIndicator(target)
	}
	headEnd := f.lineEnd(to)
	return f.splice(from, f.lineEnd(end), head+f.text[to:headEnd]+f.below(headEnd, body, indent))
}

// bodyColumn is how far the text of a block scalar is indented.
func (f *File) bodyColumn(scalar *yaml.Node) int {
	offset := f.lineEnd(f.content(scalar))
	for isSpace(f.at(offset)) {
		offset++
	}
	return f.column(offset)
}

// add puts a key (string) at the end of a mapping, or an item at its position (int) in a sequence.
func (f *File) add(holder entry, step, value any) []string {
	siblings := entries(holder.value)
	key, isKey := step.(string)
	position, _ := step.(int)
	var alone any = []any{value}
	if isKey {
		position, alone = len(siblings), map[string]any{key: value}
	}
	if len(siblings) == 0 {
		if holder.parent == nil {
			return []string{f.splice(f.start(holder.value), f.end(holder.value), f.style().flow(alone))}
		}
		return f.replace(holder, alone)
	}

	neighbour := siblings[max(position-1, 0)]
	var attempts []string
	for _, s := range f.styles() {
		// A new item looks like its neighbour.
		inline := s.scalar(value, neighbour.value.Style, isFlow(holder.value))
		text, isString := value.(string)
		switch {
		case isFlow(holder.value) && isKey:
			attempts = append(attempts, f.addToFlow(neighbour, false, s.flow(key)+": "+s.flow(value)))
		case isFlow(holder.value):
			attempts = append(attempts, f.addToFlow(neighbour, position == 0, inline))
		case isKey:
			attempts = append(attempts, f.addToBlock(neighbour, false, s.block(alone)))
		default:
			s.dashWidth = f.dashWidth(neighbour)
			lines := s.item(value)
			if isFlow(neighbour.value) || isString && !fitsLiteral(text) {
				lines = []string{s.dash() + inline}
			}
			attempts = append(attempts, f.addToBlock(neighbour, position == 0, lines))
		}
	}
	return attempts
}

func (f *File) addToBlock(neighbour entry, before bool, lines []string) string {
	start := f.entryStart(neighbour)
	indent := f.column(start)
	if !before {
		end := f.entryEnd(neighbour)
		return f.splice(end, end, f.below(end, lines, indent))
	}
	if !f.startsLine(start) {
		return f.splice(start, start, lines[0]+f.below(start, lines[1:], indent)+f.newline(start)+strings.Repeat(" ", indent))
	}
	// The comments above an item are about it, so they stay with it.
	top := f.lineStart(start)
	for top > 0 {
		previous := f.lineStart(f.previousLineEnd(top))
		if !strings.HasPrefix(strings.TrimSpace(f.text[previous:top]), "#") {
			break
		}
		top = previous
	}
	return f.splice(top, top, strings.Join(indented(lines, indent), f.newline(start))+f.newline(start))
}

// entryEnd is the end of an entry's last line, counting the blank lines that a "|+" scalar keeps.
func (f *File) entryEnd(e entry) int {
	last := e.value
	for isBlockCollection(last) {
		last = last.Content[len(last.Content)-1]
	}
	end := f.lineEnd(f.end(last))
	for kept := last.Value; isBlockScalar(last) && strings.HasSuffix(kept, "\n\n") && end < len(f.text); kept = kept[:len(kept)-1] {
		end = f.lineEnd(end + len(f.newline(end)))
	}
	return end
}

func (f *File) addToFlow(neighbour entry, before bool, text string) string {
	start, end := f.entryStart(neighbour), f.end(neighbour.value)
	separator := " "
	if f.startsLine(start) {
		separator = f.newline(start) + f.text[f.lineStart(start):start]
	}
	if before {
		return f.splice(start, start, text+","+separator)
	}
	// With one entry a line, the neighbour keeps its line and its comment.
	rest := f.text[end:f.lineEnd(end)]
	afterComma, hasComma := strings.CutPrefix(strings.TrimSpace(rest), ",")
	if tail := strings.TrimSpace(afterComma); f.startsLine(start) && (tail == "" || tail[0] == '#') {
		if hasComma {
			return f.splice(end, f.lineEnd(end), rest+separator+text+",")
		}
		return f.splice(end, f.lineEnd(end), ","+rest+separator+text)
	}
	return f.splice(end, end, ","+separator+text)
}

func (f *File) remove(holder, target entry) []string {
	siblings := entries(holder.value)
	if len(siblings) == 1 {
		var empty any = []any{}
		if target.key != nil {
			empty = map[string]any{}
		}
		if holder.parent == nil {
			return []string{f.splice(f.start(holder.value), f.end(holder.value), kubectlStyle.flow(empty))}
		}
		return f.replace(holder, empty)
	}

	start, end := f.entryStart(target), f.end(target.value)
	isLast := target.index == len(siblings)-1
	var attempts []string
	if f.startsLine(start) && f.lineStart(start) > 0 {
		// Taking the line break before the entry keeps a missing final one missing.
		from := f.previousLineEnd(start)
		tail := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(f.text[end:f.lineEnd(end)]), ","))
		if !isFlow(holder.value) || tail == "" || tail[0] == '#' {
			text := f.splice(from, f.entryEnd(target), "")
			if isFlow(holder.value) && isLast && f.at(f.skipBlank(end)) != ',' {
				if comma := f.skipBlank(f.end(siblings[target.index-1].value)); comma < from {
					text = text[:comma] + text[comma+1:]
				}
			}
			attempts = append(attempts, text)
			if !isFlow(holder.value) {
				// A block scalar above needs its own final line break.
				attempts = append(attempts, f.splice(f.lineStart(start), f.entryEnd(target), ""))
			}
		}
	}
	if isLast {
		return append(attempts, f.splice(f.end(siblings[target.index-1].value), end, ""))
	}
	// The next entry moves up, as behind the dash of "- name: a". A comment between them is kept.
	next := f.entryStart(siblings[target.index+1])
	if between := f.text[min(f.lineEnd(end), next):next]; strings.Contains(between, "#") {
		attempts = append(attempts, f.splice(start, f.lineEnd(end)+strings.Index(between, "#"), ""))
	}
	return append(attempts, f.splice(start, next, ""))
}
