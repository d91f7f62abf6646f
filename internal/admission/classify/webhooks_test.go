package classify_test

import (
	"strings"
	"testing"

	"gitonly.dev/gitonly/internal/admission/classify"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
	"gitonly.dev/gitonly/internal/object/fields"
)

func TestTellingAPersonsChangesFromAWebhooks(t *testing.T) {
	entry := func(manager, time, tree string) string {
		return `{manager: ` + manager + `, time: "` + time + `", fieldsV1: {` + tree + `}}`
	}
	const a, b, list = `"f:a": {}`, `"f:b": {}`, `"f:list": {"v:1": {}, "v:2": {}}`
	git := func(tree string) string { return entry("git", "1", `"f:data": {`+tree+`}`) }
	all, me := git(a+","+list), ","+entry("me", "2", `"f:data": {`+b+`}`)
	subject := ownershiptest.Subject(t, "{apiVersion: v1, kind: Secret, metadata: {managedFields: ["+all+"]}, data: {a: 1, list: [1, 2], nobodys: 1}}")

	for name, test := range map[string]struct{ manager, data, entries, want string }{
		"the webhook adds":                    {"me", "b: 1, c: 1", all + me, "b"},
		"it changes what Git sets":            {"me", "b: 1, a: 2", all + me, "b"},
		"it removes what Git sets":            {"me", "b: 1, a: null", all + me, "b"},
		"it changes what it set before":       {"me", "b: 1, nobodys: 2", all + me, "b"},
		"it appends to a list":                {"me", "b: 1, list: [1, 2, 3]", all + me, "b"},
		"the person names no manager":         {"", "b: 1, c: 1", all + me, "b"},
		"the person only removes":             {"me", "a: null, c: 1", git(list), "a"},
		"the person removes what nobody owns": {"me", "b: 1, nobodys: null", all + me, "nobodys b"},
		"the person reorders":                 {"me", "list: [2, 1]", all, "list"},
		"an apply drops a field to a default": {"git", "a: 0", git(list), "a"},
		"an apply sets stringData":            {"me", "a: 2", all + "," + entry("me", "2", `"f:stringData": {`+a+`}`), "a"},
		"the entry is merged with old ones":   {"me", "b: 1", all + "," + entry("ancient-changes", "2", `"f:data": {`+b+`}`), "b"},
		"managedFields are wiped":             {"me", "c: 1", "", "c"},
		"no entry shows who wrote":            {"", "c: 1", all, "c"},
		"the entry spells a field otherwise":  {"me", "c: 1", all + me, "c"},
	} {
		write := gitops.Write{Subject: subject, New: merged(t, subject.Old, "metadata: {managedFields: ["+test.entries+"]}, data: {"+test.data+"}")}
		var got []string
		for _, change := range classify.OwnChanges(ownershiptest.New(t).Cluster, write, test.manager, fields.Diff(write.Old, write.New)) {
			got = append(got, change.Path[1].Field)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%s: the person's changes are %v, want %s", name, got, test.want)
		}
	}
}
