package plain_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"gitonly.dev/gitonly/internal/text/plain"
)

func TestTwoLongTextsAreCutWhereTheyDiffer(t *testing.T) {
	long := strings.Repeat("x", 100)
	for _, test := range [][4]string{
		{"short", "shorter", "short", "shorter"},
		{"a" + long, "b" + long, "a" + long[:26] + "...", "b" + long[:26] + "..."},
		{long + "a", long + "b", "...xxxxxxxxxxa", "...xxxxxxxxxxb"},
		{long + "]", long + ",{}]", "...xxxxxxxxxx]", "...xxxxxxxxxx,{}]"},
		{long + `\nttl 5\n` + long, long + `\nttl 9\n` + long, `...ttl 5\n` + long[:17] + "...", `...ttl 9\n` + long[:17] + "..."},
		{"", long, "", long[:27] + "..."},
		{strings.Repeat("日", 40) + "本", strings.Repeat("日", 40) + "曜", "...日日日本", "...日日日曜"},
	} {
		if a, b := plain.Contrast(test[0], test[1], 30); a != test[2] || b != test[3] || !utf8.ValidString(a+b) {
			t.Errorf("got %q and %q, want %q and %q", a, b, test[2], test[3])
		}
	}
}
