package config_test

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"gitonly.dev/gitonly/config"
)

func sample(t testing.TB) string {
	t.Helper()
	content, err := os.ReadFile("sample.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestAConfigReadsTheSameHoweverItWasSaved(t *testing.T) {
	clean, err := config.Load("sample.yaml")
	if err != nil || clean.Additions != config.AdditionsWarn || clean.BreakGlass.MaxDuration.Duration != 2*time.Hour || clean.Identities.EmergencyGroup == "" {
		t.Fatalf("got %+v, %v", clean, err)
	}
	text := sample(t)
	for name, variant := range map[string]string{
		"CRLF":             strings.ReplaceAll(text, "\n", "\r\n"),
		"byte-order mark":  "\ufeff" + text,
		"capitals":         strings.NewReplacer("enforce", "Enforce", "additions: warn", "additions: ' WARN'", "2h", "120 Min").Replace(text),
		"document markers": "---\n" + text + "---\n",
	} {
		if got, err := config.Parse("config.yaml", []byte(variant)); err != nil || !reflect.DeepEqual(got, clean) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestABadConfigIsRefusedWithFileLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"mode: warn\nidentities:\n  peeple: []":                `line 3: unknown key "peeple"`,
		"\nmode: off":                                          `line 2: mode: "off" is not one of [enforce warn audit]`,
		"breakGlass: {maxDuration: 30}":                        `line 1: breakGlass.maxDuration: "30" is not a length of time`,
		"ignore:\n- kind: A\n  jqPathExpressions: ['.a[']":     `line 3: ignore.0.jqPathExpressions.0: jq expression ".a["`,
		"ignore:\n- kind: A\n  jsonPointers:\n  - /a\n  - b.c": `line 5: ignore.0.jsonPointers.1: "b.c" is not a JSON pointer`,
		"ignore:\n- group: apps":                               "line 2: ignore.0.kind: must be set",
		"audit: {maxAge: 6M}":                                  `line 1: audit.maxAge: "6M" could mean months or minutes`,
		"audit: {maxEntries: 0}":                               "line 1: audit.maxEntries: must be at least 1",
		"apiVersion: gitonly.dev/v9":                           "line 1: apiVersion: must be gitonly.dev/v1alpha1",
		"mode: warn\nmode: audit":                              `line 2: mapping key "mode" already defined`,
		"mode: warn\n---\nmode: audit":                         "line 2: a second document",
		"a: b\n  c: d":                                         "line 2: mapping values are not allowed",
	} {
		if _, err := config.Parse("config.yaml", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), "config.yaml: "+want) {
			t.Errorf("%q: got %v\nwant %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{sample(f), "", "mode:", "mode: [a]", "ignore: [null]", "a: &a [*a]", "breakGlass: null", "---\n---"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		got, _ := config.Salvage(content)
		if got.Mode == "" || got.Additions == "" || got.BreakGlass.MaxDuration.Duration <= 0 || got.Audit.MaxEntries < 1 {
			t.Errorf("read %q as %+v", content, got)
		}
	})
}
