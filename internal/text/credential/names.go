package credential

import (
	"regexp"
	"slices"
	"strings"
)

// sign is what a name says about its value.
type sign int

const (
	none sign = iota
	// maybe is for a name such as STRIPE_KEY or SORT_KEY, whose value decides.
	maybe
	surely
)

// stems are in every name that is a sign. Looking for them first keeps a large text quick to read.
var stems = []string{"pass", "pwd", "secret", "token", "key", "credential", "auth", "sig", "cookie"}

var (
	word         = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	secretEnding = regexp.MustCompile(`(?:password|passwd|passphrase|pwd|secret|token|credentials?|(?:api|access|secret|private)key|(?:require|store|key)pass|masterauth)$`)
	// kindsOfKey and qualifiers are words that come before and after the telling one.
	kindsOfKey = []string{"api", "access", "secret", "private", "signing", "encryption", "license", "master", "account", "shared", "auth", "session"}
	qualifiers = []string{"value", "base", "b", "hash", "new", "old", "prod", "production", "staging", "dev", "test", "admin", "root", "ro", "rw", "primary", "secondary"}
	// namesOfSecrets are the words before "secret" that make it the name of a Kubernetes Secret.
	namesOfSecrets = []string{"existing", "pull", "tls", "ssl", "cert", "certificate"}
)

func signOf(name string) sign {
	lower := strings.ToLower(name)
	if !slices.ContainsFunc(stems, func(stem string) bool { return strings.Contains(lower, stem) }) {
		return none
	}
	words := []string{""}
	for _, found := range word.FindAllString(name, -1) {
		words = append(words, strings.ToLower(found))
	}
	for len(words) > 2 && slices.Contains(qualifiers, words[len(words)-1]) {
		words = words[:len(words)-1]
	}
	before, last := words[len(words)-2], words[len(words)-1]
	switch {
	// An annotation, such as nginx.ingress.kubernetes.io/auth-secret, names one too.
	case last == "secret" && (slices.Contains(namesOfSecrets, before) || before == "auth" && strings.Contains(name, "/")):
		return none
	case last == "pwd" && before == "" && name == "PWD", last == "key" && before == "public":
		return none
	case secretEnding.MatchString(last), last == "pass" && !strings.HasSuffix(before, "cgi") && before != "proxy",
		last == "key" && slices.Contains(kindsOfKey, before), last == "auth" && before == "basic", last == "authorization":
		return surely
	case last == "key" && before != "", last == "auth", last == "cookie", last == "sig", last == "signature",
		slices.ContainsFunc(words, secretEnding.MatchString):
		return maybe
	default:
		return none
	}
}

var (
	// standIn is a value that only says where the credential comes from, or that there is none.
	standIn = regexp.MustCompile(`^(?i:|hidden|\((?:hidden|text)\)|true|false|yes|no|on|off|null|none|nil|[|>][-+]?|[{\[]|\$\{.*\}?|\$\(\w+\)|\{\{.*|<[^<>]+>|gitonly-hash:\w+)$|^\$[A-Z_]+$|^(?:/[a-z0-9._-]+){2,}$`)
	// random has no separator within sixteen characters, which a name or a path would have.
	random = regexp.MustCompile(`[A-Za-z0-9+]{16}`)
)

func (s sign) fits(value string) bool {
	if s == none || standIn.MatchString(value) {
		return false
	}
	return s == surely || random.MatchString(value) && strings.ContainsAny(value, "0123456789") && !strings.ContainsAny(value, " \n")
}
