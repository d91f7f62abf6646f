package plain_test

import (
	"os/exec"
	"testing"

	"gitonly.dev/gitonly/internal/text/plain"
)

func TestTextCannotSteerATerminal(t *testing.T) {
	if got, want := plain.Line("a\x1b[2J\nb\u202e é"), `a\x1b[2J\nb\u202e é`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := plain.Shorten("ééééé", 8); got != "éé..." {
		t.Errorf("got %q", got)
	}
}

func TestAShellGivesEachWordBackUnchanged(t *testing.T) {
	for _, word := range []string{"", "role/a:b", "it's", "a $(echo b) `c` *", "a;b", "~", `\`} {
		got, err := exec.CommandContext(t.Context(), "sh", "-c", "printf %s "+plain.ShellWord(word)).Output()
		if err != nil || string(got) != word {
			t.Errorf("%q came back as %q, %v", word, got, err)
		}
	}
}
