package flux

import (
	"cmp"
	"slices"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
	"gitonly.dev/gitonly/internal/text/credential"
)

const (
	kindGitRepository  = "GitRepository"
	kindOCIRepository  = "OCIRepository"
	kindHelmRepository = "HelmRepository"
	kindHelmChart      = "HelmChart"
)

// OtherKinds implements gitops.Engine.
func (Engine) OtherKinds() []catalog.Kind {
	kinds := []catalog.Kind{{Group: "source.extensions.fluxcd.io", Kind: "ArtifactGenerator", Resource: "artifactgenerators", Versions: []string{"v1beta1"}}}
	for _, source := range [][2]string{
		{kindGitRepository, "gitrepositories"}, {kindOCIRepository, "ocirepositories"}, {kindHelmRepository, "helmrepositories"}, {"Bucket", "buckets"}, {kindHelmChart, "helmcharts"},
	} {
		kinds = append(kinds, catalog.Kind{Group: sourceGroup, Kind: source[0], Resource: source[1], Versions: []string{"v1", "v1beta2"}})
	}
	for i := range kinds {
		group, kind := kinds[i].Group, kinds[i].Kind
		kinds[i].Custom, kinds[i].Digest = true, func(object *fields.Object) any { return digestSource(group, kind, object) }
	}
	return kinds
}

// sourceDigest is what is kept of a source.
type sourceDigest struct {
	v1alpha1.Source

	key catalog.Key
	// inputs are the other sources that its artifacts are made from.
	inputs []catalog.Key
}

// madeFrom is the topic of the sources that have one among their inputs.
type madeFrom struct{ input catalog.Key }

// Topics implements catalog.Indexed.
func (s *sourceDigest) Topics() (topics []catalog.Topic) {
	for _, input := range s.inputs {
		topics = append(topics, catalog.TopicOf(madeFrom{input}))
	}
	return topics
}

func digestSource(group, kind string, object *fields.Object) *sourceDigest {
	spec, namespace := object.Get("spec"), object.Get("metadata", "namespace").Text()
	digest := &sourceDigest{Source: SourceOf(object), key: catalog.Key{Group: group, Kind: kind, Namespace: namespace, Name: object.Get("metadata", "name").Text()}}
	for included := range spec.Get("include").Items() {
		digest.inputs = append(digest.inputs, catalog.Key{Group: sourceGroup, Kind: kindGitRepository, Namespace: namespace, Name: included.Get("repository", "name").Text()})
	}
	for input := range spec.Get("sources").Items() {
		digest.inputs = append(digest.inputs, sourceKey(input, namespace))
	}
	if input := spec.Get("sourceRef"); input != nil {
		digest.inputs = append(digest.inputs, sourceKey(input, namespace))
	}
	return digest
}

// knownSource is empty if the catalog lacks it.
func knownSource(known *catalog.Catalog, key catalog.Key) v1alpha1.Source {
	return cmp.Or(catalog.Get[*sourceDigest](known, key), &sourceDigest{}).Source
}

// kindFedBy names the kind of a source that is made from another. It is empty if there is none.
// The HelmChart that Flux makes for a HelmRelease does not count, since that HelmRelease names the source itself.
func kindFedBy(view gitops.View, source catalog.Key) string {
	var kinds []string
	for _, fed := range catalog.About[*sourceDigest](view.Catalog, catalog.TopicOf(madeFrom{source})) {
		if fed.key.Kind != kindHelmChart || len(usersOf(view.Owners, fed.key, v1alpha1.OwnerRef{})) > 0 {
			kinds = append(kinds, fed.key.Kind)
		}
	}
	slices.Sort(kinds)
	return cmp.Or(kinds...)
}

func sourceKey(ref *jsonview.Value, ownerNamespace string) catalog.Key {
	return catalog.Key{
		Group: sourceGroup, Kind: ref.Get("kind").Text(),
		Namespace: cmp.Or(ref.Get("namespace").Text(), ownerNamespace), Name: ref.Get("name").Text(),
	}
}

// SourceOf is the URL and revision of a GitRepository, or of another of Flux's sources.
func SourceOf(object *fields.Object) v1alpha1.Source {
	spec := object.Get("spec")
	source := v1alpha1.Source{URL: credential.Redact(spec.Get("url").Text())}
	if bucket := spec.Get("bucketName").Text(); bucket != "" {
		source.URL = spec.Get("endpoint").Text() + "/" + bucket
	}
	// In the order in which Flux prefers them.
	for _, name := range []string{"commit", "digest", "name", "semver", "tag", "branch"} {
		source.Revision = cmp.Or(source.Revision, spec.Get("ref", name).Text())
	}
	return source
}
