package argocd

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/ignore"
)

// project is the digest of an AppProject.
type project struct {
	labels      labels.Set
	accounts    []destinationAccount
	syncWindows []syncWindow
	// sourceNamespaces may hold the project's Applications, besides the installation's own.
	sourceNamespaces []string
}

type destinationAccount struct {
	Server    string `json:"server"`
	Namespace string `json:"namespace"`
	Name      string `json:"defaultServiceAccount"`
}

// globalProject is an entry of argocd-cm's globalProjects: the projects that it selects inherit from the named one.
type globalProject struct {
	Name     string               `json:"projectName"`
	Selector metav1.LabelSelector `json:"labelSelector"`
}

func digestProject(object *fields.Object) any {
	digest := project{sourceNamespaces: object.Get("spec", "sourceNamespaces").Texts()}
	// The CRD's schema has checked the shapes.
	_ = object.Get("metadata", "labels").Into(&digest.labels)
	_ = object.Get("spec", "destinationServiceAccounts").Into(&digest.accounts)
	_ = object.Get("spec", "syncWindows").Into(&digest.syncWindows)
	for i := range digest.syncWindows {
		digest.syncWindows[i].project = object.Get("metadata", "namespace").Text() + "/" + object.Get("metadata", "name").Text()
	}
	return digest
}

// projectsOf are the named project, and then the global projects that it inherits from, as Argo CD merges them.
func projectsOf(view gitops.View, settings *Settings, installation, name string) []project {
	named := func(name string) project {
		return catalog.Get[project](view.Catalog, keyOf(kindProject, installation, name))
	}
	projects := []project{named(name)}
	for _, global := range settings.globalProjects {
		if selector, err := metav1.LabelSelectorAsSelector(&global.Selector); err == nil && selector.Matches(projects[0].labels) {
			projects = append(projects, named(global.Name))
		}
	}
	return projects
}

func projectAccounts(view gitops.View, settings *Settings, app *detail) (accounts []destinationAccount) {
	for _, project := range projectsOf(view, settings, app.installation, app.project) {
		accounts = append(accounts, project.accounts...)
	}
	return accounts
}

// impersonated is the first of the accounts that fits the destination. If the destination is a name, its URL is not
// known, so every account counts up to the first that fits any URL.
func impersonated(accounts []destinationAccount, app *detail, appNamespace string) []string {
	var users []string
	for _, account := range accounts {
		fitsServer := account.Server == "*" || app.destinationServer != "" && ignore.Glob(account.Server, app.destinationServer)
		if !ignore.Glob(account.Namespace, app.destinationNamespace) || !fitsServer && app.destinationServer != "" {
			continue
		}
		namespace, name, qualified := strings.Cut(account.Name, ":")
		if !qualified {
			namespace, name = cmp.Or(app.destinationNamespace, appNamespace), account.Name
		}
		if users = append(users, gitops.Account(namespace, name)); fitsServer {
			break
		}
	}
	return users
}
