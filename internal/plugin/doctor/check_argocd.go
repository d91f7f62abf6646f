package doctor

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/argocd"
	"gitonly.dev/gitonly/internal/slice"
)

const helmInstanceLabel = "app.kubernetes.io/instance"

// labelTracker is an Argo CD that marks its objects with a label alone.
type labelTracker struct {
	settings v1alpha1.ObjectRef
	label    string
}

// trackingLabelOf also notes an Argo CD that tracks by label, though its image tag may not give its version away.
func (g *gatherer) trackingLabelOf(o object) string {
	owner := g.known.Owners.Get(o.management.Owner)
	if owner == nil {
		return ""
	}
	namespace := argocd.Installation(owner)
	label := argocd.SettingsIn(g.known.View, namespace).InstanceLabelKey
	if namespace == "" || o.Old.Label(label) == "" || g.known.Mark(o.Old, label) != gitops.Tracking {
		return ""
	}
	g.labelTracking[namespace] = true
	return label
}

func (s *Snapshot) labelTrackers() []labelTracker {
	namespaces := slices.Clone(s.guard.Config.ArgoCD.Namespaces)
	namespaces = slices.AppendSeq(namespaces, maps.Keys(s.labelTracking))
	byDefault := map[string]bool{}
	for _, w := range s.workloads {
		if w.program == argoCDController {
			_, tag := splitImage(w.container.Image)
			namespaces, byDefault[w.ref.Namespace] = append(namespaces, w.ref.Namespace), strings.HasPrefix(tag, "v2.")
		}
	}
	var trackers []labelTracker
	for _, namespace := range slice.SortedSet(namespaces) {
		settings := argocd.SettingsIn(s.known.View, namespace)
		if settings.Found && (settings.TrackingMethod == "label" || settings.TrackingMethod == "" && (byDefault[namespace] || s.labelTracking[namespace])) {
			trackers = append(trackers, labelTracker{
				v1alpha1.ObjectRef{Version: "v1", Kind: "ConfigMap", Namespace: namespace, Name: "argocd-cm"}, settings.InstanceLabelKey,
			})
		}
	}
	return trackers
}

func trackingLabel(_ context.Context, s *Snapshot) []Finding {
	var findings []Finding
	for _, tracker := range s.labelTrackers() {
		// The API server finds the others by Argo CD's entry in their managedFields.
		if slices.ContainsFunc(s.objects, func(o object) bool {
			return !o.reachesGuard && o.Ref.Kind != "Lease" && o.trackedBy == tracker.label
		}) {
			fix := Fix{Advice: "Name the label in the chart's values.", Values: values{"argocd.trackingLabel": tracker.label}.yaml()}
			findings = append(findings, about(tracker.settings, fix,
				"has Argo CD track by the label %s. Some objects have only that label, for which the API server does not look, so their edits never reach the guard.", tracker.label))
		}
	}
	return findings
}

func trackingCollidesWithHelm(_ context.Context, s *Snapshot) []Finding {
	var findings []Finding
	for _, tracker := range s.labelTrackers() {
		if tracker.label == helmInstanceLabel {
			findings = append(findings, about(tracker.settings, Fix{
				Advice: "Track by annotation, in Git if argocd-cm is set there. Then sync every app, so that its objects are marked again.",
				Command: kubectl(tracker.settings.Namespace, "patch", "configmap/argocd-cm", "--type=merge", "-p",
					`{"data":{"application.resourceTrackingMethod":"annotation"}}`),
			}, "has Argo CD track by %s, which Helm charts and operators set too. An app claims, and may prune, whatever has its name there.", tracker.label))
		}
	}
	return findings
}

// listSyncEvents reads Events because an Application's status does not say since when it is OutOfSync.
func (g *gatherer) listSyncEvents(ctx context.Context) {
	g.leftSyncAt = map[string]time.Time{}
	if !slices.ContainsFunc(g.owners, func(o owner) bool { return o.kind == argocd.Application }) {
		return
	}
	g.failed(each(ctx, g.api, &corev1.EventList{}, func(event *corev1.Event) {
		uid := string(event.InvolvedObject.UID)
		if strings.HasSuffix(event.Message, "-> OutOfSync") && event.LastTimestamp.After(g.leftSyncAt[uid]) {
			g.leftSyncAt[uid] = event.LastTimestamp.Time
		}
	}, client.MatchingFields{"involvedObject.kind": argocd.Application.Kind, "reason": "ResourceUpdated"}), "events", partEvents)
}
