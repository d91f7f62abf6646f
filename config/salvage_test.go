package config_test

import (
	"reflect"
	"testing"
	"time"

	"gitonly.dev/gitonly/config"
)

func TestABadPartCostsNothingElseAndLoosensNothing(t *testing.T) {
	for bad, sameAs := range map[string]string{
		"mode: off\nadditions: warn":                                "additions: warn",
		"mode: warn\nlater: {a: 1}":                                 "mode: warn",
		"protectedKeys: all":                                        "",
		"identities: {people: [a, 'group:', b], emergencyGroup: s}": "identities: {people: [a, b], emergencyGroup: s}",
		"ignore: [{kind: A, jsonPointers: [a, /b]}]":                "ignore: [{kind: A, jsonPointers: [/b]}]",
		// Without the key, the rule would cover every namespace.
		"ignore: [{kind: A, namspace: x, jsonPointers: [/a]}, {kind: B}]": "ignore: [{kind: B}]",
		"policies: {a: [1], b: text}":                                     "policies: {b: text}",
		"breakGlass: {maxDuration: soon}":                                 "breakGlass: {maxDuration: 1h}",
	} {
		got, faults := config.Salvage([]byte(bad))
		want, err := config.Parse("config.yaml", []byte(sameAs))
		if err != nil || !reflect.DeepEqual(got, want) || len(faults) != 1 || faults[0].Consequence == "" {
			t.Errorf("%q gives %+v with %v\nwant %+v, %v", bad, got, faults, want, err)
		}
	}
}

func TestNoRecordIsDiscardedUnderLimitsThatCannotBeRead(t *testing.T) {
	for _, bad := range []string{
		"audit: {maxAge: 6M}", "audit: {maxAge: 6m}", "audit: {maxWindowAge: 13M, maxAge: 1d}", "audit: {maxAge: 2 years}", "audit: {maxEntries: many}", "audit: {maxage: 400d}", "a: b\n  c: d",
	} {
		if got, _ := config.Salvage([]byte(bad)); got.Audit.MaxAge.Duration < 50*365*24*time.Hour || min(got.Audit.MaxEntries, got.Audit.MaxWindows) < 1e9 {
			t.Errorf("%q gives the limits %+v", bad, got.Audit)
		}
	}
}

func TestAnchorsAndMergeKeysAreFollowed(t *testing.T) {
	got, err := config.Parse("config.yaml", []byte("ignore:\n- &base {kind: A, jsonPointers: [/a]}\n- {<<: *base, kind: B}\n- *base"))
	if err != nil || len(got.Ignore) != 3 || got.Ignore[1].Kind != "B" || got.Ignore[1].JSONPointers[0] != "/a" {
		t.Errorf("got %+v, %v", got, err)
	}
}
