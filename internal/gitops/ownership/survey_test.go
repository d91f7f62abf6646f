package ownership_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/ownership/ownershiptest"
	"gitonly.dev/gitonly/internal/text/plain"
)

// In these tests the guard came in June.
const (
	may, june    = "2026-05-01T00:00:00Z", "2026-06-01T00:00:00Z"
	july, august = "2026-07-01T00:00:00Z", "2026-08-01T00:00:00Z"
)

func timeOf(text string) time.Time {
	at, _ := time.Parse(time.RFC3339, text)
	return at
}

func rosterWith(members string) string {
	return `{apiVersion: gitonly.dev/v1alpha1, kind: Roster, metadata: {name: cluster, creationTimestamp: "` + june + `"}, ` + members + `}`
}

func surveyedWith(marks ...v1alpha1.UnknownMark) string {
	return rosterWith(`surveyedAt: "` + june + `", unknownMarks: ` + plain.JSON(marks))
}

// markIn is that of the Kustomization shop.
func markIn(namespace string, mayBeLeftover bool) v1alpha1.UnknownMark {
	return v1alpha1.UnknownMark{
		Object: v1alpha1.ObjectRef{Kind: "ConfigMap", Namespace: namespace, Name: "settings"}, MayBeLeftover: mayBeLeftover,
		FoundAt: metav1.NewTime(timeOf(june)),
		Owner:   v1alpha1.OwnerRef{Engine: "Flux", Kind: "Kustomization", Namespace: "flux-system", Name: "shop"},
	}
}

func fullOf(mayBeLeftover bool) string {
	marks := make([]v1alpha1.UnknownMark, 100)
	for i := range marks {
		marks[i] = markIn(fmt.Sprint("gone-", i), mayBeLeftover)
	}
	return surveyedWith(marks...)
}

// writtenByFlux is an object of the Kustomization shop. place is its name, and any namespace.
func writtenByFlux(kind, place, at string) string {
	return object(kind, fmt.Sprintf(`%s, creationTimestamp: %[2]q, managedFields: [{manager: kustomize-controller, time: %[2]q}], labels: {%s}`, place, at, ownershiptest.KustomizationLabels))
}

// withLink is a surveyed Roster that knew of the hub a.
func withLink(roster string) string {
	return strings.Replace(roster, "surveyedAt:", "surveyedHubs: [a], surveyedAt:", 1)
}

func TestWhichMarksASurveyKeeps(t *testing.T) {
	in := func(namespace, name string) string {
		return writtenByFlux("ConfigMap", "namespace: "+namespace+", name: "+name, july)
	}
	first, settings := rosterWith(""), in("other", "settings")
	localFlux := strings.Replace(ownershiptest.FluxOwner("Kustomization"), "name: shop", "name: local", 1)
	const none = ""
	for name, test := range map[string]struct {
		cluster []string
		want    string
	}{
		"one for each namespace":       {[]string{first, settings, in("other", "twin"), in("third", "keys")}, "settings keys"},
		"one on a Namespace":           {[]string{first, writtenByFlux("Namespace", "name: shop", may)}, "shop"},
		"its engine runs here":         {[]string{first, settings, localFlux}, "settings?"},
		"or once did":                  {[]string{rosterWith(`owners: {HelmRelease/flux-system/old: "` + may + `"}`), settings}, "settings?"},
		"or is linked":                 {[]string{first, settings, hub("a", "central", 0)}, "settings?"},
		"a leftover stays one":         {[]string{surveyedWith(markIn("other", true)), writtenByFlux("ConfigMap", "namespace: other, name: settings", may), localFlux}, "settings?"},
		"until an engine writes to it": {[]string{surveyedWith(markIn("other", true)), settings, localFlux}, "settings"},
		"its engine came only later":   {[]string{surveyedWith(markIn("other", false)), settings, localFlux}, "settings"},
		"another engine's goes first":  {[]string{first, settings, localFlux, configMapOf("afar")}, "afar settings?"},

		"its owner is here":          {[]string{first, settings, ownershiptest.FluxOwner("Kustomization")}, none},
		"its owner is mirrored":      {[]string{first, settings, hub("a", "central", 0), mirror("a", "")}, none},
		"another owner lists it":     {[]string{first, settings, ownershiptest.FluxOwner("HelmRelease", "other_settings__ConfigMap")}, none},
		"its owner was here":         {[]string{rosterWith(`owners: {Kustomization/flux-system/shop@a: "` + august + `"}`), hub("a", "central", 0), settings}, none},
		"but went before the write":  {[]string{rosterWith(`owners: {Kustomization/flux-system/shop@a: "` + june + `"}`), hub("a", "central", 0), settings}, "settings?"},
		"an app here has adopted it": {[]string{first, strings.Replace(settings, "labels: {", "labels: {"+ownershiptest.HelmReleaseLabels+", ", 1), ownershiptest.FluxOwner("HelmRelease")}, none},
		"its owner's name is huge":   {[]string{first, strings.Replace(settings, "/name: shop", "/name: "+strings.Repeat("x", 2000), 1)}, none},

		"another object has the same mark":    {[]string{surveyedWith(markIn("other", false)), in("other", "twin")}, "twin"},
		"a tenant plants one":                 {[]string{surveyedWith(), settings}, none},
		"or backdates one":                    {[]string{surveyedWith(), writtenByFlux("ConfigMap", "namespace: other, name: settings", may)}, none},
		"or copies one from elsewhere":        {[]string{surveyedWith(markIn("third", false)), settings}, none},
		"or plants one among many leftovers":  {[]string{fullOf(true), settings}, none},
		"there was no room for it":            {[]string{fullOf(false), settings}, "settings"},
		"nor for one more leftover":           {[]string{fullOf(true), settings, localFlux}, "settings?"},
		"a hub has been linked since":         {[]string{surveyedWith(), hub("a", "central", 0), settings}, "settings?"},
		"or unlinked":                         {[]string{withLink(surveyedWith()), settings}, "settings"},
		"that link was there for that survey": {[]string{withLink(surveyedWith()), hub("a", "central", 0), settings}, none},
	} {
		cluster, since := ownershiptest.New(t, test.cluster...), time.Time{}
		if cluster.IsSurveyed() {
			since = timeOf(august)
		}
		marks, err := cluster.Survey(t.Context(), since)
		var got []string
		for _, mark := range marks {
			got = append(got, mark.Object.Name+map[bool]string{true: "?"}[mark.MayBeLeftover])
		}
		if err != nil || strings.Join(got, " ") != test.want {
			t.Errorf("%s: got %v, and %v", name, got, err)
		}
	}
}

