// Package records lets the guard start and serve while the CRDs of its own records are missing, and go on when they return.
package records

import (
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"gitonly.dev/gitonly/api/v1alpha1"
)

// Kind is a kind of record.
type Kind struct {
	Name, Resource string
	Scope          meta.RESTScope
	// Without says in a sentence what does not work while the kind's CRD is missing.
	Without string
}

// Kinds has an entry for each CRD of the chart.
var Kinds = []Kind{
	{"AuditEntry", "auditentries", meta.RESTScopeNamespace, "Decisions reach only the guard's log, and a queue in its memory."},
	{"BreakGlass", v1alpha1.ResourceBreakGlasses, meta.RESTScopeNamespace, "No window can be opened, and no fix is held."},
	{"BreakGlassPart", v1alpha1.ResourceBreakGlassParts, meta.RESTScopeNamespace, "A window over many objects gets slow, and its earlier fixes are not held."},
	{"Coverage", "coverages", meta.RESTScopeRoot, "Gaps and changes of settings are not recorded, and reports cannot say that the guard was in force."},
	{"Hub", "hubs", meta.RESTScopeRoot, "No hub can link to this cluster."},
	{"Mirror", "mirrors", meta.RESTScopeRoot, "No hub can mirror its apps here."},
	{"RollbackLimit", "rollbacklimits", meta.RESTScopeRoot, "A rollback that needs a limit is refused."},
	{"Roster", "rosters", meta.RESTScopeRoot, "The objects of a deleted app stay guarded, since nothing proves that they are orphans."},
	{"Spoke", "spokes", meta.RESTScopeRoot, "The link cannot say how its spokes stand."},
}

// CRD is the name of the kind's definition.
func (k Kind) CRD() string { return k.Resource + "." + v1alpha1.Group }

// NewMapper is a manager's MapperProvider. It knows the records without asking the API server.
func NewMapper(connection *rest.Config, httpClient *http.Client) (meta.RESTMapper, error) {
	discovered, err := apiutil.NewDynamicRESTMapper(connection, httpClient)
	if err != nil {
		return nil, err
	}
	version := v1alpha1.GroupVersion
	own := meta.NewDefaultRESTMapper([]schema.GroupVersion{version})
	for _, kind := range Kinds {
		own.AddSpecific(version.WithKind(kind.Name), version.WithResource(kind.Resource), version.WithResource(strings.ToLower(kind.Name)), kind.Scope)
	}
	return mapper{RESTMapper: discovered, own: own}, nil
}

type mapper struct {
	meta.RESTMapper

	own meta.RESTMapper
}

func (m mapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	if mapping, err := m.own.RESTMapping(kind, versions...); err == nil {
		return mapping, nil
	}
	return m.RESTMapper.RESTMapping(kind, versions...)
}

func (m mapper) RESTMappings(kind schema.GroupKind, versions ...string) ([]*meta.RESTMapping, error) {
	if mappings, err := m.own.RESTMappings(kind, versions...); err == nil {
		return mappings, nil
	}
	return m.RESTMapper.RESTMappings(kind, versions...)
}
