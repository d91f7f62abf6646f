package coverage

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"gitonly.dev/gitonly/config"
)

func TestAnAuditorReadsWhatChangedInTheSettings(t *testing.T) {
	for settings, want := range map[string]string{
		"# nothing":                     ``,
		"mode: warn":                    `mode: enforce -> warn`,
		"audit: {maxAge: 36h}":          `audit.maxAge: 100d -> 36h`,
		"identities: {engines: [hub]}":  `identities.engines:  -> ["hub"]`,
		"policies: {a.rego: package a}": `policies.a.rego:  -> DIGEST`,
		"notifications: [{name: ops, url: 'https://hooks.example.com/sesame'}]": `notifications.ops.name:  -> ops; notifications.ops.url:  -> DIGEST`,
	} {
		changed, err := config.Parse("config.yaml", []byte(settings))
		if err != nil {
			t.Fatal(err)
		}
		_, fields := describeChange(flatten(config.Default()), flatten(changed))
		var parts []string
		for _, field := range fields {
			parts = append(parts, fmt.Sprintf("%s: %s -> %s", field.Path, field.From, field.To))
		}
		if got := regexp.MustCompile(`sha256:\w+`).ReplaceAllString(strings.Join(parts, "; "), "DIGEST"); got != want {
			t.Errorf("%s: got %q, want %q", settings, got, want)
		}
	}
}
