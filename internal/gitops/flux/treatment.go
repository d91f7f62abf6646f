package flux

import (
	"cmp"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/ignore"
	"gitonly.dev/gitonly/internal/object/jsonview"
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

// Treatment implements gitops.Engine.
func (Engine) Treatment(view gitops.View, subject gitops.Subject, owner *gitops.Owner) gitops.Treatment {
	treatment := gitops.Treatment{KeptManager: KeptManager}
	for _, optOut := range optOuts {
		if subject.Old.Label(optOut.ownerLabel) != "" && says(subject.Old, optOut.key, optOut.value) {
			treatment.Ignore = append(treatment.Ignore, ignore.Everything(optOut.key+": "+optOut.value))
		}
	}
	treatment.RemovesKubectlFields = subject.Old.Label(resourceSetLabels+"/name") != "" ||
		subject.Old.Label(kustomizeGroup+"/name") != "" && len(treatment.Ignore) == 0 && !says(subject.Old, keySSA, "Merge")
	if treatment.RemovesKubectlFields {
		treatment.RestartAdvice = "Flux removes kubectl's restart stamp at its next reconcile, which restarts the pods a second time. " +
			"To restart once, add --field-manager=" + KeptManager + "."
	}
	if owner == nil {
		return treatment
	}

	details, _ := owner.Detail.(*detail)
	if !details.force && !says(subject.Old, kustomizeGroup+"/force", "enabled") && !says(subject.Old, operatorGroup+"/force", "enabled") {
		treatment.Recreation = gitops.NeverRecreates
	}
	if owner.Ref.Kind != kindResourceSet {
		treatment.Sources = []v1alpha1.Source{details.describeSource(view.Catalog)}
	}
	if account := cmp.Or(details.serviceAccount, view.Config.Flux.DefaultServiceAccount); account != "" {
		treatment.Account = gitops.Account(owner.Ref.Namespace, account)
	}
	for _, rule := range details.ignore {
		if rule.selects(subject) {
			treatment.Ignore = append(treatment.Ignore, ignore.Rule{Origin: "ignore rules of " + owner.Ref.String(), Pointers: rule.paths})
		}
	}
	return treatment
}

// says reads a key as Flux does: as a label or an annotation, in any case.
func says(object *fields.Object, key, value string) bool {
	return strings.EqualFold(object.Annotation(key), value) || strings.EqualFold(object.Label(key), value)
}

func (d *detail) describeSource(known *catalog.Catalog) v1alpha1.Source {
	source := knownSource(known, d.source)
	if source.URL == "" {
		source.URL = v1alpha1.ObjectRef{Kind: d.source.Kind, Namespace: d.source.Namespace, Name: d.source.Name}.String()
	}
	source.Path, source.Chart, source.Overrides, source.Helm = d.path, d.chart, d.overrides, d.helm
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

func (r ignoreRule) selects(subject gitops.Subject) bool {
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

// LacksURL is true of a source that could not be read. Its kind and name stand in for its URL.
func LacksURL(source v1alpha1.Source) bool {
	return strings.Contains(source.URL, " ") && !strings.Contains(source.URL, ":")
}
