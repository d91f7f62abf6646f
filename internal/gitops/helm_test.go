package gitops

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/object/jsonview"
)

func TestInlineValuesAreNamedAsExactlyAsFits(t *testing.T) {
	var members []string
	for i := range 200 {
		members = append(members, fmt.Sprintf(`"key%d": 1`, i))
	}
	many := "{" + strings.Join(members, ",") + "}"
	for name, c := range map[string]struct {
		values           string
		parameters, want []string
	}{
		"none":           {`{}`, nil, nil},
		"nested":         {`{"db": {"password": "hunter2"}, "args": ["a"]}`, nil, []string{"db.password", "args"}},
		"a dot in a key": {`{"labels": {"example.com/a": "b"}}`, []string{"image.tag"}, []string{"image.tag", `labels.example\.com/a`}},
		"many below one": {`{"env": ` + many + `, "replicas": 1}`, nil, []string{"env", "replicas"}},
		"too many":       {many, nil, []string{"*"}},
	} {
		values, err := jsonview.Parse(c.values)
		if got := InlineKeys(values, c.parameters); err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, c.want)
		}
	}
}
