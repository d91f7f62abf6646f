package doctor

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/gitops/catalog"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/plugin/explain"
	"gitonly.dev/gitonly/internal/plugin/session"
	"gitonly.dev/gitonly/internal/records"
)

const pageSize = 250

type gatherer struct {
	*Snapshot

	api client.Client
	// live is the Snapshot's view of the cluster, with a reader.
	live    ownership.Cluster
	session *session.Session
}

// Gather reads a cluster, and writes nothing but dry runs. What cannot be read leaves a gap that the checks report.
func Gather(ctx context.Context, s *session.Session, options Options) (*Snapshot, error) {
	g := &gatherer{Snapshot: &Snapshot{Options: options, now: s.Now(), gaps: map[part][]gap{}, labelTracking: map[string]bool{}}, session: s, api: s.Client}
	ctx, _ = session.Listen(ctx, false)
	// Every user may do this, so a failure means a wrong address or credentials, and not one gap among others.
	if _, err := g.api.RESTMapper().RESTMapping(schema.GroupKind{Kind: "Namespace"}); err != nil {
		return nil, fmt.Errorf("cannot reach the cluster: %w", err)
	}

	g.findGuard(ctx)
	g.loadCatalog(ctx, s.Source)
	g.listNamespaces(ctx)
	g.listWorkloads(ctx)
	g.listOwners(ctx)
	g.listSources(ctx)
	g.listSyncEvents(ctx)
	g.listObjects(ctx)
	g.listGrants(ctx)
	g.listPods(ctx)
	g.listRecords(ctx)
	g.listHubRecords(ctx)
	g.runProbe(ctx)
	return g.Snapshot, ctx.Err()
}

// failed notes that a resource could not be listed. One that the cluster does not serve is only empty.
func (g *gatherer) failed(err error, resource string, parts ...part) {
	switch {
	case err == nil || meta.IsNoMatchError(err) || apierrors.IsNotFound(err):
	case apierrors.IsForbidden(err):
		g.addGap(gap{resource: resource}, parts...)
	default:
		g.addGap(gap{reason: fmt.Sprintf("reading %s: %v", resource, err)}, parts...)
	}
}

func (g *gatherer) addGap(missing gap, parts ...part) {
	for _, p := range parts {
		g.gaps[p] = append(g.gaps[p], missing)
	}
}

// each visits a list's items page by page, so that only what is kept of them stays in memory.
func each[T runtime.Object](ctx context.Context, api client.Reader, empty client.ObjectList, visit func(T), options ...client.ListOption) error {
	for next := ""; ; {
		page, _ := empty.DeepCopyObject().(client.ObjectList)
		if err := api.List(ctx, page, append([]client.ListOption{client.Limit(pageSize), client.Continue(next)}, options...)...); err != nil {
			return err
		}
		err := meta.EachListItem(page, func(item runtime.Object) error {
			typed, ok := item.(T)
			if !ok {
				return fmt.Errorf("a list of %T holds a %T", typed, item)
			}
			visit(typed)
			return nil
		})
		if next = page.GetContinue(); next == "" || err != nil {
			return err
		}
	}
}

func (g *gatherer) findGuard(ctx context.Context) {
	g.guard = explain.FindGuard(ctx, g.api)
	for _, resource := range []string{"validatingwebhookconfigurations", "mutatingwebhookconfigurations"} {
		g.failed(g.guard.WebhooksErr, resource+".admissionregistration.k8s.io", partWebhooks)
	}
	g.failed(g.guard.ConfigErr, "configmaps", partConfigMap, partSettings)
	// A check would take the entries that are left out for ones that the admin never wrote.
	if g.guard.ConfigFault != nil || len(g.guard.Faults) > 0 {
		g.addGap(gap{reason: "the guard's settings are not valid"}, partSettings)
	}
	g.askGuardForFaults(ctx)
	for _, kind := range records.Kinds {
		// Every user may ask which kinds are served.
		_, err := g.api.RESTMapper().RESTMapping(schema.GroupKind{Group: v1alpha1.Group, Kind: kind.Name})
		if meta.IsNoMatchError(err) {
			g.missingKinds = append(g.missingKinds, kind)
		}
		g.failed(err, kind.CRD(), partRecordKinds)
	}
}

func (g *gatherer) loadCatalog(ctx context.Context, source *catalog.Source) {
	digests := catalog.New()
	g.known, g.live = ownership.New(digests, g.guard.Config, nil), ownership.New(digests, g.guard.Config, source)
	parts := map[string]part{
		"Namespace": partNamespaces, "HorizontalPodAutoscaler": partAutoscalers, "ConfigMap": partArgoCDSettings,
		"Hub": partMirrors, "Mirror": partMirrors, "Roster": partMirrors,
	}
	for _, kind := range ownership.Kinds() {
		p, listed := parts[kind.Kind]
		if !listed {
			p = partOwners
		}
		if explain.Served(g.api, kind) {
			g.failed(source.Load(ctx, digests, []catalog.Kind{kind}), schema.GroupResource{Group: kind.Group, Resource: kind.Resource}.String(), p)
		}
	}
	g.directory = actor.NewDirectory(g.guard.Config).WithHubs(g.known.HubIdentities())
}

func (g *gatherer) listNamespaces(ctx context.Context) {
	g.modeLabels = map[string]string{}
	g.failed(each(ctx, g.api, &corev1.NamespaceList{}, func(namespace *corev1.Namespace) {
		g.modeLabels[namespace.Name] = namespace.Labels[v1alpha1.LabelMode]
	}, client.HasLabels{v1alpha1.LabelMode}), "namespaces", partNamespaces)
}

func (g *gatherer) listWorkloads(ctx context.Context) {
	g.failed(each(ctx, g.api, &appsv1.DeploymentList{}, func(deployment *appsv1.Deployment) {
		if deployment.Namespace == g.guard.Namespace && deployment.Name == g.guard.Name {
			g.readyReplicas = deployment.Status.ReadyReplicas
		}
		g.workloads = append(g.workloads, enginesIn("Deployment", deployment, &deployment.Spec.Template.Spec)...)
	}), "deployments.apps", partWorkloads)
	g.failed(each(ctx, g.api, &appsv1.StatefulSetList{}, func(set *appsv1.StatefulSet) {
		g.workloads = append(g.workloads, enginesIn("StatefulSet", set, &set.Spec.Template.Spec)...)
	}), "statefulsets.apps", partWorkloads)
}

func (g *gatherer) listRecords(ctx context.Context) {
	var err error
	g.records, err = explain.ReadRecords(ctx, g.session, "")
	g.failed(err, "breakglasses."+v1alpha1.Group, partWindows)
	g.failed(each(ctx, g.api, &v1alpha1.AuditEntryList{}, func(entry *v1alpha1.AuditEntry) {
		g.wouldDeny = append(g.wouldDeny, *entry)
	}, client.MatchingLabels{v1alpha1.LabelVerdict: string(v1alpha1.VerdictWouldDeny)}), "auditentries."+v1alpha1.Group, partEntries)
	g.failed(each(ctx, g.api, &v1alpha1.AuditEntryList{}, func(entry *v1alpha1.AuditEntry) {
		if entry.Spec.Actor == string(actor.Controller) {
			g.byControllers = append(g.byControllers, *entry)
		}
	}, client.MatchingLabels{v1alpha1.LabelVerdict: string(v1alpha1.VerdictAllowed)}), "auditentries."+v1alpha1.Group, partEntries)
}
