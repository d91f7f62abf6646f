package flux

import (
	"cmp"
	"strings"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/object/fields"
)

// HelmSourceOf says how a HelmRelease renders its chart.
func HelmSourceOf(release *fields.Object) *v1alpha1.HelmSource {
	metadata, spec, status := release.Get("metadata"), release.Get("spec"), release.Get("status")
	chart, target := spec.Get("chart", "spec"), spec.Get("targetNamespace").Text()
	source := &v1alpha1.HelmSource{
		ReleaseName: cmp.Or(spec.Get("releaseName").Text(), strings.TrimPrefix(target+"-"+metadata.Get("name").Text(), "-")),
		Namespace:   cmp.Or(target, metadata.Get("namespace").Text()),
		SourceKind:  cmp.Or(spec.Get("chartRef"), chart.Get("sourceRef")).Get("kind").Text(),
		ValueFiles:  chart.Get("valuesFiles").Texts(),
		InlineKeys:  gitops.InlineKeys(spec.Get("values"), nil),
	}
	for latest := range status.Get("history").Items() {
		// Flux shortens a name that is too long for Helm.
		source.ReleaseName = cmp.Or(latest.Get("name").Text(), source.ReleaseName)
		source.Version = latest.Get("chartVersion").Text()
		break
	}
	for reference := range spec.Get("valuesFrom").Items() {
		source.ValuesFrom = append(source.ValuesFrom, reference.Get("kind").Text()+"/"+reference.Get("name").Text())
	}
	return source
}
