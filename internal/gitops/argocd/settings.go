package argocd

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/ignore"
	"gitonly.dev/gitonly/internal/object/jsonview"
	"gitonly.dev/gitonly/internal/slice"
)

const settingsName = "argocd-cm"

// Settings is the digest of an installation's argocd-cm. What Argo CD could not parse is left out.
type Settings struct {
	// Found is false for the defaults that stand in where there is no argocd-cm.
	Found          bool
	InstallationID string
	// TrackingMethod is empty if it is left to Argo CD's default, which was label before 3.0.
	TrackingMethod   string
	InstanceLabelKey string

	impersonates           bool
	globalProjects         []globalProject
	ignore                 []ignore.Spec
	ignoreAggregatedRoles  bool
	exclusions, inclusions []resourceFilter
}

// SettingsIn returns the settings of the installation in a namespace.
func SettingsIn(view gitops.View, namespace string) *Settings {
	key := catalog.Key{Kind: "ConfigMap", Namespace: namespace, Name: settingsName}
	return cmp.Or(catalog.Get[*Settings](view.Catalog, key), &noSettings)
}

var noSettings Settings

// installations are the configured namespaces that have an argocd-cm, or all of them if none has.
func installations(view gitops.View) []string {
	configured := view.Config.ArgoCD.Namespaces
	found := slice.Where(configured, func(namespace string) bool { return SettingsIn(view, namespace).Found })
	if len(found) == 0 {
		return configured
	}
	return found
}

func digestSettings(object *fields.Object) any {
	data := object.Get("data")
	settings := &Settings{
		Found:            true,
		InstallationID:   data.Get("installationID").Text(),
		TrackingMethod:   data.Get("application.resourceTrackingMethod").Text(),
		InstanceLabelKey: cmp.Or(data.Get("application.instanceLabelKey").Text(), "app.kubernetes.io/instance"),
		impersonates:     data.Get("application.sync.impersonation.enabled").Text() == "true",
		globalProjects:   fromYAML[[]globalProject](data.Get("globalProjects").Text()),
		ignore:           systemIgnoreRules(data),
		exclusions:       fromYAML[[]resourceFilter](data.Get("resource.exclusions").Text()),
		inclusions:       fromYAML[[]resourceFilter](data.Get("resource.inclusions").Text()),
	}
	settings.ignoreAggregatedRoles = fromYAML[map[string]any](data.Get("resource.compareoptions").Text())["ignoreAggregatedRoles"] == true
	return settings
}

func fromYAML[T any](text string) T {
	var parsed, none T
	if yaml.Unmarshal([]byte(text), &parsed) != nil {
		return none
	}
	return parsed
}

// usualLabels are the key that Argo CD's Helm chart sets, and Argo CD's own default.
var usualLabels = []string{keyPrefix + "instance", "app.kubernetes.io/instance"}

// trackingLabel is the label that decides who owns an object, or empty if none does. The object may be nil.
// Where argocd-cm names no method, or is in another cluster, only the object shows how Argo CD tracks.
func (s *Settings) trackingLabel(guard *config.Config, object *fields.Object) string {
	switch {
	case s.TrackingMethod == "label":
		return s.InstanceLabelKey
	case s.TrackingMethod != "":
		return ""
	case guard.ArgoCD.TrackingLabel != "" || object == nil || object.Annotation(trackingID) != "":
		return guard.ArgoCD.TrackingLabel
	}
	labels := usualLabels
	if s.Found {
		labels = []string{s.InstanceLabelKey}
	}
	for _, label := range labels {
		// Argo CD marks no CRD, so a label there is the chart's own.
		if object.Label(label) != "" && isSetByArgoCD(object, fields.Label(label)) &&
			object.Get("kind").Text() != catalog.CRDs.Kind && object.LastApplied().Annotation(trackingID) == "" {
			return label
		}
	}
	return ""
}

func isSetByArgoCD(object *fields.Object, path fields.Path) bool {
	return slices.ContainsFunc(object.Managers(), func(manager fields.Manager) bool {
		return slices.Contains(syncManagers, manager.Name) && manager.Names(path)
	})
}

// systemIgnoreRules reads both forms of resource.customizations. A split key replaces its counterpart in the old map.
func systemIgnoreRules(data *jsonview.Value) []ignore.Spec {
	type customization struct {
		IgnoreDifferences string `json:"ignoreDifferences"`
	}
	byKind := map[string]string{}
	for key, old := range fromYAML[map[string]customization](data.Get("resource.customizations").Text()) {
		byKind[key] = old.IgnoreDifferences
	}
	for _, member := range data.Members() {
		if key, ok := strings.CutPrefix(member.Key, "resource.customizations.ignoreDifferences."); ok {
			if key == "all" {
				key = "*_*"
			}
			byKind[strings.Clone(strings.ReplaceAll(key, "_", "/"))] = member.Value().Text()
		}
	}
	var specs []ignore.Spec
	for _, key := range slices.Sorted(maps.Keys(byKind)) {
		spec := fromYAML[ignore.Spec](byKind[key])
		spec.Name, spec.Namespace = "", ""
		var grouped bool
		if spec.Group, spec.Kind, grouped = strings.Cut(key, "/"); !grouped {
			spec.Group, spec.Kind = "", key
		}
		// Argo CD looks field managers up by the literal key, so a bare kind or a glob never has any.
		if key != "*/*" && (!grouped || strings.ContainsAny(key, "*?[{")) {
			spec.ManagedFieldsManagers = nil
		}
		specs = append(specs, spec)
	}
	return specs
}

type resourceFilter struct {
	APIGroups []string `json:"apiGroups"`
	Kinds     []string `json:"kinds"`
	Clusters  []string `json:"clusters"`
}

func (f resourceFilter) isForThisCluster() bool { return anyGlob(f.Clusters, localServer) }

func (f resourceFilter) matches(object v1alpha1.ObjectRef) bool {
	return (len(f.Kinds) == 0 || slices.Contains(f.Kinds, "*") || slices.Contains(f.Kinds, object.Kind)) &&
		anyGlob(f.APIGroups, object.Group) && f.isForThisCluster()
}

func anyGlob(patterns []string, text string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool { return ignore.Glob(pattern, text) })
}

// excludes reports whether Argo CD does not look at objects of this kind at all.
func (s *Settings) excludes(object v1alpha1.ObjectRef) bool {
	matches := func(filter resourceFilter) bool { return filter.matches(object) }
	return slices.ContainsFunc(s.exclusions, matches) ||
		slices.ContainsFunc(s.inclusions, resourceFilter.isForThisCluster) && !slices.ContainsFunc(s.inclusions, matches)
}
