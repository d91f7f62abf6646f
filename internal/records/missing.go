package records

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/slice"
)

// Missing are the kinds whose CRDs a synced catalog lacks.
func Missing(cluster *catalog.Catalog) []Kind {
	return slice.Without(Kinds, func(kind Kind) bool { return catalog.Get[bool](cluster, catalog.CRDs.Key("", kind.CRD())) })
}

// ExplainWindowError replaces the API server's "could not find the requested resource" with its cause.
func ExplainWindowError(err error, cluster *catalog.Catalog) error {
	for _, kind := range Missing(cluster) {
		if kind.Resource == v1alpha1.ResourceBreakGlasses && apierrors.IsNotFound(err) {
			return fmt.Errorf("the CRD %s is missing, so an admin must apply the chart again", kind.CRD())
		}
	}
	return err
}
