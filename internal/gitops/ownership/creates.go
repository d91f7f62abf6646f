package ownership

import (
	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops/catalog"
)

// CreatesIn is what a namespace's label says of the objects that people create there. It is empty unless that is set and valid.
func (c Cluster) CreatesIn(name string) v1alpha1.Creates {
	if namespace := catalog.Get[*Namespace](c.Catalog, namespaces.Key("", name)); namespace != nil && namespace.Creates.Valid() {
		return namespace.Creates
	}
	return ""
}
