// Package standin deploys manifests as Argo CD and Flux do: under their accounts, with their marks and
// field managers, and with an owner whose status says what theirs would. Unlike them it acts only
// when asked, so a test decides when a self-heal strikes. test/engines runs the real ones.
//
//	gitops := standin.Install(t, c)
//	app := gitops.Deploy(t, standin.Flux, "shop", standin.Shop(t, "shop"))
//	app.CommitPatch(t, "Deployment/checkout", `{"spec": {"replicas": 5}}`)
//	app.Sync(t)
package standin

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/test/cluster"
)

// Engine is a way to deploy. Its value suits a subtest's name.
type Engine string

// The engines.
const (
	ArgoCDClientSide Engine = "argocd-client-side"
	ArgoCDServerSide Engine = "argocd-server-side"
	Flux             Engine = "flux"
)

// Lists for table tests.
var (
	Engines     = []Engine{ArgoCDClientSide, ArgoCDServerSide, Flux}
	ArgoCDModes = []Engine{ArgoCDClientSide, ArgoCDServerSide}
)

// Where the engines run, and where owners say that their manifests are.
const (
	ArgoCDNamespace = "argocd"
	FluxNamespace   = "flux-system"

	RepoURL = "https://git.example.com/shop/config"
	Path    = "prod"
	Branch  = "main"
)

//go:embed crds.yaml
var crds string

// GitOps is both engines, installed in one cluster.
type GitOps struct {
	// The engines' accounts. Each may do anything, and has a token that is bound to a pod.
	ApplicationController, ArgoCDServer, KustomizeController *cluster.User

	cluster        *cluster.Cluster
	argoCD, fluxCD client.Client
}

// Install creates the engines' CRDs, namespaces and accounts.
func Install(t cluster.T, c *cluster.Cluster) *GitOps {
	t.Helper()
	InstallCRDs(t, c, "argoproj.io")
	InstallCRDs(t, c, "toolkit.fluxcd.io")

	account := func(namespace, name string) *cluster.User {
		return c.PodAccount(t, namespace, name).Grant(t, cluster.Everywhere, "cluster-admin")
	}
	g := &GitOps{
		ApplicationController: account(ArgoCDNamespace, "argocd-application-controller"),
		ArgoCDServer:          account(ArgoCDNamespace, "argocd-server"),
		KustomizeController:   account(FluxNamespace, "kustomize-controller"),
		cluster:               c,
	}
	g.argoCD = client.WithFieldOwner(g.ApplicationController.Client(t), "argocd-application-controller")
	g.fluxCD = client.WithFieldOwner(g.KustomizeController.Client(t), fluxManager)
	return g
}

// InstallCRDs creates schemaless CRDs for an engine's API groups, which end in domain. It leaves those that exist.
func InstallCRDs(t cluster.T, c *cluster.Cluster, domain string) {
	t.Helper()
	definitions := slices.DeleteFunc(Parse(t, crds), func(crd *Object) bool { return !strings.HasSuffix(crd.GetName(), domain) })
	for _, crd := range definitions {
		cluster.Must(t, client.IgnoreAlreadyExists(c.Client.Create(t.Context(), crd)))
	}
	for _, crd := range definitions {
		WaitUntilServed(t, c.Client, crd)
	}
}

// Deploy creates a namespace and an owner, both of that name, and syncs the manifests. Each of
// ownerPatches is a merge patch, in YAML or JSON, for the owner: `spec: {ignoreDifferences: [...]}`.
func (g *GitOps) Deploy(t cluster.T, kind Engine, name string, manifests Manifests, ownerPatches ...string) *App {
	t.Helper()
	return g.DeployFrom(t, RepoURL, kind, name, manifests, ownerPatches...)
}

// DeployFrom is [GitOps.Deploy] for an app with a repository of its own. An edit to the usual one would change every app.
func (g *GitOps) DeployFrom(t cluster.T, repoURL string, kind Engine, name string, manifests Manifests, ownerPatches ...string) *App {
	t.Helper()
	app := &App{Engine: kind, Name: name, Namespace: name, RepoURL: repoURL}
	switch kind {
	case ArgoCDClientSide, ArgoCDServerSide:
		app.client = g.argoCD
		app.engine = &argoCD{App: app, serverSide: kind == ArgoCDServerSide, applied: map[string]*Object{}}
	case Flux:
		app.client = g.fluxCD
		app.engine = &flux{App: app}
	default:
		cluster.Must(t, fmt.Errorf("there is no engine %q", kind))
	}

	g.cluster.CreateNamespace(t, name)
	owners := app.engine.owners(t)
	for _, patch := range ownerPatches {
		owners = owners.Patch(t, Ref(owners[0]), patch)
	}
	app.owner = owners[0]
	for _, object := range owners {
		// As if an admin had applied them by hand.
		cluster.Must(t, g.cluster.Client.Create(t.Context(), withLastApplied(t, object), client.FieldOwner("kubectl-client-side-apply")))
	}
	app.Commit(t, manifests)
	app.Sync(t)
	return app
}
