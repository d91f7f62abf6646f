package installs

import (
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/object/fields"
)

func accountsNamed(name string) catalog.Kind {
	return catalog.Kind{
		Kind: "ServiceAccount", Resource: "serviceaccounts", Versions: []string{"v1"}, MetadataOnly: true, OnlyName: name,
		Digest: func(*fields.Object) any { return true },
	}
}

// HubAccountKinds are what HubAccounts needs in a catalog.
func HubAccountKinds() (kinds []catalog.Kind) {
	for _, engine := range engines.All {
		if _, name, err := serviceaccount.SplitUsername(engine.HubAccount()); err == nil {
			kinds = append(kinds, accountsNamed(name))
		}
	}
	return kinds
}

// HubAccounts are those that an engine's tools have made here for a hub, as user names.
func HubAccounts(known *catalog.Catalog) (users []string) {
	for _, engine := range engines.All {
		if namespace, name, _ := serviceaccount.SplitUsername(engine.HubAccount()); catalog.Get[bool](known, accountsNamed(name).Key(namespace, name)) {
			users = append(users, engine.HubAccount())
		}
	}
	return users
}
