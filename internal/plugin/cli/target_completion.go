package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"gitonly.dev/gitonly/internal/breakglass/annotation"
	"gitonly.dev/gitonly/internal/plugin/session/windows"
	"gitonly.dev/gitonly/internal/slice"
)

// completeArgument completes a verb's one TYPE/NAME.
func completeArgument(candidates func(ctx context.Context, typed string) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		directive := cobra.ShellCompDirectiveNoFileComp
		if len(args) > 0 {
			return nil, directive
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		found := slices.DeleteFunc(candidates(ctx, typed), func(candidate string) bool { return !strings.HasPrefix(candidate, typed) })
		if len(found) > 0 && strings.HasSuffix(found[0], "/") {
			directive |= cobra.ShellCompDirectiveNoSpace
		}
		return slice.SortedSet(found), directive
	}
}

func (r *responder) connectBriefly() bool {
	*r.flags.Timeout = completionTimeout.String()
	return r.connect() == nil
}

// anyObjects offers types, and then the names of the type that was typed.
func (r *responder) anyObjects(ctx context.Context, typed string) []string {
	if !r.connectBriefly() {
		return nil
	}
	typeName, _, hasType := strings.Cut(typed, "/")
	if !hasType {
		return r.resourceTypes()
	}
	mapper, err := r.flags.ToRESTMapper()
	if err != nil {
		return nil
	}
	kind, err := mapper.KindFor(schema.ParseGroupResource(typeName).WithVersion(""))
	if err != nil {
		return nil
	}
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind)
	_ = r.cluster.List(ctx, &list, client.InNamespace(r.ns)) // A failure leaves nothing to offer.
	var names []string
	for i := range list.Items {
		names = append(names, typeName+"/"+list.Items[i].Name)
	}
	return names
}

func (r *responder) resourceTypes() []string {
	discovery, err := r.flags.ToDiscoveryClient()
	if err != nil {
		return nil
	}
	groups, _ := discovery.ServerPreferredResources() // One broken API group does not hide the others.
	var names []string
	for _, group := range groups {
		for _, resource := range group.APIResources {
			if slices.Contains(resource.Verbs, "patch") {
				names = append(names, resource.Name+"/")
			}
		}
	}
	return names
}

func (r *responder) appNames(ctx context.Context) []string {
	if !r.connectBriefly() {
		return nil
	}
	owners, _, _ := windows.FindOwners(ctx, r.cluster, annotation.App{}, r.ns)
	var names []string
	for _, owner := range owners {
		names = append(names, owner.Name, owner.Namespace+"/"+owner.Name)
	}
	return slice.SortedSet(names)
}

func (r *responder) visibleWindows(ctx context.Context) []*windows.Window {
	if !r.connectBriefly() {
		return nil
	}
	records, err := r.records(ctx, r.ns)
	if err != nil {
		return nil
	}
	return records.In(ctx, r.cluster, r.ns)
}

func (r *responder) windowNames(ctx context.Context) []string {
	var names []string
	for _, window := range r.visibleWindows(ctx) {
		names = append(names, window.Name)
	}
	return names
}

// windowObjects offers the objects that have a window, or were changed under one.
func (r *responder) windowObjects(ctx context.Context, _ string) []string {
	var names []string
	for _, window := range r.visibleWindows(ctx) {
		if window.Spec.Target.Namespace == r.ns {
			names = append(names, windows.TypeAndName(window.Spec.Target))
		}
		for _, change := range windows.Outstanding(window) {
			if change.Object.Namespace == r.ns {
				names = append(names, windows.TypeAndName(change.Object))
			}
		}
	}
	return names
}
