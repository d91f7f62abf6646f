package report

import (
	"strings"
	"testing"
	"unicode"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/breakglass/handmade"
	"gitonly.dev/gitonly/internal/plugin/audit/history"
	"gitonly.dev/gitonly/internal/plugin/drift"
	"gitonly.dev/gitonly/internal/plugin/results"
)

// driftOf puts text wherever a user's words can reach.
func driftOf(text string) *history.History {
	object, owner := v1alpha1.ObjectRef{Kind: text, Namespace: text, Name: text}, &v1alpha1.OwnerRef{Name: text}
	return &history.History{APIVersion: v1alpha1.GroupVersion.String(), Kind: history.Kind, GeneratedAt: morning, Drift: []history.Drift{
		{Cluster: text, Error: text},
		{Cluster: text, List: &drift.List{
			Namespaces: []string{text}, Unmanaged: []drift.Excused{{Object: object, Reason: text}}, Unread: []handmade.Unread{{Resource: text, Reason: text}},
			Items: []drift.Finding{
				{Type: drift.HandMade, Object: object, Tool: text},
				{Type: drift.Fields, Object: object, Owner: owner, Fields: []drift.Field{{Field: results.Field{Path: text, Summary: text}, Tool: text}}},
			},
		}},
	}}
}

func TestTheTextOfAFindingStaysText(t *testing.T) {
	h := driftOf("=<img src=x>" + controls + "\nline")
	for format, write := range Formats {
		out := written(t, write, h)
		if strings.ContainsFunc(out+strings.Join(Omissions(h), ""), func(r rune) bool { return unicode.IsControl(r) && r != '\n' }) || strings.Contains(out, "\nline") {
			t.Errorf("%s has a control character: %q", format, out)
		}
		if !strings.Contains(out, "img src=x") || format == "html" && strings.Contains(out, "<img") || format == "csv" && strings.Contains(out, ",=") {
			t.Errorf("%s lost the text, or lets it run: %q", format, out)
		}
	}
}

func TestAnExportsDriftIsNotTakenForTodays(t *testing.T) {
	h := driftOf("old")
	h.Source.Cluster, h.Entries, h.Windows = &history.ClusterSource{Server: "prod"}, []history.Entry{}, []history.Window{}
	export, err := history.FromExport("q1.json", strings.NewReader(written(t, JSON, h)))
	if err != nil || len(export.Drift) > 0 {
		t.Errorf("got %+v, %v", export, err)
	}
}
