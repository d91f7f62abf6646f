package argocd

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/config"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/ignore"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// Application is Argo CD's app. Argo CD runs the operation that it finds in operationState, and a sync may carry whole manifests.
var Application = &gitops.OwnerKind{
	Group: group, Kind: kindApplication, Resource: "applications", Versions: []string{"v1alpha1"},
	Engine: Engine{}, Account: "*argocd-application-controller", SyncedFromUI: true,
	Marks: func(settings *config.Config) []fields.Path {
		return []fields.Path{fields.Annotation(trackingID), fields.Label(settings.ArgoCD.TrackingLabel)}
	},
	Managers: syncManagers,
	Digest:   digestApplication, Contents: contentsOf, Trim: trimApplication,
	TrustedStatus: []fields.Path{fields.Of("status", "resources"), fields.Of("status", "history"), fields.Of("status", "operationState", "operation")},
	SecretFields:  []fields.Path{fields.Of("operation")},
	Pauser:        pauser{}, Checks: checks{}, Remote: remote{},
}

// detail is what Treatment needs of an Application or an ApplicationSet.
type detail struct {
	// installation is the namespace of the Argo CD that reconciles it.
	installation         string
	project              string
	destinationServer    string
	destinationNamespace string
	sources              []v1alpha1.Source
	ignore               []ignore.Spec
	// neverDeletes is set for an ApplicationSet whose policy keeps the Applications that it no longer generates.
	neverDeletes bool
	// replaces is set if every object is synced with Replace=true.
	replaces bool
	// rollsOutInSteps is set for an ApplicationSet that starts its Applications' syncs itself.
	rollsOutInSteps bool
	// labelsNamespace is set if the destination Namespace comes from managedNamespaceMetadata, and not from the sources.
	labelsNamespace bool
}

func installationOf(app *fields.Object) string {
	return cmp.Or(app.Get("status", "controllerNamespace").Text(), app.Get("metadata", "namespace").Text())
}

func digestApplication(app *fields.Object) *gitops.Owner {
	spec, status := app.Get("spec"), app.Get("status")
	namespace := app.Get("metadata", "namespace").Text()
	details := &detail{
		installation:         installationOf(app),
		project:              spec.Get("project").Text(),
		destinationServer:    spec.Get("destination", "server").Text(),
		destinationNamespace: spec.Get("destination", "namespace").Text(),
		sources:              SourcesOf(app),
		replaces:             slices.Contains(spec.Get("syncPolicy", "syncOptions").Texts(), replaceOption),
	}
	_ = spec.Get("ignoreDifferences").Into(&details.ignore) // The CRD's schema has checked the shape.

	comparedAt, _ := time.Parse(time.RFC3339, status.Get("reconciledAt").Text())
	owner := &gitops.Owner{
		Ref:         ownerRef(kindApplication, namespace, app.Get("metadata", "name").Text()),
		InCluster:   strings.HasPrefix(details.destinationServer, localServer) || spec.Get("destination", "name").Text() == localName,
		Revision:    revisionOf(status.Get("sync")),
		ComparedAt:  comparedAt,
		Failure:     failureOf(status),
		Stop:        stopOf(app),
		Terminating: app.Terminating(),
		Detail:      details,
	}
	// A cluster that is given by another name has a URL that only its Secret holds.
	if owner.InCluster {
		details.destinationServer = cmp.Or(details.destinationServer, localServer)
	}
	for reference := range app.Get("metadata", "ownerReferences").Items() {
		if reference.Get("kind").Text() == kindApplicationSet {
			owner.Generator = new(ownerRef(kindApplicationSet, namespace, reference.Get("name").Text()))
		}
	}
	owner.Commit, owner.Applied = progressOf(app)
	owner.Syncing = app.Get("operation") != nil
	listings := inventoryOf(status.Get("resources"))
	// Argo CD keeps this Namespace's labels and annotations, but neither marks nor lists it.
	if policy := spec.Get("syncPolicy"); policy.Get("managedNamespaceMetadata") != nil && slices.Contains(policy.Get("syncOptions").Texts(), "CreateNamespace=true") {
		key := catalog.Key{Kind: "Namespace", Name: details.destinationNamespace}
		details.labelsNamespace = !listings[key].InGit()
		listings[key] = max(listings[key], gitops.Declared)
	}
	owner.SetInventory(listings)
	return owner
}

// failureOf names the condition that stops an Application from syncing. A failed sync counts until Git and the cluster agree.
func failureOf(status *jsonview.Value) string {
	for condition := range status.Get("conditions").Items() {
		if kind := condition.Get("type").Text(); slices.Contains([]string{"SyncError", "ComparisonError", "InvalidSpecError"}, kind) {
			return kind
		}
	}
	operation := status.Get("operationState")
	phase := operation.Get("phase").Text()
	retrying := phase == "Running" && !isZero(operation.Get("retryCount"))
	if (phase == "Failed" || phase == "Error" || retrying) && status.Get("sync", "status").Text() != "Synced" {
		return "SyncFailed"
	}
	return ""
}

func inventoryOf(resources *jsonview.Value) map[catalog.Key]gitops.Listing {
	listings := make(map[catalog.Key]gitops.Listing, len(resources.Members()))
	for resource := range resources.Items() {
		key := catalog.Key{
			Group: resource.Get("group").Text(), Kind: resource.Get("kind").Text(),
			Namespace: resource.Get("namespace").Text(), Name: resource.Get("name").Text(),
		}
		status, prunable := resource.Get("status").Text(), resource.Get("requiresPruning").IsTrue()
		switch {
		case prunable && status == "OutOfSync":
			listings[key] = gitops.Dropped
		case status == "" || resource.Get("hook").IsTrue():
			// A copied mark, or a hook.
		case prunable:
			listings[key] = gitops.Undecided
		case status == "Synced":
			listings[key] = gitops.Synced
		default:
			listings[key] = gitops.Declared
		}
	}
	return listings
}

// revisionOf covers the sources as well as the commits, since Helm values can change with no new commit.
func revisionOf(sync *jsonview.Value) string {
	sum := sha256.Sum256([]byte(sync.Get("revision").Raw() + sync.Get("revisions").Raw() + sync.Get("comparedTo").Raw()))
	return hex.EncodeToString(sum[:8])
}

// contentsOf goes by the automated sync, since only that says whether it prunes.
func contentsOf(app *fields.Object) gitops.Contents {
	automated, owner := app.Get("spec", "syncPolicy", "automated"), digestApplication(app)
	contents := gitops.Contents{
		Listed: true, Namespaces: owner.Reach(), Local: owner.InCluster, Target: app.Get("spec", "destination", "namespace").Text(),
		Prunes: automated.Get("prune").IsTrue() && syncsByItself(app) && !slices.Contains(syncOptions(app), noPruning),
	}
	for resource := range app.Get("status", "resources").Items() {
		if resource.Get("hook").IsTrue() {
			contents.Hooks = append(contents.Hooks, objectIn(resource))
		} else {
			contents.Objects = append(contents.Objects, objectIn(resource))
		}
	}
	return contents
}

func syncOptions(app *fields.Object) []string {
	return app.Get("spec", "syncPolicy", "syncOptions").Texts()
}

func trimApplication(app map[string]any) {
	fields.RemoveAll(app, "operation", "status.history", "status.operationState", "status.sync.comparedTo", "status.summary")
	spec, _ := app["spec"].(map[string]any)
	sources, _ := spec["sources"].([]any)
	for _, item := range append(sources, spec["source"]) {
		source, _ := item.(map[string]any)
		fields.RemoveAll(source, "helm", "kustomize", "plugin", "directory")
	}
}
