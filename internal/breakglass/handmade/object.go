package handmade

import (
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gitonly.dev/gitonly/api/v1alpha1"
	"gitonly.dev/gitonly/internal/gitops"
	"gitonly.dev/gitonly/internal/gitops/engines"
	"gitonly.dev/gitonly/internal/gitops/ownership"
	"gitonly.dev/gitonly/internal/object/fields"
	"gitonly.dev/gitonly/internal/slice"
)

// Object is what an object's metadata says of where it came from.
type Object struct {
	Ref       v1alpha1.ObjectRef
	CreatedAt time.Time
	Labels    map[string]string
	// Owner is set if an engine manages it, and it has no parent. Its Namespace may be empty.
	Owner *v1alpha1.OwnerRef
	// ByHand is set if a hand tool created it, and neither an engine nor another object owns it. Tool is that tool's field manager.
	ByHand bool
	Tool   string
	// Unsigned is set in place of ByHand if no manager can have created it, as in an object that began with only a name, such as a ServiceAccount.
	Unsigned bool
	// Reason says why it is meant to be made by hand, if its annotation does.
	Reason string
}

// CreatedDuring reports whether the object was created while a window was open.
func (o Object) CreatedDuring(window *v1alpha1.BreakGlass) bool {
	return !o.CreatedAt.Before(window.Opening().At.Time) && !o.CreatedAt.After(window.EndsAt())
}

// Seen is an Object during a scan, with what is too large to keep of every object.
type Seen struct {
	Object
	Resource string
	// Metadata is the object without its content.
	Metadata *fields.Object
	// Management is nil if no engine manages the object.
	Management *ownership.Management
}

func describe(ctx context.Context, known ownership.Cluster, kind schema.GroupVersionKind, item *metav1.PartialObjectMetadata) Seen {
	seen := Seen{Object: Object{
		Ref:       v1alpha1.ObjectRef{Group: kind.Group, Version: kind.Version, Kind: kind.Kind, Namespace: item.Namespace, Name: item.Name, UID: item.UID},
		CreatedAt: item.CreationTimestamp.Time, Labels: item.Labels, Reason: strings.TrimSpace(item.Annotations[v1alpha1.AnnotationUnmanaged]),
	}}
	item.SetGroupVersionKind(kind)
	seen.Metadata, _ = fields.ObjectFrom(item) // The API server has encoded it before.
	seen.Management, _ = known.Resolve(ctx, gitops.Subject{Ref: seen.Ref, Old: seen.Metadata})
	switch {
	case len(item.OwnerReferences) > 0 || item.DeletionTimestamp != nil:
	case seen.Management != nil && seen.Management.Relation != ownership.Root:
		seen.Owner = &seen.Management.Owner
	default:
		seen.Tool, seen.Unsigned = creatorOf(seen.Object, seen.Metadata)
		seen.ByHand = seen.Tool != ""
	}
	return seen
}

// creatorOf names the hand tool that created an object, if one did. An entry of managedFields has the time of its
// manager's last write, so an entry as old as the object is its creator's.
func creatorOf(object Object, metadata *fields.Object) (tool string, isUnsigned bool) {
	entries := slice.Without(metadata.Managers(), func(entry fields.Manager) bool { return entry.Subresource != "" || onlyEdits(entry.Name) })
	isEngine := func(entry fields.Manager) bool { return engines.Role(entry.Name).WritesGit() }
	if len(entries) == 0 || slices.ContainsFunc(entries, isEngine) {
		// Kubernetes puts that account in each new namespace.
		return "", len(entries) == 0 && (object.Ref.Kind != "ServiceAccount" || object.Ref.Name != "default")
	}
	isOriginal := func(entry fields.Manager) bool {
		at, err := time.Parse(time.RFC3339, entry.Time)
		return err == nil && !at.After(object.CreatedAt)
	}
	// The plugin creates only the ConfigMaps that stand for its windows.
	isByHand := func(entry fields.Manager) bool {
		return fields.IsHandTool(entry.Name) && entry.Name != "kubectl-gitonly" || fields.IsConsole(entry.Name)
	}
	programs := slice.Without(entries, isByHand)
	for _, entry := range slice.Where(entries, isByHand) {
		// A console edits far more often than it creates.
		mayHaveCreated := len(programs) == 0 || fields.IsHandTool(entry.Name) && !slices.ContainsFunc(programs, isOriginal)
		if isOriginal(entry) || mayHaveCreated && tool == "" {
			tool = entry.Name
		}
	}
	return tool, false
}

// onlyEdits tells the kubectl verbs that cannot have created an object.
func onlyEdits(manager string) bool {
	verb, isKubectl := strings.CutPrefix(manager, "kubectl-")
	return isKubectl && slices.Contains([]string{"edit", "patch", "label", "annotate", "set", "rollout", "taint"}, verb)
}
