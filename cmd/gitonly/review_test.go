package main

import (
	"strings"
	"testing"
)

func TestAFileThatAWindowsShellSavedReadsAsItsText(t *testing.T) {
	for _, saved := range []string{"{}", "\xef\xbb\xbf{}", "\xff\xfe{\x00}\x00", "\xfe\xff\x00{\x00}"} {
		if text, err := readText("-", strings.NewReader(saved)); err != nil || string(text) != "{}" {
			t.Errorf("%q reads as %q, %v", saved, text, err)
		}
	}
}
