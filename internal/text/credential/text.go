// Package credential decides what is a credential, by its name or its shape, for reasons, values and write-back alike.
// It cannot know one that has neither a telling name nor a known shape.
package credential

import (
	"regexp"
	"slices"
	"strings"
)

const mask = "hidden"

// shape is a credential that needs no name. Its pattern is tried only on a text that has one of its hints, in lower case.
type shape struct {
	hints       []string
	pattern     *regexp.Regexp
	replacement string
}

var shapes = []shape{
	// A bare user name is a credential in a web URL, where it is often a token, but not in ssh://git@host. A password
	// may have a slash, unless only digits come before that, which are a port.
	{[]string{"://"}, regexp.MustCompile(`(?i)(https?://)[^/\s"]+@|(://)[^/\s":]*:[^/\s"]*@|(://)[^/\s":@\[]+:(?:/|\d*[^\d/\s"@$\{])[^\s"@]*@`), "$1$2$3"},
	{[]string{"@tcp(", "@unix("}, regexp.MustCompile(`[\w.-]+:[^\s"]+@((?:tcp|unix)\()`), "$1"},
	{[]string{"-u ", "--user"}, regexp.MustCompile(`((?:^|\s)(?:-u |--user[ =])["']?[A-Za-z][\w.@-]*:)[^\s"'$]{6,}`), "${1}" + mask},
	{[]string{"bearer ", "basic "}, regexp.MustCompile(`(?i)\b((?:bearer|authorization["']?: *["']?basic) +)[\w.~+/=-]{12,}`), "${1}" + mask},
	{[]string{"private key"}, regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)`), mask},
	{
		[]string{"hooks.slack.com/", "/api/webhooks/", "webhook.office.com/"},
		regexp.MustCompile(`((?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks|webhook\.office\.com/\w+)/)[^\s"']{12,}`), "${1}" + mask,
	},
	// The fixed starts of the tokens of GitHub, GitLab, Slack, AWS, Vault, Stripe, Google, npm, SendGrid and model APIs, and of any JWT.
	{
		[]string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "xox", "akia", "asia", "hvs.", "k_live_", "aiza", "npm_", "sg.", "sk-", "eyj"},
		regexp.MustCompile(`\b(?:gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|xox[a-z]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}|hvs\.[\w-]{20,}|[sr]k_live_\w{16,}|` +
			`AIza[\w-]{35}|npm_[A-Za-z0-9]{36}|SG\.[\w-]{16,}\.[\w-]{16,}|sk-(?:ant-|proj-)[\w-]{20,}|sk-[A-Za-z0-9]{32,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`), mask,
	},
}

// Redact returns a text without its credentials. A URL stays usable. Redacting twice is the same as once.
func Redact(text string) string {
	lower := lowerASCII(text)
	for _, s := range shapes {
		if slices.ContainsFunc(s.hints, func(hint string) bool { return strings.Contains(lower, hint) }) {
			if redacted := s.pattern.ReplaceAllString(text, s.replacement); redacted != text {
				text, lower = redacted, lowerASCII(redacted)
			}
		}
	}
	var (
		redacted strings.Builder
		done     int
	)
	for _, name := range namesIn(text, lower) {
		if from, to := valueAfter(text, name); name.from >= done && from < to {
			redacted.WriteString(text[done:from] + mask)
			done = to
		}
	}
	if done == 0 {
		return text
	}
	return redacted.String() + text[done:]
}

// lowerASCII keeps every byte in its place, which strings.ToLower does not.
func lowerASCII(text string) string {
	lower := []byte(text)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] = c + 'a' - 'A'
		}
	}
	return string(lower)
}

type span struct{ from, to int }

// namesIn are the words of a text that have a stem, in order.
func namesIn(text, lower string) []span {
	const longest = 100
	isInName := func(c byte) bool {
		return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '-' || c == '.'
	}
	var names []span
	for _, stem := range stems {
		for next := 0; ; {
			at := strings.Index(lower[next:], stem)
			if at < 0 {
				break
			}
			at += next
			name := span{at, at}
			for name.from > max(at-longest, 0) && isInName(lower[name.from-1]) {
				name.from--
			}
			for name.to < len(text) && isInName(lower[name.to]) {
				name.to++
			}
			names, next = append(names, name), name.to
		}
	}
	slices.SortFunc(names, func(a, b span) int { return a.from - b.from })
	return slices.Compact(names)
}

var (
	// assigned follows a name in a shell, a URL, YAML, JSON or XML, or in an env var's two fields.
	assigned = regexp.MustCompile(`^["']?(?:\s*,?\s*["']?value["']?: *|[ \t]*(?:=>?|:)[ \t]*|>)`)
	// argued follows a flag, in a command line or in a list of arguments.
	argued = regexp.MustCompile(`^["']?(?:\s+- +|\s*,\s*| +)`)
	// A quoted value may have been cut off.
	valueText = regexp.MustCompile(`^(?:"[^"\n]*"?|'[^'\n]*'?|\$\{[^}\n]*\}|\{\{|[^\s&"',;<]+)`)
	lineEnd   = regexp.MustCompile(`^[ \t]*(?:$|[\r\n#,;}])`)
	// likeValue is a long word with a digit.
	likeValue = regexp.MustCompile(`\d\S{5}|\S{5}\d`)
)

// valueAfter finds the credential that a name introduces. It is empty if there is none.
func valueAfter(text string, name span) (from, to int) {
	// Patterns are matched near the name only, so that many names in one long line take linear time.
	const reach = 4096
	word, rest := text[name.from:name.to], text[name.to:min(name.to+reach, len(text))]
	inQuery := name.from > 0 && strings.ContainsRune("?&", rune(text[name.from-1]))
	sign := signOf(word)
	if inQuery && (strings.EqualFold(word, "key") || sign == maybe) {
		sign = surely
	}
	if sign == none {
		return 0, 0
	}
	separator := assigned.FindString(rest)
	if separator == "" && (strings.HasPrefix(word, "-") || word == "requirepass" || word == "masterauth") {
		if separator = argued.FindString(rest); strings.HasPrefix(strings.TrimLeft(rest[len(separator):], `"'`), "-") {
			return 0, 0
		}
	}
	value := valueText.FindString(rest[len(separator):])
	bare := strings.Trim(value, `"'`)
	// After a colon, several plain words are prose: "secret: rotated by hand". So is what follows a header's scheme.
	isProse := strings.HasSuffix(strings.TrimSpace(separator), ":") && bare == value && !likeValue.MatchString(value) &&
		!lineEnd.MatchString(rest[len(separator)+len(value):]) && (!strings.Contains(text, "\n") || strings.EqualFold(word, "authorization"))
	if separator == "" || isProse || !sign.fits(bare) || strings.HasSuffix(bare, " "+mask) {
		return 0, 0
	}
	from = name.to + len(separator)
	return from, from + len(value)
}
