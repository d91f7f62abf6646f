package installs

import (
	"gitonly.dev/gitonly/internal/gitops"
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
		if name := engine.HubAccount().Name; name != "" {
			kinds = append(kinds, accountsNamed(name))
		}
	}
	return kinds
}

// HubAccounts are those that an engine's tools have made here for a hub, as user names.
func HubAccounts(known *catalog.Catalog) (users []string) {
	for _, engine := range engines.All {
		if account := engine.HubAccount(); catalog.Get[bool](known, accountsNamed(account.Name).Key(account.Namespace, account.Name)) {
			users = append(users, gitops.Account(account.Namespace, account.Name))
		}
	}
	return users
}
