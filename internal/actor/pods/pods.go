// Package pods finds out what started the pod that a token is bound to: Git, a controller, or a person.
package pods

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/lru"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/actor"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/object/jsonview"
)

// Cache remembers origins by the pod's UID, so that a pod is read once. It is safe for concurrent use.
type Cache struct{ origins *lru.Cache }

// NewCache returns an empty cache.
func NewCache() *Cache { return &Cache{origins: lru.New(4096)} }

// Origin is Trace, remembered. A failure is not remembered.
func (c *Cache) Origin(ctx context.Context, known ownership.Cluster, pod actor.Pod) (actor.Origin, error) {
	if cached, ok := c.origins.Get(pod.UID); ok {
		origin, _ := cached.(actor.Origin)
		return origin, nil
	}
	origin, err := Trace(ctx, known, pod)
	if err == nil && pod.UID != "" {
		c.origins.Add(strings.Clone(pod.UID), origin) // The UID is part of the request's body.
	}
	return origin, err
}

// Trace reads a pod, its Job and that Job's CronJob, as far as it takes. With an error, the origin is Unreadable.
func Trace(ctx context.Context, known ownership.Cluster, pod actor.Pod) (actor.Origin, error) {
	ref := v1alpha1.ObjectRef{Version: "v1", Kind: "Pod", Resource: "pods", Namespace: pod.Namespace, Name: pod.Name}
	subject, err := read(ctx, known, ref, pod.UID)
	if err != nil {
		return actor.Unreadable, err
	}
	return OriginOf(ctx, known, subject)
}

// runners are the owners of pods in which CI systems run people's scripts.
var runners = []schema.GroupKind{
	{Group: "actions.github.com", Kind: "EphemeralRunner"}, {Group: "actions.summerwind.dev", Kind: "Runner"}, {Group: "tekton.dev", Kind: "TaskRun"},
}

// parents are the owners that only pass on what made them.
var parents = map[string]v1alpha1.ObjectRef{
	"Pod": {Group: "batch", Version: "v1", Kind: "Job", Resource: "jobs"},
	"Job": {Group: "batch", Version: "v1", Kind: "CronJob", Resource: "cronjobs"},
}

// OriginOf is Trace for a pod, Job or CronJob that has been read already.
func OriginOf(ctx context.Context, known ownership.Cluster, subject gitops.Subject) (actor.Origin, error) {
	if appliedFromGit(ctx, known, subject) {
		return actor.ByGit, nil
	}
	owner := controllerOf(subject.Old)
	kind := schema.FromAPIVersionAndKind(owner.Get("apiVersion").Text(), owner.Get("kind").Text()).GroupKind()
	parent := parents[subject.Ref.Kind]
	switch {
	case owner == nil || slices.Contains(runners, kind):
		return actor.ByHand, nil
	case kind != schema.GroupKind{Group: parent.Group, Kind: parent.Kind}:
		return actor.ByController, nil
	}
	parent.Namespace, parent.Name = subject.Ref.Namespace, owner.Get("name").Text()
	above, err := read(ctx, known, parent, owner.Get("uid").Text())
	if err != nil {
		return actor.Unreadable, err
	}
	return OriginOf(ctx, known, above)
}

// controllerOf falls back on any owner, since not every operator sets the flag.
func controllerOf(object *fields.Object) (found *jsonview.Value) {
	for owner := range object.Get("metadata", "ownerReferences").Items() {
		if found == nil || owner.Get("controller").IsTrue() {
			found = owner
		}
	}
	return found
}

// appliedFromGit is true of what an owner lists, and of what an engine wrote and either marked or ran as a hook. A Job
// often starts before its owner lists it, and helm-controller before 1.6 does not mark hooks.
func appliedFromGit(ctx context.Context, known ownership.Cluster, subject gitops.Subject) bool {
	management, _ := known.Cached().Resolve(ctx, subject)
	if management != nil && management.Listing.InGit() {
		return true
	}
	return slices.ContainsFunc(engines.All, func(adapter gitops.Engine) bool {
		wrote := slices.ContainsFunc(subject.Old.Managers(), func(manager fields.Manager) bool { return adapter.Role(manager.Name).WritesGit() })
		return wrote && (management != nil || adapter.RunsAsHook(subject.Old))
	})
}

func read(ctx context.Context, known ownership.Cluster, ref v1alpha1.ObjectRef, uid string) (gitops.Subject, error) {
	subject, err := known.ReadLive(ctx, ref)
	if err != nil {
		return subject, fmt.Errorf("reading %s: %w", ref, err)
	}
	if uid != "" && subject.Old.Get("metadata", "uid").Text() != uid {
		return subject, fmt.Errorf("%s has been replaced by another of that name", ref)
	}
	return subject, nil
}
