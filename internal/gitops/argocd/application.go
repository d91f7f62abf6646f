package argocd

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/ignore"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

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
}

func installationOf(app *fields.Object) string {
	return cmp.Or(app.Get("status", "controllerNamespace").Text(), app.Get("metadata", "namespace").Text())
}

func digestApplication(app *fields.Object) any {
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
		Engine:      Engine{},
		Ref:         ownerRef(kindApplication, namespace, app.Get("metadata", "name").Text()),
		Local:       strings.HasPrefix(details.destinationServer, localServer) || spec.Get("destination", "name").Text() == localName,
		Revision:    revisionOf(status.Get("sync")),
		ComparedAt:  comparedAt,
		Failure:     failureOf(status),
		Stop:        stopOf(app),
		Terminating: app.Terminating(),
		Detail:      details,
	}
	// A cluster that is given by another name has a URL that only its Secret holds.
	if owner.Local {
		details.destinationServer = cmp.Or(details.destinationServer, localServer)
	}
	owner.Commit, owner.Applied = progressOf(app)
	owner.Syncing = app.Get("operation") != nil
	listings := inventoryOf(status.Get("resources"))
	// Argo CD keeps this Namespace's labels and annotations, but neither marks nor lists it.
	if policy := spec.Get("syncPolicy"); policy.Get("managedNamespaceMetadata") != nil && slices.Contains(policy.Get("syncOptions").Texts(), "CreateNamespace=true") {
		key := catalog.Key{Kind: "Namespace", Name: details.destinationNamespace}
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
