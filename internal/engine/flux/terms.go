package flux

import (
	"cmp"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/engine"
	"gitonly.dev/gitonly/internal/fields"
	"gitonly.dev/gitonly/internal/ignore"
	"gitonly.dev/gitonly/internal/jsonview"
	"gitonly.dev/gitonly/internal/ownership/catalog"
)

const (
	keyReconcile      = kustomizeGroup + "/reconcile"
	keySSA            = kustomizeGroup + "/ssa"
	keyDriftDetection = helmGroup + "/driftDetection"
)

// optOuts make a controller leave an object's fields alone.
var optOuts = [...]struct{ ownerLabel, key, value string }{
	{kustomizeGroup + "/name", keyReconcile, "disabled"},
	{kustomizeGroup + "/name", keySSA, "Ignore"},
	{kustomizeGroup + "/name", keySSA, "IfNotPresent"},
	{helmGroup + "/name", keyDriftDetection, "disabled"},
}

// Terms implements engine.Engine.
func (Engine) Terms(view engine.View, subject engine.Subject, owner *engine.Owner) engine.Terms {
	var terms engine.Terms
	for _, optOut := range optOuts {
		if subject.Old.Label(optOut.ownerLabel) != "" && says(subject.Old, optOut.key, optOut.value) {
			terms.Ignore = append(terms.Ignore, ignore.Everything(optOut.key+": "+optOut.value))
		}
	}
	terms.RemovesKubectlFields = subject.Old.Label(resourceSetLabels+"/name") != "" ||
		subject.Old.Label(kustomizeGroup+"/name") != "" && len(terms.Ignore) == 0 && !says(subject.Old, keySSA, "Merge")
	if terms.RemovesKubectlFields {
		terms.RestartAdvice = "Flux removes kubectl's restart stamp at its next reconcile, which restarts the pods a second time. " +
			"To restart once, add --field-manager=" + engine.KeptManager + "."
	}
	if owner == nil {
		return terms
	}

	details, _ := owner.Detail.(*detail)
	if !details.force && !says(subject.Old, kustomizeGroup+"/force", "enabled") && !says(subject.Old, operatorGroup+"/force", "enabled") {
		terms.Recreation = engine.NeverRecreates
	}
	if owner.Ref.Kind != kindResourceSet {
		terms.Sources = []v1alpha1.Source{details.describeSource(view.Catalog)}
	}
	if account := cmp.Or(details.serviceAccount, view.Config.Flux.DefaultServiceAccount); account != "" {
		terms.Account = engine.Account(owner.Ref.Namespace, account)
	}
	for _, rule := range details.ignore {
		if rule.selects(subject) {
			terms.Ignore = append(terms.Ignore, ignore.Rule{Origin: "ignore rules of " + owner.Ref.String(), Pointers: rule.paths})
		}
	}
	return terms
}

// says reads a key as Flux does: as a label or an annotation, in any case.
func says(object *fields.Object, key, value string) bool {
	return strings.EqualFold(object.Annotation(key), value) || strings.EqualFold(object.Label(key), value)
}

func (d *detail) describeSource(known *catalog.Catalog) v1alpha1.Source {
	source := catalog.Get[v1alpha1.Source](known, d.source)
	if source.URL == "" {
		source.URL = v1alpha1.ObjectRef{Kind: d.source.Kind, Namespace: d.source.Namespace, Name: d.source.Name}.String()
	}
	source.Path, source.Chart, source.Helm = d.path, d.chart, d.helm
	source.Revision = cmp.Or(source.Revision, d.chartVersion)
	return source
}

// ignoreRule is an entry of a Kustomization's ignore or a HelmRelease's driftDetection.ignore.
type ignoreRule struct {
	paths []string
	// identity matches group, version, kind, namespace and name. Nil matches any.
	identity            [5]*regexp.Regexp
	labels, annotations labels.Selector
}

// parseIgnoreRules leaves out a rule with a malformed target, which Flux refuses too.
func parseIgnoreRules(entries *jsonview.Value) []ignoreRule {
	var rules []ignoreRule
	for entry := range entries.Items() {
		if rule, err := parseIgnoreRule(entry); err == nil {
			rules = append(rules, rule)
		}
	}
	return rules
}

func parseIgnoreRule(entry *jsonview.Value) (rule ignoreRule, err error) {
	rule.paths = entry.Get("paths").Texts()
	target := entry.Get("target")
	for i, name := range []string{"group", "version", "kind", "namespace", "name"} {
		if pattern := target.Get(name).Text(); pattern != "" {
			if rule.identity[i], err = regexp.Compile("^(?:" + pattern + ")$"); err != nil {
				return rule, err
			}
		}
	}
	if rule.labels, err = labels.Parse(target.Get("labelSelector").Text()); err != nil {
		return rule, err
	}
	rule.annotations, err = labels.Parse(target.Get("annotationSelector").Text())
	return rule, err
}

func (r ignoreRule) selects(subject engine.Subject) bool {
	ref := subject.Ref
	for i, text := range []string{ref.Group, ref.Version, ref.Kind, ref.Namespace, ref.Name} {
		if r.identity[i] != nil && !r.identity[i].MatchString(text) {
			return false
		}
	}
	matches := func(selector labels.Selector, place string) bool {
		var set labels.Set
		return selector.Empty() || subject.Old.Get("metadata", place).Into(&set) == nil && selector.Matches(set)
	}
	return matches(r.labels, "labels") && matches(r.annotations, "annotations")
}