func TestASurveyAfterAnOutageTakesOnlyWhatWasCreatedInIt(t *testing.T) {
	in := func(namespace, name, at string) string {
		return writtenByFlux("ConfigMap", "namespace: "+namespace+", name: "+name, at)
	}
	cluster := ownershiptest.New(t, surveyedWith(markIn("old", false), markIn("both", false)),
		in("old", "kept", may), in("both", "early", may), in("both", "late", august), in("new", "missed", august), in("tenant", "planted", june))
	marks, err := cluster.Survey(t.Context(), timeOf(july))
	var got []string
	for _, mark := range marks {
		got = append(got, fmt.Sprint(mark.Object.Name, " ", mark.FoundAt.After(timeOf(june))))
	}
	if err != nil || strings.Join(got, ", ") != "kept false, late true, missed true" {
		t.Errorf("got %q, and %v", got, err)
	}
}

func TestManyLeftoversLeaveRoomForAHubsMark(t *testing.T) {
	objects := []string{rosterWith(`owners: {HelmRelease/flux-system/local: ""}`)}
	for i := range 150 {
		objects = append(objects, writtenByFlux("ConfigMap", fmt.Sprintf("namespace: team-%d, name: settings", i), may))
	}
	marks, err := ownershiptest.New(t, append(objects, configMapOf("afar"))...).Survey(t.Context(), time.Time{})
	if err != nil || len(marks) != 100 || marks[0].Owner.Name != "afar" {
		t.Errorf("got %v, and %v", marks, err)
	}
}

func TestASurveyThatMayNotListFails(t *testing.T) {
	cluster := ownershiptest.New(t, rosterWith(""), writtenByFlux("Namespace", "name: shop", july))
	cluster.Forbidden = []string{"rolebindings"}
	if marks, err := cluster.Survey(t.Context(), time.Time{}); marks != nil || err == nil || !strings.Contains(err.Error(), "rolebindings") {
		t.Errorf("got %v, and %v", marks, err)
	}
}

func TestASurveyGoesOnPastAKindThatIsNotServed(t *testing.T) {
	cluster := ownershiptest.New(t, rosterWith(""), writtenByFlux("ConfigMap", "namespace: shop, name: settings", july))
	cluster.Unserved = []string{"rolebindings", "cronjobs"}
	if marks, err := cluster.Survey(t.Context(), time.Time{}); err != nil || len(marks) != 1 {
		t.Errorf("got %v, and %v", marks, err)
	}
}

func TestWhereASurveyedMarkCounts(t *testing.T) {
	const sign = "ConfigMap other/settings has the mark of Flux Kustomization flux-system/shop"
	madeIn := func(month, container string) string {
		return strings.Replace(container, "metadata: {", `metadata: {creationTimestamp: "`+month+`", `, 1)
	}
	namespace, hubs, leftover := object("Namespace", "name: shop"), surveyedWith(markIn("other", false)), surveyedWith(markIn("other", true))
	planted := writtenByFlux("ConfigMap", "namespace: other, name: settings", july)
	for name, test := range map[string]struct {
		cluster        []string
		container, why string
	}{
		"an older Namespace":             {[]string{hubs}, madeIn(may, namespace), "only for Namespaces and CRDs from before 2026-06-01"},
		"a newer Namespace":              {[]string{hubs}, madeIn(july, namespace), harmless},
		"a link has mirrored its app":    {[]string{withLink(hubs), hub("a", "central", 0), mirror("a", "")}, madeIn(may, namespace), harmless},
		"a leftover and a Namespace":     {[]string{leftover}, madeIn(may, namespace), harmless},
		"a leftover and an older CRD":    {[]string{leftover}, madeIn(may, queues), sign},
		"a leftover and a newer CRD":     {[]string{leftover}, madeIn(july, queues), harmless},
		"a tenant's mark and a CRD":      {[]string{surveyedWith(), planted}, madeIn(may, queues), harmless},
		"a tenant's mark and Namespace":  {[]string{surveyedWith(), planted, namespaceBy("other", "helm-controller")}, madeIn(may, namespace), harmless},
		"before the first survey":        {[]string{rosterWith(""), planted}, madeIn(july, namespace), sign},
		"before the survey after a link": {[]string{surveyedWith(), hub("a", "central", 0), planted}, madeIn(july, queues), sign},
		"a leftover on a linked spoke":   {[]string{rosterWith(""), hub("a", "central", 0), planted}, madeIn(may, namespace), harmless},
	} {
		cluster := asTheGuard(t, append(test.cluster, appTo("in-cluster", "local"))...)
		expectDoubt(t, name, cluster, test.container, test.why)
		cluster.Config.NoUnlinkedHubs = true
		expectDoubt(t, name+", with an admin's word", cluster, test.container, harmless)
	}
}
